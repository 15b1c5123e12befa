import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { connectPaged, EXACT, type Paginator, type Quirks } from "../support/paged-api.ts";
import { requestBudget } from "../support/plain-client.ts";
import {
  ASCENDING,
  at,
  byId,
  connect,
  DESCENDING,
  ids,
  list,
  newestFirst,
  OFFSETS,
  oldestFirst,
  orders,
  PAGES,
  range,
  secondsAgo,
  SNAPSHOT,
  TOKENS,
  UNFILTERED,
  warnings,
} from "../support/shop.ts";
import { dice } from "../support/table.ts";
import type { Reply, SeenRequest } from "../support/server.ts";

describe("when rows change while a sync pages through them", () => {
  test.each([
    ["offsets", { pagination: OFFSETS }],
    ["offsets, ascending", { pagination: OFFSETS, incremental: ASCENDING }],
    ["page numbers", { pagination: PAGES }],
    ["page numbers of a fixed size", { pagination: { type: "page", param: "page" } }],
    ["links that hide page numbers", { pagination: undefined }],
  ])("every surviving row arrives in its latest version, under %s", async (_, stream) => {
    const rows = orders(55);
    let requests = 0;
    const shop = await connect((request) => {
      requests++;
      if (requests === 2) Object.assign(rows[2], { updated_at: at(100 * 3600), status: "paid" });
      // The total stays as it was.
      if (requests === 4) rows.splice(5, 1, { id: 56, updated_at: at(101 * 3600) });
      if (requests === 5) rows.splice(6, 12);
      return list(rows, request);
    }, stream);
    await shop.sync();
    await shop.sync();
    expect(shop.rows()).toEqual(expect.arrayContaining(rows));
  });

  test("a list that grows at the front with every request is still read to its end", async () => {
    const rows = orders(60);
    const shop = await connect(
      (request) => {
        rows.push({ id: rows.length + 1, updated_at: at((rows.length + 1) * 3600) });
        return list(rows, request, { order: newestFirst });
      },
      { pagination: PAGES },
    );
    await shop.sync();
    expect(shop.ids()).toEqual(expect.arrayContaining(range(1, 60)));
    expect(shop.requests.length).toBeLessThan(60);
  });

  test("a stream with no cursor loses no surviving row in that same sync", async () => {
    const rows = orders(40);
    let requests = 0;
    const shop = await connect(
      (request) => {
        if (++requests === 2) rows.shift();
        return list(rows, request);
      },
      { path: "/orders", incremental: undefined },
    );
    expect(ids(await shop.sync())).toEqual(range(1, 40));
  });
});

test("an edit during a long sync arrives although the rows' clock is hours behind the server's", async () => {
  const rows = orders(45, 1);
  let seconds = 100;
  const shop = await connect(
    (request) => {
      seconds += 600;
      const edited = { 1300: rows[0], 2500: rows[44] }[seconds];
      if (edited) edited.updated_at = at(seconds);
      return {
        ...list(rows, request, { order: byId }),
        headers: { date: new Date(at(seconds + 8 * 3600)).toUTCString() },
      };
    },
    {},
    { limits: { concurrency: 1 } },
  );
  await shop.sync();
  await shop.sync();
  expect(shop.rows()).toEqual(rows);
  expect(ids(await shop.sync())).toEqual([]);
});

describe("when writes never stop", () => {
  /** Connects to 1,000 rows in pages of 100, which `write` changes before each request while `isBusy` is set. */
  async function busyShop(paginator: Paginator, order: Quirks["order"], stream: object, write: (rows: any[]) => void) {
    const busy = { rows: orders(1000), isBusy: true };
    const before = () => (busy.isBusy ? write(busy.rows) : undefined);
    const shop = await connectPaged(busy.rows, paginator, { size: 100, order, before }, stream, {}, 300);
    return Object.assign(busy, { shop });
  }
  const adding = (count: number) => (rows: any[]) =>
    void rows.push(...range(rows.length + 1, rows.length + count).map((id) => ({ id, updated_at: secondsAgo(0) })));

  async function expectTheRestOnceQuiet(busy: Awaited<ReturnType<typeof busyShop>>) {
    expect(busy.shop.requests.length).toBeLessThanOrEqual(requestBudget(11));
    busy.isBusy = false;
    await busy.shop.sync();
    expect(busy.shop.ids()).toEqual(range(1, busy.rows.length));
  }

  test.each([
    [30, "offsets", "ascending", undefined, { incremental: ASCENDING }],
    [30, "pages of a fixed size", "unfiltered", undefined, UNFILTERED],
    [30, "page numbers", "newest first", newestFirst, { incremental: DESCENDING }],
    [30, "links that count pages", "in no declared order", undefined, {}],
    [150, "offsets", "ascending", undefined, { incremental: ASCENDING }],
    [150, "page numbers", "in no declared order", undefined, {}],
    [150, "tokens that mark a row", "ascending", undefined, { incremental: ASCENDING }],
  ] as const)(
    "a sync ends with the rows that it began with, at %i new rows a request, under %s, %s",
    async (count, paginator, _, order, stream) => {
      const busy = await busyShop(paginator, order, stream, adding(count));
      await busy.shop.sync();
      expect(busy.shop.ids().slice(0, 1000)).toEqual(range(1, 1000));
      await expectTheRestOnceQuiet(busy);
    },
  );

  test("a sync that new rows keep from the old ones ends in an error, and the next one loses nothing", async () => {
    const busy = await busyShop("tokens that hide an offset", newestFirst, UNFILTERED, adding(150));
    expect((await busy.shop.fails(/orders/)).errors[0].message).not.toContain("has not ended");
    await expectTheRestOnceQuiet(busy);
  });

  test("a list that is shuffled for every request ends in an error, and the next sync loses nothing", async () => {
    const roll = dice(7);
    const shuffle = (rows: any[]) =>
      rows.forEach((_, index) => rows.push(...rows.splice(roll(rows.length - index), 1)));
    const busy = await busyShop("pages of a fixed size", undefined, UNFILTERED, shuffle);
    await busy.shop.fails(/sort/i);
    await expectTheRestOnceQuiet(busy);
  });
});

test("a bulk edit that begins with the sync hides no older edit further down a list in key order", async () => {
  const rows = orders(120);
  let editsInBulk = false;
  const shop = await connect(
    (request) => {
      if (editsInBulk && Number(request.query.offset) > 0) {
        editsInBulk = false;
        const now = new Date().toISOString();
        for (const row of rows.slice(9, 80)) row.updated_at = now;
      }
      return list(rows, request, { order: byId });
    },
    { path: "/orders", incremental: { type: "timestamp", field: "updated_at" }, pagination: OFFSETS },
  );
  await shop.sync();
  rows[110] = { ...rows[110], note: "edited", updated_at: secondsAgo(3600) };
  editsInBulk = true;
  const records = [...(await shop.attempt()).records, ...(await shop.sync()).records];
  expect(records.filter(({ note }) => note === "edited").map(({ id }) => id)).toEqual([111]);
});

describe("when a list never comes to an empty page", () => {
  test("offsets end where new rows at the front have only pushed the last ones along", async () => {
    const rows = orders(95);
    const before = () => void rows.push({ id: rows.length + 1, updated_at: secondsAgo(0) });
    const shop = await connectPaged(rows, "offsets", { order: newestFirst, before });
    await shop.sync();
    expect(shop.ids().slice(0, 95)).toEqual(range(1, 95));
    expect(shop.requests.length).toBeLessThanOrEqual(requestBudget(11));
  });

  test.each([
    ["an id cursor", { path: "/orders", incremental: { type: "id", field: "id" } }],
    ["a feed", { path: "/orders?after={{cursor}}", incremental: { type: "token", from: "next" } }],
  ])("tokens end where a short page has grown, under %s", async (_, stream) => {
    const rows = range(1, 45).map((id) => ({ id }));
    let isBusy = true;
    const shop = await connect(
      ({ query }) => {
        if (isBusy) rows.push({ id: rows.length + 1 });
        const data = rows.slice(Number(query.after?.slice(1) ?? 0)).slice(0, 10);
        return { json: { data, next: data.length > 0 ? `k${data.at(-1)!.id}` : null } };
      },
      { ...stream, pagination: TOKENS },
    );
    const first = ids(await shop.sync());
    expect(shop.requests.length).toBeLessThanOrEqual(requestBudget(6));
    isBusy = false;
    expect([...first, ...ids(await shop.sync())]).toEqual(range(1, rows.length));
    expect(first.length).toBeGreaterThanOrEqual(45);
  });
});

test("rows that are deleted together hide none from offsets, although a page further on was read before", async () => {
  const rows = orders(330);
  const before = (_: number, { query }: SeenRequest) => {
    if (query.offset === "45" && rows.length === 330) rows.splice(0, 3);
  };
  const shop = await connectPaged(rows, "offsets", { before }, UNFILTERED, { limits: { concurrency: 1 } });
  await shop.sync();
  expect(shop.ids()).toEqual(range(1, 330));
});

test.each([1, 2, 5])("steady deletes of %i rows a request slip no row through two passes alike", async (count) => {
  for (const length of range(0, 4).map((step) => 120 + 10 * step)) {
    const rows = orders(length);
    let deletesLeft = 30;
    const before = () => void rows.splice(0, deletesLeft-- > 0 ? count : 0);
    const shop = await connectPaged(rows, "page numbers", { before }, UNFILTERED, { limits: { concurrency: 1 } });
    await shop.attempt();
    deletesLeft = 0;
    await shop.sync();
    expect(shop.ids()).toEqual(expect.arrayContaining(rows.map(({ id }) => id)));
  }
});

test("a full last page is proven although its rows change with every request", async () => {
  const rows = orders(100);
  let nextId = 101;
  const before = () => {
    rows.splice(rows.length - 5, 1);
    rows.push({ id: nextId, updated_at: at(nextId++ * 3600) });
  };
  const shop = await connectPaged(rows, "page numbers", { before });
  await shop.sync();
  expect(shop.ids().slice(0, 95)).toEqual(range(1, 95));
});

test("a burst of tied rows at the front of a list is not taken for an unstable sort", async () => {
  const rows = orders(35);
  const before = (number: number) => {
    if (number === 4) rows.push(...range(36, 100).map((id) => ({ id, updated_at: at(35 * 3600 + 60) })));
  };
  const shop = await connectPaged(rows, "offsets", { order: newestFirst, total: EXACT, before });
  expect(warnings(await shop.sync())).toBe("");
  await shop.sync();
  expect(shop.ids()).toEqual(range(1, 100));
});

test.each([
  ["a total", { total: EXACT }, 13],
  ["no total", {}, 26],
])("a flood of rows that are dated in the past ends, in a list with %s", async (_, quirks, mostPages) => {
  const rows = orders(100, 60);
  let isBusy = true;
  const before = () => void rows.push(...orders(rows.length + (isBusy ? 15 : 0), 60).slice(rows.length));
  const shop = await connectPaged(rows, "page numbers", { ...quirks, before }, { incremental: ASCENDING }, {}, 100);
  await shop.sync();
  expect(shop.requests.length).toBeLessThanOrEqual(requestBudget(mostPages));
  isBusy = false;
  shop.config.streams[0].pagination.size = 100;
  await shop.sync();
  expect(shop.ids()).toEqual(range(1, rows.length));
});

describe("in a list of several stretches", () => {
  const SIZE = 500;

  test("a bulk edit between pages that were fetched side by side hides no row", async () => {
    const rows = orders(23_000, 60);
    const cutBefore = new Map<string, any>();
    let isEdited = false;
    const shop = await connect(
      (request) => {
        const { page, since } = request.query;
        const asked = (number: number) => ({ ...request, query: { ...request.query, page: String(number) } });
        if (page === "19" && !isEdited && !since) {
          // The stretch's last page is answered from before the write, as if it had overtaken this one.
          cutBefore.set(
            "20",
            list(rows, asked(20)).json.data.map((row) => ({ ...row })),
          );
          for (const row of rows.slice(3000, 8000)) row.updated_at = secondsAgo(2);
          isEdited = true;
        }
        const early = since ? undefined : cutBefore.get(page!);
        if (early) cutBefore.delete(page!);
        return { json: { data: early ?? list(rows, request).json.data } };
      },
      { incremental: ASCENDING, pagination: { ...PAGES, size: SIZE } },
      { limits: { concurrency: 1 } },
    );
    await shop.attempt();
    await shop.sync();
    expect(shop.ids()).toEqual(range(1, 23_000));
  });

  test("a bulk delete that takes the whole last page of a stretch fails nothing", async () => {
    const rows = orders(23_000, 60);
    let hasEndedStretch = false;
    const before = (_: number, { query }: SeenRequest) => {
      if (query.page === "1" && hasEndedStretch && rows.length === 23_000) rows.splice(8800, 1400);
      hasEndedStretch ||= query.page === "20";
    };
    const shop = await connectPaged(rows, "page numbers", { size: SIZE, before }, {}, { limits: { concurrency: 1 } });
    await shop.sync();
    expect(rows).toHaveLength(21_600);
    const held = new Set(shop.ids());
    expect(rows.filter(({ id }) => !held.has(id))).toEqual([]);
  });
});

test("a flood of ids behind opaque tokens ends, since the filter can look ahead", async () => {
  const rows = range(1, 250).map((id) => ({ id }));
  const shop = await connect(
    ({ query }) => {
      rows.push(...range(rows.length + 1, rows.length + 15).map((id) => ({ id })));
      const rest = rows.slice(Math.max(Number(query.since ?? 0), parseInt(query.after ?? "0", 36) / 7));
      return { json: { data: rest.slice(0, 10), next: rest.length > 10 ? (7 * rest[9]!.id).toString(36) : null } };
    },
    { incremental: { type: "id", field: "id" }, pagination: TOKENS },
  );
  await shop.sync();
  expect(shop.ids().slice(0, 250)).toEqual(range(1, 250));
  expect(shop.requests.length).toBeLessThanOrEqual(requestBudget(25));
});

test("one bulk delete in a list of two stretches is proven within the budget", async () => {
  const rows = range(1, 2300).map((id) => ({ id, updated_at: at(Math.floor(id / 120) * 3600) }));
  const before = (number: number) => void rows.splice(0, number === 143 ? 20 : 0);
  const shop = await connectPaged(rows, "links that count pages", { before }, UNFILTERED);
  await shop.sync();
  expect(shop.ids()).toEqual(range(1, 2300));
  expect(shop.requests.length).toBeLessThanOrEqual(requestBudget(230));
});

test.each([
  ["page numbers", PAGES],
  ["offsets", OFFSETS],
])(
  "steady inserts at the front cost no second read under %s, although requests overtake each other",
  async (_, paging) => {
    const rows = orders(600);
    const shop = await connect(
      async (request) => {
        await sleep(shop.server.requests.length % 3 === 0 ? 15 : 0);
        rows.push(...range(1, 3).map((at) => ({ id: rows.length + at, updated_at: secondsAgo(0) })));
        return { json: { data: list(rows, request, { order: newestFirst }).json.data } };
      },
      { incremental: DESCENDING, pagination: paging },
    );
    expect(ids(await shop.sync())).toEqual(expect.arrayContaining(range(1, 600)));
    // Each page of ten brings seven old rows, or six with an overlap.
    expect(shop.requests.length).toBeLessThan(115);
  },
);

describe("a list that is sorted by update, under an id cursor", () => {
  const BY_ID = { ...UNFILTERED, incremental: { type: "id", field: "id", lookback: 5 } };

  test.each(["unknown", "descending"])("loses no row that an edit moves to the front (order: %s)", async (order) => {
    const rows = orders(100);
    const before = (number: number) => {
      if (number === 4) rows[19].updated_at = secondsAgo(0);
    };
    const stream = { ...BY_ID, incremental: { ...BY_ID.incremental, order } };
    const shop = await connectPaged(rows, "offsets", { before, order: newestFirst }, stream, {
      limits: { concurrency: 1 },
    });
    await shop.sync();
    await shop.sync();
    expect(shop.ids()).toEqual(range(1, 100));
  });

  test("loses no row that slips back when an edit moves another within the list", async () => {
    const rows = orders(100);
    const before = (_: number, { query }: SeenRequest) => {
      if (query.page === "4") rows[24].updated_at = at(45.5 * 3600);
    };
    const shop = await connectPaged(rows, "page numbers", { before, order: oldestFirst, total: EXACT }, BY_ID, {
      limits: { concurrency: 1 },
    });
    await shop.sync();
    expect([...new Set(shop.ids())]).toEqual(range(1, 100));
  });

  test("loses no row that a second edit moves while the front is read again", async () => {
    const rows = orders(100);
    let [edits, firstPages] = [0, 0];
    const edit = (id: number) => (rows[id - 1].updated_at = at(101 * 3600 + ++edits));
    const after = (reply: Reply, { query }: SeenRequest) => {
      if (shop.server.requests.length === 4) [20, ...range(89, 100)].forEach(edit);
      if (!Number(query.offset) && ++firstPages === 2) edit(20);
      return reply;
    };
    const shop = await connectPaged(rows, "offsets", { after, order: newestFirst }, BY_ID, {
      limits: { concurrency: 1 },
    });
    await shop.sync();
    expect(edits).toBe(14);
    expect([...new Set(shop.ids())]).toEqual(range(1, 100));
  });

  test.each([1, 2, 3])("loses no row to steady edits that move rows to the end (seed %i)", async (seed) => {
    const [rows, roll] = [orders(1000), dice(seed)];
    let edits = 0;
    const edit = () => (rows[roll(1000)].updated_at = at(1001 * 3600 + ++edits));
    const before = () => range(1, 6).forEach(edit);
    const quirks = { before, order: oldestFirst, size: 50, total: EXACT };
    const shop = await connectPaged(rows, "page numbers", quirks, BY_ID, { limits: { concurrency: 1 } });
    await shop.sync();
    expect([...new Set(shop.ids())]).toEqual(range(1, 1000));
  });
});

test.each([1, 2])("a snapshot does not take steady edits for ties that change places (seed %i)", async (seed) => {
  const [rows, roll] = [orders(2030), dice(seed)];
  let edits = 0;
  const edit = () => (rows[roll(2030)].updated_at = at(2031 * 3600 + ++edits));
  let editsPerRequest = 20;
  const quirks = { before: () => range(1, editsPerRequest).forEach(edit), order: newestFirst, size: 100, total: EXACT };
  const shop = await connectPaged(rows, "page numbers", quirks, SNAPSHOT, { limits: { concurrency: 1 } });
  await shop.sync();
  editsPerRequest = 0;
  await shop.sync();
  expect(shop.rows()).toMatchObject(rows);
});
