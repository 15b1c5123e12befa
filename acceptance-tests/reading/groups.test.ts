import { describe, expect, test } from "vitest";
import { withFiles } from "../support/highwater.ts";
import { requestBudget } from "../support/plain-client.ts";
import type { SeenRequest } from "../support/server.ts";
import { connect, ids, keyset, list, OFFSETS, orderRow, orders, PAGES, range, TOKENS } from "../support/shop.ts";

/** Serves the rows under any paginator, with each page reshaped. */
function shaped(rows: any[], shape: (page: any[]) => unknown) {
  return (request: SeenRequest) => {
    const { data, next } = request.query.limit ? list(rows, request).json : keyset(rows, request).json;
    return { json: { data: shape(data), next } };
  };
}

describe.each([
  ["page numbers", PAGES],
  ["offsets", OFFSETS],
  ["tokens", TOKENS],
])("under %s", (_, pagination) => {
  test("pages in which no item is picked end nothing, be they the first or all that a later sync finds", async () => {
    const isUser = (id: number) => (id > 25 && id < 32) || id === 61;
    const rows = orders(64).map((row) => ({ ...row, type: isUser(row.id) ? "user" : "bot" }));
    const shop = await connect(
      shaped(rows, (page) => page),
      { records: "data[type=user]", pagination },
    );
    expect(ids(await shop.sync())).toEqual([...range(26, 31), 61]);
    expect(shop.requests.length).toBeLessThanOrEqual(requestBudget(8));
    rows.splice(60, 1);
    expect(ids(await shop.sync())).toEqual([]);
  });

  test("a page whose items all lack an optional list ends nothing", async () => {
    const rows = orders(45).map((row) => ({
      ...row,
      labels: [3, 38].includes(row.id) ? [orderRow(row.id)] : undefined,
    }));
    const shop = await connect(
      shaped(rows, (page) => page),
      { path: "/orders", records: "data.*.labels", pagination },
    );
    expect(ids(await shop.sync())).toEqual([3, 38]);
  });

  test.each([25, 700])("a location that none of %i items has is an error, for check too", async (count) => {
    const shop = await connect(
      shaped(orders(count), (page) => page),
      { records: "data.*.lables", pagination },
    );
    await shop.fails(/no list of rows at "data\.\*\.lables"/);
    const [{ connectionStatus }] = (await withFiles(["check"], { config: shop.config })).ofType("CONNECTION_STATUS");
    expect(connectionStatus.message).toMatch(/no list of rows/);
  });

  test.each([0, 7, 230])("%i rows that the server sorts under fixed headings arrive once", async (count) => {
    const headings = (page: any[]) => ({
      open: page.filter(({ id }) => id % 3),
      closed: page.filter(({ id }) => !(id % 3)),
    });
    const shop = await connect(shaped(orders(count), headings), { records: "data.*.*", pagination });
    expect(ids(await shop.sync())).toEqual(range(1, count));
    expect(shop.requests.length).toBeLessThanOrEqual(requestBudget(Math.ceil(count / 10) + 1));
    expect(ids(await shop.sync())).toEqual([]);
  });
});

test("offsets step by groups where the server's own limit on groups makes a page as long as was asked for", async () => {
  const groups = range(0, 19).map((at) => ({ members: orders(100).slice(5 * at, 5 * at + 5) }));
  const shop = await connect(({ query }) => ({ json: { data: groups.slice(Number(query.offset)).slice(0, 2) } }), {
    path: "/orders",
    records: "data.*.members",
  });
  expect(ids(await shop.sync())).toEqual(range(1, 100));
});

test("pages of hidden rows under fixed headings end no list that its total reaches past", async () => {
  const shop = await connect(
    (request) => {
      const { data, total } = list(orders(65), request).json;
      const shown = data.filter(({ id }: any) => id <= 20 || id > 40);
      return {
        json: { total, data: [0, 1].map((rest) => ({ members: shown.filter(({ id }: any) => id % 2 === rest) })) },
      };
    },
    { path: "/orders", records: "data.*.members", pagination: PAGES },
  );
  expect(ids(await shop.sync())).toEqual([...range(1, 20), ...range(41, 65)]);
});
