import { describe, expect, test } from "vitest";
import { connectPaged, EXACT } from "../support/paged-api.ts";
import { requestBudget } from "../support/plain-client.ts";
import type { SeenRequest } from "../support/server.ts";
import {
  connect,
  EVERY_SYNC,
  FIXED_PAGES,
  ids,
  list,
  newestFirst,
  OFFSETS,
  orderRow,
  orders,
  PAGES,
  range,
  TOKENS,
  tombstones,
  UNFILTERED,
  withEtag,
} from "../support/shop.ts";

describe("when the server does not do as declared", () => {
  test.each([
    ["offsets", OFFSETS],
    ["page numbers", PAGES],
  ])("a cap on the page size loses no row under %s", async (_, pagination) => {
    const shop = await connect((request) => list(orders(250), request, { cap: 50, order: newestFirst }), {
      pagination: { ...pagination, size: 100 },
    });
    expect(ids(await shop.sync())).toEqual(range(1, 250));
  });

  test.each([
    ["offset", OFFSETS],
    ["page", PAGES],
  ])("an ignored %s parameter is an error that names the setting", async (_, pagination) => {
    const shop = await connect(() => ({ json: { data: orders(10), total: 35 } }), {
      pagination: { ...pagination, total: "total" },
    });
    await shop.fails(/pagination/);
  });

  test("a server that repeats its last page for any higher number is read once", async () => {
    const shop = await connect(
      (request) => list(orders(25), { ...request, query: { page: `${Math.min(3, Number(request.query.page ?? 1))}` } }),
      { pagination: { type: "page", param: "page" } },
    );
    expect(ids(await shop.sync())).toEqual(range(1, 25));
    expect(shop.requests.length).toBeLessThan(20);
  });

  test("pages that count from 0 when 1 was assumed are noticed against the total", async () => {
    const shop = await connect(
      (request) => list(orders(35), { ...request, query: { page: `${Number(request.query.page ?? 0) + 1}` } }),
      { pagination: { type: "page", param: "page", total: "total" } },
    );
    await shop.fails(/pagination/);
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

test("a 206 of unknown length is not taken for the whole list", async () => {
  const partial = { status: 206, headers: { "content-range": "items 0-1/*" }, json: { data: orders(2) } };
  await (await connect(() => partial, { pagination: undefined })).fails(/Content-Range.*"pagination"/);
});

describe("paging does not stop early", () => {
  test("at a page that the server shortened by hiding a row", async () => {
    const shop = await connect(
      (request) => ({ json: { data: list(orders(50), request).json.data.filter(({ id }: any) => id !== 15) } }),
      { pagination: { type: "page", param: "page", size_param: "limit", size: 10 } },
    );
    expect(ids(await shop.sync())).toEqual(range(1, 50).filter((id) => id !== 15));
  });

  test("at a short page in the middle of offsets", async () => {
    const shop = await connect((request) =>
      list(orders(50), request, {
        cap: Number(request.query.offset) > 0 && Number(request.query.offset) < 15 ? 6 : 10,
      }),
    );
    expect(ids(await shop.sync())).toEqual(range(1, 50));
  });

  test("at pages whose rows were all synced before", async () => {
    const rows = orders(45);
    const shop = await connect((request) => list(rows, request), { path: "/orders" });
    await shop.sync();
    rows.push(orderRow(46));
    expect(ids(await shop.sync())).toEqual([46]);
  });

  test("at an empty page that has a token, or at a token of 0", async () => {
    const pages: Record<string, object> = {
      first: { data: [orderRow(1)], next: "b" },
      b: { data: [], next: 0 },
      0: { data: [orderRow(2)], next: "" },
    };
    const shop = await connect(({ query }) => ({ json: pages[query.after ?? "first"] }), { pagination: TOKENS });
    expect(ids(await shop.sync())).toEqual([1, 2]);
  });

  test.each([
    ["a next link in the body", { "@odata.nextLink": "/orders?skip=10" }],
    ["a flag", { has_more: true }],
    ["a larger total", { total: 35 }],
  ])("when no paginator is set and the response shows %s: it is refused", async (_, sign) => {
    const shop = await connect(() => ({ json: { data: orders(10), ...sign } }), { pagination: undefined });
    await shop.fails(/pagination/);
  });

  test("when the token's location is misspelt and the response says there is more", async () => {
    const shop = await connect(() => ({ json: { data: orders(10), next_token: "b", has_more: true } }), {
      pagination: { ...TOKENS, more: "has_more" },
    });
    await shop.fails(/pagination/);
  });
});

describe("a server with its own idea of the page size", () => {
  const SIZES = [100, 50, 25, 10];
  const fromMenu = (asked: number) => (SIZES.includes(asked) ? asked : 25);
  const roundedDown = (asked: number) => SIZES.find((size) => size <= asked) ?? 10;

  test.each([
    ["takes only some sizes", "page numbers", 100, fromMenu],
    ["takes only some sizes", "links that count pages", 100, fromMenu],
    ["does not take the configured size", "page numbers", 30, fromMenu],
    ["does not take the configured size", "offsets", 30, fromMenu],
    ["rounds the size down", "page numbers", 100, roundedDown],
    ["gives more than was asked for", "offsets", 20, () => 50],
  ] as const)("gives every row if it %s, under %s", async (_, paginator, size, sizeFor) => {
    const shop = await connectPaged(orders(1000), paginator, { size, sizeFor });
    expect(ids(await shop.sync())).toEqual(range(1, 1000));
  });

  test("gives two pages in a few requests if it rounds the size down", async () => {
    const shop = await connectPaged(orders(200), "page numbers", { size: 100, sizeFor: roundedDown });
    expect(ids(await shop.sync())).toEqual(range(1, 200));
    expect(shop.requests.length).toBeLessThanOrEqual(requestBudget(3));
  });

  test("loses no live row to a scan once the list outgrows a page", async () => {
    const rows = orders(90);
    const quirks = { size: 100, sizeFor: fromMenu, order: newestFirst };
    const shop = await connectPaged(rows, "page numbers", quirks, { deletes: EVERY_SYNC });
    await shop.sync();
    rows.push(...orders(130).slice(90));
    expect(tombstones(await shop.sync())).toEqual([]);
    expect(shop.ids()).toEqual(range(1, 130));
  });
});

describe("a server that hides rows after it has cut the page", () => {
  const between =
    (first: number, last: number) =>
    ({ id }: any) =>
      id >= first && id <= last;

  test.each([
    ["most of a page", "links that count rows", 100, undefined],
    ["most of a page", "links that count pages", 100, undefined],
    ["most of a page", "page numbers", 100, undefined],
    ["most of a page that its total counts", "links that count rows", 100, EXACT],
    ["whole pages", "links that count rows", 350, undefined],
    ["whole pages", "links that count pages", 350, undefined],
    ["whole pages", "tokens that hide an offset", 350, undefined],
  ] as const)("gives the rows behind %s, under %s", async (_, paginator, lastHidden, total) => {
    const shop = await connectPaged(orders(500), paginator, { size: 100, hides: between(11, lastHidden), total });
    expect(ids(await shop.sync())).toEqual([...range(1, 10), ...range(lastHidden + 1, 500)]);
  });

  test.each(["links that count rows", "links that count pages"] as const)(
    "has only the hidden rows deleted by a scan, under %s",
    async (paginator) => {
      let hides = between(0, 0);
      const shop = await connectPaged(
        orders(800),
        paginator,
        { size: 100, hides: (row) => hides(row) },
        { deletes: EVERY_SYNC },
      );
      await shop.sync();
      hides = between(401, 630);
      await shop.sync();
      expect(shop.ids()).toEqual([...range(1, 400), ...range(631, 800)]);
    },
  );

  test.each([
    ["links that count rows", "no ETags", undefined],
    ["links that count pages", "no ETags", undefined],
    ["page numbers", "no ETags", undefined],
    ["pages of a fixed size", "no ETags", undefined],
    ["page numbers", "ETags", withEtag],
    ["links that count pages", "ETags", withEtag],
  ] as const)(
    "gives a new page behind a short one that ended the last sync, under %s with %s",
    async (paginator, _, after) => {
      const rows = orders(200);
      const shop = await connectPaged(rows, paginator, { size: 100, hides: between(111, 190), after }, UNFILTERED);
      await shop.sync();
      rows.push(...orders(260).slice(200));
      expect(ids(await shop.sync())).toEqual(range(201, 260));
    },
  );
});

describe("a server that refuses deep pages gives a list that stays within its limit", () => {
  test.each([
    ["page numbers", 950],
    ["page numbers", 985],
    ["links that count pages", 1000],
    ["offsets", 985],
  ] as const)("under %s, of %i rows", async (paginator, count) => {
    const before = (_: number, { query }: SeenRequest) =>
      Number(query.page) > 100 || Number(query.offset) + Number(query.limit) > 1000
        ? { status: 400, json: { error: "Too deep." } }
        : undefined;
    const shop = await connectPaged(orders(count), paginator, { before }, UNFILTERED);
    expect(ids(await shop.sync())).toEqual(range(1, count));
  });
});

test("offsets move past a first page that hidden rows have left empty", async () => {
  const shop = await connect(
    ({ query }) => {
      const data = orders(25).slice(Number(query.offset)).slice(0, 10);
      return { json: { data: data.filter(({ id }) => id > 12), has_more: data.at(-1)?.id < 25 } };
    },
    { pagination: { ...OFFSETS, more: "has_more" } },
  );
  expect(ids(await shop.sync())).toEqual(range(13, 25));
});

test.each([
  ["an insert", PAGES, (rows: any[]) => rows.push(orderRow(46))],
  ["a delete", OFFSETS, (rows: any[]) => rows.splice(40, 1)],
  ["a page of inserts", PAGES, (rows: any[]) => rows.push(...range(46, 55).map((id) => orderRow(id)))],
])(
  "a server that ignores the position fails every sync, although %s changes its first page",
  async (_, pagination, write) => {
    const rows = orders(45);
    const shop = await connect(
      (request) => {
        if (shop.server.requests.length === 2 && rows.length === 45) write(rows);
        return { json: { data: rows.toSorted(newestFirst).slice(0, Number(request.query.limit)) } };
      },
      { ...UNFILTERED, pagination },
    );
    await shop.fails(/repeats pages/);
    await shop.fails(/repeats pages/);
  },
);

describe("without `pagination`", () => {
  const unpaged = (count: number, around: object, headers = {}) =>
    connect(() => ({ json: { data: orders(count), ...around }, headers }), { pagination: undefined });

  test.each([
    ["metadata.continue", { metadata: { continue: "eyJ2" } }, {}],
    ["LastEvaluatedKey", { LastEvaluatedKey: { id: { N: "10" } } }, {}],
    ["bookmark", { bookmark: "g1AA" }, {}],
    ["ShouldDisplayLoadMore", { ShouldDisplayLoadMore: true }, {}],
    ["header:x-ms-continuation", {}, { "x-ms-continuation": "+RID:abc" }],
    ["header:x-pagination", {}, { "x-pagination": '{"TotalCount":300,"HasNext":true}' }],
    ["header:x-pagination", {}, { "x-pagination": '{"currentPage":1,"totalPages":10}' }],
  ])("%s shows that more pages exist", async (sign, around, headers) => {
    await (await unpaged(10, around, headers)).fails(new RegExp(`"${sign}" in the response`));
  });

  test.each([
    [7, { bookmark: "g1AA" }],
    [10, { bookmark: "nil", continue: "https://shop.test/checkout" }],
  ])("%i rows beside %j are the whole list", async (count, around) => {
    expect(ids(await (await unpaged(count, around)).sync())).toEqual(range(1, count));
  });
});
