import { setTimeout as sleep } from "node:timers/promises";
import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { connectPaged, EXACT, type Quirks } from "../support/paged-api.ts";
import { requestBudget } from "../support/plain-client.ts";
import type { SeenRequest } from "../support/server.ts";
import {
  ASCENDING,
  at,
  connect,
  type Connection,
  DESCENDING,
  ids,
  list,
  newestFirst,
  orders,
  range,
} from "../support/shop.ts";

describe("when the server does not sort as declared", () => {
  test.each([
    ["newest first", newestFirst],
    ["sorted only within the first page", (a: any, b: any) => ((a.id + 10) % 60) - ((b.id + 10) % 60)],
  ])("a list declared ascending that is %s is not cut short", async (_, order) => {
    const shop = await connect((request) => list(orders(59), request, { order }), { incremental: ASCENDING });
    await shop.sync();
    expect(shop.ids()).toEqual(range(1, 59));
  });

  test("a list declared descending that is oldest first hides no new row", async () => {
    const rows = orders(8);
    const shop = await connect((request) => list(rows, request), { path: "/orders", incremental: DESCENDING });
    await shop.sync();
    rows.push(...orders(45).slice(8));
    await shop.sync();
    expect(shop.ids()).toEqual(range(1, 45));
  });
});

describe.each([
  ["tokens", { type: "token", from: "next", param: "after" }],
  ["links", { type: "link", from: "link" }],
])("ranges that are read side by side under %s", (_, pagination) => {
  const tokens = new Map();
  /** Rows in the order given. Like SQL, the filter lets no undated row through. */
  const slowKeyset =
    (rows: any[], hasTotal = true) =>
    ({ query, url }: any) => {
      const rest = rows.filter(
        (row) => row.id > (tokens.get(query.after) ?? 0) && (!query.since || row.updated_at >= query.since),
      );
      const next = rest.length > 10 ? createHash("sha1").update(`${rest[9].id}`).digest("hex") : null;
      tokens.set(next, rest[9]?.id);
      const link = new URL(url);
      link.searchParams.set("after", next ?? "");
      const total = hasTotal ? rows.filter((row) => !query.since || row.updated_at >= query.since).length : undefined;
      return sleep(25, { json: { data: rest.slice(0, 10), next, link: next && link.href, total } });
    };
  const EAGER = { limits: { concurrency: 4 } };
  const withIds = (rows: any[]) => rows.map((row, index) => ({ ...row, id: 701 + index }));

  test("are used for a slow ascending list", async () => {
    const shop = await connect(slowKeyset(withIds(orders(400))), { incremental: ASCENDING, pagination }, EAGER);
    expect(ids(await shop.sync())).toEqual(range(701, 1100));
    expect(shop.requests.filter(({ query }) => query.since && !query.after).length).toBeGreaterThan(1);
  });

  test("are not used without a total, which alone could show that they hide no row", async () => {
    const shop = await connect(slowKeyset(withIds(orders(200)), false), { incremental: ASCENDING, pagination }, EAGER);
    expect(ids(await shop.sync())).toEqual(range(701, 900));
    expect(shop.requests.filter(({ query }) => query.since && query.after)).toEqual([]);
  });

  test("bring the undated rows that sort last", async () => {
    const rows = withIds([...orders(400), ...range(1, 25).map(() => ({ updated_at: null }))]);
    const shop = await connect(slowKeyset(rows), { incremental: ASCENDING, pagination }, EAGER);
    expect(ids(await shop.sync())).toEqual(range(701, 1125));
  });

  test("are given up if the total shows undated rows that a filter's own tokens cannot reach", async () => {
    const rows = withIds([...orders(400), { updated_at: null }]);
    const queries = new Map<string, { matching: any[]; from: number }>();
    const shop = await connect(
      ({ query }) => {
        const { matching, from } = queries.get(query.after!) ?? {
          matching: rows.filter((row) => !query.since || row.updated_at >= query.since),
          from: 0,
        };
        const next = from + 10 < matching.length ? crypto.randomUUID() : null;
        queries.set(next!, { matching, from: from + 10 });
        const link = next && `/orders?after=${next}`;
        return sleep(25, { json: { data: matching.slice(from, from + 10), next, link, total: matching.length } });
      },
      { incremental: ASCENDING, pagination },
      EAGER,
    );
    expect(ids(await shop.sync())).toEqual(range(701, 1101));
  });

  test("bring an old row that is listed last", async () => {
    const rows = withIds([...orders(400), { updated_at: at(10) }]);
    const shop = await connect(slowKeyset(rows), { incremental: ASCENDING, pagination }, EAGER);
    await shop.sync();
    await shop.sync();
    expect(shop.ids()).toEqual(range(701, 1101));
  });
});

describe("a slow list of opaque tokens that is split into parts", () => {
  /** Nine rows in ten lie in the last twentieth of the time. */
  const skewed = () => range(1, 1000).map((id) => ({ id, updated_at: at(id <= 100 ? id * 9500 : 950_000 + id * 50) }));
  const connectSlow = (rows: any[], before?: Quirks["before"]) => {
    const after = (reply: any) => sleep(25, reply) as any;
    const quirks = { total: EXACT, before, after };
    return connectPaged(
      rows,
      "tokens that hide an offset",
      quirks,
      { incremental: ASCENDING },
      { limits: { concurrency: 8 } },
    );
  };
  const longestPart = ({ requests }: Connection) => {
    const counts = new Map<string | undefined, number>();
    for (const { query } of requests) counts.set(query.since, (counts.get(query.since) ?? 0) + 1);
    return Math.max(...counts.values());
  };

  test("is cut again where its rows lie close together", async () => {
    const shop = await connectSlow(skewed());
    expect(ids(await shop.sync())).toEqual(range(1, 1000));
    expect(longestPart(shop)).toBeLessThan(35);
  });

  test("loses no row to a delete in one part", async () => {
    const rows = skewed();
    const shop = await connectSlow(rows, (number, { query }) => {
      const first = rows.findIndex(({ updated_at }) => updated_at >= query.since!);
      if (number >= 50 && query.after && first > 0 && rows.length === 1000) rows.splice(first + 3, 1);
    });
    await shop.sync();
    expect(rows).toHaveLength(999);
    expect(shop.rows()).toEqual(expect.arrayContaining(rows));
    expect(shop.requests.length).toBeLessThanOrEqual(requestBudget(100));
  });
});

test("every row is read again if an interrupted read has relied on an order that later rows break", async () => {
  const rows = orders(120);
  const listed = [...rows.slice(10, 100), ...rows.slice(100).reverse(), ...rows.slice(0, 10)];
  let isDown = true;
  const before = (_: number, { query }: SeenRequest) =>
    isDown && Number(query.offset) > 60 ? { status: 503 } : undefined;
  const shop = await connectPaged(
    listed,
    "offsets",
    { before },
    { incremental: ASCENDING },
    { limits: { max_retries: 0 } },
  );
  await shop.fails(/503/);
  expect(shop.state[0].stream.stream_state.position).toBeDefined();
  isDown = false;
  expect((await shop.sync()).logs.join()).toContain('not in the "ascending" order');
  expect(shop.ids()).toEqual(range(1, 120));
});
