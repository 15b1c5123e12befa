import { describe, expect, test } from "vitest";
import {
  byId,
  connect,
  EVERY_SYNC,
  hoursLater,
  ids,
  keyset,
  list,
  orderRow,
  orders,
  secondsAgo,
  SNAPSHOT,
  TOKENS,
  tombstones,
  withEtag,
} from "../support/shop.ts";

test("a 304 hides no page behind a last one that is full at a smaller size than was asked for", async () => {
  const rows = orders(18);
  const linked = (request: any) => {
    const { json, headers } = list(rows, request, { cap: 9 });
    return withEtag({ json: { data: json.data }, headers }, request);
  };
  const shop = await connect(linked, { path: "/orders?limit=10", pagination: undefined });
  await shop.sync();
  rows.push(orders(19)[18]);
  expect(ids(await shop.sync())).toEqual([19]);
});

test.each([
  ["first", 0],
  ["second", 9],
])("an edit that a cached page hides arrives, if that page is the %s", async (_, offset) => {
  const rows = orders(15);
  const cached = structuredClone(rows);
  rows[offset + 3].updated_at = secondsAgo(1800);
  rows[offset === 0 ? 14 : 0].updated_at = secondsAgo(60);
  let isStale = true;
  const shop = await connect((request) =>
    isStale && Number(request.query.offset) > 0 === offset > 0
      ? { ...list(cached, request, { order: byId }), headers: { age: "3600" } }
      : list(rows, request, { order: byId }),
  );
  await shop.sync();
  isStale = false;
  await shop.sync();
  expect(shop.rows()).toEqual(rows);
});

test("pages behind a token that holds the last id all answer 304 on the next sync", async () => {
  const rows = orders(45);
  const statuses: (number | undefined)[] = [];
  const shop = await connect(
    (request) => {
      const answer = withEtag(keyset(rows, request), request);
      statuses.push(answer.status);
      return answer;
    },
    { path: "/orders", pagination: TOKENS },
  );
  await shop.sync();
  statuses.length = 0;
  expect(ids(await shop.sync())).toEqual([]);
  expect(new Set(statuses)).toEqual(new Set([304]));
  expect(new Set(shop.requests.map(({ url }) => url.search)).size).toBe(5);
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
    rows.push(orderRow(11));
    expect(ids(await shop.sync(hoursLater(24)))).toEqual([11]);
  });

  test.each([10, 20])("a page added after %i rows, which filled the last one, arrives", async (count) => {
    const rows = orders(count);
    const shop = await connect(cached(rows), { ...CACHED, path: "/orders?limit=10", deletes: undefined });
    await shop.sync();
    rows.push(orderRow(count + 1));
    expect(ids(await shop.sync())).toEqual([count + 1]);
  });
});

test("a weak ETag that covers only the rows hides no page that has come to follow a full one", async () => {
  const rows = orders(30);
  const weakly = (request: any) => {
    const { json } = keyset(rows, request);
    const etag = `W/"${json.data.map(({ id }) => id).join()}"`;
    return request.headers["if-none-match"] === etag ? { status: 304, body: "" } : { json, headers: { etag } };
  };
  const shop = await connect(weakly, { path: "/orders", pagination: TOKENS });
  await shop.sync();
  rows.push(orderRow(31));
  expect(ids(await shop.sync())).toEqual([31]);
});

test("a Last-Modified that is only the newest row's time hides no row that arrives late", async () => {
  const rows = [{ id: 1, updated_at: secondsAgo(20) }];
  const dated = (request: any) => {
    const modified = new Date(rows[0]!.updated_at).toUTCString();
    if (request.headers["if-modified-since"] === modified) return { status: 304, body: "" };
    return { json: { data: rows }, headers: { "last-modified": modified } };
  };
  const shop = await connect(dated, { path: "/orders", pagination: { type: "none" } });
  await shop.sync();
  rows.push({ id: 2, updated_at: secondsAgo(60) });
  expect(ids(await shop.sync())).toEqual([2]);
});

test("a token that was remembered with an unchanged page may have expired", async () => {
  const rows = orders(25);
  let epoch = "a";
  const shop = await connect(
    (request) => {
      const { after = `${epoch}0` } = request.query;
      if (!after.startsWith(epoch)) return { status: 400, json: { error: "The token has expired." } };
      const from = Number(after.slice(1));
      const reply = withEtag({ json: { data: rows.slice(from, from + 10) } }, request);
      const next = from + 10 < rows.length ? `${epoch}${from + 10}` : null;
      return reply.status === 304 ? reply : { ...reply, json: { ...(reply.json as object), next } };
    },
    { ...SNAPSHOT, pagination: TOKENS },
  );
  await shop.sync();
  [epoch, rows[22].status] = ["b", "paid"];
  expect(ids(await shop.sync())).toEqual([23]);
  expect(shop.requests[1]!.query.after).toBe("a10");
});
