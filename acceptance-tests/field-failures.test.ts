// Ways in which users of other connectors have lost rows, beyond those that the promises-*.test.ts files cover.
import { describe, expect, test } from "vitest";
import {
  at,
  BY_TIME,
  connect,
  EVERY_SYNC,
  ids,
  list,
  OFFSETS,
  orders,
  range,
  tombstones,
  UNPAGED,
  withEtag,
} from "./simulator/shop.ts";
import { withFiles } from "./support/highwater.ts";

const TOKENS = { type: "token", from: "next", param: "after" };
const row = (id: number) => ({ id, updated_at: at(id * 3600) });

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
    rows.push(row(46));
    expect(ids(await shop.sync())).toEqual([46]);
  });

  test("at an empty page that has a token, or at a token of 0", async () => {
    const pages: Record<string, object> = {
      first: { data: [row(1)], next: "b" },
      b: { data: [], next: 0 },
      0: { data: [row(2)], next: "" },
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

describe("paging does not go on for ever", () => {
  test("when the last page links to itself, and a stop flag ends it cleanly", async () => {
    const shop = await connect(
      ({ url }) => ({
        json: { data: orders(2, 0), next: `${url.origin}/orders?after=x`, end_of_stream: url.search !== "" },
      }),
      { pagination: { type: "link", from: "next" } },
    );
    await shop.deliversOrNames([1, 2], /pagination/);
    expect(shop.requests.length).toBeLessThan(6);
    shop.config.streams[0].pagination.done = { field: "end_of_stream", equals: "true" };
    await shop.sync();
  });

  test("when tokens go round in a circle", async () => {
    const pages: Record<string, object> = {
      first: { data: [row(1)], next: "a" },
      a: { data: [row(2)], next: "b" },
      b: { data: [row(3)], next: "a" },
    };
    const shop = await connect(({ query }) => ({ json: pages[query.after ?? "first"] }), { pagination: TOKENS });
    await shop.deliversOrNames([1, 2, 3], /pagination/);
    expect(shop.requests.length).toBeLessThan(10);
  });

  test("when the same page keeps coming under fresh tokens", async () => {
    const shop = await connect(
      () =>
        shop.server.requests.length > 500
          ? { status: 400, json: {} }
          : { json: { data: orders(3), next: crypto.randomUUID() } },
      { pagination: TOKENS },
    );
    await shop.deliversOrNames([1, 2, 3], /pagination/);
    expect(shop.requests.length).toBeLessThan(500);
  });

  test("when a later page never answers: the sync fails and the next one recovers", async () => {
    let hangs = true;
    const shop = await connect(
      (request) => (hangs && Number(request.query.offset) > 0 ? undefined : list(orders(25), request)),
      {},
      { limits: { timeout: "500ms", max_retries: 0 } },
    );
    await shop.fails(/orders/);
    hangs = false;
    delete shop.config.limits;
    await shop.sync();
    expect(shop.ids()).toEqual(range(1, 25));
  });
});

describe("requests have the shape that the API expects", () => {
  test("a next link is followed unchanged, with only the credential added", async () => {
    const shop = await connect(
      ({ url, query }) => ({
        json: {
          data: [row(query.after ? 2 : 1)],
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
          ? { json: { data: [row(2)] } }
          : { json: { data: [row(1)] }, headers: { "X-Next": "b" } },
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

describe("a 304 speaks for one page only", () => {
  const CACHED = { path: "/orders", incremental: { type: "snapshot" }, pagination: undefined, deletes: EVERY_SYNC };
  const cached = (rows: any[]) => (request: any) => {
    const { json, headers } = list(rows, request);
    return withEtag({ json: { data: json.data }, headers }, request);
  };

  test("an edit on a later page arrives, and the rows of unchanged pages are not deleted", async () => {
    const rows = orders(35);
    const shop = await connect(cached(rows), CACHED);
    await shop.sync();
    rows[24].status = "paid";
    const run = await shop.sync();
    expect([ids(run), tombstones(run)]).toEqual([[25], []]);
  });

  test("a page added behind a round number of rows that never looked paged arrives within a day", async () => {
    const rows = orders(10);
    const shop = await connect(cached(rows), { ...CACHED, deletes: undefined });
    await shop.sync();
    rows.push(row(11));
    shop.state[0].stream.stream_state.hints.pages[0].expiresMs -= 24 * 3_600_000;
    expect(ids(await shop.sync())).toEqual([11]);
  });

  test.each([10, 20])("a page added after %i rows, which filled the last one, arrives", async (count) => {
    const rows = orders(count);
    const shop = await connect(cached(rows), { ...CACHED, path: "/orders?limit=10", deletes: undefined });
    await shop.sync();
    rows.push(row(count + 1));
    expect(ids(await shop.sync())).toEqual([count + 1]);
  });
});

test("rows that differ only in values that a float would round are told apart", async () => {
  let price = "0.100000000000000000000000000001";
  const shop = await connect(() => ({ body: `{"data":[{"id":1,"price":${price}}]}` }), {
    path: "/orders",
    incremental: { type: "snapshot" },
    pagination: UNPAGED,
  });
  await shop.sync();
  price = "0.100000000000000000000000000002";
  expect((await shop.sync()).stdout).toContain(price);
});
