import { describe, expect, test } from "vitest";
import type { SeenRequest } from "../support/server.ts";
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
  async function lateSync(keptHours: number) {
    const rows = [{ id: 1, updated_at: secondsAgo(HOUR) }];
    let hours = 0;
    const shop = await connect(
      (request) => {
        const isTooOld = request.query.since! < secondsAgo((keptHours - hours) * HOUR);
        return sentAt(Date.now() + hours * HOUR * 1000, isTooOld ? { status: 400, json: {} } : list(rows, request));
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

  test("goes on with a warning if the server keeps no older rows", async () => {
    const { shop, run } = await lateSync(25);
    expect([ids(run), warnings(run)]).toEqual([[3], expect.stringContaining("The rows in between are missing")]);
    expect(warnings(await shop.sync(hoursLater(48)))).toBe("");
  });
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
