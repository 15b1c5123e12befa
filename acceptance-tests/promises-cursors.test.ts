import { describe, expect, test } from "vitest";
import {
  ASCENDING,
  at,
  BY_TIME,
  connect,
  DESCENDING,
  ids,
  list,
  newestFirst,
  OFFSETS,
  orders,
  PAGES,
  range,
  UNPAGED,
  withEtag,
} from "./simulator/shop.ts";

const BY_ID = { path: "/orders?after={{cursor}}", incremental: { type: "id", field: "id" }, pagination: UNPAGED };

describe("when nothing changed", () => {
  test.each([
    ["offsets", { pagination: OFFSETS }],
    ["page numbers", { pagination: PAGES, incremental: ASCENDING }],
    ["links", { pagination: undefined }],
  ])("a sync over %s makes one request, and sends a state but no record", async (_, stream) => {
    const rows = [...orders(35), { id: 36, updated_at: at(35 * 3600) }, { id: 37, updated_at: at(35 * 3600) }];
    const shop = await connect((request) => list(rows, request), stream);
    expect(ids(await shop.sync())).toEqual(range(1, 37));
    const idle = await shop.sync();
    expect(idle.records).toEqual([]);
    expect(idle.state).toHaveLength(1);
    expect(shop.requests.map(({ url }) => url.search)).toHaveLength(1);
  });

  test("a newest-first feed with no filter costs one request, and is read only as far as what is new", async () => {
    const rows = orders(200);
    const shop = await connect((request) => list(rows, request, { order: newestFirst }), {
      path: "/orders",
      incremental: DESCENDING,
      pagination: PAGES,
    });
    await shop.sync();
    expect(ids(await shop.sync())).toEqual([]);
    expect(shop.requests).toHaveLength(1);
    rows.push(...orders(215).slice(200));
    expect(ids(await shop.sync())).toEqual(range(201, 215));
    expect(shop.requests.length).toBeLessThan(8);
  });

  test("a server that offers ETags gets to answer 304", async () => {
    const rows = orders(5);
    const statuses: number[] = [];
    const shop = await connect(
      (request) => {
        const reply = withEtag(list(rows, request), request);
        statuses.push(reply.status ?? 200);
        return reply;
      },
      { path: "/orders", pagination: undefined },
    );
    await shop.sync();
    expect(ids(await shop.sync())).toEqual([]);
    expect(statuses).toEqual([200, 304]);
  });

  test("Last-Modified is used, but not while an edit could share its second", async () => {
    const rows: any[] = [{ id: 1 }];
    let date = new Date(at(0)).toUTCString();
    const modified = date;
    const shop = await connect(
      ({ headers }) => ({
        headers: { date, "last-modified": modified },
        ...(headers["if-modified-since"] === modified ? { status: 304, body: "" } : { json: { data: rows } }),
      }),
      { path: "/orders", incremental: { type: "snapshot" }, pagination: UNPAGED },
    );
    await shop.sync();
    rows.push({ id: 2 });
    date = new Date(at(60)).toUTCString();
    expect(ids(await shop.sync())).toEqual([2]);
    expect(ids(await shop.sync())).toEqual([]);
    expect(shop.requests.map(({ headers }) => headers["if-modified-since"])).toEqual([modified]);
  });

  test("an empty stream still sends a state, and its first row arrives however old it is", async () => {
    const rows: any[] = [];
    const shop = await connect((request) => list(rows, request));
    expect((await shop.sync()).state).toHaveLength(1);
    rows.push(...orders(1));
    expect(ids(await shop.sync())).toEqual([1]);
  });
});

describe("at the saved cursor", () => {
  test.each([">", ">="] as const)(
    "under a %s filter, a new and an edited row arrive without their neighbours",
    async (filter) => {
      const rows: any[] = range(1, 3).map((id) => ({ id, updated_at: at(60) }));
      const shop = await connect((request) => list(rows, request, { filter }), {
        incremental: { ...BY_TIME, lookback: filter === ">" ? "0s" : undefined },
      });
      await shop.sync();
      rows[0].status = "paid";
      rows.push({ id: 4, updated_at: at(60) });
      expect(ids(await shop.sync())).toEqual([1, 4]);
      expect(ids(await shop.sync())).toEqual([]);
    },
  );

  test("without a primary key, a new row arrives without its neighbours", async () => {
    const rows = orders(3, 0);
    const shop = await connect((request) => list(rows, request), { primary_key: undefined });
    await shop.sync();
    rows.push({ id: 4, updated_at: at(0) });
    expect(ids(await shop.sync())).toEqual([4]);
  });

  test("an edit that is undone within the same second arrives both times", async () => {
    const row = { id: 1, updated_at: at(0), status: "open" };
    const shop = await connect((request) => list([row], request));
    for (const status of ["open", "paid", "open"]) {
      row.status = status;
      expect((await shop.sync()).records).toEqual([row]);
    }
  });
});

describe("a row that becomes visible late", () => {
  test("arrives once if it is within five minutes of the cursor", async () => {
    const rows = orders(30, 20);
    const shop = await connect((request) => list(rows, request, { filter: ">" }), { incremental: ASCENDING });
    await shop.sync();
    rows.push({ id: 31, updated_at: at(600 - 30) }, { id: 32, updated_at: at(600 - 300) });
    expect(ids(await shop.sync())).toEqual([31, 32]);
    expect(ids(await shop.sync())).toEqual([]);
  });

  test("arrives once if its id is among the 100 highest, however far apart ids are", async () => {
    const rows = range(1, 300).map((step) => ({ id: step * 1000 }));
    const shop = await connect(
      ({ query }) => ({ json: { data: rows.filter(({ id }) => id > Number(query.after ?? 0)) } }),
      BY_ID,
    );
    await shop.sync();
    rows.push({ id: 201_001 });
    expect(ids(await shop.sync())).toEqual([201_001]);
    expect(ids(await shop.sync())).toEqual([]);
  });
});

describe("a row with an odd cursor", () => {
  test("dated 2099, arrives once with a warning, and hides no later row", async () => {
    const rows = [...orders(3), { id: 4, updated_at: "2099-01-01T00:00:00Z" }];
    const shop = await connect((request) => list(rows, request), { incremental: ASCENDING });
    const first = await shop.sync();
    expect(ids(first)).toEqual([1, 2, 3, 4]);
    expect(first.logs.join("\n")).toMatch(/future|2099/);
    rows.push({ id: 5, updated_at: new Date().toISOString() });
    expect(ids(await shop.sync())).toEqual([5]);
  });

  test("null, absent or empty, arrives once, and again when it is edited", async () => {
    const rows: any[] = [
      { id: 1, updated_at: null },
      { id: 2 },
      { id: 3, updated_at: "" },
      { id: 4, updated_at: at(0) },
    ];
    const shop = await connect(() => ({ json: { data: rows } }), { path: "/orders", pagination: UNPAGED });
    expect(ids(await shop.sync())).toEqual([1, 2, 3, 4]);
    rows[1].status = "paid";
    rows.push({ id: 5, updated_at: null }, { id: 6, updated_at: at(1) });
    expect(ids(await shop.sync())).toEqual([2, 5, 6]);
  });

  test("null and sorted last in an ascending list, arrives in the first sync", async () => {
    const rows = [...orders(300), { id: 301, updated_at: null }];
    const shop = await connect((request) => list(rows, request, { order: (a, b) => a.id - b.id }), {
      incremental: ASCENDING,
    });
    expect(ids(await shop.sync())).toEqual(range(1, 301));
  });
});

describe("cursors compare as instants or exact integers", () => {
  test.each([
    ["offsets", "2024-03-01T21:00:00+05:30", "2024-03-01T17:00:00Z", "2024-03-01T09:30:00-08:00"],
    ["fractions", "2024-03-01T10:00:00Z", "2024-03-01T10:00:00.12345678Z", "2024-03-01T10:00:00.123456789Z"],
    ["epoch strings", "1709287200", "1709287200.000001", "1709287200.500000"],
  ])("mixed %s lose nothing and repeat nothing", async (_, ...times) => {
    const rows = times.map((updated_at, index) => ({ id: index + 1, updated_at }));
    let visible = 1;
    const shop = await connect(() => ({ json: { data: rows.slice(0, visible) } }), {
      path: "/orders",
      incremental: { ...ASCENDING, lookback: "0s" },
      pagination: UNPAGED,
    });
    await shop.sync();
    visible = 3;
    expect(ids(await shop.sync())).toEqual([2, 3]);
    expect(ids(await shop.sync())).toEqual([]);
  });

  test("ids that grow a digit, or differ only past 2^53 and 2^64, stay exact in records, state and URLs", async () => {
    const all = [9n, 10n, 2n ** 53n, 2n ** 53n + 1n, 2n ** 64n + 1n, 2n ** 64n + 2n];
    let visible = 0;
    const shop = await connect(
      ({ query }) => {
        const rows = all.slice(0, visible).filter((id) => id > BigInt(query.after ?? 0));
        return {
          body: `{"data":[${rows.map((id) => `{"id":${id},"price":12345678901234567890.1234567891}`).join(",")}]}`,
        };
      },
      { ...BY_ID, incremental: { type: "id", field: "id", lookback: 0 } },
    );
    for (const count of [1, 3, 5, 6]) {
      const fresh = all.slice(visible, (visible = count));
      const sent = [...(await shop.sync()).stdout.matchAll(/"id":(\d+),"price":12345678901234567890\.1234567891\b/g)];
      expect(sent.map(([, id]) => BigInt(id!))).toEqual(fresh);
    }
    expect(shop.requests[0]!.query.after).toMatch(/^1844674407370955161[67]$/);
  });

  test("more tied rows than fit many pages all arrive once", async () => {
    const rows = [...orders(250, 0), { id: 251, updated_at: at(1) }];
    const shop = await connect((request) => list(rows, request, { filter: ">" }), {
      incremental: ASCENDING,
      pagination: PAGES,
    });
    expect(ids(await shop.sync())).toEqual(range(1, 251));
    expect(ids(await shop.sync())).toEqual([]);
  });
});

describe("the server's filter", () => {
  test("gets its own format and zone, rounded down, apart from the rows' zone", async () => {
    const rows = [{ id: 1, updated_at: "2024-07-01 12:00:45" }];
    const shop = await connect(() => ({ json: { data: rows } }), {
      incremental: {
        ...BY_TIME,
        format: "yyyy-MM-dd HH:mm",
        timezone: "America/Los_Angeles",
        field_timezone: "Europe/Paris",
      },
      pagination: UNPAGED,
    });
    await shop.sync();
    await shop.sync();
    expect(shop.requests[0]!.query.since).toMatch(/^2024-07-01 02:5[45]$/);
  });

  test("in wall time loses nothing in the hour that repeats when clocks go back", async () => {
    // 01:30 in New York is both 05:30Z and 06:30Z on this day, and the server takes the later.
    const rows = [{ id: 1, updated_at: "2024-11-03T05:35:00Z" }];
    const shop = await connect(
      ({ query }) => {
        const offset = query.since && query.since >= "2024-11-03T01" ? "-05:00" : "-04:00";
        return {
          json: {
            data: rows.filter((row) => !query.since || Date.parse(row.updated_at) >= Date.parse(query.since + offset)),
          },
        };
      },
      {
        incremental: { ...BY_TIME, format: "yyyy-MM-dd'T'HH:mm:ss", timezone: "America/New_York" },
        pagination: UNPAGED,
      },
    );
    await shop.sync();
    rows.push({ id: 2, updated_at: "2024-11-03T05:50:00Z" });
    expect(ids(await shop.sync())).toEqual([2]);
  });

  test("gets a plus sign intact, and a row at `start` itself arrives under >", async () => {
    const shop = await connect((request) => list(orders(3), request, { filter: ">" }), {
      incremental: { ...BY_TIME, start: at(2 * 3600), timezone: "Asia/Kolkata" },
    });
    expect(ids(await shop.sync())).toEqual([2, 3]);
    expect(shop.requests[0]!.query.since).toMatch(/\+05:30$/);
  });

  test("may work on another field: an old row that it returns is delivered, with a warning", async () => {
    const rows = orders(3);
    const shop = await connect(
      ({ query }) => ({ json: { data: query.since ? [{ ...rows[0], status: "paid" }] : rows } }),
      { pagination: UNPAGED },
    );
    await shop.sync();
    const run = await shop.sync();
    expect(run.records).toEqual([{ ...rows[0], status: "paid" }]);
    expect(run.ofType("LOG").map(({ log }) => log.level)).toContain("WARN");
  });

  test("serves as the cursor for rows that show no time", async () => {
    const rows = orders(3);
    const shop = await connect(
      (request) => ({ json: { data: list(rows, request).json.data.map(({ id }: any) => ({ id })) } }),
      {
        path: "/orders?since={{cursor}}&until={{cursor_end}}",
        incremental: { type: "timestamp", start: at(0) },
      },
    );
    expect(ids(await shop.sync())).toEqual([1, 2, 3]);
    rows.push({ id: 4, updated_at: new Date(Date.now() - 60_000).toISOString() });
    expect(ids(await shop.sync())).toEqual([4]);
    expect(ids(await shop.sync())).toEqual([]);
  });
});

describe("without a usable field", () => {
  test("a snapshot delivers only the rows that changed, with a cursor that lets the newest win", async () => {
    const rows: any[] = range(1, 25).map((id) => ({ id }));
    const shop = await connect((request) => list(rows, request), {
      path: "/orders",
      incremental: { type: "snapshot" },
    });
    const first = await shop.sync();
    rows[17].status = "paid";
    const second = await shop.sync();
    expect(ids(second)).toEqual([18]);
    expect(second.records[0]._ab_cdc_cursor).toBeGreaterThan(
      Math.max(...first.records.map((row) => row._ab_cdc_cursor)),
    );
  });

  test("a delta link is followed, and saved only from the last page", async () => {
    const pages: Record<string, object> = {
      "": { value: [{ id: 1 }], "@odata.nextLink": "/delta?skip=1" },
      "?skip=1": { value: [{ id: 2 }], "@odata.deltaLink": "/delta?token=a%2Bb" },
      "?token=a%2Bb": { value: [{ id: 3 }], "@odata.deltaLink": "/delta?token=c" },
      "?token=c": { value: [], "@odata.deltaLink": "/delta?token=c" },
    };
    const shop = await connect(
      ({ url }) => ({ body: JSON.stringify(pages[url.search]).replace("/delta", `${url.origin}/delta`) }),
      {
        path: "/delta",
        records: "value",
        incremental: { type: "token", from: "@odata.deltaLink" },
        pagination: { type: "link", from: "@odata.nextLink" },
      },
    );
    expect(ids(await shop.sync())).toEqual([1, 2]);
    expect(ids(await shop.sync())).toEqual([3]);
    expect(ids(await shop.sync())).toEqual([]);
  });
});
