import { describe, expect, test } from "vitest";
import { withFiles } from "../support/highwater.ts";
import type { Reply, SeenRequest } from "../support/server.ts";
import {
  at,
  BY_TIME,
  connect,
  EVERY_SYNC,
  FIXED_PAGES,
  ids,
  list,
  newestFirst,
  OFFSETS,
  orders,
  PAGES,
  range,
  secondsAgo,
  TOKENS,
  tombstones,
  UNFILTERED,
  UNPAGED,
} from "../support/shop.ts";

const REFUNDS = {
  name: "refunds",
  path: "/orders/{{parent.id}}/refunds?since={{cursor}}",
  parent: { stream: "orders" },
};

/** A parent that `refunds` lacks answers 404. */
function family(parents: any[], refunds: Record<string, any[]>) {
  return (request: SeenRequest) => {
    const parent = request.url.pathname.split("/")[2];
    if (parent === undefined) return list(parents, request);
    return refunds[parent] ? list(refunds[parent], request) : { status: 404, json: {} };
  };
}

const refund = (id: number, hour: number) => ({ id, updated_at: at(hour * 3600) });

const SKIP_MISSING = [{ when: { status: [404] }, action: "skip_parent" }];

test("a new child arrives though its parent did not change, and equal ids under two parents stay apart", async () => {
  const refunds = { 1: [refund(1, 5)], 2: [refund(1, 5)], 3: [] };
  const shop = await connect(family(orders(3), refunds), [{}, REFUNDS]);
  await shop.sync();
  expect(
    shop
      .rows()
      .map((row) => String(row._parent_id))
      .sort(),
  ).toEqual(["1", "2"]);
  refunds[1].push(refund(2, 6));
  expect(ids(await shop.sync())).toEqual([2]);
});

test("on request, only the children of changed parents are asked for", async () => {
  const parents = orders(3);
  const refunds = { 1: [refund(1, 1)], 2: [refund(2, 2)], 3: [refund(3, 3)] };
  const shop = await connect(family(parents, refunds), [
    {},
    { ...REFUNDS, parent: { stream: "orders", only_changed: true } },
  ]);
  await shop.sync();
  refunds[1].push(refund(4, 9));
  parents[0].updated_at = at(9 * 3600);
  await shop.sync();
  expect(shop.ids()).toEqual([1, 2, 3, 4]);
  expect(new Set(shop.requests.map(({ url }) => url.pathname))).toEqual(new Set(["/orders", "/orders/1/refunds"]));
});

test("the old children of a new parent, and of one that was skipped, arrive", async () => {
  const parents = orders(2);
  const refunds: Record<string, any[]> = { 1: [refund(1, 50)] };
  const shop = await connect(family(parents, refunds), [{}, { ...REFUNDS, response_rules: SKIP_MISSING }]);
  await shop.sync();
  parents.push({ id: 3, updated_at: at(60 * 3600) });
  Object.assign(refunds, { 2: [refund(2, 1)], 3: [refund(3, 1)] });
  await shop.sync();
  expect(shop.ids()).toEqual([1, 2, 3]);
});

test("a parent that fails loses none of its children, whatever the others' cursors reached", async () => {
  const refunds: Record<string, any[]> = { 1: [refund(1, 50)], 3: [refund(3, 60)] };
  const shop = await connect(family(orders(3), refunds), [{}, REFUNDS]);
  await shop.fails(/refunds/);
  refunds[2] = [refund(2, 1)];
  await shop.sync();
  expect(shop.ids()).toEqual([1, 2, 3]);
});

test("reconcile deletes the children of a deleted parent, but not of a skipped one", async () => {
  const parents = orders(5);
  const refunds: Record<string, any[]> = Object.fromEntries(range(1, 5).map((id) => [id, [refund(id * 10, id)]]));
  const shop = await connect(family(parents, refunds), [
    {},
    { ...REFUNDS, response_rules: SKIP_MISSING, deletes: EVERY_SYNC },
  ]);
  await shop.sync();
  parents.shift();
  delete refunds[2];
  expect(tombstones(await shop.sync())).toEqual([10]);
  expect(shop.ids()).toEqual([20, 30, 40, 50]);
});

test("three levels are read when only the last is selected, with parents' values escaped", async () => {
  const routes: Record<string, object[]> = {
    "/repos/acme/shop/issues": [{ id: 1, slug: "a/b?c" }],
    "/issues/a%2Fb%3Fc/comments": [{ id: 7 }, { id: 8 }],
    "/comments/7/reactions": [{ id: 70 }],
    "/comments/8/reactions": [{ id: 80 }],
  };
  const plain = { incremental: undefined, pagination: UNPAGED };
  const shop = await connect(
    ({ url }) => ({ json: { data: routes[url.pathname] } }),
    [
      { ...plain, name: "issues", path: "/repos/{{parent.id}}/issues", parent: { values: ["acme/shop"] } },
      { ...plain, name: "comments", path: "/issues/{{parent.slug}}/comments", parent: { stream: "issues" } },
      { ...plain, name: "reactions", path: "/comments/{{parent.id}}/reactions", parent: { stream: "comments" } },
    ],
  );
  const stream = { name: "reactions", json_schema: {}, supported_sync_modes: ["full_refresh"] };
  const catalog = { streams: [{ stream, sync_mode: "full_refresh", destination_sync_mode: "overwrite" }] };
  expect(ids(await withFiles(["read"], { config: shop.config, catalog }))).toEqual([70, 80]);
});

// A tenth of the promised 50,000 parents, in room that grows to the promised 1 MB; HIGHWATER_FULL_SIZE=1 runs them all.
test.each([
  ["a time", { type: "timestamp", field: "updated_at" }],
  ["an id", { type: "id", field: "id" }],
])(
  "under %s, state stays within 16 bytes a parent beside its row hashes, and is not written for each",
  async (_, incremental) => {
    const count = process.env.HIGHWATER_FULL_SIZE ? 50_000 : 5000;
    const parents = range(1, count).map(() => ({ id: crypto.randomUUID() }));
    const shop = await connect(
      ({ url }) => ({
        json: {
          data:
            url.pathname === "/orders"
              ? parents
              : [refund(1_000_000 + shop.server.requests.length, shop.server.requests.length)],
        },
      }),
      [
        { path: "/orders", incremental: undefined, pagination: UNPAGED },
        { ...REFUNDS, incremental, pagination: UNPAGED },
      ],
      {},
      Infinity,
    );
    const sizes = (await shop.sync()).ofType("STATE").map((message) => JSON.stringify(message).length);
    expect(shop.rows()).toHaveLength(count);
    expect(Math.max(...sizes)).toBeLessThan(200_000 + count * 16);
    expect(sizes.length).toBeLessThan(count / 100);
  },
);

test.each([
  ["tokens", TOKENS],
  ["links", { type: "link", from: "link" }],
])("parents are listed ahead of their children, so that their %s do not expire", async (_, pagination) => {
  // Time is counted in requests for children, and a token lasts for fewer of them than a page of parents needs.
  let clock = 0;
  const shop = await connect(
    ({ url, query }) => {
      if (url.pathname !== "/orders") return { json: { data: [refund(++clock, 1)] } };
      const [last = 0, issued = clock] = query.after?.split("_").map((text) => parseInt(text, 36)) ?? [];
      if (clock - issued > 60) return { status: 400, json: { error: "The token has expired." } };
      const next = last < 160 ? `${(last + 80).toString(36)}_${clock.toString(36)}` : null;
      return { json: { data: orders(last + 80).slice(last), next, link: next && `/orders?after=${next}` } };
    },
    [
      { ...UNFILTERED, pagination },
      { ...REFUNDS, pagination: UNPAGED },
    ],
  );
  await shop.sync();
  expect(new Set(shop.rows().map((row) => row._parent_id)).size).toBe(240);
});

test.each([
  ["fixed pages", FIXED_PAGES],
  ["page numbers", PAGES],
  ["offsets", OFFSETS],
])("a few children cost a page and its end for each parent, under %s", async (_, pagination) => {
  const shop = await connect(
    (request) => ({
      json: { data: request.url.pathname === "/orders" ? orders(50) : list(orders(4), request).json.data },
    }),
    [{ pagination: UNPAGED }, { ...REFUNDS, path: "/orders/{{parent.id}}/refunds", pagination }],
  );
  await shop.sync();
  expect(shop.rows()).toHaveLength(200);
  expect(shop.requests.filter(({ url }) => url.pathname !== "/orders").length).toBeLessThanOrEqual(100);
});

test("an id that is committed late arrives, although the state has no room for the hashes of its parent", async () => {
  const idsOf = new Map(range(1, 200).map((parent) => [parent, range(1, 90).map((n) => parent * 1000 + 2 * n)]));
  const shop = await connect(
    ({ url }) => {
      const children = idsOf.get(Number(url.pathname.split("/")[2])) ?? [...idsOf.keys()];
      return { json: { data: children.map((id) => ({ id })) } };
    },
    [
      { ...UNFILTERED, incremental: undefined, pagination: UNPAGED },
      {
        ...REFUNDS,
        path: "/orders/{{parent.id}}/refunds",
        incremental: { type: "id", field: "id" },
        pagination: UNPAGED,
      },
    ],
  );
  const refundsIn = async () => (await shop.sync()).records.filter((row) => row._parent_id).map(({ id }) => id);
  expect(await refundsIn()).toHaveLength(18_000);
  expect(await refundsIn()).toEqual([]);
  idsOf.get(1)!.splice(3, 0, 1007);
  expect([...(await refundsIn()), ...(await refundsIn())]).toContain(1007);
  expect(await refundsIn()).toEqual([]);
});

test("a link that holds the parent's id is not taken to mark a child with the same id", async () => {
  const children = [5, 6, 77, 8, 9, 10, 11].map((id, index) => refund(id, index));
  const shop = await connect(
    ({ url, query }) => {
      if (url.pathname === "/orders") return { json: { data: [{ id: 77 }] } };
      const skip = Number(query.skip ?? 0);
      if (skip > 0 && children[0]!.id === 5) children.shift();
      const next = skip + 3 < children.length ? `${url.pathname}?skip=${skip + 3}` : null;
      return { json: { data: children.slice(skip, skip + 3), next } };
    },
    [
      { ...UNFILTERED, incremental: undefined, pagination: UNPAGED },
      { ...REFUNDS, path: "/orders/{{parent.id}}/refunds", pagination: { type: "link", from: "next" } },
    ],
  );
  await shop.sync();
  expect(shop.ids()).toEqual([5, 6, 8, 9, 10, 11, 77]);
});

test("a delete that empties the second page of a new parent hides no child", async () => {
  const refunds = { 1: orders(11) };
  const answer = family(orders(1), refunds);
  const shop = await connect(
    (request) => {
      if (request.url.pathname.endsWith("refunds") && request.query.page === "2") refunds[1] = orders(11).slice(1);
      return answer(request);
    },
    [{}, { ...REFUNDS, pagination: PAGES }],
  );
  await shop.sync();
  expect(shop.ids()).toEqual(range(1, 11));
});

test("a parent is read again if another has shown the filter to be misread while its page was on its way", async () => {
  const answer = family(orders(2), { 1: orders(12), 2: orders(12) });
  let findOut: () => void;
  const isFoundOut = new Promise<void>((resolve) => (findOut = resolve));
  const shop = await connect(
    async ({ query, ...request }) => {
      const [, , parent] = request.url.pathname.split("/");
      if (parent === "1" && !query.since) findOut();
      if (parent === "2") await isFoundOut;
      const since = parent && query.since && new Date(Date.parse(query.since) + 8 * 3_600_000).toISOString();
      return answer({ ...request, query: { ...query, ...(since && { since }) } });
    },
    [{}, { ...REFUNDS, incremental: { type: "timestamp", field: "updated_at", start: at(0) } }],
  );
  await shop.sync();
  await shop.sync();
  expect(shop.rows()).toHaveLength(24);
});

test.each([
  ["has passed its relative start", { incremental: { ...BY_TIME, start: "-30d" } }],
  ["has grown older than its stream scans", { deletes: { ...EVERY_SYNC, within: "30d" } }],
])("the children of a parent that %s get no tombstone, and a deleted child of another does", async (_, stream) => {
  const parents = [29.99, 2, 1].map((days, index) => ({ id: index + 1, updated_at: secondsAgo(days * 86_400) }));
  const refunds = { 1: [refund(1, 1)], 2: [refund(2, 2), refund(3, 3)], 3: [refund(4, 4), refund(5, 5)] };
  const shop = await connect(family(parents, refunds), [stream, { ...REFUNDS, deletes: EVERY_SYNC }]);
  await shop.sync();
  parents.shift();
  refunds[2].pop();
  await shop.sync();
  expect(shop.ids()).toEqual([1, 2, 4, 5]);
});

test("the children of a parent that is dated ahead of the clock get no tombstone, and those of a deleted one do", async () => {
  const parents = orders(5);
  const refunds = Object.fromEntries(range(1, 5).map((id) => [id, [refund(10 * id, 5)]]));
  const shop = await connect(family(parents, refunds), [
    { path: "/orders?since={{cursor}}&until={{cursor_end}}" },
    { ...REFUNDS, deletes: EVERY_SYNC },
  ]);
  await shop.sync();
  parents[1].updated_at = secondsAgo(-3600);
  parents.pop();
  expect([...tombstones(await shop.sync()), ...tombstones(await shop.sync())]).toEqual([50]);
});

test("the children of a deleted parent get tombstones although a look ahead of the clock gets an error", async () => {
  const parents = orders(5);
  const answer = family(parents, Object.fromEntries(range(1, 5).map((id) => [id, [refund(10 * id, 5)]])));
  const shop = await connect(
    (request) => (request.query.until! > secondsAgo(-3600) ? { json: { errors: ["Too late"] } } : answer(request)),
    [{ path: "/orders?since={{cursor}}&until={{cursor_end}}" }, { ...REFUNDS, deletes: EVERY_SYNC }],
    { limits: { max_retries: 0 } },
  );
  await shop.sync();
  parents.pop();
  expect(tombstones(await shop.sync())).toEqual([50]);
});

test("the children of parents that new ones push past a silent cap get no tombstone", async () => {
  const parents = orders(100);
  const shop = await connect(
    (request) => {
      const parent = Number(request.url.pathname.split("/")[2]);
      if (parent) return { json: { data: [refund(parent, 1)] } };
      return { json: { data: list(parents.slice(-100), request, { order: newestFirst }).json.data } };
    },
    [UNFILTERED, { ...REFUNDS, pagination: UNPAGED, deletes: EVERY_SYNC }],
  );
  await shop.sync();
  parents.push(...orders(103).slice(100));
  await shop.sync();
  expect(shop.ids()).toEqual(range(1, 103));
});

test("more children than the state has hashes for, each parent's on one page, do not come again", async () => {
  const shop = await connect(
    (request) => ({
      json: { data: request.url.pathname === "/orders" ? orders(20) : list(orders(901), request).json.data },
    }),
    [{ pagination: UNPAGED }, { ...REFUNDS, pagination: { ...PAGES, size: 1000 } }],
  );
  await shop.sync();
  expect(shop.rows()).toHaveLength(18_020);
  for (const _ of [1, 2]) expect((await shop.sync()).records).toHaveLength(0);
});

test("a parent that a feed lists and then marks as deleted is not asked for its children", async () => {
  const log = [...orders(3), { id: 2, deleted: true }];
  const children = family([], { 1: [refund(1, 1)], 3: [refund(2, 1)] });
  const feed = {
    path: "/orders?token={{cursor}}",
    incremental: { type: "token", from: "token" },
    pagination: UNPAGED,
    deletes: { type: "marker", when: { field: "deleted" } },
  };
  const shop = await connect(
    (request) => (request.url.pathname === "/orders" ? { json: { data: log, token: "end" } } : children(request)),
    [feed, REFUNDS],
  );
  await shop.sync();
  expect(shop.rows().map((row) => row._parent_id)).toEqual([1, 3]);
});

test("a parent whose field for the request is null has no children, and a warning says so", async () => {
  const parents = [
    { ...orders(1)[0], ledger: null },
    { ...orders(2)[1], ledger: "b" },
  ];
  const child = { ...REFUNDS, path: "/orders/{{parent.ledger}}/refunds" };
  const shop = await connect(family(parents, { b: [refund(1, 5)] }), [{}, child]);
  expect((await shop.sync()).logs.join()).toContain('rows whose "ledger" is null have no children in "refunds"');
  expect(shop.rows()).toMatchObject([{ id: 1, _parent_id: 2 }]);
});

describe("grandchildren", () => {
  const LINES = {
    name: "lines",
    path: "/orders/{{parent._parent_id}}/refunds/{{parent.id}}/lines",
    parent: { stream: "refunds" },
    deletes: EVERY_SYNC,
  };

  /** Each order has the refund 1, whose one line bears the order's id. */
  function tree(answerRefunds: (order: number) => Reply | void = () => {}) {
    return (request: SeenRequest) => {
      const [, , order, , , leaf] = request.url.pathname.split("/");
      if (order === undefined) return list(orders(4), request);
      if (leaf !== undefined) return list([refund(Number(order), 5)], request);
      return answerRefunds(Number(order)) ?? list([refund(1, 5)], request);
    };
  }

  test("stay apart although their parents' ids repeat, if the request names the grandparent", async () => {
    const shop = await connect(tree(), [{}, REFUNDS, LINES]);
    await shop.sync();
    expect(shop.rows().map(({ id, _parent_id }) => [id, _parent_id])).toEqual(range(1, 4).map((id) => [id, `${id}/1`]));
  });

  test("are refused if such parents lead to different requests, and nothing tells them apart", async () => {
    const answer = tree((order) => ({ json: { data: [{ ...refund(1, 5), order }] } }));
    const lines = { ...LINES, path: "/orders/{{parent.order}}/refunds/{{parent.id}}/lines" };
    const shop = await connect(answer, [{}, { ...REFUNDS, pagination: UNPAGED }, lines]);
    await shop.fails(/share the key 1.*Add "_parent_id" to its "primary_key"/);
  });

  test("get no tombstone while a rule skips their grandparent", async () => {
    let isLocked = false;
    const answer = tree((order) => (isLocked && order === 2 ? { status: 404, json: {} } : undefined));
    const shop = await connect(answer, [{}, { ...REFUNDS, response_rules: SKIP_MISSING }, LINES]);
    await shop.sync();
    isLocked = true;
    await shop.sync();
    await shop.sync();
    expect(shop.ids()).toEqual(range(1, 4));
  });
});
