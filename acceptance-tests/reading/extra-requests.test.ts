import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { connectPaged, EXACT } from "../support/paged-api.ts";
import { connect, ids, list, orders, PAGES, range, SNAPSHOT } from "../support/shop.ts";

describe("a request that a plain client would not send neither ends nor fails a list", () => {
  test.each([EXACT, undefined])("if a page ahead of its turn comes empty", async (total) => {
    let reached = 0;
    const before = (_: number, { query }: any) => {
      if (Number(query.page) > reached + 1) return { json: { data: [], total: total?.(300) } };
      reached = Math.max(reached, Number(query.page));
      return undefined;
    };
    const shop = await connectPaged(orders(300), "page numbers", { before, total }, SNAPSHOT);
    expect(ids(await shop.sync())).toEqual(range(1, 300));
  });

  test("if a page ahead of its turn comes as the first", async () => {
    let reached = 0;
    const before = (_: number, { query }: any) => {
      if (Number(query.page) > reached + 1) return { json: { data: orders(10), total: 300 } };
      reached = Math.max(reached, Number(query.page));
      return undefined;
    };
    const shop = await connectPaged(orders(300), "page numbers", { before, total: EXACT });
    expect(ids(await shop.sync())).toEqual(range(1, 300));
  });

  test("if an offset that is no multiple of the limit breaks the server", async () => {
    const before = (_: number, { query }: any) => (query.offset % 10 === 0 ? undefined : { status: 500, json: {} });
    const shop = await connectPaged(orders(100), "offsets", { before }, {}, { limits: { max_retries: 0 } });
    expect(ids(await shop.sync())).toEqual(range(1, 100));
  });

  test.each([
    [409, "Conflict"],
    [403, "Too many simultaneous connections"],
    [403, "Forbidden"],
    [400, "Bad Request"],
  ])("if it gets a %i for coming beside another", async (status, error) => {
    let isWorking = false;
    const shop = await connect(
      async (request) => {
        if (isWorking) return { status, json: { error }, headers: { "retry-after": "0" } };
        isWorking = true;
        await sleep(5);
        isWorking = false;
        return list(orders(200), request);
      },
      { pagination: PAGES },
    );
    expect(ids(await shop.sync())).toEqual(range(1, 200));
  });
});

test("a 409 for a request that came alone fails at once", async () => {
  const shop = await connect(() => ({ status: 409, json: {} }));
  await shop.fails(/HTTP 409/);
  expect(shop.requests).toHaveLength(1);
});

test("a 400 that also comes for a request alone fails the stream after that one try", async () => {
  const before = (_: number, { query }: any) => (query.page === "9" ? { status: 400, json: {} } : undefined);
  const shop = await connectPaged(orders(300), "page numbers", { before, total: EXACT }, SNAPSHOT);
  await shop.fails(/HTTP 400/);
  expect(shop.requests.filter(({ query }) => query.page === "9").length).toBeLessThanOrEqual(2);
});
