import { describe, expect, test } from "vitest";
import { connectPaged, EXACT } from "../support/paged-api.ts";
import {
  ASCENDING,
  connect,
  Connection,
  DESCENDING,
  keyset,
  list,
  newestFirst,
  OFFSETS,
  oldestFirst,
  oneOrAll,
  orders,
  range,
  secondsAgo,
  SNAPSHOT,
  TOKENS,
  UNFILTERED,
} from "../support/shop.ts";
import { project } from "../load/support.ts";

const USED_UP = { status: 429, headers: { "retry-after": "3600" }, json: { error: "The hourly quota is used up." } };
const IMPATIENT = { limits: { max_wait: "1s" } };
const scattered = (a: any, b: any) => ((a.id * 37) % 401) - ((b.id * 37) % 401);

/** Each run may make 14 requests, and a plain client needs 30. */
const quota = (number: number) => (number > 14 ? USED_UP : undefined);

/** Runs until one run succeeds. Until the list is whole, each one that the quota stops must have brought new rows. */
async function finish(shop: Connection, count: number, betweenRuns = (_run: number) => {}) {
  for (let run = 1; run <= 10; run++) {
    const held = shop.ids().length;
    const { code, errors } = await shop.attempt();
    if (code === 0) return;
    expect(errors[0].message).toContain("max_wait");
    if (held < count) expect(shop.ids().length, `rows after run ${run}`).toBeGreaterThan(held);
    betweenRuns(run);
  }
  expect.unreachable("Ten runs did not finish the list.");
}

test("a snapshot whose rows flicker keeps its place when a quota cuts it off", async () => {
  const render = (row: any) => ({ ...row, link: crypto.randomUUID() });
  const shop = await connectPaged(orders(300), "offsets", { before: quota, render }, SNAPSHOT, IMPATIENT);
  await finish(shop, 300);
  expect(shop.ids()).toEqual(range(1, 300));
});

describe("a list that is longer than a quota gets finished", () => {
  let turn = 0;
  describe.each([
    ["newest first", newestFirst, { incremental: DESCENDING }, undefined],
    ["newest first with no filter", newestFirst, { ...UNFILTERED, incremental: DESCENDING }, EXACT],
    ["oldest first", oldestFirst, { incremental: ASCENDING }, undefined],
    ["in no order", scattered, {}, EXACT],
  ])("if it is %s", (_, order, stream, total) => {
    test.each(
      oneOrAll(["tokens that mark a row", "links that count pages", "page numbers", "offsets"] as const, turn++),
    )("under %s", async (paginator) => {
      const shop = await connectPaged(orders(300), paginator, { order, total, before: quota }, stream, IMPATIENT);
      await finish(shop, 300);
      expect(shop.ids()).toEqual(range(1, 300));
    });

    test("and loses none of the writes between its runs", async () => {
      const rows = orders(300);
      const shop = await connectPaged(rows, "offsets", { order, total, before: quota }, stream, IMPATIENT);
      await finish(shop, 298, (run) => {
        if (run > 1) return;
        const [edited, ...deleted] = rows.toSorted(order).slice(0, 4);
        Object.assign(edited, { updated_at: secondsAgo(0), status: "paid" });
        for (const row of deleted) rows.splice(rows.indexOf(row), 1);
        rows.push({ id: 301, updated_at: secondsAgo(0) });
      });
      await finish(shop, 0);
      expect(shop.rows()).toEqual(expect.arrayContaining(rows));
    });
  });

  test("under `sync`, which keeps the rows of each run", async () => {
    const stream = {
      records: "data",
      primary_key: ["id"],
      path: "/items?since={{cursor}}",
      incremental: DESCENDING,
      pagination: OFFSETS,
    };
    let left = 0;
    const tables = await project("sqlite", [stream], (request) =>
      left-- > 0 ? list(orders(300), request, { order: newestFirst }) : { status: 503, json: {} },
    );
    let code: number | null = 1;
    for (let run = 1; run <= 6 && code !== 0; run++) {
      left = 14;
      ({ code } = await tables.run());
    }
    expect(code).toBe(0);
    expect((await tables.table()).map(({ id }) => id)).toEqual(range(1, 300));
  });
});

test.each([
  ["Retry-After", () => USED_UP],
  [
    "a reset time",
    () => ({
      status: 403,
      json: {},
      headers: { "x-ratelimit-remaining": "0", "x-ratelimit-reset": `${Math.ceil(Date.now() / 1000) + 3600}` },
    }),
  ],
])("by default a sync waits for an hourly quota that %s announces", async (_, refusal) => {
  const shop = await connect(refusal);
  const run = await shop.attempt({
    onSpawn: (child) => child.stdout!.on("data", (chunk) => String(chunk).includes("waiting") && child.kill("SIGKILL")),
  });
  expect(run.errors).toEqual([]);
  expect(run.logs.join("\n")).toMatch(/waiting 3[56]\d\ds/);
});

test("a feed that is longer than a quota is read again to its end after its sync token has died", async () => {
  const rows = orders(300);
  let generation = 1;
  const shop: Connection = await connect(
    (request) => {
      if (request.query.token === "t1") return { status: 410, json: {} };
      const { json } = request.query.token ? { json: { data: [], next: null } } : keyset(rows, request);
      return quota(shop.server.requests.length) ?? { json: { ...json, token: json.next ? null : `t${generation}` } };
    },
    {
      path: "/orders?token={{cursor}}",
      incremental: { type: "token", from: "token" },
      pagination: TOKENS,
      deletes: { type: "marker", when: { field: "removed" } },
    },
    IMPATIENT,
  );
  await finish(shop, 300);
  rows.push({ id: 301 });
  generation = 2;
  await finish(shop, 0);
  expect(shop.ids()).toEqual(range(1, 301));
});

test("a saved page token that the server now answers with a 500 is given up", async () => {
  const dead = new Set<string>();
  let isRationed = true;
  const before = (number: number, { query }: any) =>
    dead.has(query.after) ? { status: 500, json: {} } : isRationed ? quota(number) : undefined;
  const limits = { ...IMPATIENT.limits, max_retries: 0 };
  const shop = await connectPaged(
    orders(300),
    "tokens that mark a row",
    { order: newestFirst, before },
    {},
    { limits },
  );
  await shop.fails(/max_wait/);
  for (const { query } of shop.requests) if (query.after) dead.add(query.after);
  isRationed = false;
  await shop.sync();
  expect(shop.ids()).toEqual(range(1, 300));
});

test.each(["page numbers", "tokens that hide an offset", "tokens that mark a row"] as const)(
  "rows that are added at the front of a list do not send the next run back to its start, under %s",
  async (paginator) => {
    const rows = orders(600);
    const before = (number: number) => (number > 30 ? USED_UP : undefined);
    const quirks = { before, order: newestFirst, total: EXACT };
    const shop = await connectPaged(rows, paginator, quirks, { incremental: DESCENDING }, IMPATIENT);
    await shop.fails(/max_wait/);
    const held = new Set(shop.ids());
    rows.push(...orders(603).slice(600));
    const { records } = await shop.attempt();
    expect(records.length).toBeGreaterThan(50);
    expect(records.filter(({ id }) => held.has(id))).toEqual([]);
  },
);

test("a delete during a run that a quota cuts off loses no row, although new rows have shifted the list since", async () => {
  const rows = orders(600);
  const before = (number: number) => {
    if (number === 12 && rows.length === 600) rows.splice(590, 1);
    return number > 30 ? USED_UP : undefined;
  };
  const quirks = { before, order: newestFirst, total: () => 600 };
  const shop = await connectPaged(rows, "page numbers", quirks, { incremental: DESCENDING }, IMPATIENT);
  await shop.fails(/max_wait/);
  rows.push(...orders(603).slice(600));
  for (let run = 0; run < 10 && (await shop.attempt()).code !== 0; run++);
  await shop.sync();
  expect(shop.ids()).toEqual(range(1, 603));
});

const WINDOWS = { path: "/orders?since={{cursor}}&until={{cursor_end}}" };
const daysAgo = (days: number) => secondsAgo(days * 86_400);

test("a run of empty windows that is longer than a quota is crossed", async () => {
  const rows = [60, 59.9, 59.8, 59.7, 1].map((days, index) => ({ id: index + 1, updated_at: daysAgo(days) }));
  const before = (number: number) => (number > 30 ? USED_UP : undefined);
  const stream = { ...WINDOWS, incremental: { ...ASCENDING, start: daysAgo(60.5), window: "1d" } };
  const shop = await connectPaged(rows, "page numbers", { before, size: 2 }, stream, IMPATIENT);
  for (let run = 0; run < 6 && (await shop.attempt()).code !== 0; run++);
  expect(shop.ids()).toEqual(range(1, 5));
});

test("sync keeps what it has learnt of a quota although no row has come yet", async () => {
  const stream = {
    name: "items",
    path: "/orders?since={{cursor}}&until={{cursor_end}}&shop={{parent.id}}",
    records: "data",
    primary_key: ["id"],
    parent: { values: range(1, 12).map(String) },
    incremental: { ...ASCENDING, start: daysAgo(6), window: "1d" },
    pagination: OFFSETS,
  };
  const rows = [{ id: 1, updated_at: daysAgo(0.5) }];
  let left = 0;
  const tables = await project("sqlite", [stream], (request) =>
    left-- > 0 ? list(rows, request) : { ...USED_UP, headers: { "retry-after": "7200" } },
  );
  let code: number | null = 1;
  for (let run = 1; run <= 10 && code !== 0; run++) {
    left = 35;
    ({ code } = await tables.run());
  }
  expect([code, (await tables.table()).length]).toEqual([0, 12]);
});
