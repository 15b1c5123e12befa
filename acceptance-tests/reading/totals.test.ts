import { describe, expect, test } from "vitest";
import { connectPaged, EXACT } from "../support/paged-api.ts";
import {
  ASCENDING,
  connect,
  EVERY_SYNC,
  ids,
  list,
  newestFirst,
  OFFSETS,
  orderRow,
  orders,
  PAGES,
  range,
  SNAPSHOT,
  UNFILTERED,
} from "../support/shop.ts";

describe.each([
  ["no pagination", undefined],
  ["links", { type: "link" }],
  ["tokens", { type: "token", from: "next", param: "after" }],
])("a total beside a filter, with %s", (_, pagination) => {
  const filtered = (rows: any[], request: any) =>
    list(rows, { ...request, query: { ...request.query, limit: "999" } }).json;

  test("is passed over if it counts the whole table", async () => {
    const rows = orders(30);
    const shop = await connect((request) => ({ json: { ...filtered(rows, request), total: rows.length } }), {
      pagination,
    });
    expect(ids(await shop.sync())).toEqual(range(1, 30));
    rows.push(...orders(39).slice(30));
    expect(ids(await shop.sync())).toEqual(range(31, 39));
    expect(ids(await shop.sync())).toEqual([]);
    expect(shop.requests).toHaveLength(1);
  });

  test("fails the stream if it counts rows that no page leads to", async () => {
    const rows = orders(3);
    let cap = 10;
    const shop = await connect(
      (request) => {
        const { data, total } = filtered(rows, request);
        return { json: { data: data.reverse().slice(0, cap), total } };
      },
      { pagination },
    );
    await shop.sync();
    rows.push(...orders(39).slice(3));
    await shop.fails(/"total" in the response/);
    cap = Infinity;
    await shop.sync();
    expect(shop.ids()).toEqual(range(1, 39));
  });
});

describe("a total that is too low ends no list", () => {
  test.each([
    ["capped at 10,000", "pages of a fixed size", 12_000, 1000, (count: number) => Math.min(count, 10_000)],
    ["capped at 100", "page numbers", 120, 10, (count: number) => Math.min(count, 100)],
    ["capped at 100", "links that count pages", 120, 10, (count: number) => Math.min(count, 100)],
    ["stale", "pages of a fixed size", 120, 10, () => 90],
    ["stale", "tokens that mark a row", 120, 10, () => 90],
    ["that of the page", "offsets", 35, 10, () => 10],
    ["always 0", "page numbers", 35, 10, () => 0],
  ] as const)("when it is %s, under %s", async (_, paginator, count, size, total) => {
    const shop = await connectPaged(orders(count, 60), paginator, { size, total });
    expect(ids(await shop.sync())).toEqual(range(1, count));
  });
});

describe("a total that is slightly too high fails no sync", () => {
  test.each([
    [1, 150, "page numbers", UNFILTERED],
    [1, 150, "offsets", {}],
    // This config does not name the total, which is noticed all the same.
    [1, 150, "offsets", { ...UNFILTERED, pagination: { ...OFFSETS, size: 100 } }],
    [1, 150, "links that count pages", { pagination: undefined }],
    [1, 200, "links that count pages", { incremental: ASCENDING }],
    [1, 150, "tokens that mark a row", SNAPSHOT],
    [3, 137, "offsets", { deletes: EVERY_SYNC }],
  ] as const)("by %i on %i rows, under %s", async (excess, count, paginator, stream) => {
    const rows = orders(count);
    const shop = await connectPaged(rows, paginator, { size: 100, total: (matching) => matching + excess }, stream);
    expect(ids(await shop.sync())).toEqual(range(1, count));
    rows.push(orderRow(count + 1));
    expect(ids(await shop.sync())).toEqual([count + 1]);
  });
});

describe("a total that is only an estimate neither ends nor fails a quiet list", () => {
  test.each([
    ["counts one row past the page", "offsets", (end: number) => Math.min(200, end + 1)],
    ["counts one row past the page", "page numbers", (end: number) => Math.min(200, end + 1)],
    ["falls with each page", "page numbers", (end: number) => 200 + Math.max(0, 200 - end) / 10],
  ] as const)("if it %s, under %s", async (_, paginator, totalAt) => {
    const after = (reply: any, { query }: any) => ({
      json: { ...reply.json, total: totalAt(query.page ? query.page * 10 : Number(query.offset) + 10) },
    });
    const shop = await connectPaged(orders(200), paginator, { after }, SNAPSHOT);
    expect(ids(await shop.sync())).toEqual(range(1, 200));
  });
});

test("a total that is always a third too high is not taken for a cap, if a filter can show that", async () => {
  const order = (a: any, b: any) => ((a.id * 37) % 401) - ((b.id * 37) % 401);
  const shop = await connectPaged(orders(100), "page numbers", { order, total: (count) => Math.ceil(count * 1.3) });
  expect(ids(await shop.sync())).toEqual(range(1, 100));
});

test.each([4, 22])("a total that falls by just one page at request %i shows a delete", async (request) => {
  const rows = orders(600);
  const before = (number: number) => void rows.splice(10 * (request - 3), number === request ? 10 : 0);
  const shop = await connectPaged(rows, "tokens that hide an offset", { total: EXACT, before }, UNFILTERED);
  await shop.sync();
  expect(shop.ids()).toEqual(range(1, 600));
});

test.each([1, 10])("a total of the rows that are left fails no sync in which %i are deleted", async (count) => {
  const rows = orders(300);
  const before = (number: number) => void rows.splice(0, number === 15 ? count : 0);
  const after = (reply: any, { query }: any) => {
    const total = Math.max(0, rows.length - 10 * (Number(query.page) - 1));
    return { json: { ...reply.json, total } };
  };
  const shop = await connectPaged(rows, "page numbers", { total: EXACT, before, after }, UNFILTERED);
  await shop.sync();
  expect(shop.ids()).toEqual(range(1, 300));
});

test("a delete that makes a capped total match hides no row", async () => {
  const rows = orders(21);
  const shop = await connect(
    (request) => {
      if (request.query.page === "3" && rows.length === 21) rows.splice(15, 1);
      return { json: { data: list(rows, request, { order: newestFirst }).json.data, total: 20 } };
    },
    { pagination: PAGES },
    { limits: { concurrency: 1 } },
  );
  expect(ids(await shop.sync())).toEqual(range(1, 21));
});

test("a lone page short of its total is the whole list, if a smaller page shows that links work", async () => {
  const shop = await connectPaged(orders(10), "links that count rows", { total: () => 40 }, UNFILTERED);
  expect(ids(await shop.sync())).toEqual(range(1, 10));
});
