// A config that now asks another server, or a narrower question, takes no stored row with it.
import { describe, expect, test } from "vitest";
import { sourcesSuite } from "./shared/sources.ts";
import { listOrders, MIRROR, order, ORDERS, project } from "./support.ts";

const ids = (...values: number[]) => values.map((id) => ({ id }));

// The guards are the same for every target, so a database and a folder stand for all.
describe.each(["duckdb", "delta"] as const)("%s", sourcesSuite);

test("the children of a parent that is no longer listed in the config stay", async () => {
  const child = (...values: string[]) => ({ ...MIRROR, path: "/{{parent.id}}", parent: { values } });
  const shop = await project("duckdb", [child("x", "y", "z")]);
  await shop.sync(ids(1));
  shop.streams = [child("x", "y")];
  expect(await shop.sync()).toMatchObject({ deleted: 0, total: 3 });
});

test("a new page size or secret is no new question, and turning on reconcile finds earlier deletions", async () => {
  const shop = await project("duckdb", [
    { ...MIRROR, path: "/items?per_page=9&api_key=first-key", deletes: undefined },
  ]);
  await shop.sync(ids(1, 2, 3));
  shop.streams = [{ ...MIRROR, path: "/items?per_page=8&api_key=second-key" }];
  expect(await shop.sync(ids(1, 2))).toMatchObject({ deleted: 1, total: 2 });
});

test("a smaller page size is a narrower question where there is only one page", async () => {
  const firstRows = (count: number) => ({ ...MIRROR, path: `/items?limit=${count}`, pagination: { type: "none" } });
  const shop = await project("duckdb", [firstRows(4)]);
  await shop.sync(ids(1, 2, 3));
  shop.streams = [firstRows(2)];
  expect(await shop.sync(ids(1, 2))).toMatchObject({ deleted: 0, total: 3 });
});

test("a table without a cursor keeps the children of parents that a new bound leaves out", async () => {
  const children = { name: "lines", path: "/lines/{{parent.id}}", parent: { stream: "orders" }, primary_key: ["id"] };
  const shop = await project("duckdb", [ORDERS, children], (request) =>
    request.url.pathname === "/orders" ? listOrders([order(1, 100), order(2, 200)], request) : { json: ids(7) },
  );
  await shop.sync();
  shop.streams = [{ ...ORDERS, incremental: { ...ORDERS.incremental, start: order(0, 150).updated_at } }, children];
  await expect(shop.sync()).rejects.toThrow(/"lines".*no longer gives 1 of the stored rows/);
  expect(await shop.table("lines")).toHaveLength(2);
});

test("a wider bound on a parent is no reason to keep a deleted child", async () => {
  const from = (second: number) => [
    { ...ORDERS, incremental: { ...ORDERS.incremental, start: order(0, second).updated_at } },
    { name: "lines", path: "/lines/{{parent.id}}", parent: { stream: "orders" }, primary_key: ["id"] },
  ];
  const shop = await project("duckdb", from(50), (request) =>
    request.url.pathname === "/orders" ? listOrders([order(1, 100)], request) : { json: shop.rows },
  );
  await shop.sync(ids(7, 8));
  shop.streams = from(10);
  await shop.sync(ids(7));
  expect(await shop.table("lines")).toHaveLength(1);
});

test("another source for the column that `where` tests is a narrower question", async () => {
  const testing = (from: string) => [{ ...MIRROR, fields: [{ name: "on", from }], where: { field: "on" } }];
  const shop = await project("duckdb", testing("p"));
  await shop.sync([1, 2, 3].map((id) => ({ id, p: true, q: id > 1 })));
  shop.streams = testing("q");
  expect(await shop.sync()).toMatchObject({ deleted: 0, total: 3 });
});

test.each([undefined, "0"])(
  "when a sync token has died, the rows deleted in the gap go, unless they are over half (start: %s)",
  async (start) => {
    const feed = {
      path: "/items?token={{cursor}}",
      records: "rows",
      primary_key: ["id"],
      incremental: { type: "token", from: "next", start },
      pagination: { type: "none" },
      deletes: { type: "marker", when: { field: "gone", exists: true } },
    };
    const shop = await project("duckdb", [feed], ({ query }) =>
      query.token === "t" ? { status: 410 } : { json: { rows: shop.rows, next: "t" } },
    );
    await shop.sync(ids(1, 2, 3, 4));
    expect(await shop.sync(ids(1, 2, 3))).toMatchObject({ deleted: 1, total: 3 });
    await expect(shop.sync(ids(1))).rejects.toThrow(/lacks 2 of the 3 stored rows.*--full/);
    expect(await shop.table()).toEqual(ids(1, 2, 3));
  },
);
