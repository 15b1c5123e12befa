import type { ChildProcess } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import {
  BY_TIME,
  EVERY_SYNC,
  keyset,
  list,
  OFFSETS,
  orderRow,
  orders,
  TOKENS,
  UNPAGED,
  withEtag,
} from "../support/shop.ts";
import { KINDS, listOrders, order, ORDERS, project } from "./support.ts";

const SCANNED = { ...ORDERS, deletes: { type: "reconcile" } };
const SUMMARY = "SELECT count(*) AS rows, min(id) AS lowest FROM orders";
const ordersUpTo = (length: number) => Array.from({ length }, (_, index) => order(index + 1));

test.for(KINDS)("a first scan that fails keeps its rows in %s, and later deletes one of them", async (kind) => {
  const rows = ordersUpTo(3000);
  let isDown = true;
  const shop = await project(kind, [SCANNED], (request) =>
    isDown && Number(request.query.offset) > 1500 ? { status: 500, json: {} } : listOrders(rows, request),
  );
  await expect(shop.sync()).rejects.toThrow(/500/);
  const [{ rows: kept }] = await shop.query(SUMMARY);
  expect(kept).toBeGreaterThan(1500);
  isDown = false;
  rows.shift();
  expect(await shop.sync()).toEqual({ added: 3000 - kept, updated: 0, deleted: 0, total: 3000 });
  shop.streams = [{ ...SCANNED, deletes: { type: "reconcile", every: "0s" } }];
  await shop.sync();
  expect(await shop.query(SUMMARY)).toEqual([{ rows: 2999, lowest: 2 }]);
});

test("a first scan that is killed goes on from its last commit", async () => {
  const rows = ordersUpTo(14_000);
  let isStalled = true;
  const shop = await project("parquet", [SCANNED], (request) =>
    isStalled && Number(request.query.offset) > 12_000 ? undefined : listOrders(rows, request),
  );
  let child: ChildProcess | undefined;
  const running = shop.run([], { onSpawn: (spawned) => void (child = spawned) });
  while ((await shop.query(SUMMARY).catch(() => [])).length === 0) await sleep(100);
  child!.kill("SIGKILL");
  await running;
  isStalled = false;
  await shop.sync();
  expect(shop.server.requests.at(-1)!.query.since).toBeDefined();
  expect(await shop.query(SUMMARY)).toEqual([{ rows: 14_000, lowest: 1 }]);
});

describe("a table that is read again under a quota loses just the rows that are gone", () => {
  const USED_UP = { status: 429, headers: { "retry-after": "86400" }, json: {} };
  let requestsLeft = Infinity;

  async function finish(shop: Awaited<ReturnType<typeof project>>, mostRuns: number) {
    for (let run = 1; run <= mostRuns; run++) {
      requestsLeft = 8;
      const outcome = (await shop.attempt()).at(-1);
      if (!("error" in outcome!)) return run;
      expect(String(outcome.error)).toContain("max_wait");
      expect((await shop.query("SELECT count(*) AS rows FROM items"))[0].rows).toBeGreaterThanOrEqual(200);
    }
    return expect.unreachable("The runs did not finish the list.");
  }

  test.for(KINDS)("after its sync token has died, in %s", async (kind) => {
    const rows = orders(200);
    let liveToken = "first";
    const feed = {
      path: "/items?token={{cursor}}",
      records: "data",
      primary_key: ["id"],
      incremental: { type: "token", from: "token" },
      pagination: TOKENS,
      deletes: { type: "marker", when: { field: "removed" } },
    };
    const shop = await project(kind, [feed], (request) => {
      const { token } = request.query;
      if (requestsLeft-- <= 0) return USED_UP;
      if (token) return token === liveToken ? { json: { data: [], token } } : { status: 410 };
      const { json } = keyset(rows, request);
      return { json: { ...json, token: json.next ? null : liveToken } };
    });
    requestsLeft = Infinity;
    await shop.sync();
    liveToken = "second";
    rows.push(orderRow(201));
    for (const index of [150, 5]) rows.splice(index, 1);
    expect(await finish(shop, 5)).toBeGreaterThan(2);
    expect((await shop.table()).map(({ id }) => id)).toEqual(rows.map(({ id }) => id));
    expect(await shop.sync()).toEqual({ added: 0, updated: 0, deleted: 0, total: 199 });
  });

  test.for(KINDS)("after the sync tokens of some parents have died, in %s", async (kind) => {
    const rowsOf = new Map([1, 2, 3, 4].map((id) => [id, orders(60)]));
    const dead = new Set<number>();
    const streams = [
      { name: "folders", path: "/folders", primary_key: ["id"], pagination: UNPAGED },
      {
        path: "/folders/{{parent.id}}?token={{cursor}}",
        parent: { stream: "folders" },
        records: "data",
        primary_key: ["id"],
        incremental: { type: "token", from: "token" },
        pagination: TOKENS,
        deletes: { type: "marker", when: { field: "removed" } },
        response_rules: [{ when: { status: [403] }, action: "skip_parent" }],
      },
    ];
    const shop = await project(kind, streams, (request) => {
      const id = Number(request.url.pathname.split("/")[2]);
      if (!id) return { json: [...rowsOf.keys()].map((key) => ({ id: key })) };
      if (requestsLeft-- <= 0) return USED_UP;
      const { token } = request.query;
      if (token) return token === "first" && dead.has(id) ? { status: 410 } : { json: { data: [], token } };
      if (id === 4 && dead.has(id)) return { status: 403 };
      const { json } = keyset(rowsOf.get(id)!, request);
      return withEtag({ json: { ...json, token: json.next ? null : dead.has(id) ? "second" : "first" } }, request);
    });
    requestsLeft = Infinity;
    await shop.sync();
    for (const id of [1, 3, 4]) dead.add(id);
    rowsOf.get(1)!.splice(50, 1);
    rowsOf.get(3)!.splice(5, 2);
    expect(await finish(shop, 8)).toBeGreaterThan(1);
    expect(await shop.query("SELECT count(*) AS rows FROM items GROUP BY _parent_id ORDER BY _parent_id")).toEqual(
      [59, 60, 58, 60].map((rows) => ({ rows })),
    );
  });

  test("after `reconcile` was turned on", async () => {
    const rows = orders(200);
    const stream = { records: "data", primary_key: ["id"], incremental: BY_TIME, pagination: OFFSETS };
    const shop = await project("duckdb", [stream], (request) => (requestsLeft-- > 0 ? list(rows, request) : USED_UP));
    requestsLeft = Infinity;
    await shop.sync();
    rows.splice(5, 1);
    shop.streams = [{ ...stream, deletes: EVERY_SYNC }];
    await finish(shop, 20);
    // A quota leaves no room for a second look, so the next scan confirms the deletion.
    await finish(shop, 20);
    expect((await shop.table()).map(({ id }) => id)).toEqual(rows.map(({ id }) => id));
  });
});
