// The connection, discovery and read checks of Airbyte's acceptance tests, on one stream of each kind.
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { configure, discover } from "./support/catalog.ts";
import { withFiles } from "./support/highwater.ts";
import { serve } from "./support/server.ts";

const STREAMS = [
  { name: "whole", path: "/rows" },
  { name: "by_id", path: "/rows", primary_key: ["id"], incremental: { type: "id", field: "id" } },
  { name: "by_time", path: "/rows", primary_key: ["owner.id"], incremental: { type: "timestamp", field: "meta.at" } },
  {
    name: "compared",
    path: "/rows",
    primary_key: ["id"],
    incremental: { type: "snapshot" },
    deletes: { type: "reconcile" },
  },
  { name: "children", path: "/rows?of={{parent.id}}", primary_key: ["id"], parent: { stream: "by_id" } },
];
const INCREMENTAL = ["by_id", "by_time", "compared"];

const row = (id) => ({
  id,
  owner: { id: `u${id}` },
  meta: { at: `2024-01-0${id}T00:00:00Z` },
  price: id / 2,
  tags: id % 2 ? [] : ["even"],
  note: null,
});

async function source() {
  const rows = [1, 2, 3].map(row);
  const api = await serve(() => ({ json: rows }));
  return { rows, config: { base_url: api.url, streams: STREAMS } };
}

const recordsOf = (run, name) => run.ofType("RECORD").flatMap(({ record }) => (record.stream === name ? [record] : []));
const ajv = new Ajv({ strict: false, validateFormats: false });

test("check gives exactly one status", async () => {
  const run = await withFiles(["check"], { config: (await source()).config });
  expect(run.ofType("CONNECTION_STATUS").map((message) => message.connectionStatus)).toEqual([{ status: "SUCCEEDED" }]);
  expect([run.code, run.errors]).toEqual([0, []]);
});

test("the catalog has valid, open schemas that declare each cursor and scalar key", async () => {
  const { config } = await source();
  const streams = await discover(config);
  expect(streams.map(({ name }) => name)).toEqual(STREAMS.map(({ name }) => name));
  expect(JSON.stringify(streams)).not.toMatch(/"(\$ref|allOf|not)":|"additionalProperties":(?!true)/);
  for (const stream of streams) {
    const isIncremental = INCREMENTAL.includes(stream.name);
    expect(ajv.validateSchema(stream.json_schema)).toBe(true);
    expect(stream.supported_sync_modes).toEqual(isIncremental ? ["full_refresh", "incremental"] : ["full_refresh"]);
    expect([stream.source_defined_cursor, "default_cursor_field" in stream]).toEqual([isIncremental, isIncremental]);
    for (const path of [
      ...(stream.source_defined_primary_key ?? []),
      ...(isIncremental ? [stream.default_cursor_field] : []),
    ]) {
      expect(path).toHaveLength(1);
      expect(stream.json_schema.properties[path[0]].type).toEqual([
        "null",
        expect.stringMatching(/^(string|integer)$/),
      ]);
    }
  }
  expect(await discover(config)).toEqual(streams);
});

test("every stream's records match its schema and have keys, between the right statuses", async () => {
  const { config } = await source();
  const streams = await discover(config);
  const run = await withFiles(["read"], { config, catalog: configure(streams) });
  expect(run.code).toBe(0);
  for (const { name, json_schema, source_defined_primary_key = [] } of streams) {
    const records = recordsOf(run, name);
    expect(records).toHaveLength(name === "children" ? 9 : 3);
    for (const { data, emitted_at } of records) {
      expect(ajv.validate({ ...json_schema, additionalProperties: false }, data), ajv.errorsText()).toBe(true);
      expect(Number.isInteger(emitted_at)).toBe(true);
      for (const [column] of source_defined_primary_key) expect(data[column] ?? null).not.toBeNull();
    }
    const statuses = run.messages
      .map(({ trace }) => trace?.stream_status)
      .filter((status) => status?.stream_descriptor.name === name);
    expect(statuses.map(({ status }) => status)).toEqual(["STARTED", "RUNNING", "COMPLETE"]);
    expect(run.state.find((state) => state.stream.stream_descriptor.name === name)).toMatchObject({
      type: "STREAM",
      stream: { stream_state: { version: expect.any(Number) } },
      sourceStats: { recordCount: records.length },
    });
  }
});

test("a second full refresh repeats the first, with later emitted_at", async () => {
  const { config } = await source();
  const catalog = configure(await discover(config), { sync_mode: "full_refresh" });
  const first = await withFiles(["read"], { config, catalog });
  const second = await withFiles(["read"], { config, catalog, state: first.state });
  for (const { name } of STREAMS) {
    const [before, after] = [first, second].map((run) => recordsOf(run, name));
    const contents = (records) => new Set(records.map(({ data }) => ({ ...data, _ab_cdc_cursor: undefined })));
    expect(before).not.toEqual([]);
    expect(contents(after)).toEqual(contents(before));
    expect(after[0].emitted_at).toBeGreaterThan(before.at(-1).emitted_at);
  }
});

test("an incremental read gives only what is new, and then no record but still a STATE", async () => {
  const { config, rows } = await source();
  const catalog = configure((await discover(config)).filter(({ name }) => INCREMENTAL.includes(name)));
  const first = await withFiles(["read"], { config, catalog });
  rows.push(row(4));
  const second = await withFiles(["read"], { config, catalog, state: first.state });
  expect(second.records.map(({ id }) => id)).toEqual([4, 4, 4]);
  const third = await withFiles(["read"], { config, catalog, state: second.state });
  expect([third.code, third.records, third.state.length]).toEqual([0, [], 3]);
});

test("a far-future state yields no records but a STATE and a warning, and the next read every row", async () => {
  let year = 2099;
  const api = await serve(() => ({
    headers: { date: new Date(`${year}-02-01`).toUTCString() },
    json: [1, 2, 3].map((id) => ({ id, at: `${year}-01-0${id}T00:00:00Z` })),
  }));
  const stream = { name: "rows", path: "/", primary_key: ["id"], incremental: { type: "timestamp", field: "at" } };
  const config = { base_url: api.url, streams: [stream] };
  const future = await withFiles(["read"], { config });
  year = 2024;
  const second = await withFiles(["read"], { config, state: future.state });
  expect([second.code, second.records, second.state.length]).toEqual([0, [], 1]);
  expect(second.ofType("LOG").map(({ log }) => log.level)).toContain("WARN");
  const third = await withFiles(["read"], { config, state: second.state });
  expect(third.records.map(({ id }) => id)).toEqual([1, 2, 3]);
});
