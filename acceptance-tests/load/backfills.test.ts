// What a backfill stores is known to the scans that follow it.
import { expect, test } from "vitest";
import { listOrders, order, ORDERS, project } from "./support.ts";

const EVERYTHING = { range: { since: "2023-01-01" } };

function scanned(incremental: object = {}) {
  const stream = {
    incremental: { ...ORDERS.incremental, ...incremental },
    deletes: { type: "reconcile", every: "0s" },
  };
  return { ...ORDERS, ...stream };
}

async function shopOf(stream: object) {
  const shop = await project("duckdb", [stream], (request) => listOrders(shop.rows as any[], request));
  return shop;
}

test("a scan undoes a change that only a backfill has seen", async () => {
  const shop = await shopOf(scanned());
  await shop.sync([order(1), order(2), order(3)]);
  await shop.sync([order(1, 1, "held"), order(2), order(3)], EVERYTHING);
  expect(await shop.sync([order(1), order(2), order(3)])).toMatchObject({ updated: 1 });
  expect(await shop.table("orders")).toEqual(shop.rows);
});

test("a row that only a backfill has seen is deleted, unless it lies before the start", async () => {
  const shop = await shopOf(scanned({ start: order(0, 100).updated_at }));
  const [old, late, ...others] = [order(1, 50), order(2, 200), order(3, 300), order(4, 400), order(5, 500)];
  await shop.sync([old, ...others]);
  expect(await shop.sync([old, late, ...others], EVERYTHING)).toMatchObject({ added: 2 });
  await shop.sync([old, ...others]);
  await shop.sync();
  expect(await shop.table("orders")).toEqual([old, ...others]);
});

test("a replica that lags takes no row back to an older version", async () => {
  const shop = await shopOf({ ...ORDERS, incremental: { ...ORDERS.incremental, lookback: "5m" } });
  const edited = { ...order(2, 2, "paid"), updated_at: new Date().toISOString() };
  await shop.sync([order(1), edited]);
  await shop.sync([order(1), order(2)], EVERYTHING);
  expect((await shop.table("orders")).map(({ status }) => status)).toEqual(["open", "paid"]);
});
