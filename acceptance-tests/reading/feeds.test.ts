import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import type { SeenRequest } from "../support/server.ts";
import { connect, ids, list, orders, range, tombstones, UNPAGED } from "../support/shop.ts";
import { project } from "../load/support.ts";

describe("without a usable field", () => {
  test("a snapshot delivers only the rows that changed, with a cursor that lets the newest win", async () => {
    const rows: any[] = range(1, 25).map((id) => ({ id }));
    const shop = await connect((request) => list(rows, request), {
      path: "/orders",
      incremental: { type: "snapshot" },
    });
    const first = await shop.sync();
    rows[17].status = "paid";
    const second = await shop.sync();
    expect(ids(second)).toEqual([18]);
    expect(second.records[0]._ab_cdc_cursor).toBeGreaterThan(
      Math.max(...first.records.map((row) => row._ab_cdc_cursor)),
    );
  });

  test("a delta link is followed, and saved only from the last page", async () => {
    const pages: Record<string, object> = {
      "": { value: [{ id: 1 }], "@odata.nextLink": "/delta?skip=1" },
      "?skip=1": { value: [{ id: 2 }], "@odata.deltaLink": "/delta?token=a%2Bb" },
      "?token=a%2Bb": { value: [{ id: 3 }], "@odata.deltaLink": "/delta?token=c" },
      "?token=c": { value: [], "@odata.deltaLink": "/delta?token=c" },
    };
    const shop = await connect(
      ({ url }) => ({ body: JSON.stringify(pages[url.search]).replace("/delta", `${url.origin}/delta`) }),
      {
        path: "/delta",
        records: "value",
        incremental: { type: "token", from: "@odata.deltaLink" },
        pagination: { type: "link", from: "@odata.nextLink" },
      },
    );
    expect(ids(await shop.sync())).toEqual([1, 2]);
    expect(ids(await shop.sync())).toEqual([3]);
    expect(ids(await shop.sync())).toEqual([]);
  });
});

test("rows that differ only in values that a float would round are told apart", async () => {
  let price = "0.100000000000000000000000000001";
  const shop = await connect(() => ({ body: `{"data":[{"id":1,"price":${price}}]}` }), {
    path: "/orders",
    incremental: { type: "snapshot" },
    pagination: UNPAGED,
  });
  await shop.sync();
  price = "0.100000000000000000000000000002";
  expect((await shop.sync()).stdout).toContain(price);
});

describe("when a sync token has died, and a row was deleted in the gap", () => {
  const FEED = {
    path: "/orders?token={{cursor}}",
    records: "data",
    primary_key: ["id"],
    incremental: { type: "token", from: "sync_token" },
    pagination: UNPAGED,
    response_rules: [{ when: { status: [410] }, action: "restart" }],
  };
  const MARKER = { type: "marker", when: { field: "removed" } };
  const forgetful =
    (rows: any[]) =>
    ({ query }: SeenRequest) =>
      query.token ? { status: 410, json: { error: "Gone." } } : { json: { data: rows, sync_token: "t1" } };

  test("`read` sends a tombstone if it holds the keys, although no scan is due", async () => {
    const rows = orders(5);
    const shop = await connect(forgetful(rows), { ...FEED, deletes: { type: "reconcile" } });
    await shop.sync();
    rows.splice(1, 1);
    expect(tombstones(await shop.sync())).toEqual([2]);
  });

  test.each([
    ["removes it under a marker", MARKER, [1, 3, 4, 5]],
    ["removes it under reconcile", { type: "reconcile" }, [1, 3, 4, 5]],
    ["keeps it if deletes are off", undefined, [1, 2, 3, 4, 5]],
  ])("`sync` %s", async (_, deletes, expected) => {
    const rows = orders(5);
    const tables = await project("sqlite", [{ ...FEED, deletes }], forgetful(rows));
    await tables.runOk();
    rows.splice(1, 1);
    await tables.runOk();
    expect((await tables.table()).map(({ id }) => id)).toEqual(expected);
  });
});

describe("when every page has a sync token, and links lead on", () => {
  const FEED = {
    path: "/orders?since={{cursor}}",
    incremental: { type: "token", from: "revision" },
    pagination: { type: "link", from: "next" },
  };

  /** Ten rows to a page, from those past a revision. `tokenOf` gets the page's rows. */
  function feed(rows: any[], order: (row: any) => number, tokenOf: (data: any[]) => string) {
    return ({ query, url }: SeenRequest) => {
      const rest = rows
        .filter((row) => row.revision > parseInt(query.since ?? "0") && order(row) > Number(query.after ?? -Infinity))
        .toSorted((a, b) => order(a) - order(b));
      const next = new URL(url);
      if (rest.length > 10) next.searchParams.set("after", String(order(rest[9])));
      const data = rest.slice(0, 10);
      return {
        json: {
          data,
          revision: data.length > 0 ? tokenOf(data) : query.since,
          next: rest.length > 10 ? next.href : null,
        },
      };
    };
  }

  test.each([
    ["newest first", (row: any) => -row.revision, 1],
    ["by id", (row: any) => row.id, 1],
    ["by id, late in the read", (row: any) => row.id, 3],
  ])("a token for the moment of the response loses no write to a passed page (%s)", async (_, order, writesAfter) => {
    const rows = range(1, 45).map((id) => ({ id, revision: id }));
    let [revision, requests] = [45, 0];
    const answer = feed(rows, order, () => String(revision));
    const shop = await connect((request) => {
      if (requests++ === writesAfter) rows[0] = { id: 1, revision: ++revision };
      return answer(request);
    }, FEED);
    await shop.sync();
    await shop.sync();
    expect(shop.rows()).toMatchObject(rows);
    expect((await shop.sync()).records).toEqual([]);
  });

  test("a passing fault of the request that tells the two apart is retried", async () => {
    const rows = range(1, 25).map((id) => ({ id, revision: id }));
    const answer = feed(
      rows,
      (row) => row.id,
      () => String(Math.max(25, rows[0]!.revision)),
    );
    let requests = 0;
    const shop = await connect((request) => {
      if (++requests === 2) rows[0] = { id: 1, revision: 26 };
      return requests === 3 ? { status: 503 } : answer(request);
    }, FEED);
    await shop.sync();
    expect(ids(await shop.sync())).toEqual([1]);
  });

  test("a token for the rows so far is known as such although links lead to larger pages", async () => {
    const shop = await connect(
      ({ query, url }) => {
        const from = Number(query.since ?? 0);
        const data = orders(100).slice(from, from + Number(query.limit ?? 40));
        const revision = String(from + data.length);
        return {
          json: { data, revision, next: from + data.length < 100 ? `${url.origin}/orders?since=${revision}` : null },
        };
      },
      { ...FEED, path: "/orders?limit=10&since={{cursor}}" },
    );
    await shop.sync();
    expect(shop.state[0].stream.stream_state.position).toBe("100");
  });

  test("a token for the rows so far is taken from the last page, at the cost of one request ever", async () => {
    const rows = range(1, 45).map((id) => ({ id, revision: id }));
    const tokenOf = (data: any[]) => `${data.at(-1).revision}-${randomUUID()}`;
    const shop = await connect(
      feed(rows, (row) => row.revision, tokenOf),
      FEED,
    );
    await shop.sync();
    expect(shop.requests).toHaveLength(6);
    rows.push(...range(46, 75).map((id) => ({ id, revision: id })));
    expect(ids(await shop.sync())).toEqual(range(46, 75));
    expect(shop.requests).toHaveLength(3);
  });
});

describe("a feed that leaves out its list when nothing has changed", () => {
  const FEED = {
    path: "/orders?since={{cursor}}",
    incremental: { type: "token", from: "revision" },
    pagination: UNPAGED,
  };

  test("is idle if it still lists its rows from the start, and goes on from the new token", async () => {
    const shop = await connect(
      ({ query }) => ({ json: query.since ? { revision: "9", keys: [] } : { revision: "7", data: orders(3) } }),
      FEED,
    );
    await shop.sync();
    expect((await shop.sync()).records).toEqual([]);
    expect(shop.state[0].stream.stream_state.position).toBe("9");
  });

  test("loses no row if that was a passing fault, which strikes again on a later page", async () => {
    const rows = orders(10);
    let faults: number[] = [];
    const shop = await connect(
      ({ query }) => {
        const from = Number(query.after ?? query.since ?? 0);
        const next = from + 10 < rows.length ? String(from + 10) : null;
        const json = { data: rows.slice(from, from + 10), next, revision: String(rows.length) };
        return { json: faults.includes(shop.server.requests.length) ? {} : json };
      },
      { ...FEED, pagination: { type: "token", from: "next", param: "after" } },
    );
    await shop.sync();
    rows.push(...orders(45).slice(10));
    faults = [1, 2, 5, 6];
    await shop.sync();
    expect(shop.ids()).toEqual(range(1, 45));
  });

  test("is failing if it does so from the start too", async () => {
    let data: unknown = orders(3);
    const shop = await connect(() => ({ json: { revision: "7", data } }), FEED);
    await shop.sync();
    data = undefined;
    await shop.fails(/no list of rows at "data"/);
  });
});

test.each([
  ["no response holds one", "/orders?since={{cursor}}", "revison", /no response held a value at "incremental.from"/],
  ["the request has no place for it", "/orders", "revision", /holds a token, not a link. Put \{\{cursor\}\}/],
])("a stream with a sync token fails if %s", async (_, path, from, message) => {
  const stream = { path, incremental: { type: "token", from }, pagination: UNPAGED };
  const shop = await connect(() => ({ json: { revision: "7", data: orders(3) } }), stream);
  await shop.fails(message);
});
