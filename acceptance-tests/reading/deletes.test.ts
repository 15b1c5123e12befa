import { describe, expect, test } from "vitest";
import type { RunOptions } from "../support/highwater.ts";
import { connectPaged, EXACT } from "../support/paged-api.ts";
import type { Reply } from "../support/server.ts";
import {
  ASCENDING,
  at,
  BY_TIME,
  byId,
  connect,
  DESCENDING,
  EVERY_SYNC,
  hoursLater,
  ids,
  list,
  newestFirst,
  orders,
  range,
  secondsAgo,
  sentAt,
  SNAPSHOT,
  tombstones,
  UNFILTERED,
  UNPAGED,
  warnings,
  withEtag,
} from "../support/shop.ts";

describe("reconcile", () => {
  test("sends one tombstone that outranks the row, and revives a row that returns", async () => {
    const rows = orders(25);
    const shop = await connect((request) => list(rows, request), { deletes: EVERY_SYNC });
    const live = (await shop.sync()).records.find(({ id }) => id === 4);
    const [gone] = rows.splice(3, 1);
    const { records } = await shop.sync();
    expect(records).toMatchObject([{ id: 4, _ab_cdc_deleted_at: expect.stringMatching(/^\d{4}-\d\d-\d\dT/) }]);
    expect(records[0]._ab_cdc_cursor).toBeGreaterThan(live._ab_cdc_cursor);
    expect(ids(await shop.sync())).toEqual([]);
    rows.push(gone);
    const revived = (await shop.sync()).records;
    expect(revived).toMatchObject([{ ...gone, _ab_cdc_deleted_at: null }]);
    expect(revived[0]._ab_cdc_cursor).toBeGreaterThan(records[0]._ab_cdc_cursor);
  });

  test("scans once a day, and then finds deletes and the edits that never moved the cursor", async () => {
    const rows = orders(25);
    let hour = 100;
    const shop = await connect(
      (request) => ({ ...list(rows, request), headers: { date: new Date(at(hour * 3600)).toUTCString() } }),
      { deletes: { type: "reconcile" } },
    );
    await shop.sync();
    rows[1].status = "paid";
    // This row comes and goes between two scans.
    rows.push({ id: 26, updated_at: at(101 * 3600) });
    hour += 2;
    expect(ids(await shop.sync())).toEqual([26]);
    expect(shop.requests.filter(({ query }) => !query.since)).toEqual([]);
    rows.pop();
    hour += 23;
    const scan = await shop.sync(hoursLater(25));
    expect([ids(scan), tombstones(scan)]).toEqual([[2, 26], [26]]);
  });

  test("spares a row that an edit moved into the part already scanned", async () => {
    const rows = orders(45);
    let editAt = 0;
    const shop = await connect(
      (request) => {
        if (shop.server.requests.length === editAt) rows[0].updated_at = new Date().toISOString();
        return list(rows, request, { order: newestFirst });
      },
      { incremental: DESCENDING, deletes: EVERY_SYNC },
      { limits: { concurrency: 1 } },
    );
    await shop.sync();
    editAt = 3;
    expect(tombstones(await shop.sync())).toEqual([]);
  });

  test("deletes nothing after a scan that failed", async () => {
    let broken = false;
    const shop = await connect(
      (request) =>
        broken && Number(request.query.offset) > 20 ? { status: 400, json: {} } : list(orders(35), request),
      { path: "/orders", deletes: EVERY_SYNC },
    );
    await shop.sync();
    broken = true;
    expect(tombstones(await shop.fails(/400/))).toEqual([]);
  });

  test("accepts the loss of half the keys, and refuses more until the override that it names is set", async () => {
    const rows = orders(20);
    const shop = await connect((request) => list(rows, request), { deletes: EVERY_SYNC });
    await shop.sync();
    rows.length = 10;
    expect(tombstones(await shop.sync())).toHaveLength(10);
    for (const left of [4, 0]) {
      rows.length = left;
      expect(tombstones(await shop.fails(/allow_mass_delete/))).toEqual([]);
    }
    shop.config.streams[0].deletes = { ...EVERY_SYNC, allow_mass_delete: true };
    await shop.sync();
    expect(shop.ids()).toEqual([]);
  });

  test("with `within`, spares the rows that aged out of the listing, however many", async () => {
    const rows = range(1, 20).map((day) => ({ id: day, updated_at: at(day * 86_400) }));
    let today = 21;
    const shop = await connect(
      (request) => ({
        ...list(
          rows.filter(({ id }) => id > today - 30),
          request,
        ),
        headers: { date: new Date(at(today * 86_400)).toUTCString() },
      }),
      { deletes: { ...EVERY_SYNC, within: "29d" } },
    );
    await shop.sync();
    today = 45;
    rows.splice(18, 1);
    expect(tombstones(await shop.sync())).toEqual([19]);
  });

  test("gives a tombstone every part of a composite or nested key, to the last digit", async () => {
    const rows = [
      '{"shop":{"code":"a,b"},"id":9007199254740993}',
      '{"shop":{"code":"a,b"},"id":9007199254740992}',
      '{"shop":{"code":"a"},"id":"b,1"}',
    ];
    const shop = await connect(() => ({ body: `{"data":[${rows.join(",")}]}` }), {
      path: "/orders",
      primary_key: ["shop.code", "id"],
      incremental: { type: "snapshot" },
      pagination: UNPAGED,
      deletes: EVERY_SYNC,
    });
    expect((await shop.sync()).records).toHaveLength(3);
    rows.shift();
    const run = await shop.sync();
    expect(run.records).toMatchObject([{ shop__code: "a,b", _ab_cdc_deleted_at: expect.any(String) }]);
    expect(run.stdout).toContain('"id":9007199254740993');
  });
});

test("a marked row becomes a tombstone, once", async () => {
  const rows = orders(3);
  const shop = await connect((request) => list(rows, request), {
    deletes: { type: "marker", when: { field: "status", equals: "trashed" } },
  });
  expect(tombstones(await shop.sync())).toEqual([]);
  Object.assign(rows[0], { status: "trashed", updated_at: at(4 * 3600) });
  expect(tombstones(await shop.sync())).toEqual([1]);
  expect(ids(await shop.sync())).toEqual([]);
});

describe.each([
  ["a time", BY_TIME],
  ["an id", { type: "id", field: "id", lookback: 5 }],
])("in a list without a filter and with %s as its cursor", (_, incremental) => {
  const stream = { ...UNFILTERED, incremental, deletes: { type: "marker", when: { field: "trashed" } } };

  test("a marker that is set or cleared without a new cursor arrives, once", async () => {
    const rows = orders(25);
    rows[1].trashed = true;
    const shop = await connect((request) => withEtag(list(rows, request), request), stream);
    expect(tombstones(await shop.sync())).toEqual([2]);
    [rows[1].trashed, rows[12].trashed, rows[24].trashed] = [false, true, true];
    const run = await shop.sync();
    expect([ids(run), tombstones(run), warnings(run)]).toEqual([[2, 13, 25], [13, 25], ""]);
    expect(ids(await shop.sync())).toEqual([]);
    rows[0].trashed = true;
    expect(ids(await shop.sync())).toEqual([1]);
  });
});

test("the old marked entry of a key that was made anew does not delete the new row", async () => {
  const rows = orders(5);
  const shop = await connect((request) => list(rows, request, { order: newestFirst }), {
    ...UNFILTERED,
    deletes: { type: "marker", when: { field: "trashed" } },
  });
  rows[1].trashed = true;
  await shop.sync();
  rows.push({ id: 2, updated_at: at(6 * 3600) }, { id: 7, updated_at: at(7 * 3600) });
  await shop.sync();
  expect(ids(await shop.sync())).toEqual([]);
  expect(shop.ids()).toEqual([1, 2, 3, 4, 5, 7]);
});

test("more marked rows than the state has room for are not delivered again", async () => {
  const rows = orders(16_500, 60).map((row) => Object.assign(row, { trashed: true }));
  const shop = await connect(() => ({ json: { data: rows } }), {
    ...UNFILTERED,
    pagination: UNPAGED,
    deletes: { type: "marker", when: { field: "trashed" } },
  });
  expect(warnings(await shop.sync())).toMatch(/no room for the marked rows.*rescan/);
  expect(ids(await shop.sync())).toEqual([]);
});

test("a first scan that fails keeps its progress, and still knows the keys that it delivered", async () => {
  const rows = orders(90);
  let isDown = true;
  const shop = await connect(
    (request) => (isDown && Number(request.query.offset) > 60 ? { status: 500, json: {} } : list(rows, request)),
    { incremental: ASCENDING, deletes: { type: "reconcile" } },
    { limits: { max_retries: 0 } },
  );
  const failed = await shop.fails(/500/);
  expect(failed.ofType("STATE")).toHaveLength(1);
  isDown = false;
  rows.shift();
  expect(ids(await shop.sync())).toEqual(range(failed.records.length + 1, 90));
  expect(shop.requests[0]!.query.since).toBeDefined();
  shop.config.streams[0].deletes = EVERY_SYNC;
  expect((await shop.sync()).records).toMatchObject([{ id: 1, _ab_cdc_deleted_at: expect.any(String) }]);
});

test("a row that moves during a scan without changing is not deleted", async () => {
  const rows = orders(45);
  let requestsUntilMove = Infinity;
  const pinnedFirst = (a: any, b: any) => Number(b.id === 30) - Number(a.id === 30) || byId(a, b);
  const shop = await connect(
    (request) => list(rows, request, { order: requestsUntilMove-- > 0 ? byId : pinnedFirst }),
    { deletes: EVERY_SYNC },
  );
  await shop.sync();
  requestsUntilMove = 1;
  expect(tombstones(await shop.sync())).toEqual([]);
});

test("a row whose id is now written as text is not deleted", async () => {
  const rows = orders(5);
  const shop = await connect((request) => list(rows, request), { deletes: EVERY_SYNC });
  await shop.sync();
  rows[2].id = "3";
  const run = await shop.sync();
  expect([ids(run), tombstones(run)]).toEqual([["3"], []]);
});

test("a row whose key is now escaped differently is not deleted", async () => {
  let key = "a/b";
  const shop = await connect(() => ({ body: `{"data":[{"id":"${key}"},{"id":"c"},{"id":"d"}]}` }), {
    ...UNFILTERED,
    incremental: { type: "snapshot" },
    pagination: { type: "none" },
    deletes: EVERY_SYNC,
  });
  await shop.sync();
  key = String.raw`a\/b`;
  expect(tombstones(await shop.sync())).toEqual([]);
});

test("a delete marker that would hold for every row without the field is refused", async () => {
  const deletes = { type: "marker", when: { field: "deleted", exists: false } };
  const run = await (await connect((request) => list(orders(3), request), { deletes })).fails(/exists.*every row/);
  expect(run.records).toEqual([]);
});

describe.each(["offsets", "tokens that mark a row"] as const)(
  "a scan that a lagging replica answers, under %s,",
  (paginator) => {
    test.each([5, 240])(
      "neither deletes a row of %i seconds ago nor brings an old version back",
      async (ageSeconds) => {
        const rows = orders(25);
        let aheadMs = 0;
        const after = (reply: Reply) => sentAt(Date.now() + aheadMs, reply);
        const shop = await connectPaged(rows, paginator, { after }, { deletes: EVERY_SYNC });
        await shop.sync();
        const replica = [...rows];
        const primary = [
          ...rows.with(2, { id: 3, updated_at: secondsAgo(ageSeconds), status: "paid" }),
          { id: 26, updated_at: secondsAgo(ageSeconds) },
        ];
        const syncFrom = (source: any[], options?: RunOptions) => {
          rows.splice(0, Infinity, ...source);
          return shop.sync(options);
        };
        expect(ids(await syncFrom(primary))).toEqual([3, 26]);
        expect((await syncFrom(replica)).records).toEqual([]);
        expect(tombstones(await syncFrom(primary))).toEqual([]);

        // A new row that is really gone gets its tombstone once no replica can be that far behind.
        await syncFrom(primary.slice(0, -1));
        aheadMs = 3_600_000;
        await syncFrom(primary.slice(0, -1), hoursLater(1));
        expect(shop.rows()).toMatchObject(primary.slice(0, -1));
      },
    );
  },
);

describe.each([
  ["the key", "id"],
  ["another field", "number"],
])("a scan that ends below the highest id, which is %s,", (_, field) => {
  async function shopWithNewRows(deletes: object = EVERY_SYNC) {
    const all = orders(28).map((row) => ({ ...row, number: 1000 + row.id }));
    const rows = all.slice(0, 25);
    const stream = { ...UNFILTERED, incremental: { type: "id", field }, deletes };
    const shop = await connectPaged(rows, "offsets", { total: EXACT }, stream);
    await shop.sync();
    rows.push(...all.slice(25));
    expect(ids(await shop.sync())).toEqual([26, 27, 28]);
    return { rows, shop };
  }

  test("deletes none of the rows that a replica does not have yet, and repeats none", async () => {
    const { rows, shop } = await shopWithNewRows();
    for (let turn = 0; turn < 2; turn++) {
      const newest = rows.splice(25);
      expect((await shop.sync()).records).toEqual([]);
      rows.push(...newest);
      expect((await shop.sync()).records).toEqual([]);
    }
  });

  test("deletes them when the next scan lacks them too", async () => {
    const { rows, shop } = await shopWithNewRows();
    rows.splice(25);
    await shop.sync();
    await shop.sync();
    expect(shop.ids()).toEqual(range(1, 25));
  });

  test("deletes them at once in a mass delete that is allowed", async () => {
    const { rows, shop } = await shopWithNewRows({ ...EVERY_SYNC, allow_mass_delete: true });
    rows.splice(5);
    await shop.sync();
    expect(shop.ids()).toEqual(range(1, 5));
  });

  test("deletes an older row at once only if its key shows that it is older", async () => {
    const { rows, shop } = await shopWithNewRows();
    rows.splice(24);
    rows.splice(3, 1);
    expect(ids(await shop.sync())).toEqual(field === "id" ? [4, 25] : []);
  });
});

test.each([0, 1])("two replicas that take turns delete no row that both hold, from turn %i", async (turn) => {
  const rows = orders(200);
  let stale = rows;
  let requests = 0;
  const shop = await connect(
    (request) => list(++requests % 2 === turn ? stale : rows, request, { order: newestFirst }),
    { incremental: DESCENDING, deletes: EVERY_SYNC, pagination: { type: "page", size_param: "limit", size: 25 } },
    { limits: { concurrency: 1 } },
  );
  await shop.sync();
  stale = [...rows];
  rows.push({ id: 201, updated_at: secondsAgo(1) }, { id: 202, updated_at: secondsAgo(0) });
  requests = 0;
  expect([...tombstones(await shop.attempt()), ...tombstones(await shop.attempt())]).toEqual([]);
});

describe("a newest-first list that a server caps without a sign", () => {
  const CAPPED = { order: newestFirst, maxResults: 100 };
  const addRows = (rows: any[], count: number) => rows.push(...orders(rows.at(-1).id + count).slice(-count));

  test.each([
    ["page numbers", 100, {}],
    ["tokens that mark a row", 93, UNFILTERED],
    ["offsets", 100, SNAPSHOT],
  ] as const)("gives no tombstone to the rows that new ones push off, under %s", async (paginator, count, stream) => {
    const rows = orders(count);
    const shop = await connectPaged(rows, paginator, CAPPED, { ...stream, deletes: EVERY_SYNC });
    await shop.sync();
    addRows(rows, 12);
    expect(warnings(await shop.sync())).toContain("max_results");
    await shop.sync();
    addRows(rows, 5);
    await shop.sync();
    expect(shop.ids()).toEqual(range(1, count + 17));
  });

  test.each([
    ["a row in the middle is replaced", {}, 50, 1],
    ["the oldest row is replaced, and a total confirms the list", { total: EXACT }, 1, 1],
    ["the oldest row is replaced by two", {}, 1, 2],
  ])("is not suspected if %s", async (_, quirks, id, added) => {
    const rows = orders(100);
    const shop = await connectPaged(rows, "page numbers", { order: newestFirst, ...quirks }, { deletes: EVERY_SYNC });
    await shop.sync();
    rows.splice(id - 1, 1);
    addRows(rows, added);
    expect(tombstones(await shop.sync())).toEqual([id]);
  });

  test("is no longer suspected once the list has another length", async () => {
    const rows = orders(100);
    const shop = await connectPaged(rows, "page numbers", { order: newestFirst }, { deletes: EVERY_SYNC });
    await shop.sync();
    rows.shift();
    addRows(rows, 1);
    expect(tombstones(await shop.sync())).toEqual([]);
    addRows(rows, 1);
    expect(tombstones(await shop.sync())).toEqual([1]);
  });
});

test("one scan finds a delete although hidden rows make its offsets overlap", async () => {
  const rows = orders(95);
  const quirks = { hides: ({ id }: any) => id % 4 === 0, order: newestFirst };
  const shop = await connectPaged(rows, "offsets", quirks, { ...SNAPSHOT, deletes: EVERY_SYNC });
  await shop.sync();
  rows.splice(40, 1);
  expect(tombstones(await shop.sync())).toEqual([41]);
});

test("a total that stops at the cap too gives no tombstone to the rows that new ones push past it", async () => {
  const rows = orders(990);
  const quirks = { size: 100, order: newestFirst, maxResults: 1000, total: (count: number) => Math.min(count, 1000) };
  const shop = await connectPaged(rows, "page numbers", quirks, { deletes: EVERY_SYNC });
  await shop.sync();
  rows.push(...orders(1030).slice(990));
  const run = await shop.sync();
  expect([ids(run), tombstones(run)]).toEqual([range(991, 1030), []]);
});

test("a scan that ends far short of an exact total deletes nothing, unless the next one does so too", async () => {
  const rows = orders(100);
  const stream = { ...SNAPSHOT, deletes: EVERY_SYNC };
  const shop = await connectPaged(rows, "tokens that mark a row", { total: () => 100 }, stream);
  await shop.sync();
  rows.splice(73);
  expect(tombstones(await shop.sync())).toEqual([]);
  expect(tombstones(await shop.sync())).toHaveLength(27);
});

test("a stream without a cursor leaves out the rows that are marked as deleted", async () => {
  const rows = orders(5).map((row) => ({ ...row, removed: row.id === 2 }));
  const stream = { path: "/orders", incremental: undefined, deletes: { type: "marker", when: { field: "removed" } } };
  const shop = await connect((request) => list(rows, request), stream);
  expect(ids(await shop.sync())).toEqual([1, 3, 4, 5]);
});
