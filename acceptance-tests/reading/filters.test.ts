import { describe, expect, test } from "vitest";
import { withFiles } from "../support/highwater.ts";
import {
  ASCENDING,
  at,
  BY_TIME,
  byId,
  connect,
  DESCENDING,
  EVERY_SYNC,
  ids,
  keyset,
  list,
  newestFirst,
  orders,
  range,
  secondsAgo,
  sentAt,
  TOKENS,
  tombstones,
  UNPAGED,
  warnings,
} from "../support/shop.ts";

const HOUR_MS = 3_600_000;

/** The request as a server sees it that takes the bound for a time so many hours later. */
function misread(request: any, hours: number) {
  const { since } = request.query;
  return {
    ...request,
    query: { ...request.query, since: since && new Date(Date.parse(since) + hours * HOUR_MS).toISOString() },
  };
}

describe("the server's filter", () => {
  test("gets its own format and zone, rounded down, apart from the rows' zone", async () => {
    const rows = [{ id: 1, updated_at: "2024-07-01 12:00:45" }];
    const shop = await connect(() => ({ json: { data: rows } }), {
      incremental: {
        ...BY_TIME,
        format: "yyyy-MM-dd HH:mm",
        timezone: "America/Los_Angeles",
        field_timezone: "Europe/Paris",
      },
      pagination: UNPAGED,
    });
    await shop.sync();
    await shop.sync();
    expect(shop.requests[0]!.query.since).toMatch(/^2024-07-01 02:5[45]$/);
  });

  test("in wall time loses nothing in the hour that repeats when clocks go back", async () => {
    // 01:30 in New York is both 05:30Z and 06:30Z on this day, and the server takes the later.
    const rows = [{ id: 1, updated_at: "2024-11-03T05:35:00Z" }];
    const shop = await connect(
      ({ query }) => {
        const offset = query.since && query.since >= "2024-11-03T01" ? "-05:00" : "-04:00";
        return {
          json: {
            data: rows.filter((row) => !query.since || Date.parse(row.updated_at) >= Date.parse(query.since + offset)),
          },
        };
      },
      {
        incremental: { ...BY_TIME, format: "yyyy-MM-dd'T'HH:mm:ss", timezone: "America/New_York" },
        pagination: UNPAGED,
      },
    );
    await shop.sync();
    rows.push({ id: 2, updated_at: "2024-11-03T05:50:00Z" });
    expect(ids(await shop.sync())).toEqual([2]);
  });

  test("gets a plus sign intact, and a row at `start` itself arrives under >", async () => {
    const shop = await connect((request) => list(orders(3), request, { filter: ">" }), {
      incremental: { ...BY_TIME, start: at(2 * 3600), timezone: "Asia/Kolkata" },
    });
    expect(ids(await shop.sync())).toEqual([2, 3]);
    expect(shop.requests[0]!.query.since).toMatch(/\+05:30$/);
  });

  test("may work on another field: an old row that it returns is delivered, with a warning", async () => {
    const rows = orders(3);
    const shop = await connect(
      ({ query }) => ({ json: { data: query.since ? [{ ...rows[0], status: "paid" }] : rows } }),
      { pagination: UNPAGED },
    );
    await shop.sync();
    const run = await shop.sync();
    expect(run.records).toEqual([{ ...rows[0], status: "paid" }]);
    expect(run.ofType("LOG").map(({ log }) => log.level)).toContain("WARN");
  });

  test("serves as the cursor for rows that show no time", async () => {
    const rows = orders(3);
    const shop = await connect(
      (request) => ({ json: { data: list(rows, request).json.data.map(({ id }: any) => ({ id })) } }),
      {
        path: "/orders?since={{cursor}}&until={{cursor_end}}",
        incremental: { type: "timestamp", start: at(0) },
      },
    );
    expect(ids(await shop.sync())).toEqual([1, 2, 3]);
    rows.push({ id: 4, updated_at: new Date(Date.now() - 60_000).toISOString() });
    expect(ids(await shop.sync())).toEqual([4]);
    expect(ids(await shop.sync())).toEqual([]);
  });
});

test("check notices a filter that reads the bound in another zone", async () => {
  const eightHoursLate = (request: any) => {
    const since = request.query.since && new Date(Date.parse(request.query.since) + 8 * 3_600_000).toISOString();
    return list(orders(45), { ...request, query: { ...request.query, since } }, { order: newestFirst });
  };
  const { config } = await connect(eightHoursLate, {});
  const [{ connectionStatus }] = (await withFiles(["check"], { config })).ofType("CONNECTION_STATUS");
  expect(connectionStatus).toMatchObject({ status: "FAILED", message: expect.stringContaining("timezone") });
});

describe("a filter that reads the bound in another zone or unit", () => {
  describe.each([
    ["ascending", ASCENDING, undefined],
    ["descending", DESCENDING, newestFirst],
    ["unsorted", BY_TIME, byId],
  ])("on a list that is %s", (_, incremental, order) => {
    test.each([
      ["all new rows", 8, 3],
      ["the first new rows", 8, 30],
      ["every row", 1e6, 3],
    ])("loses nothing although it hides %s", async (_, hours, added) => {
      const all = orders(45 + added + 1);
      const rows = all.slice(0, 45);
      const shop = await connect((request) => list(rows, misread(request, hours), { order }), { incremental });
      await shop.sync();
      rows.push(...all.slice(45, -1));
      const run = await shop.sync();
      expect(ids(run)).toEqual(range(46, 45 + added));
      expect(JSON.stringify(run.ofType("LOG"))).toContain("timezone");
      rows.push(all.at(-1));
      expect(ids(await shop.sync())).toEqual([rows.length]);
      expect(ids(await shop.sync())).toEqual([]);
    });
  });

  test("is refused where a capped query must be asked again", async () => {
    const capped = (request: any) => list(orders(90), misread(request, 8));
    const shop = await connect(capped, { incremental: ASCENDING, max_results: 30 });
    await shop.fails(/timezone/);
  });
});

test("a sound filter is tried once when the newest row is deleted, and never again", async () => {
  const rows = orders(45);
  const shop = await connect((request) => list(rows, request));
  await shop.sync();
  rows.pop();
  expect((await shop.sync()).ofType("LOG").filter(({ log }) => log.level === "WARN")).toEqual([]);
  expect(ids(await shop.sync())).toEqual([]);
  // The page, and the empty one that ends it, both under the same filter.
  expect(shop.requests.length).toBeLessThanOrEqual(2);
  expect(new Set(shop.requests.map(({ query }) => query.since)).size).toBe(1);
});

test("an ignored filter on an ascending list neither loops nor truncates", async () => {
  const shop = await connect((request) => list(orders(250), { ...request, query: { ...request.query, since: "" } }), {
    incremental: ASCENDING,
  });
  await shop.sync();
  expect(shop.ids()).toEqual(range(1, 250));
});

describe("a filter that is misread by hours", () => {
  const START = at(10 * 3600);

  test.each([
    ["ascending", ASCENDING, undefined, 8],
    ["descending", DESCENDING, newestFirst, 8],
    ["unsorted", BY_TIME, byId, 1],
    ["hidden whole", BY_TIME, byId, 1e6],
  ])("hides no row just after `start`, in a list that is %s", async (_, incremental, order, hours) => {
    const shop = await connect((request) => list(orders(45), misread(request, hours), { order }), {
      incremental: { ...incremental, start: START },
    });
    const said = [await shop.sync(), await shop.sync()].map(warnings).join("\n");
    expect(shop.ids()).toEqual(range(10, 45));
    expect(said).toContain("timezone");
  });

  test.each([3, 30])("hides none of %i new rows between two scans for deletes", async (added) => {
    const rows = orders(45);
    const shop = await connect((request) => list(rows, misread(request, 8)), { deletes: { type: "reconcile" } });
    await shop.sync();
    rows.push(...orders(45 + added).slice(45));
    const run = await shop.sync();
    expect(ids(run)).toEqual(range(46, 45 + added));
    expect(warnings(run)).toContain("timezone");
  });

  test("makes no scan delete the live rows just after `start`", async () => {
    let hours = 0;
    const shop = await connect((request) => list(orders(45), misread(request, hours)), {
      incremental: { ...BY_TIME, start: START },
      deletes: EVERY_SYNC,
    });
    await shop.sync();
    hours = 8;
    expect(tombstones(await shop.sync())).toEqual([]);
  });
});

test("a filter that was sound and is now read an hour later loses no row", async () => {
  const rows = orders(25);
  let shiftMs = 0;
  const shop = await connect((request) => {
    const since = request.query.since && new Date(Date.parse(request.query.since) + shiftMs).toISOString();
    return list(rows, { ...request, query: { ...request.query, since } });
  });
  await shop.sync();
  await shop.sync();
  shiftMs = 3_600_000;
  rows.push({ id: 26, updated_at: at(25 * 3600 + 60) }, { id: 27, updated_at: at(30 * 3600) });
  const run = await shop.sync();
  expect([ids(run), warnings(run)]).toEqual([[26, 27], expect.stringContaining("timezone")]);
});

describe("a filter that begins earlier than it is asked to", () => {
  const DAY_MS = 86_400_000;
  const loose = (rows: any[], read: (ms: number) => number) => (request: any) => {
    const { since } = request.query;
    const query = { ...request.query, since: since && new Date(read(Date.parse(since))).toISOString() };
    return list(rows, { ...request, query });
  };

  test.each([
    ["rounds down to a day, over rows of long ago", at(0), (ms: number) => ms - (ms % DAY_MS)],
    ["is read in an earlier zone, over rows of long ago", at(0), (ms: number) => ms - 9 * HOUR_MS],
    ["is read in an earlier zone, over recent rows", secondsAgo(31 * 600), (ms: number) => ms - 9 * HOUR_MS],
  ])("repeats no row if it %s", async (_, first, read) => {
    const rows = range(1, 30).map((id) => ({
      id,
      updated_at: new Date(Date.parse(first) + id * 600_000).toISOString(),
    }));
    const shop = await connect(loose(rows, read));
    expect(ids(await shop.sync())).toEqual(range(1, 30));
    expect(ids(await shop.sync())).toEqual([]);
    rows[3]!.updated_at = secondsAgo(0);
    expect(ids(await shop.sync())).toEqual([4]);
    expect(ids(await shop.sync())).toEqual([]);
  });

  test("repeats no row after more edits than fit a page, in the second in which it is read", async () => {
    const rows = orders(60, 600);
    const now = at(30 * 86_400 + 3600);
    const shop = await connect((request) => sentAt(now, loose(rows, (ms) => ms - (ms % DAY_MS))(request)));
    await shop.sync();
    for (const row of rows.slice(0, 15)) row.updated_at = now;
    expect(ids(await shop.sync())).toEqual(range(1, 15));
  });

  test("is not mistaken for one on another field, whose rows have changed", async () => {
    const rows = orders(5).map((row) => ({ id: row.id, created_at: row.updated_at, updated_at: row.updated_at }));
    const shop = await connect((request) => list(rows, request), { incremental: { ...BY_TIME, field: "created_at" } });
    await shop.sync();
    rows[2]!.updated_at = secondsAgo(0);
    expect(ids(await shop.sync())).toEqual([3]);
  });

  test("is tested without failing a server that keeps only one query open", async () => {
    const rows = orders(23);
    let queries = 0;
    const shop = await connect(
      ({ query }) => {
        const [owner = ++queries, after] = query.after?.split("x") ?? [];
        if (Number(owner) !== queries) return { status: 400, json: { error: "The cursor is closed." } };
        const { data, next } = keyset(rows, { query: { since: query.since?.slice(0, 10), after } }).json;
        return { json: { data, next: next && `${owner}x${next}` } };
      },
      { pagination: TOKENS },
    );
    await shop.sync();
    expect(ids(await shop.sync())).toEqual([]);
  });
});
