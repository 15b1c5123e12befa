import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { withFiles } from "../support/highwater.ts";
import { at, BY_TIME, connect, ids, list, OFFSETS, orderRow, orders, range } from "../support/shop.ts";

test("many requests in flight put nothing on stderr", async () => {
  const slow = (request: any) => sleep(20, list(orders(600), request));
  const run = await (await connect(slow, {}, { limits: { concurrency: 30 } })).sync();
  expect([run.records.length, run.stderr]).toEqual([600, ""]);
});

describe("requests have the shape that the API expects", () => {
  test("a next link is followed unchanged, with only the credential added", async () => {
    const shop = await connect(
      ({ url, query }) => ({
        json: {
          data: [orderRow(query.after ? 2 : 1)],
          next: query.after ? null : `${url.origin}/orders?state=open&after=a%2Bb,c&limit=3`,
        },
      }),
      { path: "/orders?state=open", pagination: { type: "link", from: "next", size_param: "limit", size: 10 } },
      { auth: { type: "api_key", in: "query", name: "key", value: "sesame-1234" } },
    );
    expect(ids(await shop.sync())).toEqual([1, 2]);
    expect(shop.requests[1]!.url.search).toBe("?state=open&after=a%2Bb,c&limit=3&key=sesame-1234");
  });

  test("an offset goes into a nested POST body as an integer, beside the cursor", async () => {
    const shop = await connect(
      (request) => {
        const { filter, paging } = JSON.parse(request.body);
        if (request.method !== "POST" || !Number.isInteger(paging.size) || !Number.isInteger(paging.from ?? 0))
          return { status: 400, json: {} };
        return list(orders(25), {
          ...request,
          query: { since: new Date(filter.since).toISOString(), offset: paging.from, limit: paging.size },
        });
      },
      {
        path: "/search",
        body: '{"filter": {"since": {{cursor}}, "account": 9007199254740993}}',
        incremental: { ...BY_TIME, start: at(0), format: "unix_ms" },
        pagination: { ...OFFSETS, in: "body", param: "paging.from", size_param: "paging.size" },
      },
    );
    expect(ids(await shop.sync())).toEqual(range(1, 25));
    expect(shop.requests.at(-1)!.body).toContain("9007199254740993");
    expect(ids(await shop.sync())).toEqual([]);
  });

  test("a token travels from one header to another", async () => {
    const shop = await connect(
      ({ headers }) =>
        headers["x-page"] === "b"
          ? { json: { data: [orderRow(2)] } }
          : { json: { data: [orderRow(1)] }, headers: { "X-Next": "b" } },
      { pagination: { type: "token", from: "header:X-Next", in: "header", param: "X-Page" } },
    );
    expect(ids(await shop.sync())).toEqual([1, 2]);
  });

  test("a token from the last row keeps its JSON type and digits in a body", async () => {
    const shop = await connect(
      ({ body }) => ({ body: body.includes("after") ? '{"data":[]}' : '{"data":[{"id":9007199254740993}]}' }),
      {
        path: "/search",
        body: "{}",
        incremental: undefined,
        pagination: { type: "token", from: "last:id", in: "body", param: "after" },
      },
    );
    await shop.sync();
    expect(shop.requests[1]!.body).toMatch(/"after":\s*9007199254740993\b/);
  });

  test("check, discover and read send the same parameters", async () => {
    const shop = await connect((request) => list(orders(3), request), {
      path: "/orders?state=open&since={{cursor}}",
      incremental: { ...BY_TIME, start: at(0) },
    });
    const firstQueries = [];
    for (const command of ["check", "discover", "read"]) {
      await withFiles([command], { config: shop.config });
      firstQueries.push(shop.server.requests.splice(0)[0]?.query);
    }
    expect(firstQueries[0]).toMatchObject({ state: "open", since: expect.stringMatching(/^2024-/) });
    expect(firstQueries).toEqual([firstQueries[0], firstQueries[0], firstQueries[0]]);
  });
});

test("links whose pages always overlap by a row cost no second read", async () => {
  const rows = orders(1801);
  const shop = await connect(
    ({ query }) => {
      const offset = Number(query.offset ?? 0);
      const next = offset + 10 < rows.length ? `/orders?offset=${offset + 9}` : null;
      return { json: { data: rows.slice(offset, offset + 10), total: rows.length, next } };
    },
    { path: "/orders", pagination: { type: "link", from: "next" } },
  );
  expect(ids(await shop.sync())).toEqual(range(1, 1801));
  expect(shop.requests.length).toBeLessThan(230);
});
