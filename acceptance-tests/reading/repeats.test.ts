// Some servers give a row twice without losing any. That must not be taken for a tie that changes places.
import { describe, expect, test } from "vitest";
import { connectPaged, EXACT } from "../support/paged-api.ts";
import { requestBudget } from "../support/plain-client.ts";
import {
  connect,
  FIXED_PAGES,
  ids,
  list,
  newestFirst,
  OFFSETS,
  oldestFirst,
  orderRow,
  orders,
  PAGES,
  range,
  SNAPSHOT,
  UNFILTERED,
} from "../support/shop.ts";

/** Rows in no order of key or time, so that only the pages can show what has happened. */
const scattered = (count: number) => orders(count).sort((a, b) => ((a.id * 37) % 401) - ((b.id * 37) % 401));

type Cut = (query: Record<string, string>, rows: any[], size: number) => any[];

const from = (rows: any[], start: number, size: number) => rows.slice(start, start + size);
const padded: Cut = ({ page }, rows, size) =>
  (Number(page) - 1) * size < rows.length
    ? from(rows, Math.min((Number(page) - 1) * size, rows.length - size), size)
    : [];
const fromOne: Cut = ({ page }, rows, size) => from(rows, Math.max(0, Number(page) - 1) * size, size);

describe("a quiet list arrives whole and once, from a server that", () => {
  test.each<[string, number, object, Cut]>([
    ["takes page 0 for page 1", 45, { ...FIXED_PAGES, first: 0 }, fromOne],
    ["takes page 0 for page 1, and has one row", 1, { ...PAGES, first: 0 }, fromOne],
    [
      "counts offsets from 1",
      82,
      OFFSETS,
      ({ offset }, rows, size) => from(rows, Math.max(0, Number(offset) - 1), size),
    ],
    ["fills its last page with earlier rows", 45, FIXED_PAGES, padded],
    ["fills its last page with one earlier row", 49, PAGES, padded],
    [
      "gives one row more than is asked for",
      15,
      PAGES,
      ({ page }, rows, size) => from(rows, (Number(page) - 1) * size, size + 1),
    ],
    [
      "lists some rows again at the end",
      95,
      PAGES,
      (query, rows, size) => fromOne(query, [...rows, rows[14], rows[40], rows[71]], size),
    ],
  ])("%s", async (_, count, pagination, cut) => {
    const rows = scattered(count);
    const shop = await connect(({ query }) => ({ json: { data: cut(query, rows, Number(query.limit ?? 10)) } }), {
      ...UNFILTERED,
      pagination,
    });
    expect(ids(await shop.sync())).toEqual(range(1, count));
    expect(shop.requests.length).toBeLessThanOrEqual(requestBudget(Math.ceil(count / 10) + 1));
  });
});

test("a padded last page is not taken for ties that change places when a row is deleted during the read", async () => {
  const rows = scattered(46);
  const shop = await connect(
    ({ query }) => {
      if (shop.server.requests.length === 2) rows.shift();
      return { json: { data: padded(query, rows, 10) } };
    },
    { ...UNFILTERED, pagination: FIXED_PAGES },
  );
  expect(ids(await shop.sync())).toEqual(range(1, 46));
});

test("a row that a tie displaces at the last seam is found when the pages are cut elsewhere", async () => {
  const rows = scattered(15);
  const shop = await connect(
    ({ query }) => {
      const size = Number(query.limit);
      // Like a top-N sort, it orders a tie by how many rows are wanted.
      const listed = Number(query.page) * size === 10 ? rows.toSpliced(9, 2, rows[10], rows[9]) : rows;
      return { json: { data: fromOne(query, listed, size) } };
    },
    { ...SNAPSHOT, pagination: PAGES },
  );
  expect(ids(await shop.sync())).toEqual(range(1, 15));
});

test("a server that rounds offsets down to whole pages is not overlapped, though a page ends with one row twice", async () => {
  const rows = orders(138);
  rows.splice(9, 0, rows[8]);
  const shop = await connect(
    ({ query }) => {
      const offset = Number(query.offset);
      return { json: { data: offset < rows.length ? from(rows, offset - (offset % 10), 10) : [] } };
    },
    { ...UNFILTERED, pagination: OFFSETS },
  );
  expect(ids(await shop.sync())).toEqual(range(1, 138));
});

test("a short list whose only visible row comes at every offset is not taken for ties that change places", async () => {
  const shop = await connectPaged(orders(5), "offsets", { total: EXACT, hides: ({ id }) => id < 5 }, UNFILTERED);
  expect(ids(await shop.sync())).toEqual([5]);
});

describe("rows without a key that stand on both sides of a seam", () => {
  const KEYLESS = { ...UNFILTERED, primary_key: undefined, pagination: PAGES };

  test.each([1, 3])("come once if %i new ones have pushed them along", async (count) => {
    const rows = orders(35);
    const shop = await connect((request) => {
      if (request.query.page === "2" && rows.length === 35) rows.push(...orders(35 + count).slice(35));
      return { json: { data: list(rows, request, { order: newestFirst }).json.data } };
    }, KEYLESS);
    expect([...ids(await shop.sync()), ...ids(await shop.sync())].sort((a, b) => a - b)).toEqual(range(1, 35 + count));
  });

  test.each([
    ["nothing is written", "0", oldestFirst],
    ["a row is added at the far end", "2", oldestFirst],
    ["a row pushes them along only afterwards", "1", newestFirst],
  ])("both come if they are twins, and %s", async (_, page, order) => {
    const rows = orders(25).toSorted(order);
    rows.splice(10, 0, rows[9]);
    const shop = await connect((request) => {
      if (shop.server.requests.length > 1 && request.query.page === page && rows.length === 26) rows.push(orderRow(26));
      return list(rows, request, { order });
    }, KEYLESS);
    const twinId = rows[9].id;
    expect(ids(await shop.sync()).filter((id) => id === twinId).length).toBeGreaterThanOrEqual(2);
    expect(shop.ids().slice(0, 25)).toEqual(range(1, 25));
  });
});

test("a list that is drawn from a log, and so holds some rows on several pages, fails no sync", async () => {
  const log = [...range(1, 150), ...range(21, 50), ...range(151, 170)];
  const shop = await connect(
    ({ query }) => {
      const from = Number(atob(query.after ?? btoa("0")));
      const to = from + Number(query.limit);
      const data = log.slice(from, to).toSorted((a, b) => b - a);
      return { json: { data: data.map((id) => ({ id })), next: to < log.length ? btoa(String(to)) : null } };
    },
    {
      path: "/orders",
      incremental: { type: "snapshot" },
      pagination: { type: "token", from: "next", param: "after", size_param: "limit", size: 20 },
    },
  );
  expect(ids(await shop.sync())).toEqual(range(1, 170));
});

test("a pinned row that the total counts twice fails no list of offsets", async () => {
  const rows = orders(200);
  const shop = await connectPaged(
    [rows[120], ...rows],
    "offsets",
    { size: 20, total: (count) => count },
    { path: "/orders" },
  );
  expect(ids(await shop.sync())).toEqual(range(1, 200));
});
