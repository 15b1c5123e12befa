import { describe, expect, test } from "vitest";
import { answerAs, plainRow, type Shape } from "./apis/shapes.ts";
import { hashOf, iso, localTime, seconds, Table, titleOf, uuidOf, type Entry } from "./apis/table.ts";
import { initThenSync } from "./support/init.ts";
import { serve } from "./support/server.ts";

interface Case extends Shape {
  query?: string;
  rowCount?: number;
  /** No row has been edited yet, so update times and creation times agree. */
  isPristine?: boolean;
  seesEdits?: boolean;
  /** What the stream must hold, beyond working. */
  stream?: object;
}

async function syncs({ query = "", rowCount = 230, isPristine, seesEdits = true, stream = {}, ...shape }: Case) {
  const table = new Table(rowCount, !isPristine);
  const server = await serve((request) => answerAs(shape, request, table));
  const { result, sync } = await initThenSync(`${server.url}/v1/orders${query}`);
  expect(result.stream).toMatchObject(stream);
  expect(server.requests.every(({ method }) => method === "GET")).toBe(true);
  expect(result.requests).toBeLessThanOrEqual(shape.unknown ? 60 : 30);

  expect(await sync()).toEqual(table.live.map(titleOf).sort());
  // Enough new rows to carry a short list past its first page.
  const added = Array.from({ length: rowCount < 20 && shape.paging ? 120 : 1 }, () => titleOf(table.add()));
  const edited = titleOf(table.edit(Math.min(6, rowCount)));
  expect(await sync()).toEqual([...added, ...(seesEdits ? [edited] : [])].sort());
}

function cases(title: string, table: Record<string, Case>) {
  describe(title, () => test.for(Object.entries(table))("%s", ([, each]) => syncs(each)));
}

const PAGED: Shape = { paging: ["page", "page"], sizeParam: "per_page" };
const updatedSince = (it: Entry, text: string) => it.updatedMs >= Date.parse(text);
const createdSince = (it: Entry, text: string) => it.createdMs >= Date.parse(text);
const UNFILTERED = { path: "/v1/orders" };

cases("init finds the pages of", {
  "a bare array that does not say so": {
    ...PAGED,
    stream: { pagination: { type: "page", size_param: "per_page", size: 100 } },
  },
  "pages of a fixed size, counted from 0": {
    paging: ["page0", "page"],
    usualSize: 37,
    stream: { pagination: { first: 0 } },
  },
  "rare names and a silent cap": {
    paging: ["page0", "pageIndex"],
    sizeParam: "itemsPerPage",
    cap: 40,
    stream: { pagination: { size: 40 } },
  },
  "an offset from 1, with a total, deep in an envelope": {
    paging: ["offset1", "startIndex"],
    sizeParam: "count",
    cap: 50,
    overCap: "refuse",
    reply: ({ rows, total }) => ({
      json: { errors: [], response: { tags: [{ id: 1 }], body: { found: rows, totalResults: total } } },
    }),
    stream: {
      records: "response.body.found",
      pagination: { type: "offset", first: 1, total: "response.body.totalResults" },
    },
  },
  "names that only the response gives away": {
    paging: ["page", "blatt"],
    sizeParam: "menge",
    reply: ({ rows, next }) => ({ json: { blatt: Number(next) - 1, menge: rows.length, zeilen: rows } }),
  },
  "a server that refuses unknown parameters": { paging: ["offset", "skip"], sizeParam: "page_size", unknown: "refuse" },
  "such a server, with a rare name and an odd size": {
    paging: ["page", "pageIndex"],
    usualSize: 17,
    unknown: "refuse",
  },
  "a server that takes unknown parameters for filters": { ...PAGED, unknown: "no rows" },
  "a size that falls back to the default when too large": {
    ...PAGED,
    overCap: "default",
    stream: { pagination: { size: 100 } },
  },
  "an error past the last page": { ...PAGED, cap: 25, pastEnd: { status: 404, json: { detail: "Invalid page." } } },
  "null past the last page": { ...PAGED, reply: ({ rows }) => ({ json: { data: rows.length > 0 ? rows : null } }) },
  "a last page that repeats": {
    ...PAGED,
    pastEnd: "last page",
    reply: ({ rows, total }) => ({ json: { rows, total } }),
  },
  "a list that is still shorter than a page": { paging: ["offset", "offset"], sizeParam: "limit", rowCount: 7 },
  "a list of one row": { ...PAGED, rowCount: 1 },
  "a total that counts only the page": {
    ...PAGED,
    reply: ({ rows }) => ({ json: { count: rows.length, items: rows } }),
  },
  "a relative link": {
    paging: ["token", "c"],
    reply: ({ rows, nextUrl }) => ({
      json: { _embedded: { orders: rows }, _links: { next: { href: nextUrl?.replace(/^.*?\/v1/, "/v1") } } },
    }),
    stream: { records: "_embedded.orders", pagination: { type: "link", from: "_links.next.href" } },
  },
  "a link in a list of its own": {
    paging: ["token", "c"],
    reply: ({ rows, nextUrl }) => ({ json: { data: { rows, "@links": { next: nextUrl ? [{ uri: nextUrl }] : [] } } } }),
    stream: { pagination: { type: "link", from: "data.@links.next[0].uri" } },
  },
  "a link to another host": {
    ...PAGED,
    reply: ({ rows, nextUrl }) => ({
      json: { results: rows, next: nextUrl?.replace("127.0.0.1", "localhost") ?? null },
    }),
    stream: { pagination: { type: "page" } },
  },
  "a token in the body": {
    paging: ["token", "pageToken"],
    sizeParam: "pageSize",
    unknown: "refuse",
    reply: ({ rows, next }) => ({ json: { orders: rows, nextPageToken: next } }),
  },
  "a token under another name than its parameter": {
    paging: ["token", "after"],
    sizeParam: "first",
    reply: ({ rows, next, more }) => ({
      json: { nodes: rows, pageInfo: { startCursor: "x", endCursor: next, hasNextPage: more } },
    }),
    stream: { pagination: { from: "pageInfo.endCursor", more: "pageInfo.hasNextPage" } },
  },
  "a token whose parameter has hyphens": {
    paging: ["token", "continuation-token"],
    reply: ({ rows, next }) => ({ json: { Contents: rows, NextContinuationToken: next } }),
    stream: { pagination: { from: "NextContinuationToken", param: "continuation-token" } },
  },
  "a token that marks the end of its page": {
    paging: ["token", "from"],
    sizeParam: "limit",
    reply: ({ rows, next }) => ({ json: { chunk: rows, start: "t0-0_0_0", end: next ?? undefined } }),
    stream: { pagination: { type: "token", from: "end", param: "from" } },
  },
  "a token whose name says nothing": {
    paging: ["token", "weiter"],
    reply: ({ rows, next }) => ({ json: { data: rows, weiter: next } }),
  },
  "a link whose name says nothing": {
    paging: ["token", "c"],
    reply: ({ rows, nextUrl }) => ({ json: { data: rows, weiter: nextUrl } }),
  },
  "a token in a header": {
    paging: ["token", "cursor"],
    reply: ({ rows, next }) => ({ json: rows, headers: { "x-next-cursor": String(next ?? "") } }),
  },
  "a token that goes back in a header": {
    paging: ["header", "x-continuation"],
    sizeParam: "limit",
    reply: ({ rows, next }) => ({ json: rows, headers: { "x-continuation": String(next ?? "") } }),
  },
  "the last id, newest first": {
    paging: ["after", "starting_after"],
    sizeParam: "limit",
    order: ["n", false],
    reply: ({ rows, more }) => ({ json: { data: rows, has_more: more } }),
    stream: { pagination: { from: "last:id", more: "has_more" } },
  },
  "the last id, where it looks like an offset": {
    paging: ["after", "since_id"],
    stream: { pagination: { type: "token" } },
  },
  "a refusal that lists the parameters": {
    paging: ["page", "blatt"],
    unknown: { status: 422, json: { error: "Allowed parameters: blatt, art" } },
  },
  "a list that only its filter can turn": {
    usualSize: 50,
    order: ["updatedMs", true],
    filter: ["since", updatedSince],
    stream: { max_results: 50 },
  },
  "one of those with an odd size, before any edit": {
    usualSize: 37,
    isPristine: true,
    filter: ["since", updatedSince],
    sort: () => ["updatedMs", true],
    stream: { max_results: 37 },
  },
  "no pages, though a limit is heeded": { sizeParam: "limit", cap: 1000, stream: UNFILTERED },
});

cases("init reads from the start, given a URL with", {
  "a page and a size": { ...PAGED, query: "?page=3&per_page=5&kind=a%20b", stream: { path: "/v1/orders?kind=a%20b" } },
  "a page that the server requires": {
    paging: ["page0", "page"],
    sizeParam: "size",
    requires: ["page", "size"],
    query: "?page=2&size=10",
  },
  "a page and a size under unknown names": {
    paging: ["page", "blatt"],
    sizeParam: "menge",
    query: "?blatt=2&menge=15",
    stream: UNFILTERED,
  },
  "a since": {
    ...PAGED,
    filter: ["changed_since", updatedSince],
    query: `?changed_since=${iso(Date.now() - 4_000_000)}`,
    stream: { path: "/v1/orders?changed_since={{cursor}}" },
  },
  "a since that the server requires": {
    ...PAGED,
    filter: ["since", updatedSince],
    requires: ["since"],
    query: `?since=${iso(Date.now() - 4_000_000)}`,
  },
});

const withRow = (row: (it: Entry) => object): Shape => ({
  ...PAGED,
  row: (it) => ({ ...row(it), title: titleOf(it) }),
});

cases("init finds the key and cursor of rows with", {
  "nested ones": {
    ...withRow((it) => ({
      owner: { id: it.n % 5, updated_at: iso(it.createdMs) },
      sys: { id: uuidOf(it.n), audit: { lastModified: iso(it.updatedMs) } },
    })),
    stream: { primary_key: ["sys.id"], incremental: { field: "sys.audit.lastModified" } },
  },
  "odd names and epoch times": {
    ...withRow((it) => ({ customer_id: it.n * 2, orderNo: `A-${it.n}`, mtime: seconds(it.updatedMs) })),
    filter: ["since", (it, text) => seconds(it.updatedMs) > Number(text)],
    stream: {
      path: "/v1/orders?since={{cursor}}",
      primary_key: ["orderNo"],
      incremental: { field: "mtime", format: "unix" },
    },
  },
  "a key of two parts": {
    ...withRow((it) => ({ shop_id: it.n % 10, item_id: Math.floor(it.n / 10), modified: it.updatedMs })),
    stream: { primary_key: ["shop_id", "item_id"] },
  },
  "ids that differ only past 53 bits": {
    ...withRow((it) => ({ id: `#${9_007_199_254_740_992n + BigInt(it.n)}#` })),
    reply: ({ rows }) => ({ body: JSON.stringify(rows).replaceAll(/"#|#"/g, "") }),
    stream: { primary_key: ["id"], incremental: { type: "snapshot" } },
  },
  "a creation time, newest first": {
    ...withRow((it) => ({ id: uuidOf(it.n), createdAt: iso(it.createdMs) })),
    order: ["n", false],
    rowCount: 430,
    seesEdits: false,
    stream: { incremental: { field: "createdAt", order: "descending", rescan: "24h" } },
  },
  "random integer ids": {
    ...withRow((it) => ({ id: parseInt(hashOf(it.n).slice(0, 10), 16) })),
    stream: { incremental: { type: "snapshot" } },
  },
  "an update time that new rows lack": withRow((it) => ({
    ...plainRow(it),
    updated_at: it.updatedMs > it.createdMs ? iso(it.updatedMs) : null,
  })),
  "an update time of one field only": withRow((it) => ({ id: it.n, password_changed_at: iso(it.createdMs) })),
  "a time whose name says nothing": withRow((it) => ({ id: it.n, zeitpunkt: iso(it.updatedMs) })),
});

const bySort: Shape["sort"] = ({ sort, order }) => [sort === "updated_at" ? "updatedMs" : "n", order !== "desc"];

cases("init is not fooled by", {
  "a filter that is exclusive, and uses it with a sort": {
    ...PAGED,
    filter: ["updated_after", (it, text) => it.updatedMs > Date.parse(text)],
    sort: bySort,
    stream: {
      path: "/v1/orders?sort=updated_at&order=asc&updated_after={{cursor}}",
      incremental: { order: "ascending" },
    },
  },
  "a link that drops the filter": {
    paging: ["page", "page"],
    filter: ["since", updatedSince],
    reply: ({ rows, next }) => ({ json: { rows, next: next && `/v1/orders?page=${next}` } }),
    stream: UNFILTERED,
  },
  "a filter on the creation time": { ...PAGED, filter: ["updated_since", createdSince], stream: UNFILTERED },
  "a filter on the creation time, before any edit": {
    ...PAGED,
    filter: ["since", createdSince],
    isPristine: true,
    stream: UNFILTERED,
  },
  "a filter that is read in another zone": {
    ...PAGED,
    filter: ["since", (it, text) => localTime(it.updatedMs) >= text.slice(0, 19)],
    stream: UNFILTERED,
  },
  "a filter that compares text": {
    ...withRow((it) => ({ id: it.n, updated: iso(it.updatedMs).slice(0, 19).replace("T", " ") })),
    filter: ["updated__gte", (it, text) => iso(it.updatedMs).slice(0, 19).replace("T", " ") >= text],
    stream: { incremental: { format: "yyyy-MM-dd HH:mm:ss" } },
  },
  "newest first by creation, before any edit": { ...PAGED, order: ["n", false], isPristine: true },
  "a direction that is heeded and a sort field that is not": {
    ...PAGED,
    filter: ["updated_since", updatedSince],
    sort: ({ order }) => ["n", order !== "desc"],
    isPristine: true,
    stream: { path: "/v1/orders?updated_since={{cursor}}" },
  },
  "a feed that really is newest first": {
    ...PAGED,
    order: ["updatedMs", false],
    stream: { incremental: { order: "descending" } },
  },
});

test.for(["page", "offset"] as const)(
  "a feed that gains a row with each request still has its %s found",
  async (kind) => {
    const table = new Table(230);
    let isBusy = true;
    const server = await serve((request) => {
      if (isBusy) table.add();
      return answerAs({ paging: [kind, kind], order: ["n", false] }, request, table);
    });
    const { sync } = await initThenSync(`${server.url}/events`);
    isBusy = false;
    expect(await sync()).toEqual(table.live.map(titleOf).sort());
  },
);

test.for([[[]], [null]])("an empty list, as %j, gets a stream that reads whatever comes later", async ([empty]) => {
  const table = new Table(0);
  const server = await serve((request) =>
    answerAs({ reply: ({ rows }) => ({ json: { data: rows.length > 0 ? rows : empty } }) }, request, table),
  );
  const { result, sync } = await initThenSync(`${server.url}/orders`);
  expect(result.unknowns.join()).toContain("once the list has rows");
  expect(await sync()).toEqual([]);
  const added = titleOf(table.add());
  expect(await sync()).toEqual([added]);
});

test("one object is one row, and the list inside it stays inside", async () => {
  const table = new Table(1);
  const server = await serve(() => ({ json: { ...plainRow(table.entries[0]!), items: [{ id: 1 }, { id: 2 }] } }));
  const { sync } = await initThenSync(`${server.url}/orders/1`);
  expect(await sync()).toEqual(["row 1 v1"]);
  expect(await sync()).toEqual([]);
  table.edit(1);
  expect(await sync()).toEqual(["row 1 v2"]);
});
