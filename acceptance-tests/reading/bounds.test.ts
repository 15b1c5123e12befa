import { describe, expect, test } from "vitest";
import { requestBudget } from "../support/plain-client.ts";
import type { Reply, SeenRequest } from "../support/server.ts";
import {
  at,
  BY_TIME,
  connect,
  EVERY_SYNC,
  hoursLater,
  ids,
  list,
  orders,
  range,
  secondsAgo,
  sentAt,
  tombstones,
  warnings,
} from "../support/shop.ts";

const HOUR = 3600;
const BOUNDED = "/orders?since={{cursor}}&until={{cursor_end}}";

describe("a relative start, when the last sync lies further back", () => {
  async function lateSync(keptHours: number, refusal?: Reply) {
    const rows = [{ id: 1, updated_at: secondsAgo(HOUR) }];
    let hours = 0;
    const shop = await connect(
      (request) => {
        const isTooOld = request.query.since! < secondsAgo((keptHours - hours) * HOUR);
        return sentAt(Date.now() + hours * HOUR * 1000, isTooOld ? refusal! : list(rows, request));
      },
      { incremental: { ...BY_TIME, start: "-24h" } },
    );
    await shop.sync();
    rows.push({ id: 2, updated_at: secondsAgo(-HOUR) }, { id: 3, updated_at: secondsAgo(-40 * HOUR) });
    hours = 48;
    return { shop, run: await shop.sync(hoursLater(hours)) };
  }

  test("passes over no row that was written since", async () => {
    const { shop, run } = await lateSync(1000);
    expect([ids(run), warnings(run)]).toEqual([[2, 3], ""]);
    expect(ids(await shop.sync(hoursLater(48)))).toEqual([]);
  });

  test("reads its usual span too if the server has no rows for an older time", async () => {
    expect(ids((await lateSync(25, { json: { data: [] } })).run)).toEqual([3]);
  });

  test.each([{ status: 400 }, { status: 403 }, { json: { ok: false, error: "too old" } }])(
    "goes on with a warning if the server answers an older time with %j",
    async (refusal) => {
      const { shop, run } = await lateSync(25, refusal);
      expect([ids(run), warnings(run)]).toEqual([[3], expect.stringContaining("The rows in between are missing")]);
      expect(warnings(await shop.sync(hoursLater(48)))).toBe("");
    },
  );
});

test.each([
  ["past a fixed end", BOUNDED, { end: at(100 * HOUR) }, 600],
  ["past an end that only Highwater applies", "/orders?since={{cursor}}", { end: at(100 * HOUR) }, 600],
  ["past a relative end", BOUNDED, { end: "-1h" }, 600],
  ["ahead of the clock", BOUNDED, {}, -HOUR],
  ["ahead of the last window", BOUNDED, { window: "900d" }, -HOUR],
])("a row that an edit dates %s gets no tombstone, and a deleted one does", async (_, path, bounds, age) => {
  const rows = orders(25);
  const shop = await connect((request) => list(rows, request), {
    path,
    incremental: { ...BY_TIME, start: at(0), ...bounds },
    deletes: EVERY_SYNC,
  });
  await shop.sync();
  rows[4].updated_at = secondsAgo(age);
  rows.splice(7, 1);
  expect([...tombstones(await shop.sync()), ...tombstones(await shop.sync())]).toEqual([8]);
});

test("the look past an old end finds a recent edit without reading all that lies between", async () => {
  const rows = orders(2000);
  const shop = await connect((request) => list(rows, request), {
    path: BOUNDED,
    incremental: { ...BY_TIME, start: at(0), end: at(25 * HOUR) },
    deletes: EVERY_SYNC,
  });
  await shop.sync();
  rows[4].updated_at = secondsAgo(5);
  rows.splice(7, 1);
  expect(tombstones(await shop.sync())).toEqual([8]);
  expect(shop.requests.length).toBeLessThanOrEqual(requestBudget(4));
});

test("a scan stands if the server refuses the filter that is asked for after it", async () => {
  const rows = orders(25);
  const shop = await connect((request) => (request.query.since ? { status: 400 } : list(rows, request)), {
    deletes: EVERY_SYNC,
  });
  await shop.sync();
  rows.splice(7, 1);
  expect(tombstones(await shop.sync())).toEqual([8]);
});

test.each([undefined, "7d"])(
  "a server that refuses tomorrow as the end is asked up to today (window: %s)",
  async (window) => {
    const rows = range(1, 30).map((id) => ({ id, updated_at: secondsAgo((30 - id) * 24 * HOUR + 1) }));
    const byDay = (request: SeenRequest) => {
      const { until } = request.query;
      if (until! > secondsAgo(0).slice(0, 10)) return { status: 400, json: { error: "The end lies in the future." } };
      return list(rows, { ...request, query: { ...request.query, until: `${until}T23:59:59.999Z` } });
    };
    const incremental = { ...BY_TIME, format: "yyyy-MM-dd", start: "-40d", window };
    const shop = await connect(byDay, { path: BOUNDED, incremental, deletes: EVERY_SYNC });
    expect(ids(await shop.sync())).toEqual(range(1, 30));
    rows.splice(3, 1);
    expect([...ids(await shop.sync()), ...ids(await shop.sync())]).toEqual([4]);
  },
);

test("the looks for a deleted row send whole milliseconds", async () => {
  const rows = orders(25);
  const shop = await connect(
    (request) => list(rows, { ...request, query: { ...request.query, since: "", until: "" } }),
    { path: BOUNDED, incremental: { ...BY_TIME, format: "unix_ms" }, deletes: EVERY_SYNC },
  );
  await shop.sync();
  rows.splice(7, 1);
  expect(tombstones(await shop.sync())).toEqual([8]);
  expect(shop.requests.map(({ query }) => `${query.since ?? ""}${query.until}`).join("")).toMatch(/^\d+$/);
});

test("where the present is out of reach, a missing row is deleted only once a later scan can see that time", async () => {
  const rows = range(1, 10).map((id) => ({ id, updated_at: secondsAgo((12 - id) * 24 * HOUR) }));
  let hours = 0;
  const shop = await connect(
    (request) => {
      const isFuture = request.query.until! > secondsAgo(-hours * HOUR).slice(0, 10);
      return sentAt(Date.now() + hours * HOUR * 1000, isFuture ? { status: 400, json: {} } : list(rows, request));
    },
    { path: BOUNDED, incremental: { ...BY_TIME, format: "yyyy-MM-dd", start: "-40d" }, deletes: EVERY_SYNC },
  );
  await shop.sync();
  rows[2]!.updated_at = secondsAgo(0);
  rows.splice(5, 1);
  expect(tombstones(await shop.sync())).toEqual([]);
  hours = 25;
  const run = await shop.sync(hoursLater(hours));
  expect([ids(run), tombstones(run)]).toEqual([[3, 6], [6]]);
});

test("a server that refuses an end past its own clock, which is behind ours, is asked up to that clock", async () => {
  const shop = await connect(
    (request) => {
      const nowMs = Date.now() - 20_000;
      return sentAt(
        nowMs,
        Date.parse(request.query.until!) > nowMs + 100 ? { status: 400, json: {} } : list(orders(25), request),
      );
    },
    { path: BOUNDED },
  );
  expect(ids(await shop.sync())).toEqual(range(1, 25));
});

describe("a server that lists some rows only under its filter", () => {
  const hiding = (rows: any[]) => (request: SeenRequest) =>
    list(request.query.since ? rows : rows.filter(({ isArchived }) => !isArchived), request);

  test("loses none of their changes to a scan", async () => {
    const rows = orders(25);
    const shop = await connect(hiding(rows), {
      incremental: { ...BY_TIME, rescan: "0s" },
      deletes: { type: "marker", when: { field: "isArchived" } },
    });
    await shop.sync();
    Object.assign(rows[3], { isArchived: true, updated_at: at(30 * HOUR) });
    rows[4].updated_at = at(40 * HOUR);
    const run = await shop.sync();
    expect([ids(run), tombstones(run)]).toEqual([[4, 5], [4]]);
    expect(ids(await shop.sync())).toEqual([]);
  });

  test("delivers their changes with the next sync if each scan uses up the quota", async () => {
    const rows = orders(25);
    let [hasQuota, hasScanned] = [false, false];
    const shop = await connect(
      (request) => {
        hasScanned ||= !request.query.since;
        const isSpent = hasQuota && hasScanned && request.query.since;
        return isSpent ? { status: 429, headers: { "retry-after": "86400" } } : hiding(rows)(request);
      },
      { incremental: { ...BY_TIME, rescan: "0s" } },
    );
    await shop.sync();
    hasQuota = true;
    Object.assign(rows[3], { isArchived: true, updated_at: at(30 * HOUR) });
    rows[4].updated_at = at(40 * HOUR);
    for (const id of [5, 4]) {
      hasScanned = false;
      expect(ids(await shop.sync())).toEqual([id]);
    }
  });

  test("delivers their changes although every scan takes several quotas", async () => {
    const rows = orders(200);
    const shop = await connect(
      (request) =>
        shop.server.requests.length > 14 ? { status: 429, headers: { "retry-after": "86400" } } : hiding(rows)(request),
      { incremental: { ...BY_TIME, rescan: "0s" } },
    );
    const finish = async (runs = 10): Promise<void> => {
      expect(runs).toBeGreaterThan(0);
      if ((await shop.attempt()).code !== 0) await finish(runs - 1);
    };
    await finish();
    Object.assign(rows[3], { isArchived: true, updated_at: at(300 * HOUR) });
    await finish();
    await finish();
    expect(shop.rows()[3].isArchived).toBe(true);
  });

  test("gives them no tombstone while they lie within the span that is reconciled", async () => {
    const rows: any[] = range(1, 25).map((id) => ({ id, updated_at: secondsAgo((30 - id) * HOUR) }));
    const shop = await connect(hiding(rows), { deletes: { ...EVERY_SYNC, within: "5d" } });
    await shop.sync();
    rows[3].isArchived = true;
    rows.splice(7, 1);
    expect(tombstones(await shop.sync())).toEqual([8]);
  });
});
