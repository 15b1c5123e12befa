import { describe, expect, test } from "vitest";
import { connectPaged } from "../support/paged-api.ts";
import type { SeenRequest } from "../support/server.ts";
import { at, byId, connect, ids, matching, newestFirst, orders, range, secondsAgo, warnings } from "../support/shop.ts";

const LINKS = { type: "link", from: "next" };

test("next links that drop the filter repeat no row", async () => {
  const rows = range(1, 90).map((id) => ({ id, updated_at: secondsAgo(900 - id * 10) }));
  const after = (reply: any) => ({
    ...reply,
    json: { ...reply.json, next: reply.json.next?.replace(/since=[^&]*&/, "") },
  });
  const shop = await connectPaged(rows, "links that count rows", { order: newestFirst, after });
  expect(ids(await shop.sync())).toEqual(range(1, 90));
  expect((await shop.sync()).records).toEqual([]);
});

/** As in Laravel, a link holds a page number or the last id, and nothing else of the request. */
function bareLinks(rows: any[], by: "page" | "cursor") {
  return ({ query, url }: SeenRequest) => {
    const size = Number(query.per_page ?? 15);
    const lastId = query.cursor && JSON.parse(atob(query.cursor)).id;
    const follows = (id: number) => !lastId || (query.sort ? id < lastId : id > lastId);
    const listed = matching(rows, query)
      .filter(({ id, shop }) => follows(id) && (!query.shop || shop === query.shop))
      .toSorted(query.sort ? newestFirst : byId);
    const page = Number(query.page ?? 1);
    const data = listed.slice((page - 1) * size, page * size);
    const position = by === "page" ? page + 1 : btoa(JSON.stringify({ id: data.at(-1)?.id }));
    const next = `${url.origin}${url.pathname}?${by}=${encodeURIComponent(position)}`;
    return { json: { data, next: page * size < listed.length ? next : null } };
  };
}

describe("when links hold only a position", () => {
  test.each([
    ["page", range(81, 100)],
    ["page", range(1, 20)],
    ["page", range(1, 30)],
    ["cursor", range(1, 20)],
  ] as const)("a sync gets just the edited rows, under ?%s= (%#)", async (by, edited) => {
    const rows = orders(100);
    const shop = await connect(bareLinks(rows, by), { pagination: LINKS });
    await shop.sync();
    for (const id of [...edited, 100]) rows[id - 1].updated_at = secondsAgo(10);
    const run = await shop.sync();
    expect(ids(run)).toEqual([...new Set([...edited, 100])]);
    expect(warnings(run)).toBe("");
    expect((await shop.sync()).records).toEqual([]);
  });

  test.each([
    ["page", "per_page=40"],
    ["page", "per_page=10"],
    ["page", "sort=newest"],
    ["cursor", "sort=newest"],
  ] as const)("every row comes once under ?%s= although they lack %s", async (by, query) => {
    const shop = await connect(bareLinks(orders(100), by), { path: `/orders?${query}`, pagination: LINKS });
    expect(ids(await shop.sync())).toEqual(range(1, 100));
  });

  test.each(["page", "cursor"] as const)("no parent gets the children of another under ?%s=", async (by) => {
    const values = "abcdef".split("");
    const rows = orders(300).map((row) => ({ ...row, shop: values[Math.floor((row.id - 1) / 50)] }));
    const stream = { path: "/orders?shop={{parent.id}}", parent: { values }, pagination: LINKS };
    const run = await (await connect(bareLinks(rows, by), stream)).sync();
    expect(ids(run)).toEqual(range(1, 300));
    expect(run.records.filter((row) => row.shop !== row._parent_id)).toEqual([]);
  });

  test("rows without a key come once", async () => {
    const stream = { path: "/orders?per_page=40", primary_key: undefined, incremental: undefined, pagination: LINKS };
    const shop = await connect(bareLinks(orders(100), "page"), stream);
    expect(ids(await shop.sync())).toEqual(range(1, 100));
  });

  test("a passing fault of the test is retried", async () => {
    const answer = bareLinks(orders(100), "page");
    let requests = 0;
    const shop = await connect((request) => (++requests === 2 ? { status: 503 } : answer(request)), {
      path: "/orders?sort=newest",
      pagination: LINKS,
    });
    expect(ids(await shop.sync())).toEqual(range(1, 100));
  });

  test("a key is recognised although it equals the page size", async () => {
    const shop = await connect(bareLinks(orders(99), "cursor"), {
      path: "/orders?sort=newest&per_page=50",
      pagination: LINKS,
    });
    expect(ids(await shop.sync())).toEqual(range(1, 99));
  });

  test("a filter that first matters on a late page is kept", async () => {
    const rows = orders(100).map((row) => ({ ...row, shop: row.id > 70 ? "b" : "a" }));
    const shop = await connect(bareLinks(rows, "page"), { path: "/orders?shop=a", pagination: LINKS });
    expect(ids(await shop.sync())).toEqual(range(1, 70));
  });

  test("a quota does not make the read start over", async () => {
    const answer = bareLinks(orders(900), "page");
    const shop = await connect(
      (request) =>
        shop.server.requests.length > 16 ? { status: 429, headers: { "retry-after": "3600" } } : answer(request),
      { path: "/orders?sort=newest&per_page=30", pagination: LINKS },
      { limits: { max_wait: "1s" } },
    );
    for (let runs = 1; (await shop.attempt()).code !== 0; runs++) expect(runs).toBeLessThan(10);
    expect(shop.ids()).toEqual(range(1, 900));
  });

  test.each([
    ["refuses them", () => ({ status: 400, json: { error: "A link takes no other parameters." } })],
    ["answers them with no rows", () => ({ json: { data: [], next: null } })],
    ["starts over", (request: SeenRequest) => bareLinks(orders(100), "page")({ ...request, query: {} })],
  ])("they are followed as given if the server, sent the other parameters too, %s", async (_, answerMixture) => {
    const answer = bareLinks(orders(100), "page");
    const isMixture = ({ query }: SeenRequest) => query.page !== undefined && query.view !== undefined;
    const shop = await connect((request) => (isMixture(request) ? answerMixture : answer)(request), {
      path: "/orders?view=full",
      pagination: LINKS,
    });
    expect(ids(await shop.sync())).toEqual(range(1, 100));
    expect(shop.requests.filter(isMixture)).toHaveLength(1);
  });
});

test("links that cannot be read get the filter back once they have led below it", async () => {
  const rows = orders(60);
  const lastIds = new Map<string, number>();
  const answer = ({ query, url }: SeenRequest) => {
    const rest = matching(rows, query).filter(({ id }) => id > (lastIds.get(query.at!) ?? 0));
    const token = crypto.randomUUID().replaceAll("-", "");
    lastIds.set(token, rest[9]?.id);
    return { json: { data: rest.slice(0, 10), next: rest.length > 10 ? `${url.origin}/orders?at=${token}` : null } };
  };
  const shop = await connect(answer, { pagination: LINKS });
  await shop.sync();
  for (const row of rows.slice(0, 15)) row.updated_at = secondsAgo(10);
  expect(ids(await shop.sync())).toEqual(range(1, 15));
});

test.each([
  ["cannot be read", (lastId: number) => `${"x".repeat(lastId / 10)}!`],
  ["holds the query itself", (lastId: number) => btoa(JSON.stringify({ last_id: lastId, view: "full" }))],
])("a link that %s is never altered", async (_, encode) => {
  const answer = ({ query, url }: SeenRequest) => {
    const from = [10, 20].find((lastId) => encode(lastId) === query.at) ?? 0;
    const next = from < 20 ? `${url.origin}/orders?at=${encodeURIComponent(encode(from + 10))}` : null;
    return { json: { data: orders(25).slice(from, from + 10), next } };
  };
  const shop = await connect(answer, { path: "/orders?view=full", pagination: LINKS });
  expect(ids(await shop.sync())).toEqual(range(1, 25));
  expect(shop.requests.filter(({ query }) => query.at && query.view)).toEqual([]);
});

test.each([
  ["a position to start from", "offset=23", "after"],
  ["a filter that they have turned into a position", `since=${at(24 * 3600)}`, "offset"],
])("links are not given back %s", async (_, start, by) => {
  const answer = ({ query, url }: SeenRequest) => {
    const rest = matching(orders(100), query)
      .filter(({ id }) => id > Number(query.after ?? 0))
      .slice(Number(query.offset ?? 0));
    return {
      json: { data: rest.slice(0, 10), next: rest.length > 10 ? `${url.origin}/orders?${by}=${rest[9].id}` : null },
    };
  };
  const shop = await connect(answer, { path: `/orders?${start}`, pagination: LINKS });
  expect(ids(await shop.sync())).toEqual(range(24, 100));
});
