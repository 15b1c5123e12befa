import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import {
  ASCENDING,
  at,
  connect,
  EVERY_SYNC,
  ids,
  list,
  newestFirst,
  OFFSETS,
  orders,
  range,
  tombstones,
} from "./simulator/shop.ts";
import { read, withFiles } from "./support/highwater.ts";

const UNFILTERED = { path: "/orders" };
const FIXED_PAGES = { type: "page" };
const TOKENS = { type: "token", from: "next", param: "after" };
const byId = (a: any, b: any) => a.id - b.id;

/** Ten rows after an opaque token, from rows in ascending order. */
function keyset(rows: any[], { query }: any) {
  const matching = rows.filter(({ updated_at }) => !query.since || updated_at >= query.since);
  const rest = matching.filter(({ id }) => id > Number(query.after?.slice(1) ?? 0));
  return { json: { data: rest.slice(0, 10), next: rest.length > 10 ? `k${rest[9].id}` : null } };
}

describe("a sync ends", () => {
  test("when ranges are split across a gap of years", async () => {
    const rows = [...orders(200, 60), { id: 201, updated_at: new Date().toISOString() }];
    const slow = async (request: any) => sleep(15, keyset(rows, request));
    const shop = await connect(slow, { incremental: ASCENDING, pagination: TOKENS });
    expect(ids(await shop.sync())).toEqual(range(1, 201));
    expect(shop.requests.filter(({ query }) => query.since && !query.after).length).toBeGreaterThan(0);
    expect(shop.requests.length).toBeLessThan(35);
  });

  test("when a row is added for every request", async () => {
    const rows = orders(45);
    const shop = await connect((request) => {
      rows.push({ id: rows.length + 1, updated_at: at((rows.length + 1) * 3600) });
      return list(rows, request);
    }, {});
    const delivered = ids(await shop.sync());
    expect(delivered).toEqual(range(1, Math.max(delivered.length, 45)));
    expect(shop.requests.length).toBeLessThan(20);
  });

  test("when the server clamps offsets to its last page", async () => {
    const rows = orders(40);
    const shop = await connect(
      ({ query }) => ({ json: { data: rows.slice(Math.min(Number(query.offset), 30)).slice(0, 10) } }),
      UNFILTERED,
    );
    const run = await shop.attempt();
    expect([ids(run), run.errors[0].message]).toEqual([range(1, 40), expect.stringContaining("pagination.param")]);
  });

  test("when all rows but one differ on every request", async () => {
    const shop = await connect((request) => {
      const { data } = list(orders(45), request).json;
      return { json: { data: data.map((row: any) => (row.id === 5 ? row : { ...row, url: crypto.randomUUID() })) } };
    }, UNFILTERED);
    expect(new Set(ids(await shop.sync()))).toEqual(new Set(range(1, 45)));
  });
});

describe("a later page is not taken for the end", () => {
  test.each([
    ["no content", { status: 204, body: "" }],
    ["an empty list with an error code", { json: { data: [], code: 500 } }],
    ["a row beside errors", { json: { data: orders(1), errors: [{ message: "partial" }] } }],
    ["a flag for more but no token", { json: { data: orders(1), has_more: true } }],
  ])("when it brings %s", async (_, reply) => {
    const shop = await connect((request) => (request.query.after ? reply : keyset(orders(45), request)), {
      pagination: TOKENS,
    });
    shop.config.limits = { max_retries: 0 };
    const run = await shop.attempt();
    expect([run.code, run.state]).toEqual([1, []]);
  });
});

describe("a 404 past the last page", () => {
  const refusing = (rows: any[]) => (request: any) => {
    const { data } = list(rows, request).json;
    return data.length > 0 ? { json: { data } } : { status: 404, json: { detail: "Invalid page." } };
  };

  test("ends the list after a short page", async () => {
    expect(ids(await (await connect(refusing(orders(45)), { pagination: FIXED_PAGES })).sync())).toEqual(range(1, 45));
  });

  test("fails with the rule to add after a full one", async () => {
    const run = await (await connect(refusing(orders(40)), { pagination: FIXED_PAGES })).attempt();
    expect(run.errors[0].message).toContain('{"when":{"status":[404]},"action":"end"}');
  });
});

describe("with no pagination set", () => {
  test("a list that pages only by its filter is read to its end", async () => {
    const rows = orders(230);
    const shop = await connect(
      ({ query }) => ({ json: { data: rows.filter(({ id }) => id > Number(query.since ?? 0)).slice(0, 50) } }),
      { incremental: { type: "id", field: "id" }, pagination: undefined },
    );
    expect(ids(await shop.sync())).toEqual(range(1, 230));
    rows.push({ id: 231 });
    expect(ids(await shop.sync())).toEqual([231]);
  });

  test("a limit in the path that cuts the list off is refused", async () => {
    const shop = await connect((request) => ({ json: { data: list(orders(45), request).json.data } }), {
      path: "/orders?limit=10",
      pagination: undefined,
    });
    expect((await shop.attempt()).errors[0].message).toMatch(/"limit" cuts the list off.*"pagination"/);
  });
});

describe("a link whose number may be an offset or a key", () => {
  const linked =
    (rowsFrom: (cursor: number) => any[], cursorAfter: (cursor: number, last: any) => number) =>
    ({ query }: any) => {
      const cursor = Number(query.cursor ?? 0);
      const rest = rowsFrom(cursor);
      const next = rest.length > 10 ? `/orders?cursor=${cursorAfter(cursor, rest[9])}` : null;
      return { json: { data: rest.slice(0, 10), next } };
    };
  const LINKS = { ...UNFILTERED, pagination: { type: "link", from: "next" } };

  test("loses no row to a delete if it is an offset", async () => {
    const rows = orders(45);
    const rowsFrom = (offset: number) => (offset > 0 && rows.length === 45 && rows.shift(), rows.slice(offset));
    expect(
      ids(
        await (
          await connect(
            linked(rowsFrom, (offset) => offset + 10),
            LINKS,
          )
        ).sync(),
      ),
    ).toEqual(range(1, 45));
  });

  test("is followed once it proves to be a key", async () => {
    const rows = orders(90).filter(({ id }) => id <= 12 || id % 2 === 0);
    const shop = await connect(
      linked(
        (key) => rows.filter(({ id }) => id > key),
        (_, last) => last.id,
      ),
      LINKS,
    );
    expect(ids(await shop.sync())).toEqual(rows.map(({ id }) => id));
    expect(shop.requests.length).toBeLessThan(10);
  });
});

test("pages counted from 0 are noticed, and correcting the config brings the missed rows", async () => {
  const rows = orders(45);
  const zeroBased = ({ query }: any) => ({ json: { data: rows.slice(query.page * 10).slice(0, 10), total: 45 } });
  const shop = await connect(zeroBased, { ...UNFILTERED, pagination: FIXED_PAGES });
  expect((await shop.attempt()).errors[0].message).toContain('Set "pagination.first" to 0');
  const unaware = await connect((request) => ({ json: { data: zeroBased(request).json.data } }), {
    ...UNFILTERED,
    pagination: FIXED_PAGES,
  });
  await unaware.sync();
  unaware.config.streams[0].pagination = { ...FIXED_PAGES, first: 0 };
  expect(ids(await unaware.sync())).toEqual(range(1, 45));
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

test("a row that moves during a scan without changing is not deleted", async () => {
  const rows = orders(45);
  let requestsUntilMove = Infinity;
  const pinnedFirst = (a: any, b: any) => Number(b.id === 30) - Number(a.id === 30) || byId(a, b);
  const shop = await connect(
    (request) => list(rows, request, { order: requestsUntilMove-- > 0 ? byId : pinnedFirst }),
    { deletes: EVERY_SYNC },
  );
  await shop.sync();
  requestsUntilMove = 1;
  expect(tombstones(await shop.sync())).toEqual([]);
});

test("a backfill of rows too dense to remember resumes where it stopped", async () => {
  const startMs = Date.now() - 60_000;
  const rows = range(1, 32_000).map((id) => ({ id, updated_at: new Date(startMs + id).toISOString() }));
  const dense = ({ query }: any) => {
    const from = Math.max(0, Date.parse(query.since ?? "") - startMs - 1 || 0) + Number(query.offset);
    return { json: { data: rows.slice(from, from + 1000) } };
  };
  const shop = await connect(dense, { incremental: ASCENDING, pagination: { ...OFFSETS, size: 1000 } });
  const { messages } = await shop.sync();
  const third = messages.filter(({ type }) => type === "STATE")[2];
  const covered = messages.slice(0, messages.indexOf(third)).filter(({ type }) => type === "RECORD").length;
  const resumed = await read(shop.config, [third.state]);
  expect(ids(resumed)).toEqual(range(covered + 1, 32_000));
  // The part that the resumed sync passed over is still owed a second look.
  expect(Date.parse(resumed.state[0].stream.stream_state.position)).toBeLessThan(startMs);
});

test("a row whose id is now written as text is not deleted", async () => {
  const rows = orders(5);
  const shop = await connect((request) => list(rows, request), { deletes: EVERY_SYNC });
  await shop.sync();
  rows[2].id = "3";
  const run = await shop.sync();
  expect([ids(run), tombstones(run)]).toEqual([["3"], []]);
});

test("a signed link is followed as it is once a changed one is forbidden", async () => {
  const rows = orders(45);
  const signed = ({ query }: any) => {
    const offset = Number(query.offset ?? 0);
    if (offset > 0 && query.proof !== `x${offset * 7}`) return { status: 403, json: { error: "bad signature" } };
    const next = offset + 10 < rows.length ? `/orders?offset=${offset + 10}&proof=x${(offset + 10) * 7}` : null;
    return { json: { data: rows.slice(offset, offset + 10), next } };
  };
  const shop = await connect(signed, { ...UNFILTERED, pagination: { type: "link", from: "next" } });
  expect(ids(await shop.sync())).toEqual(range(1, 45));
});

test("a row whose key is now escaped differently is not deleted", async () => {
  let key = "a/b";
  const shop = await connect(() => ({ body: `{"data":[{"id":"${key}"},{"id":"c"},{"id":"d"}]}` }), {
    ...UNFILTERED,
    incremental: { type: "snapshot" },
    pagination: { type: "none" },
    deletes: EVERY_SYNC,
  });
  await shop.sync();
  key = String.raw`a\/b`;
  expect(tombstones(await shop.sync())).toEqual([]);
});
