import { expect, test } from "vitest";
import type { SeenRequest } from "../support/server.ts";
import { BY_TIME, connect, hoursLater, ids, list, range, secondsAgo, UNPAGED } from "../support/shop.ts";

const DAY_S = 86_400;
const BOUNDED = { path: "/orders?since={{cursor}}&until={{cursor_end}}", pagination: UNPAGED };

/** Lists the rows, but refuses a span of more than so many days. */
function spanOfAtMost(days: number, rows: any[]) {
  return (request: SeenRequest) =>
    Date.parse(request.query.until!) - Date.parse(request.query.since!) > days * DAY_S * 1000
      ? { status: 422, json: { error: "The range is too long." } }
      : list(rows, { ...request, query: { ...request.query, limit: "1000" } });
}

test("a machine whose clock is behind the saved cursor still asks for the newest window", async () => {
  const rows = [{ id: 1, updated_at: secondsAgo(60) }];
  const incremental = { ...BY_TIME, start: secondsAgo(2 * DAY_S), window: "1d" };
  const shop = await connect(spanOfAtMost(1, rows), { ...BOUNDED, incremental });
  expect(ids(await shop.sync())).toEqual([1]);
  rows.push({ id: 2, updated_at: secondsAgo(30) });
  expect(ids(await shop.sync(hoursLater(-3)))).toEqual([2]);
  expect(ids(await shop.sync(hoursLater(-3)))).toEqual([]);
});

test("a span that was refused is halved without being asked for again", async () => {
  const rows = range(1, 159).map((id) => ({ id, updated_at: secondsAgo((160 - id) * DAY_S) }));
  const shop = await connect(spanOfAtMost(11, rows), {
    ...BOUNDED,
    incremental: { ...BY_TIME, start: secondsAgo(160 * DAY_S) },
    response_rules: [{ when: { status: [422] }, action: "restart" }],
  });
  expect(ids(await shop.sync())).toEqual(range(1, 159));
  const spans = shop.requests.map(({ query }) => Date.parse(query.until!) - Date.parse(query.since!));
  expect(spans.filter((ms) => ms > 11 * DAY_S * 1000).length).toBeLessThanOrEqual(6);
});

test("days that are written to the second begin at the same times in every sync", async () => {
  const start = new Date(Date.now() - 5.5 * 86_400_000).toISOString().replace(/\.\d+/, "");
  const rows = [{ id: 1, updated_at: new Date(Date.now() - 2 * 86_400_000).toISOString() }];
  const incremental = { type: "timestamp", field: "updated_at", start, window: "1d" };
  const shop = await connect(
    ({ query }) => {
      const sinceMs = (row: any) => Date.parse(row.updated_at) - Date.parse(query.since!);
      return { json: { data: rows.filter((row) => sinceMs(row) >= 0 && sinceMs(row) < 86_400_000) } };
    },
    { incremental, pagination: { type: "none" } },
  );
  await shop.sync();
  const steps = shop.requests.map(({ query }) => query.since);
  expect((await shop.sync()).records).toEqual([]);
  expect(shop.requests.map(({ query }) => query.since).toSorted()).toEqual(steps.toSorted().slice(3));
});
