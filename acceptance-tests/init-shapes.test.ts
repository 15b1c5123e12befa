// What `init` makes of responses and requests that once led it to a config that lost rows or edits.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { answerAs, plainRow, type Shape } from "./apis/shapes.ts";
import { hashOf, iso, pack, Table, titleOf, unpack, uuidOf, type Entry } from "./apis/table.ts";
import { highwater, read, scratchFolder } from "./support/highwater.ts";
import { initThenSync } from "./support/init.ts";
import { serve, type Reply, type SeenRequest } from "./support/server.ts";

type Answer = (request: SeenRequest, table: Table) => Reply;

const DAY_MS = 86_400_000;
const PAGED: Shape = { paging: ["page", "page"], sizeParam: "per_page" };
const dayOf = (ms: number) => iso(ms).slice(0, 10);
const titles = (entries: Entry[]) => entries.map(titleOf).sort();
const shaped =
  (shape: Shape): Answer =>
  (request, table) =>
    answerAs(shape, request, table);
const undated = (it: Entry) => ({ id: it.n, title: titleOf(it) });
const body = (value: object) => ["--body", JSON.stringify(value)];

async function start(answer: Answer, { table = new Table(30), query = "", flags = [] as string[] } = {}) {
  const server = await serve((request) => answer(request, table));
  return { table, server, ...(await initThenSync(`${server.url}/orders${query}`, { flags })) };
}

/** Every row arrives, and then just what is added and edited. */
async function keepsUp(...given: Parameters<typeof start>) {
  const { table, result, sync } = await start(...given);
  expect(await sync()).toEqual(titles(table.live));
  const changed = [table.add(), table.edit(6)];
  expect(await sync()).toEqual(titles(changed));
  return result;
}

async function streamFor(json: unknown, ...flags: string[]) {
  return (await start(() => ({ json }), { flags })).result.stream;
}

const numbers = Array.from({ length: 13 }, (_, index) => index + 1);

describe("rows", () => {
  test("under their ids, each with a list inside, are all read", async () => {
    const entry = (it: Entry) => [`k${it.n}`, { title: titleOf(it), tags: [{ name: "new" }] }];
    const { stream } = await keepsUp((_, table) => ({ json: { data: Object.fromEntries(table.live.map(entry)) } }));
    expect(stream).toMatchObject({ records: "data.*", primary_key: ["_key"] });
  });

  test.for<[string, unknown, object]>([
    ["at the root, by name", { oak: { height: 30 }, elm: { height: 25 } }, { records: "*" }],
    [
      "in a list for each day",
      { days: { "2026-01-01": [{ id: 1 }], "2026-01-02": [{ id: 2 }] } },
      { records: "days.*" },
    ],
    [
      "under ids, below a name for facts",
      { query: { pages: { 7: { ns: 0 }, 9: { ns: 0 } } } },
      { records: "query.pages.*" },
    ],
    [
      "that are values under codes",
      { base: "EUR", rates: Object.fromEntries(numbers.map((n) => [`X${n}`, n])) },
      { records: "rates.*" },
    ],
    ["beside the response's own id", { id: "f3", resourceType: "Bundle", entry: [{ id: 1 }] }, { records: "entry" }],
    ["that are words beside a name", { name: "trees", codes: numbers.map(String) }, { records: "codes" }],
    [
      "beside a total of something else",
      { stats: { total_count: 9120 }, files: numbers.map((id) => ({ id })) },
      { records: "files" },
    ],
    ["that are still null", null, { path: "/orders" }],
    ["that are words", { count: 3, codes: ["oak", "elm", "ash"] }, { records: "codes", primary_key: ["value"] }],
    [
      "beside a count of something else",
      { downloadCount: 9120, files: numbers.map((id) => ({ id })) },
      { records: "files" },
    ],
    [
      "beside a map of other things",
      { items: [{ id: 1 }], users: { u1: { id: 1 }, u2: { id: 2 } } },
      { records: "items" },
    ],
  ])("%s are found", async ([, json, stream]) => expect(await streamFor(json)).toMatchObject(stream));

  test.for<[string, (rows: ReturnType<typeof plainRow>[]) => string]>([
    ["csv", (rows) => [Object.keys(rows[0]!), ...rows.map(Object.values)].map((cells) => `${cells.join()}\n`).join("")],
    ["jsonl", (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("")],
    [
      "xml",
      (rows) =>
        `<shop>${rows.map((row) => `<order id="${row.id}"><title>${row.title}</title></order>`).join("")}</shop>`,
    ],
  ])("in %s are read", async ([format, write]) => {
    const { stream } = await keepsUp((_, table) => ({ body: write(table.live.map(plainRow)) }));
    expect(stream.format).toBe(format);
  });

  test("are all there if the user says so, whatever the response says", async () => {
    const json = { total: 500, items: numbers.map((id) => ({ id })) };
    expect(await streamFor(json, "--page-param", "none")).toMatchObject({ pagination: { type: "none" } });
  });
});

test.for<[string, (n: number) => object, string[] | undefined]>([
  ["its own link", (n) => ({ title: `t${n}`, _links: { self: { href: `/orders/${n}` } } }), ["_links.self.href"]],
  ["its own link in a list", (n) => ({ links: [{ rel: "self", href: `/orders/${n}` }] }), ["links[rel=self].href"]],
  ["an address, before a slug", (n) => ({ slug: `a-${n}`, link: `/orders/${n}` }), ["link"]],
  [
    "a series and its period",
    (n) => ({ gdp: 100 + n, year: 2000 + (n >> 1), land: n % 2 ? "a" : "b" }),
    ["land", "year"],
  ],
  ["no word that people typed", (n) => ({ town: "a".repeat(n) }), undefined],
  ["the period of a measure", (n) => ({ value: String(900 + n), date: String(2000 + n) }), ["date"]],
  ["no date that is unique by chance", (n) => ({ date: dayOf(n * n * DAY_MS), amount: n }), undefined],
  ["nothing that people edit", (n) => ({ title: `t${n}`, name: `n${n}`, amount: n }), undefined],
])("a row's key is %s", async ([, row, key]) => expect((await streamFor(numbers.map(row))).primary_key).toEqual(key));

describe("of several ids that differ in all of the first rows, the key is", () => {
  const scattered = (n: number): number => (n * 37) % 101;
  test.for<[string, (n: number) => object, string[]]>([
    ["the one that later pages do not repeat", (n) => ({ pageid: 1 + (n % 60), logid: scattered(n) }), ["logid"]],
    ["the one that runs in order with the list", (n) => ({ pageid: scattered(n), logid: n }), ["logid"]],
    ["all that run in order", (n) => ({ userid: scattered(n), pageid: n, logid: n + 7 }), ["pageid", "logid"]],
    ["no number alone beside a hash", (n) => ({ pageid: n, event_id: hashOf(n) }), ["pageid", "event_id"]],
    ["no time", (n) => ({ server_ts: 1.7e12 + n, event_id: hashOf(n) }), ["event_id"]],
    ["a time only if the id repeats later", (n) => ({ ts: 1.7e12 + n, user_id: 1 + (n % 60) }), ["ts"]],
    ["a stamp that is made as an id", (n) => ({ ts: `${1.7e9 + n}.000200`, client_msg_id: uuidOf(n) }), ["ts"]],
  ])("%s", async ([, idsOf, key]) => {
    const row = (it: Entry): object => ({ ...idsOf(it.n), title: titleOf(it) });
    const answer = shaped({ paging: ["page", "page"], usualSize: 10, row });
    const { table, result, sync } = await start(answer, { table: new Table(95) });
    expect(result.stream.primary_key).toEqual(key);
    expect(await sync()).toEqual(titles(table.live));
  });
});

describe("a pasted range", () => {
  const daily = () => Table.dated(60, (n) => Date.now() - (61 - n) * DAY_MS);
  const query = `?start_date=${dayOf(Date.now() - 70 * DAY_MS)}&end_date=${dayOf(Date.now() - 40 * DAY_MS)}`;
  const inRange =
    (row: (it: Entry) => object, longestDays = Infinity): Answer =>
    ({ query: { start_date: from = "", end_date: to = "" } }, table) =>
      Date.parse(to) - Date.parse(from) <= longestDays * DAY_MS
        ? { json: table.live.filter((it) => dayOf(it.createdMs) >= from && dayOf(it.createdMs) <= to).map(row) }
        : { status: 400, json: { error: "The range is missing or too long" } };
  const dated = (it: Entry) => ({ ...undated(it), date: dayOf(it.createdMs) });

  test.for([Infinity, 31])("follows the cursor, where the longest is %d days", async (days) => {
    const { table, result, sync } = await start(inRange(dated, days), { table: daily(), query });
    expect(result.stream.path).toMatch(/start_date=\{\{cursor\}\}&end_date=\{\{cursor_end\}\}/);
    expect(result.stream.incremental.window).toBe(days === 31 ? "30d" : undefined);
    expect(await sync()).toEqual(titles(table.live));
    const added = table.add();
    expect(await sync()).toEqual(titles([added]));
  });

  const [from, to] = [70, 40].map((days) => dayOf(Date.now() - days * DAY_MS)) as [string, string];
  const dotted = (day: string) => day.split(/\D/).reverse().join(".");

  test.for<[string, (request: SeenRequest) => string[]]>([
    [`/${from}/${to}`, ({ url }) => url.pathname.split("/").slice(2)],
    [
      `?von=${dotted(from)}&bis=${dotted(to)}`,
      ({ query: { von = "", bis = "" } }) => [von, bis].map((day) => dotted(day).replaceAll(".", "-")),
    ],
  ])("is found in %s", async ([pasted, daysOf]) => {
    const answer: Answer = (request, table) => {
      const [start_date = "", end_date = ""] = daysOf(request);
      return inRange(dated)({ ...request, query: { start_date, end_date } }, table);
    };
    const { table, result, sync } = await start(answer, { table: daily(), query: pasted });
    expect(result.stream.path).toMatch(/\{\{cursor\}\}.*\{\{cursor_end\}\}/);
    expect(await sync()).toEqual(titles(table.live));
  });

  test("whose days can be read in two ways is pointed out", async () => {
    const { result } = await start(shaped({}), { query: "?from=01/02/2026&to=03/04/2026" });
    expect(result.unknowns.join()).toContain("How to move to with the clock");
  });

  test("that acts on another time than the cursor ends with the clock", async () => {
    const table = daily();
    table.edit(2, Date.now() - DAY_MS);
    await keepsUp(inRange(plainRow), { table, query });
  });
});

test("a filter inside a query language becomes the cursor", async () => {
  const filter: Shape["filter"] = ["q", (it, text) => it.updatedMs > Date.parse(/> '(.*)'/.exec(text)![1]!)];
  const query = `?q=kind = 'a' and updated_at > '${iso(Date.now() - 3_700_000)}'`;
  const { stream } = await keepsUp(shaped({ ...PAGED, filter }), { query });
  expect(decodeURIComponent(stream.path)).toBe("/orders?q=kind = 'a' and updated_at > '{{cursor}}'");
});

describe("a since without which the server lists nothing", () => {
  const filter: Shape["filter"] = ["since", (it, text) => it.updatedMs >= Date.parse(text)];
  const listed = shaped({ ...PAGED, filter, reply: ({ rows }) => ({ json: { found: { orders: rows } } }) });
  const long = "?since=2020-01-01T00:00:00Z";

  test.for<[string, object, string, string[]]>([
    ["an empty list", { found: { orders: [] } }, long, []],
    ["no list", { page: { number: 0 } }, long, []],
    ["no list at --records", { page: { number: 0 } }, long, ["--records", "found.orders"]],
    ["as few rows as the pasted time", { found: { orders: [] } }, `?since=${iso(Date.now() + DAY_MS)}`, []],
  ])("but gives %s, becomes the cursor with a start", async ([, json, query, flags]) => {
    const answer: Answer = (request, table) => (request.query.since ? listed(request, table) : { json });
    const { stream } = await keepsUp(answer, { query, flags });
    expect(stream).toMatchObject({ path: "/orders?since={{cursor}}", incremental: { start: expect.any(String) } });
  });
});

test("a query that stops at 100 rows, in pages and with no total, is read on by its filter", async () => {
  const answer: Answer = ({ query: { page = "1", updated_since: since = iso(0) } }, table) => {
    const matching = table.live
      .filter((it) => it.updatedMs >= Date.parse(since))
      .sort((a, b) => a.updatedMs - b.updatedMs);
    return {
      json: matching
        .slice(0, 100)
        .slice((Number(page) - 1) * 20, Number(page) * 20)
        .map(plainRow),
    };
  };
  expect((await keepsUp(answer, { table: new Table(400) })).stream.max_results).toBe(100);
});

test("a query that shows only its newest 100 rows is sorted, and read on by its filter", async () => {
  const answer: Answer = ({ query: { updated_after = "0", order } }, table) => {
    const rows = table.live.filter((it) => it.updatedMs >= Date.parse(updated_after));
    rows.sort((a, b) => (order === "asc" ? 1 : -1) * (a.updatedMs - b.updatedMs));
    return { json: rows.slice(0, 100).map(plainRow) };
  };
  const table = Table.dated(250, (n) => Date.now() - (260 - n) * DAY_MS);
  table.edit(3, Date.now() - 200.5 * DAY_MS);
  table.edit(4, Date.now() - 20.5 * DAY_MS);
  expect((await keepsUp(answer, { table })).stream.max_results).toBe(100);
});

test("a size that the server caps, on a list with no pages, is read on from that cap", async () => {
  const answer: Answer = ({ query: { updated_after = "0", limit = "20" } }, table) => {
    const rows = table.live.filter((it) => it.updatedMs >= Date.parse(updated_after));
    rows.sort((a, b) => a.updatedMs - b.updatedMs);
    return { json: rows.slice(0, Math.min(120, Number(limit))).map(plainRow) };
  };
  const table = Table.dated(300, (n) => Date.now() - (310 - n) * DAY_MS);
  expect((await keepsUp(answer, { table })).stream.max_results).toBe(120);
});

test.for([300, 1000])("a list of %d rows with no pages is not capped there, if its total agrees", async (rowCount) => {
  const reply: Shape["reply"] = ({ rows, total }) => ({ json: { rows, total } });
  const answer = shaped({ sizeParam: "limit", usualSize: 25, cap: 1000, reply });
  const { table, result, sync } = await start(answer, { table: new Table(rowCount) });
  expect(result.stream.pagination.total).toBe("total");
  expect(await sync()).toEqual(titles(table.live));
});

test("a JSON-RPC call pages in its params, and a value beside its operator is the filter", async () => {
  const answer: Answer = ({ body: text }, table) => {
    const { offset = 0, where } = JSON.parse(text).params;
    const rows = table.live.filter((it) => it.updatedMs >= Number(where[0].value));
    return { json: { result: rows.slice(offset, offset + 20).map(plainRow) } };
  };
  const where = [{ field: "updated", operator: "GTE", value: "1600000000000" }];
  const { stream } = await keepsUp(answer, { flags: body({ jsonrpc: "2.0", params: { where } }) });
  expect(stream).toMatchObject({ body: expect.stringContaining("{{cursor}}"), pagination: { param: "params.offset" } });
});

test("a list that ends at 100 rows, with no way to ask for more, is pointed out", async () => {
  const { result } = await start(shaped({ paging: ["page", "page"] }), { table: new Table(100) });
  expect(result.unknowns.join()).toContain("stops a query at 100 rows");
});

test.for([
  [1000, true],
  [900, false],
] as const)("a total of %d rows is pointed out as a likely cap: %s", async ([rowCount, isDoubted]) => {
  const answer = shaped({ ...PAGED, reply: ({ rows, total }) => ({ json: { rows, total } }) });
  const { result } = await start(answer, { table: new Table(rowCount) });
  expect(result.stream.pagination.total).toBe("total");
  expect(result.unknowns.join().includes(`stops a query at ${rowCount} rows`)).toBe(isDoubted);
});

test.for([0, 3_600_000])("rows of one bulk import show a filter too, unless it is off by %d ms", async (skewMs) => {
  const filter: Shape["filter"] = ["updated_since", (it, text) => it.updatedMs >= Date.parse(text) + skewMs];
  const { stream } = await keepsUp(shaped({ ...PAGED, filter }), {
    table: Table.dated(30, () => Date.UTC(2024, 0, 1)),
  });
  expect(stream.path).toBe(skewMs === 0 ? "/orders?updated_since={{cursor}}" : "/orders");
});

test("no sort is added under a token that may hide an offset", async () => {
  const shape: Shape = {
    paging: ["token", "cursor"],
    filter: ["updated_since", (it, text) => it.updatedMs >= Date.parse(text)],
    sort: ({ ordering }) => [ordering?.includes("updated_at") ? "updatedMs" : "n", !ordering?.startsWith("-")],
    reply: ({ rows, nextUrl }) => ({ json: { next: nextUrl, previous: null, results: rows } }),
  };
  expect((await start(shaped(shape))).result.stream.path).toBe("/orders?updated_since={{cursor}}");
});

test.for([
  [15, 10],
  [230, 10],
  [1300, 1000],
])("a server that merges page with page[number] has %d rows read in pages of %d", async ([rowCount, usualSize]) => {
  const merges = ({ query }: SeenRequest): boolean =>
    Object.keys(query).some((name) => name.includes("[") && name.split("[")[0]! in query);
  const answer: Answer = (request, table) =>
    answerAs({ paging: ["page", "page"], usualSize }, merges(request) ? { ...request, query: {} } : request, table);
  const { table, server, result, sync } = await start(answer, { table: new Table(rowCount) });
  expect(result.stream.pagination).toMatchObject({ type: "page", param: "page" });
  expect(server.requests.filter(merges)).toEqual([]);
  expect(await sync()).toEqual(titles(table.live));
});

test.for([
  { from: "LastFileName", param: "lastFileName", prefix: "a ", rowCount: 430, more: "ShouldDisplayLoadMore" },
  { from: "Weiter", param: "weiter", prefix: "entry-", rowCount: 80 },
])(
  "a token in $from goes back as $param, and a null list is no failure",
  async ({ from, param, prefix, rowCount, more }) => {
    const nameOf = (it: Entry): string => prefix + String(it.n).padStart(3, "0");
    const answer: Answer = ({ query: { [param]: last = "", limit = "20" } }, table) => {
      const rest = table.live.filter((it) => nameOf(it) > last);
      const page = rest.slice(0, Math.min(50, Number(limit)));
      const flag = more && { [more]: rest.length > page.length };
      return {
        json: {
          Entries: page.length > 0 ? page.map(plainRow) : null,
          [from]: page.map(nameOf).at(-1) ?? last,
          ...flag,
        },
      };
    };
    const { stream } = await keepsUp(answer, { table: new Table(rowCount) });
    expect(stream.pagination).toMatchObject({ type: "token", from, param });
  },
);

test.for([
  { pasted: "*", needsOne: true, first: "*" },
  { pasted: pack({ at: 40 }), needsOne: true, first: "*" },
  { pasted: pack({ at: 40 }), needsOne: false, first: undefined },
])("a pasted token $pasted gives way to $first, and every row is read", async ({ pasted, needsOne, first }) => {
  const answer: Answer = ({ query: { cursorMark } }, table) => {
    const at = cursorMark === undefined || cursorMark === "*" ? 0 : unpack(cursorMark)?.at;
    const docs = table.live.slice(at, at + 20).map(plainRow);
    const hasToken = cursorMark !== undefined || !needsOne;
    return { json: { docs, ...(hasToken && { nextCursorMark: pack({ at: at + docs.length }) }) } };
  };
  const { stream } = await keepsUp(answer, { table: new Table(130), query: `?cursorMark=${pasted}` });
  expect(stream.path).toBe("/orders");
  expect(stream.pagination.first).toBe(first);
});

test.for([
  ["hitsPerPage", { size_param: "hitsPerPage" }],
  ["menge", {}],
] as const)(
  "a limit that is ignored beside a page number gives way, where %s sets the size",
  async ([sizeParam, sizing]) => {
    const answer: Answer = (request, table) => {
      const isNumbered = "page" in request.query;
      const shape: Shape = isNumbered ? { ...PAGED, sizeParam } : { paging: ["offset", "offset"], sizeParam: "limit" };
      const stranger = Object.keys(request.query).find((name) => !["page", "limit", "hitsPerPage"].includes(name));
      if (stranger) return { status: 400, json: { error: `Unknown ${stranger}: expected limit, page or hitsPerPage` } };
      return answerAs(shape, request, table);
    };
    const { stream } = await keepsUp(answer, { table: new Table(230) });
    expect(stream.pagination).toMatchObject({ type: "page", ...sizing });
    expect(stream.pagination.size_param).not.toBe("limit");
  },
);

describe("rows that come in another order each time", () => {
  const shuffled = <T>(items: T[], seed: number): T[] =>
    items
      .map((item, index) => ({ item, rank: hashOf(`${seed} ${index}`) }))
      .sort((a, b) => a.rank.localeCompare(b.rank))
      .map(({ item }) => item);

  test.for([60, 1100])(
    "are paged and followed by the token of a feed of %d that merges its shards",
    async (rowCount) => {
      let turn = 0;
      const answer: Answer = ({ query: { since, limit = "Infinity" } }, table) => {
        const passed: number[] | undefined = since === undefined ? [0, 0, 0] : unpack(since);
        if (!Array.isArray(passed)) return { status: 400, json: { error: "Malformed sequence" } };
        const shards = passed.map((_, shard) => table.live.filter((it) => it.n % 3 === shard));
        const arrivals = shards.flatMap((rows, shard) => rows.slice(passed[shard]).map(() => shard));
        const results = shuffled(arrivals, turn++)
          .slice(0, Number(limit))
          .map((shard) => ({ ...undated(shards[shard]![passed[shard]!++]!), seq: pack(passed) }));
        return { json: { results, last_seq: pack(passed) } };
      };
      const { table, result, sync } = await start(answer, { table: new Table(rowCount) });
      expect(result.stream).toMatchObject({
        incremental: { type: "token", from: "last_seq" },
        pagination: { type: "token", param: "since", size_param: "limit" },
      });
      expect(await sync()).toEqual(titles(table.live));
      const added = titles([table.add()]);
      expect(await sync()).toEqual(added);
    },
  );

  test.for<[string, Shape]>([
    ["no pages", {}],
    ["a page number", { ...PAGED, paging: ["page", "pageIndex"] }],
    ["an offset", { paging: ["offset", "offset"], sizeParam: "limit" }],
  ])("are all read from a list with %s", async ([, shape]) => {
    let turn = 0;
    const answer = shaped({ ...shape, reply: ({ rows }) => ({ json: shuffled(rows, turn++) }) });
    const { table, sync } = await start(answer, { table: new Table(130) });
    expect(await sync()).toEqual(titles(table.live));
  });
});

describe("rows with no update time", () => {
  const byId = shaped({ ...PAGED, row: undated, filter: ["since_id", (it, id) => it.n > Number(id)] });

  test("are compared on each sync while they are few", async () => {
    const { stream, findings } = await keepsUp(byId);
    expect([stream.incremental, stream.deletes]).toEqual([{ type: "snapshot" }, undefined]);
    expect(findings.at(-1)).toMatchObject({
      setting: "deletes",
      why: expect.stringMatching(/not followed.*--deletes reconcile/),
    });
  });

  test("are filtered by id, and read whole once a day, where they are many", async () => {
    const { stream } = (await start(byId, { table: new Table(900) })).result;
    expect(stream).toMatchObject({
      path: expect.stringContaining("since_id={{cursor}}"),
      incremental: { rescan: "24h" },
    });
  });

  test("have their deletes followed on request", async () => {
    const { table, result } = await start(byId, { flags: ["--deletes", "reconcile"] });
    const { state } = await read(result.text);
    table.delete(4);
    expect((await read(result.text, state)).records).toMatchObject([{ id: 4, _ab_cdc_deleted_at: expect.any(String) }]);
  });
});

describe("a field that changes with each request", () => {
  let count = 0;
  const ignoredIn = ({ fields }: any) =>
    fields.filter((it: any) => it.action === "ignore_changes").map((it: any) => it.name);

  test("is named, and is neither an edit nor a key", async () => {
    const row = (it: Entry) => ({
      ...undated(it),
      url: `/f/${count++}`,
      file: { link: it.n % 9 ? null : hashOf(count) },
    });
    expect(ignoredIn((await keepsUp(shaped({ ...PAGED, row }))).stream)).toEqual(["url", "file.link"]);
  });

  test("is not one that comes only when a probe changes a pasted parameter", async () => {
    const answer: Answer = (request, table) => {
      const row = (it: Entry): object => ({ ...plainRow(it), ...(request.query.v !== "2" && { owner: "ann" }) });
      return answerAs({ ...PAGED, row }, request, table);
    };
    expect(ignoredIn((await keepsUp(answer, { query: "?v=2" })).stream)).toEqual([]);
  });

  test("does not hide the pages of rows that have no key", async () => {
    const { table, sync } = await start(
      shaped({ ...PAGED, row: (it) => ({ title: titleOf(it), nonce: hashOf(count++) }) }),
    );
    expect(await sync()).toEqual(titles(table.live));
  });

  test("still counts if it is a live price, as does one that was edited once", async () => {
    const { result } = await start((request, table) => {
      if (request.query.page === "2" && table.entries[0]!.version === 1) table.edit(1);
      return answerAs({ ...PAGED, row: (it) => ({ ...undated(it), price: count++ }) }, request, table);
    });
    expect(ignoredIn(result.stream)).toEqual([]);
    expect(result.unknowns.join()).toContain("each change of price");
  });
});

describe("--body", () => {
  const search: Answer = ({ method, body: text }, table) => {
    if (method !== "POST") return { status: 405, json: {} };
    const { paging: { size = 20, after } = {} as any, filters = [], ...others } = JSON.parse(text);
    if (Object.keys(others).some((name) => name !== "api_key") || typeof size !== "number")
      return { status: 422, json: {} };
    const rows = table.live.filter((it) => it.updatedMs >= (filters[0]?.updated_gte ?? 0)).map(plainRow);
    const at = typeof after === "string" ? Number(after) - 7000 : 0;
    return {
      json: { results: rows.slice(at, at + size), next: at + size < rows.length ? String(at + size + 7000) : null },
    };
  };

  test("pages and filters inside the body, keeping each value's type", async () => {
    const flags = body({ paging: { size: 5, after: "7010" }, filters: [{ updated_gte: Date.now() - 3_700_000 }] });
    const { stream } = await keepsUp(search, { table: new Table(130), flags });
    expect(stream.body).toContain('"updated_gte":{{cursor}}');
    expect(stream.pagination).toMatchObject({ in: "body", param: "paging.after", size_param: "paging.size" });
  });

  test("keeps a secret out of a body whose range is in numbers", async () => {
    const table = new Table(30);
    const server = await serve((request) => {
      const { updated } = JSON.parse(request.body);
      return {
        json: table.live.filter((it) => it.updatedMs >= updated.gte && it.updatedMs < updated.lt).map(plainRow),
      };
    });
    const flags = body({ updated: { gte: Date.UTC(2024, 0, 1), lt: Date.UTC(2024, 1, 1) }, api_key: "s3cr3t-9f8e" });
    const { result, sync } = await initThenSync(server.url, { flags, env: { HIGHWATER_API_KEY: "s3cr3t-9f8e" } });
    expect(result.stream.body).toBe(
      '{"updated":{"gte":{{cursor}},"lt":{{cursor_end}}},"api_key":"${HIGHWATER_API_KEY}"}',
    );
    expect(await sync()).toEqual(titles(table.live));
  });

  test("finds pages in the query string", async () => {
    const { stream } = await keepsUp(shaped(PAGED), { flags: body({ status: "all" }) });
    expect([stream.body, stream.pagination.in]).toEqual(['{"status":"all"}', undefined]);
  });

  test("gives a GraphQL connection the arguments and fields that page it", async () => {
    const connection: Answer = ({ body: text }, table) => {
      const { query, variables: { first = 10, after } = {} as any } = JSON.parse(text);
      if (query.includes("{{") || /filter|where|_Gte|\$after: String/.test(query))
        return { json: { errors: [{ message: "Unknown" }] } };
      const at = after && /\$after: Cursor.*after: \$after/.test(query) ? unpack(after) : 0;
      const edges = table.live.slice(at, at + first).map((it) => ({ node: { ...plainRow(it), id: uuidOf(it.n) } }));
      const pageInfo = { hasNextPage: at + first < table.live.length, endCursor: pack(at + first) };
      return { json: { data: { shop: { orders: { edges, ...(query.includes("endCursor") && { pageInfo }) } } } } };
    };
    const query = '{ shop(name: "a (b) {") { orders(first: 10) { edges { node { id title updated_at } } } } }';
    const { stream } = await keepsUp(connection, { table: new Table(130), flags: body({ query }) });
    expect(stream).toMatchObject({
      records: "data.shop.orders.edges.*.node",
      pagination: { param: "variables.after" },
    });
  });

  test("is written as a value, with a reference for each secret", async () => {
    const server = await serve((request) => search(request, new Table(7)));
    const cwd = scratchFolder();
    const file = join(cwd, "highwater.json");
    const run = await highwater(["init", `${server.url}/orders/search`, ...body({ api_key: "s3cr3t-9f8e" })], { cwd });
    expect(run.stdout).toContain("HIGHWATER_API_KEY, to the secret that was in the api_key field of the body");
    expect(JSON.parse(readFileSync(file, "utf8")).streams[0].body).toEqual({ api_key: "${HIGHWATER_API_KEY}" });
    expect(server.requests.every((request) => request.body.includes("s3cr3t-9f8e"))).toBe(true);
  });

  test.for([
    { flags: [], reply: { status: 405, json: {} }, says: /405.*give --body/, requests: 1 },
    { flags: ["--body", "{ orders { id } }"], says: /not JSON/, requests: 0 },
    { flags: body({ query: "mutation { clear { id } }" }), says: /mutation/, requests: 0 },
    { flags: body({ title: "new" }), reply: { status: 201, json: { id: 1 } }, says: /201 Created/, requests: 1 },
  ])("is named in a failure that says $says", async ({ flags, reply = {}, says, requests }) => {
    const server = await serve(() => reply);
    const [{ error }] = (
      await highwater(["init", `${server.url}/orders`, "--json", ...flags], { cwd: scratchFolder() })
    ).messages;
    expect(error).toMatchObject({ option: "--body", message: expect.stringMatching(says) });
    expect(server.requests).toHaveLength(requests);
  });
});
