import { describe, expect, test } from "vitest";
import { connectPaged, EXACT } from "../support/paged-api.ts";
import {
  connect,
  DESCENDING,
  EVERY_SYNC,
  ids,
  keyset,
  newestFirst,
  orders,
  range,
  TOKENS,
  tombstones,
  UNFILTERED,
  warnings,
} from "../support/shop.ts";
import { dice } from "../support/table.ts";

describe("a server that cuts a page short when it runs out of time loses no row", () => {
  test.each([2, 5, 9])("if it does so once, at request %i", async (shortAt) => {
    let requests = 0;
    const sizeFor = (asked: number) => (++requests === shortAt ? asked / 2 : asked);
    const quirks = { order: newestFirst, total: EXACT, sizeFor };
    const shop = await connectPaged(orders(100), "offsets", quirks, { incremental: DESCENDING });
    expect(ids(await shop.sync())).toEqual(range(1, 100));
  });

  test.each(["offsets", "links that count rows", "tokens that mark a row"] as const)(
    "if every page has another length, under %s",
    async (paginator) => {
      const roll = dice(7);
      const quirks = { size: 50, sizeFor: (asked: number) => 1 + roll(asked) };
      const shop = await connectPaged(orders(1000), paginator, quirks, {}, { limits: { concurrency: 1 } });
      expect(ids(await shop.sync())).toEqual(range(1, 1000));
    },
  );

  test("if it sends no row at all, and the token that it was given", async () => {
    let requests = 0;
    const shop = await connect(
      (request) =>
        ++requests % 3 === 0 ? { json: { data: [], next: request.query.after } } : keyset(orders(75), request),
      { ...UNFILTERED, pagination: TOKENS },
    );
    expect(ids(await shop.sync())).toEqual(range(1, 75));
  });
});

describe.each(["offsets", "page numbers"] as const)(
  "a run of hidden rows that empties pages, under %s,",
  (paginator) => {
    test.each([
      ["in the middle", 11, 64],
      ["at the start", 1, 35],
      ["up to the last page", 21, 97],
    ])("is crossed %s if the total counts it", async (_, first, last) => {
      const hides = ({ id }: any) => id >= first && id <= last;
      const shop = await connectPaged(orders(100), paginator, { total: EXACT, hides });
      expect(ids(await shop.sync())).toEqual([...range(1, first - 1), ...range(last + 1, 100)]);
    });

    test("gives no tombstone to the rows behind it", async () => {
      let hidden: number[] = [];
      const quirks = { total: EXACT, hides: ({ id }: any) => hidden.includes(id) };
      const shop = await connectPaged(orders(100), paginator, quirks, { deletes: EVERY_SYNC });
      await shop.sync();
      hidden = range(61, 85);
      expect(tombstones(await shop.sync()).toSorted((a, b) => a - b)).toEqual(hidden);
    });
  },
);

test("hidden rows that the total counts draw no warning of a cap", async () => {
  const quirks = { total: EXACT, hides: ({ id }: any) => id % 7 === 0 };
  const run = await (await connectPaged(orders(210), "links that count rows", quirks, UNFILTERED)).sync();
  expect([run.records.length, warnings(run)]).toEqual([180, ""]);
});

test("a page that comes empty once, with its link to the next, loses no row", async () => {
  let failuresLeft = 1;
  const after = (reply: any, { query }: any) =>
    query.page === "3" && failuresLeft-- > 0 ? { ...reply, json: { ...reply.json, data: [] } } : reply;
  const shop = await connectPaged(orders(57), "links that count pages", { after, total: EXACT });
  expect(ids(await shop.sync())).toEqual(range(1, 57));
});
