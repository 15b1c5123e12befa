import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { requestBudget } from "../support/plain-client.ts";
import type { SeenRequest } from "../support/server.ts";
import {
  ASCENDING,
  at,
  connect,
  EVERY_SYNC,
  FIXED_PAGES,
  ids,
  keyset,
  list,
  matching,
  newestFirst,
  OFFSETS,
  orderRow,
  orders,
  PAGES,
  range,
  TOKENS,
  tombstones,
  UNFILTERED,
  UNPAGED,
} from "../support/shop.ts";
import { pageOf } from "../support/table.ts";

describe("a sync ends", () => {
  test("when ranges are split across a gap of years", async () => {
    const rows = [...orders(200, 60), { id: 201, updated_at: new Date().toISOString() }];
    const slow = async (request: any) =>
      sleep(25, { json: { ...keyset(rows, request).json, total: list(rows, request).json.total } });
    const shop = await connect(slow, { incremental: ASCENDING, pagination: TOKENS }, { limits: { concurrency: 4 } });
    expect(ids(await shop.sync())).toEqual(range(1, 201));
    expect(shop.requests.filter(({ query }) => query.since && !query.after).length).toBeGreaterThan(0);
    expect(shop.requests.length).toBeLessThan(35);
  });

  test("when a row is added for every request", async () => {
    const rows = orders(45);
    const shop = await connect((request) => {
      rows.push({ id: rows.length + 1, updated_at: at((rows.length + 1) * 3600) });
      return list(rows, request);
    }, {});
    const delivered = ids(await shop.sync());
    expect(delivered).toEqual(range(1, Math.max(delivered.length, 45)));
    expect(shop.requests.length).toBeLessThanOrEqual(requestBudget(6));
  });

  test("when the server clamps offsets to its last page", async () => {
    const rows = orders(40);
    const shop = await connect(
      ({ query }) => ({ json: { data: rows.slice(Math.min(Number(query.offset), 30)).slice(0, 10) } }),
      UNFILTERED,
    );
    expect(ids(await shop.sync())).toEqual(range(1, 40));
  });
});

describe("a 404 past the last page", () => {
  const refusing = (rows: any[]) => (request: any) => {
    const { data } = list(rows, request).json;
    return data.length > 0 ? { json: { data } } : { status: 404, json: { detail: "Invalid page." } };
  };

  test("ends the list after a short page", async () => {
    expect(ids(await (await connect(refusing(orders(45)), { pagination: FIXED_PAGES })).sync())).toEqual(range(1, 45));
  });

  test("ends the list after a full one if the filter shows no newer row", async () => {
    expect(ids(await (await connect(refusing(orders(40)), { pagination: FIXED_PAGES })).sync())).toEqual(range(1, 40));
  });

  test("fails with the rule to add after a full one if there is no filter", async () => {
    const run = await (await connect(refusing(orders(40)), { path: "/orders", pagination: FIXED_PAGES })).attempt();
    expect(run.errors[0].message).toContain('{"when":{"status":[404]},"action":"end"}');
  });
});

describe("a 204 after a full page", () => {
  const serving = (isEmptied: (page: number) => boolean) =>
    connect(
      (request) => {
        const { data } = list(orders(40), request).json;
        return data.length > 0 && !isEmptied(Number(request.query.page))
          ? { json: { data } }
          : { status: 204, body: "" };
      },
      { path: "/orders", pagination: FIXED_PAGES },
    );

  test("ends the list if it comes again and no rows follow", async () => {
    expect(ids(await (await serving(() => false)).sync())).toEqual(range(1, 40));
  });

  test("is passed if it comes only once", async () => {
    let count = 0;
    expect(ids(await (await serving((page) => page === 2 && ++count === 1)).sync())).toEqual(range(1, 40));
  });

  test("fails the stream if rows follow it", async () => {
    await (await serving((page) => page === 2)).fails(/204/);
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
    await shop.fails(/pagination/);
    expect(shop.requests.length).toBeLessThan(6);
    shop.config.streams[0].pagination.done = { field: "end_of_stream", equals: "true" };
    await shop.sync();
  });

  test("when tokens go round in a circle", async () => {
    const pages: Record<string, object> = {
      first: { data: [orderRow(1)], next: "a" },
      a: { data: [orderRow(2)], next: "b" },
      b: { data: [orderRow(3)], next: "a" },
    };
    const shop = await connect(({ query }) => ({ json: pages[query.after ?? "first"] }), { pagination: TOKENS });
    await shop.fails(/pagination/);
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
    await shop.fails(/pagination/);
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

describe("a server that repeats its last page for any page past the end", () => {
  const clamping =
    (rows: any[]) =>
    ({ query }: SeenRequest) => {
      const listed = matching(rows, query);
      const start = Math.min(pageOf(query, 10).start, Math.max(0, Math.ceil(listed.length / 10) - 1) * 10);
      return { json: { data: listed.slice(start, start + 10), found: listed.length } };
    };

  test.each([
    ["page numbers", PAGES],
    ["fixed pages", FIXED_PAGES],
    ["offsets", OFFSETS],
  ])(
    "gives rows that fill it exactly, in this sync and when the next has one full page, under %s",
    async (_, pagination) => {
      const rows = orders(40);
      const shop = await connect(clamping(rows), { pagination });
      expect(ids(await shop.sync())).toEqual(range(1, 40));
      rows.push(...orders(49).slice(40));
      expect(ids(await shop.sync())).toEqual(range(41, 49));
    },
  );

  test("gives a single full page once a total shows that it is the whole list", async () => {
    const shop = await connect(clamping(orders(10)), { pagination: { ...PAGES, total: "found" } });
    expect(ids(await shop.sync())).toEqual(range(1, 10));
  });
});

test("a server that begins to refuse every page is not asked again and again, and its answer is the error", async () => {
  const rows = orders(250);
  let answers = 4;
  const shop = await connect(
    (request) => (answers-- > 0 ? list(rows, request) : { status: 400, json: { error: "Account closed" } }),
    { pagination: PAGES },
    { limits: { concurrency: 1 } },
  );
  await shop.fails(/Account closed/);
  expect(shop.requests.length).toBeLessThan(15);
});

test.each([
  ["an empty body", { body: "" }],
  ["a server error", { status: 500, body: "" }],
])("a guessed token past the end may get %s, and every row still arrives", async (_, answer) => {
  const rows = orders(300);
  const shop = await connect(
    ({ query }) => {
      const page = Number(query.t?.slice(1, -1) ?? 0);
      const next = page < 29 ? `t${page + 1}x` : null;
      return page >= 30 ? answer : { json: { data: rows.slice(page * 10, page * 10 + 10), next } };
    },
    { path: "/orders", pagination: { type: "token", from: "next", param: "t" } },
  );
  expect(ids(await shop.sync())).toEqual(range(1, 300));
  expect(shop.requests.filter(({ query }) => Number(query.t?.slice(1, -1)) >= 30).length).toBeLessThan(6);
});

test.each([0, 35])("an empty page ends a list of %i rows whose flag for more is never false", async (count) => {
  const shop = await connect((request) => ({ json: { data: list(orders(count), request).json.data, more: true } }), {
    pagination: { ...PAGES, more: "more" },
  });
  expect(ids(await shop.sync())).toEqual(range(1, count));
  expect(shop.requests.length).toBeLessThanOrEqual(requestBudget(Math.ceil(count / 10) + 1));
});

describe.each([
  ["null", null],
  ["nothing", undefined],
])("a server that sends %s in place of an empty list", (_, none) => {
  const omitting = (rows: any[], showsTotal: boolean) => (request: SeenRequest) => {
    const { data, total } = list(rows, request).json;
    return { json: { data: data.length > 0 ? data : none, total: showsTotal ? total : undefined } };
  };

  test.each([
    ["after a short page", 45, PAGES, false],
    ["after the short page that an overlap leaves", 40, OFFSETS, false],
    ["past its total", 40, PAGES, true],
    ["after a full page, since it does the same for the page after", 40, PAGES, false],
    ["with a total of 0", 0, PAGES, true],
  ])("ends it so %s, and is believed from then on", async (_where, count, pagination, showsTotal) => {
    const rows = orders(count);
    const shop = await connect(omitting(rows, showsTotal), { ...UNFILTERED, pagination });
    expect(ids(await shop.sync())).toEqual(range(1, count));
    rows.push(...orders(50).slice(count));
    expect(ids(await shop.sync())).toEqual(range(count + 1, 50));
  });

  test("is not believed in the middle of a list", async () => {
    const shop = await connect(
      (request) => (Number(request.query.page) > 2 ? { json: { data: none, total: 0 } } : list(orders(45), request)),
      { pagination: PAGES },
      { limits: { max_retries: 1 } },
    );
    await shop.fails(/no list of rows/);
  });

  test("ends it so behind the last token, since it does the same for a time to come", async () => {
    const shop = await connect(
      (request) => {
        const { data } = keyset(orders(40), request).json;
        return { json: { data: data.length > 0 ? data : none, next: data.length > 0 ? `k${data.at(-1).id}` : null } };
      },
      { pagination: TOKENS },
    );
    expect(ids(await shop.sync())).toEqual(range(1, 40));
  });

  test.each([
    ["the next page has rows", (page: number) => page === 3, UNFILTERED],
    ["the filter gives an empty list as one", (page: number) => page >= 3, {}],
    ["the first page has since been answered so too", (_page: number, count: number) => count > 2, UNFILTERED],
  ])("is not believed after a full page if %s", async (_why, isBroken, stream) => {
    let count = 0;
    const shop = await connect(
      (request) => ({
        json: { data: isBroken(Number(request.query.page), ++count) ? none : list(orders(45), request).json.data },
      }),
      { ...stream, pagination: PAGES },
      { limits: { max_retries: 1, concurrency: 1 } },
    );
    await shop.fails(/no list of rows/);
  });

  describe("for parents without children", () => {
    const streams = [
      { name: "shops", path: "/shops", incremental: undefined, pagination: UNPAGED },
      { path: "/shops/{{parent.id}}", parent: { stream: "shops" }, pagination: UNPAGED, deletes: EVERY_SYNC },
    ];
    const shops = (children: (id: number) => unknown) => (request: SeenRequest) => ({
      json: {
        data: request.url.pathname === "/shops" ? orders(30) : children(Number(request.url.pathname.split("/")[2])),
      },
    });

    test("is believed, even if they all come before the first that has some", async () => {
      const shop = await connect(
        shops((id) => (id > 20 && id !== 25 ? [orderRow(id)] : none)),
        streams,
      );
      await shop.sync();
      expect(shop.ids()).toEqual(range(21, 30).toSpliced(4, 1));
    });

    test("is not believed if it does so for all of them", async () => {
      const shop = await connect(
        shops(() => none),
        streams,
        { limits: { max_retries: 1 } },
      );
      await shop.fails(/no list of rows/);
    });

    test("is not believed at first for a parent that has had some", async () => {
      const failing = new Set<number>();
      const shop = await connect(
        shops((id) => (failing.has(id) ? none : [orderRow(id)])),
        streams,
        { limits: { max_retries: 1 } },
      );
      await shop.sync();
      failing.add(20);
      expect(tombstones(await shop.fails(/no list of rows/))).toEqual([]);
    });

    test("is not believed once it does so for those that had some", async () => {
      let answersLeft = Infinity;
      const shop = await connect(
        shops((id) => (answersLeft-- > 0 ? [orderRow(id)] : none)),
        streams,
        { limits: { max_retries: 1 } },
      );
      await shop.sync();
      answersLeft = 25;
      expect(tombstones(await shop.fails(/no list of rows/))).toEqual([]);
    });
  });

  test("is not believed if it does so only once, after a page that hidden rows have made short", async () => {
    const faults = [{ json: { data: none } }];
    const shop = await connect(
      (request) =>
        (request.query.page === "3" && faults.pop()) || {
          json: { data: list(orders(45), request).json.data.filter(({ id }: any) => id !== 15) },
        },
      { ...UNFILTERED, pagination: PAGES },
      { limits: { concurrency: 1 } },
    );
    expect(ids(await shop.sync())).toEqual(range(1, 45).toSpliced(14, 1));
  });
});

test("an empty token ends a list whose flag for more only says that the page is full, if the total agrees", async () => {
  let total = 40;
  const shop = await connect((request) => ({ json: { ...keyset(orders(40), request).json, has_more: true, total } }), {
    ...UNFILTERED,
    pagination: { ...TOKENS, more: "has_more" },
  });
  expect(ids(await shop.sync())).toEqual(range(1, 40));
  total = 41;
  await shop.fails(/has_more/);
});

test("null in place of the rows is an empty list where the flag says that no more follow", async () => {
  const shop = await connect(() => ({ json: { data: null, has_more: false } }), {
    pagination: { ...TOKENS, more: "has_more" },
  });
  expect((await shop.sync()).records).toEqual([]);
});

describe("a list in which every page leads to another, be it empty", () => {
  const TOTAL = { pagination: { ...TOKENS, total: "total" } };

  test.each([0, 43])("ends after %i rows if its links count on for ever", async (count) => {
    const shop = await connect(
      (request) => ({
        json: {
          ...list(orders(count), request).json,
          next: `/orders?offset=${Number(request.query.offset ?? 0) + 10}`,
        },
      }),
      { ...UNFILTERED, pagination: { type: "link", from: "next" } },
    );
    expect(ids(await shop.sync())).toEqual(range(1, count));
    expect(shop.requests.length).toBeLessThanOrEqual(requestBudget(6));
  });

  test("is followed through empty pages that begin just at a capped total", async () => {
    const offsets = new Map<string | undefined, number>();
    const shop = await connect(
      ({ query }) => {
        const [offset, next] = [offsets.get(query.after) ?? 0, crypto.randomUUID()];
        offsets.set(next, offset + 10);
        const data = offset < 40 || offset >= 160 ? orders(175).slice(offset, offset + 10) : [];
        return { json: { data, total: 40, next: offset < 170 ? next : null } };
      },
      { ...UNFILTERED, ...TOTAL },
    );
    expect(ids(await shop.sync())).toEqual([...range(1, 40), ...range(161, 175)]);
  });
});

describe("a server that is known to send null for an empty list", () => {
  /** After a first sync, page 2 fails so many times. */
  async function failingAtPage2(times: number, hasTotal: boolean) {
    const rows = orders(5);
    let failuresLeft = 0;
    const shop = await connect(
      (request) => {
        const { data, total } = list(rows, request, { order: newestFirst }).json;
        const isFailing = request.query.page === "2" && failuresLeft-- > 0;
        return { json: { data: isFailing || data.length === 0 ? null : data, total: hasTotal ? total : undefined } };
      },
      { pagination: PAGES },
      { limits: { max_retries: 1 } },
    );
    await shop.sync();
    rows.push(...orders(40).slice(5));
    failuresLeft = times;
    return shop;
  }

  test.each([true, false])("loses no row to one null after a full page (total: %s)", async (hasTotal) => {
    const shop = await failingAtPage2(1, hasTotal);
    expect(ids(await shop.sync())).toEqual(range(6, 40));
  });

  test("fails while the null has rows behind it", async () => {
    await (await failingAtPage2(Infinity, false)).fails(/no list of rows/);
  });
});

test("a token after a short page may lead to null, in a list without a filter too", async () => {
  const rows = orders(25);
  const shop = await connect(
    ({ query }) => {
      const data = rows.slice(Number(query.after?.slice(1) ?? 0)).slice(0, 10);
      return { json: data.length > 0 ? { data, next: `k${data.at(-1).id}` } : { data: null, next: null } };
    },
    { ...UNFILTERED, pagination: TOKENS },
  );
  expect(ids(await shop.sync())).toEqual(range(1, 25));
});

test("null ends a list if it comes with the token that it was asked with", async () => {
  const shop = await connect(
    ({ query }) => {
      const data = orders(25)
        .slice(Number(query.after ?? 0))
        .slice(0, 10);
      return { json: { data: data.length > 0 ? data : null, next: String(data.at(-1)?.id ?? query.after) } };
    },
    { ...UNFILTERED, pagination: TOKENS },
  );
  expect(ids(await shop.sync())).toEqual(range(1, 25));
});

test("a list that is first left out once its newest row is deleted fails no sync", async () => {
  const rows = orders(5);
  const shop = await connect(
    (request) => {
      const { data } = list(rows, request).json;
      return { json: data.length > 0 ? { data } : {} };
    },
    { pagination: TOKENS },
  );
  await shop.sync();
  rows.pop();
  expect((await shop.sync()).records).toEqual([]);
});

test("opaque tokens that lead from one empty page to the next fail with the setting to add", async () => {
  const answer = ({ query }: SeenRequest) => ({
    json: { data: query.after ? [] : orders(10), next: crypto.randomUUID() },
  });
  const shop = await connect(answer, { ...UNFILTERED, pagination: TOKENS }, {}, requestBudget(1000));
  await shop.fails(/one empty page leads to another.*"done" is \{"field":"data\[0\]","exists":false\}/);
});

test("a short last page that names its own token, and comes again, ends the list", async () => {
  const answer = (request: SeenRequest) => {
    const { data, next } = keyset(orders(25), request).json;
    return { json: { data, next: next ?? request.query.after } };
  };
  const shop = await connect(answer, { ...UNFILTERED, pagination: TOKENS });
  expect(ids(await shop.sync())).toEqual(range(1, 25));
});

test("a flag for more that the config does not name is given up after a few empty pages, if far ones are refused", async () => {
  const answer = (request: SeenRequest) =>
    Number(request.query.page) > 100
      ? { status: 400 }
      : { json: { data: list(orders(25), request).json.data, has_more: true } };
  const shop = await connect(answer, { ...UNFILTERED, pagination: PAGES });
  expect(ids(await shop.sync())).toEqual(range(1, 25));
  expect(shop.requests.length).toBeLessThanOrEqual(requestBudget(4));
});
