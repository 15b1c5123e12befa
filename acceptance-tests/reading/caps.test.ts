import { describe, expect, test } from "vitest";
import { connectPaged, EXACT } from "../support/paged-api.ts";
import {
  ASCENDING,
  at,
  BY_TIME,
  byId,
  connect,
  DESCENDING,
  EVERY_SYNC,
  ids,
  list,
  newestFirst,
  OFFSETS,
  orders,
  PAGES,
  range,
  UNFILTERED,
} from "../support/shop.ts";

describe("when the API gives only so many results for a query", () => {
  const capped = (rows: any[], order?: any) => (request: any) => {
    const { data } = list(rows, { ...request, query: { since: request.query.since, limit: "50" } }, { order }).json;
    const offset = Number(request.query.offset ?? 0);
    return { json: { data: data.slice(offset, offset + Number(request.query.limit)) } };
  };

  test.each([ASCENDING, BY_TIME])("a stream whose rows rise asks again from the last cursor", async (incremental) => {
    const shop = await connect(capped(orders(180)), { incremental, max_results: 50 });
    expect(ids(await shop.sync())).toEqual(range(1, 180));
  });

  test.each([
    ["more rows tie than the cap", orders(80, 0), ASCENDING, undefined],
    ["the newest rows come first", orders(80), BY_TIME, newestFirst],
  ])("an error names max_results if %s", async (_, rows, incremental, order) => {
    const shop = await connect(capped(rows, order), { incremental, max_results: 50 });
    await shop.fails(/max_results/);
  });
});

describe("a result cap that only a total gives away", () => {
  const capped =
    (rows: any[], order?: any, cap = 50) =>
    (request: any) => {
      const matching = list(rows, { ...request, query: { since: request.query.since, limit: "9999" } }, { order }).json
        .data;
      return { json: { data: list(matching.slice(0, cap), request, { order }).json.data, total: matching.length } };
    };

  test.each([
    ["offsets", OFFSETS],
    ["page numbers", PAGES],
  ])("is passed by asking again, under %s", async (_, pagination) => {
    const shop = await connect(capped(orders(173), undefined, 37), { incremental: ASCENDING, pagination });
    expect(ids(await shop.sync())).toEqual(range(1, 173));
  });

  test.each([
    ["is newest first", { incremental: DESCENDING }],
    ["has no filter", { path: "/orders" }],
    ["is filtered from a start", { incremental: { ...BY_TIME, start: at(0) } }],
    ["is scanned for deletes", { deletes: EVERY_SYNC }],
  ])("fails and names max_results if the list %s", async (_, stream) => {
    let cap = 50;
    const shop = await connect((request) => capped(orders(173), newestFirst, cap)(request), stream);
    await shop.fails(/after 50 rows.*173.*"max_results"/);
    cap = Infinity;
    await shop.sync();
    expect(shop.ids()).toEqual(range(1, 173));
  });

  // Unlike a total that is only too high, this one falls under a filter from the last row.
  test("is noticed when less than a page is missing", async () => {
    await (await connect(capped(orders(53), newestFirst))).fails(/after 50 rows.*53/);
  });

  test("is not suspected of a total that ignores the filter", async () => {
    const rows = orders(173);
    const wholeTable = (request: any) => ({ json: { ...list(rows, request).json, total: rows.length } });
    const shop = await connect(wholeTable, { incremental: { ...BY_TIME, start: at(124 * 3600) } });
    expect(ids(await shop.sync())).toEqual(range(124, 173));
  });

  test("is not suspected once max_results says that there is none", async () => {
    const inflated = (request: any) => ({ json: { ...list(orders(50), request).json, total: 80 } });
    expect(ids(await (await connect(inflated, { max_results: 1000 })).sync())).toEqual(range(1, 50));
  });
});

describe("a result cap that nothing gives away is passed in one sync, if the list is filtered and ascending", () => {
  test.each([
    ["offsets", 100, 100],
    ["page numbers", 100, 100],
    ["pages of a fixed size", 100, 50],
    ["links that count pages", 100, 25],
    ["tokens that hide an offset", 250, 100],
    ["offsets", 137, 100],
  ] as const)("under %s, at %i results in pages of %i", async (paginator, maxResults, size) => {
    const shop = await connectPaged(orders(500), paginator, { size, maxResults }, { incremental: ASCENDING });
    expect(ids(await shop.sync())).toEqual(range(1, 500));
    expect(ids(await shop.sync())).toEqual([]);
  });
});

describe("a cap that only {{cursor_end}} gives away", () => {
  const BOUNDED = { path: "/orders?since={{cursor}}&until={{cursor_end}}" };

  test.each([
    ["newest first", newestFirst],
    ["in no order", (a: any, b: any) => ((a.id * 37) % 401) - ((b.id * 37) % 401)],
  ])("is passed if the list is %s", async (_, order) => {
    const shop = await connectPaged(orders(257), "page numbers", { size: 25, maxResults: 100, order }, BOUNDED);
    expect(ids(await shop.sync())).toEqual(range(1, 257));
  });

  test("deletes none of the rows that new ones have pushed past it", async () => {
    const rows = orders(90);
    const quirks = { size: 25, maxResults: 100, order: newestFirst };
    const shop = await connectPaged(rows, "offsets", quirks, { ...BOUNDED, deletes: EVERY_SYNC });
    await shop.sync();
    rows.push(...orders(120).slice(90));
    await shop.sync();
    expect(shop.ids()).toEqual(range(1, 120));
  });
});

test("a silent cap is passed although the filter is rounded down to a day", async () => {
  const rows = orders(110);
  const shop = await connect(
    (request) => {
      const day = request.query.since?.slice(0, 10) ?? "";
      const reachable = rows.filter(({ updated_at }) => updated_at >= day).slice(0, 40);
      return { json: { data: reachable.slice(Number(request.query.offset)).slice(0, 10) } };
    },
    { incremental: ASCENDING },
  );
  expect(ids(await shop.sync())).toEqual(range(1, 110));
});

test("a silent cap on a list in the order of its ids fails the stream, since the filter shows rows past it", async () => {
  const rows = orders(250).map((row) => ({ ...row, updated_at: at(((row.id * 37) % 251) * 3600) }));
  rows[40].updated_at = at(300 * 3600);
  const shop = await connectPaged(rows, "page numbers", { order: byId, maxResults: 100 });
  await shop.fails(/max_results/);
});

describe("a server that refuses any page which reaches past row 200 gives all of a shorter list", () => {
  const before = (_: number, { query }: any) =>
    Number(query.offset) + Number(query.limit) > 200 ? { status: 400, json: {} } : undefined;

  test.each([[{}], [{ response_rules: [{ when: { status: [400] }, action: "end" }] }]])("with %j", async (stream) => {
    const shop = await connectPaged(orders(197), "offsets", { before, size: 20 }, { ...UNFILTERED, ...stream });
    expect(ids(await shop.sync())).toEqual(range(1, 197));
  });

  test("and fails on a longer one", async () => {
    const shop = await connectPaged(orders(230), "offsets", { before, size: 20 }, UNFILTERED);
    await shop.fails(/HTTP 400/);
  });
});

test("a few rows past a silent cap are found by asking in halves, if the total counts them", async () => {
  const rows = orders(104).map((row) => ({
    ...row,
    updated_at: at((row.id > 100 ? row.id - 49.5 : (row.id * 37) % 101) * 3600),
  }));
  const quirks = { order: byId, maxResults: 100, total: EXACT };
  const shop = await connectPaged(rows, "page numbers", quirks, {
    path: "/orders?since={{cursor}}&until={{cursor_end}}",
  });
  expect(ids(await shop.sync())).toEqual(range(1, 104));
});
