// A database that sorts by a time alone may order tied rows differently for each LIMIT and OFFSET.
import { describe, expect, test } from "vitest";
import { connectPaged } from "../support/paged-api.ts";
import { requestBudget } from "../support/plain-client.ts";
import type { Reply, SeenRequest } from "../support/server.ts";
import {
  ASCENDING,
  at,
  BY_TIME,
  byId,
  connect,
  EVERY_SYNC,
  FIXED_PAGES,
  ids,
  list,
  OFFSETS,
  oneOrAll,
  orders,
  PAGES,
  range,
  secondsAgo,
  sentAt,
  SNAPSHOT,
  tombstones,
  TOKENS,
  UNFILTERED,
  UNPAGED,
} from "../support/shop.ts";
import { dice } from "../support/table.ts";

function tied(count: number, tieLength: number) {
  return range(1, count).map((id) => ({ id, updated_at: at(Math.ceil(id / tieLength) * 3600) }));
}

/** `seedOf` picks the order of ties for a request. */
function unstable(rows: any[], seedOf: (query: Record<string, string>) => number) {
  return (request: any) => {
    const roll = dice(Math.imul(seedOf(request.query), 2_654_435_761) >>> 0);
    const ranks = new Map(rows.map((row) => [row, roll(1e9)]));
    const order = (a: any, b: any) => a.updated_at.localeCompare(b.updated_at) || ranks.get(a)! - ranks.get(b)!;
    return { json: { data: list(rows, request, { order }).json.data } };
  };
}

const byPosition = (salt: number) => (query: Record<string, string>) =>
  salt + Number(query.offset ?? query.page) * 31 + Number(query.limit ?? 0) * 977;

describe.each(oneOrAll([1, 2, 3]))("ties whose order varies (seed %i)", (salt) => {
  const byRequest = () => {
    let requests = salt * 1000;
    return () => requests++;
  };

  test.each([
    ["offsets", OFFSETS, byPosition(salt)],
    ["page numbers", PAGES, byPosition(salt)],
    ["offsets, anew for each request", OFFSETS, byRequest()],
  ])("arrive whole and once under %s", async (_, pagination, seedOf) => {
    const shop = await connect(unstable(tied(90, 4), seedOf), { incremental: ASCENDING, pagination });
    expect(ids(await shop.sync())).toEqual(range(1, 90));
    expect(ids(await shop.sync())).toEqual([]);
  });

  test.each([
    ["anew for each request", 4, byRequest()],
    ["by position", 7, byPosition(salt)],
  ])("arrive under fixed pages if each fits a page, ordered %s", async (_, tieLength, seedOf) => {
    const shop = await connect(unstable(tied(90, tieLength), seedOf), {
      incremental: ASCENDING,
      pagination: FIXED_PAGES,
    });
    await shop.sync();
    expect(shop.ids()).toEqual(range(1, 90));
  });

  // Random pages of ten would need several times the requests that a sync may make to show all of such a tie.
  test.each([
    ["offsets", OFFSETS, byPosition(salt)],
    ["page numbers", PAGES, byRequest()],
  ])("end in an error that asks for a unique sort if they span many %s", async (_, pagination, seedOf) => {
    const shop = await connect(unstable(tied(400, 400), seedOf), { incremental: ASCENDING, pagination });
    await shop.fails(/sort/i);
    expect(shop.requests.length).toBeLessThanOrEqual(requestBudget(41));
  });

  test("of a few pages, under fixed pages, end in that error too", async () => {
    const shop = await connect(unstable(tied(90, 35), byPosition(salt)), {
      incremental: ASCENDING,
      pagination: FIXED_PAGES,
    });
    await shop.fails(/sort/i);
  });
});

test("a tie across fixed pages is asked for again from its cursor", async () => {
  const rows = tied(40, 4);
  // Like a top-N sort: the order among ties depends on how many rows are wanted.
  const order = (page: number) => (a: any, b: any) =>
    a.updated_at.localeCompare(b.updated_at) || (page % 2 ? 1 : -1) * (a.id - b.id);
  const shop = await connect(
    (request) => ({ json: { data: list(rows, request, { order: order(Number(request.query.page)) }).json.data } }),
    { incremental: ASCENDING, pagination: FIXED_PAGES },
  );
  expect(ids(await shop.sync())).toEqual(range(1, 40));
});

test("steady ties cost at most one further request, for the rows beyond the last tie", async () => {
  const requestsFor = async (rows: any[]) => {
    const shop = await connect((request) => list(rows, request), { incremental: ASCENDING });
    expect(ids(await shop.sync())).toEqual(range(1, 90));
    return shop.requests.length;
  };
  expect(await requestsFor(tied(90, 25))).toBeLessThanOrEqual((await requestsFor(tied(90, 1))) + 1);
});

test("a server that repeats the last rows of each page is not taken for unstable", async () => {
  const rows = tied(90, 7);
  const echoing = ({ query }: any) => ({ json: { data: rows.slice((query.page - 1) * 8).slice(0, 10) } });
  const shop = await connect(echoing, { path: "/orders", pagination: FIXED_PAGES });
  expect(ids(await shop.sync())).toEqual(range(1, 90));
});

describe("ties in a field that is not the cursor", () => {
  /** Sorts by a status that all rows share. Each page is cut from its own order, so some rows are on none. */
  const byStatus = (rows: any[], isStable: () => boolean) => (request: SeenRequest) => {
    const order =
      !isStable() && Number(request.query.page) === 2
        ? (a: any, b: any) => ((a.id + 2) % 31) - ((b.id + 2) % 31)
        : byId;
    return list(rows, request, { order });
  };
  const PAGED = { ...UNFILTERED, pagination: { ...FIXED_PAGES, total: "total" } };

  test.each([
    ["a cursor", PAGED],
    ["a snapshot", { ...PAGED, ...SNAPSHOT }],
  ])("end in an error that asks for a unique sort when keys are fewer than the total, under %s", async (_, stream) => {
    let isStable = false;
    const shop = await connect(
      byStatus(orders(30), () => isStable),
      stream,
    );
    await shop.fails(/sort/i);
    isStable = true;
    await shop.sync();
    expect(shop.ids()).toEqual(range(1, 30));
  });

  test.each([
    ["with a total", PAGED],
    ["without one", { ...UNFILTERED, pagination: FIXED_PAGES }],
  ])("never make a scan delete the live rows that they hide, %s", async (_, stream) => {
    let isStable = true;
    const listing = byStatus(orders(30), () => isStable);
    const shop = await connect(
      (request) => (stream === PAGED ? listing(request) : { json: { data: listing(request).json.data } }),
      { ...stream, deletes: EVERY_SYNC },
    );
    await shop.sync();
    isStable = false;
    expect(tombstones(await shop.fails(/sort/i))).toEqual([]);
  });
});

test.each(oneOrAll([1, 2, 3]))(
  "a scan whose pages shuffle tied cursors deletes no live row (seed %i)",
  async (salt) => {
    const rows = tied(90, 35);
    let answer = (request: any): Reply => list(rows, request);
    const shop = await connect((request) => answer(request), {
      incremental: ASCENDING,
      pagination: FIXED_PAGES,
      deletes: EVERY_SYNC,
    });
    await shop.sync();
    answer = unstable(rows, byPosition(salt));
    expect(tombstones(await shop.fails(/sort/i))).toEqual([]);
  },
);

// PostgreSQL's sort is not stable, so one write can reorder the rows of a bulk import.
test.each(["offsets", "page numbers", "links that count pages"] as const)(
  "a long tie that a write reorders once arrives whole, under %s",
  async (paginator) => {
    const rows = tied(80, 80);
    let requests = 0;
    const rank = ({ id }: any) => (requests >= 4 && id % 9 === 0 ? -id : id);
    const order = (a: any, b: any) => a.updated_at.localeCompare(b.updated_at) || rank(a) - rank(b);
    const before = () => {
      if (++requests === 4) rows[70]!.updated_at = secondsAgo(0);
    };
    const shop = await connectPaged(rows, paginator, { order, before }, { incremental: ASCENDING });
    await shop.sync();
    await shop.sync();
    expect(shop.rows()).toEqual(rows);
  },
);

describe("a tie of more rows than a state can remember", () => {
  const COUNT = 17_000;
  const BULK = { size: 2000 };

  test.each([
    ["ascending", ASCENDING],
    ["in no declared order", BY_TIME],
  ])("is passed at once if it is months old, in a list that is %s", async (_, incremental) => {
    const rows = orders(COUNT, 0);
    const shop = await connectPaged(rows, "offsets", BULK, { incremental });
    expect((await shop.sync()).records).toHaveLength(COUNT);
    expect((await shop.sync()).records.length).toBe(0);
    expect(shop.requests.length).toBeLessThanOrEqual(3);
    rows.push({ id: COUNT + 1, updated_at: secondsAgo(0) });
    expect(ids(await shop.sync())).toEqual([COUNT + 1]);
  });

  test.each([
    ["a date", "2024-03-01", { format: "yyyy-MM-dd" }, 11 * 3600],
    ["a date, under a filter that takes times", "2024-03-01", {}, 23 * 3600],
    ["an hour", "2024-03-01 09h", { field_format: "yyyy-MM-dd HH'h'" }, 9 * 3600 + 3000],
  ])("hides no row that joins it later, if the cursor is %s", async (_, updated_at, formats, laterSeconds) => {
    const rows = range(1, COUNT).map((id) => ({ id, updated_at }));
    const spanStart = at(updated_at.endsWith("h") ? 9 * 3600 : 0);
    let clock = 9 * 3600 + 60;
    const shop = await connect(
      ({ query }) =>
        sentAt(at(clock), { json: { data: Date.parse(query.since ?? "") > Date.parse(spanStart) ? [] : rows } }),
      { incremental: { ...BY_TIME, ...formats }, pagination: UNPAGED },
    );
    await shop.sync();
    clock += 1200;
    await shop.sync();
    clock = laterSeconds;
    rows.push(...range(COUNT + 1, COUNT + 500).map((id) => ({ id, updated_at })));
    await shop.sync();
    expect(shop.ids().length).toBe(COUNT + 500);
  });
});

test("a row that is pinned to the head of the first page, and comes again in its own place, fails nothing", async () => {
  const rows = orders(95);
  const after = (reply: any, { query }: any) =>
    query.page === "1" && !query.since ? { json: { data: [rows[54], ...reply.json.data] } } : reply;
  const shop = await connectPaged(rows, "page numbers", { after });
  expect(ids(await shop.sync())).toEqual(range(1, 95));
});

describe("a row that is pinned to the head of every page", () => {
  const PINNED = { id: 1000, updated_at: at(0) };
  const after = (reply: any) => ({ json: { data: reply.json.data.length > 0 ? [PINNED, ...reply.json.data] : [] } });

  test("is not taken for a tie that changes places", async () => {
    const shop = await connectPaged(orders(95), "page numbers", { after });
    expect(ids(await shop.sync())).toEqual([...range(1, 95), 1000]);
  });

  test("does not vouch for the rows between two pages", async () => {
    const rows = orders(95);
    const before = (_: number, { query }: any) => void rows.splice(0, Number(query.page === "4" && rows.length === 95));
    const shop = await connectPaged(rows, "page numbers", { before, after }, {}, { limits: { concurrency: 1 } });
    expect(ids(await shop.sync())).toEqual([...range(1, 95), 1000]);
  });
});

describe("a quiet list in which no row is missing does not fail", () => {
  test.each([
    ["without a total", undefined],
    ["with a total that counts it once", (count: number) => count - 1],
  ])("if it lists one row twice, %s", async (_, total) => {
    const rows = orders(95);
    rows.splice(54, 0, rows[21]);
    expect(ids(await (await connectPaged(rows, "page numbers", { total }, UNFILTERED)).sync())).toEqual(range(1, 95));
  });

  test("if each page holds the same rows in another order every time", async () => {
    const roll = dice(3);
    const after = (reply: any) => ({ json: { ...reply.json, data: reply.json.data.toSorted(() => roll(3) - 1) } });
    const shop = await connectPaged(orders(95), "tokens that hide an offset", { after });
    expect(ids(await shop.sync())).toEqual(range(1, 95));
  });

  test("if each walk is a snapshot with an order of its own", async () => {
    const roll = dice(5);
    const snapshots: any[][] = [];
    const shop = await connect(
      ({ query }) => {
        const [index = snapshots.length, start = 0] = query.after?.split("x").map((part) => parseInt(part, 36)) ?? [];
        const rows = (snapshots[index] ??= orders(95).toSorted(() => roll(3) - 1));
        const next = start + 10 < rows.length ? `${index.toString(36)}x${(start + 10).toString(36)}` : null;
        return { json: { data: rows.slice(start, start + 10), next } };
      },
      { ...UNFILTERED, pagination: TOKENS },
    );
    expect(ids(await shop.sync())).toEqual(range(1, 95));
  });
});

test("a row that comes twice at every seam is no habit of the server if a smaller page shows another order", async () => {
  const shop = await connect(
    ({ query }) => {
      const [page, limit] = [Number(query.page), Number(query.limit)];
      const pages =
        limit === 10 ? [range(1, 10), [10, ...range(12, 20)], [20, 22, 23]] : [range(1, limit).toReversed()];
      return { json: { data: (pages[page - 1] ?? []).map((id) => ({ id, updated_at: at(((id * 7) % 23) * 3600) })) } };
    },
    { ...UNFILTERED, pagination: PAGES },
  );
  await shop.fails(/unique field/);
});

describe("when PostgreSQL's sort for the top rows ends page after page with the first row of a tie", () => {
  const rows = range(1, 95).map((id) => ({ id }));
  const after = (reply: any, { query }: SeenRequest): Reply => {
    const { data } = reply.json;
    const isInTie = data.length === Number(query.limit) && data.at(-1).id <= 45;
    return isInTie ? { json: { data: [...data.slice(1), rows[0]] } } : reply;
  };
  const stream = { path: "/orders", incremental: { type: "snapshot" } };

  test("offsets find the rows that it has displaced", async () => {
    const shop = await connectPaged(rows, "offsets", { after, size: 12 }, stream);
    await shop.sync();
    expect(shop.ids()).toEqual(range(1, 95));
  });

  test("page numbers fail, and ask for a unique sort", async () => {
    const shop = await connectPaged(rows, "page numbers", { after, size: 12 }, stream);
    await shop.fails(/sort by a unique field/);
  });
});
