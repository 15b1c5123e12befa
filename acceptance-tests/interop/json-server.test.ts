import { readFileSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { Destination, oldRows, relayTo, testLiveList } from "./live-server.ts";
import { startJsonServer } from "./servers.ts";

async function jsonServer(data: Record<string, unknown[]>) {
  const server = await startJsonServer(data);
  onTestFinished(server.close);
  return server;
}

const SORTED = "/items?_sort=updated_at,id&updated_at_gte={{cursor}}";

describe.each([
  ["page numbers, ascending", SORTED, "ascending", { type: "page", param: "_page" }],
  ["offsets, in no declared order", "/items?updated_at_gte={{cursor}}", "unknown", { type: "offset", param: "_start" }],
  ["Link headers, newest first", "/items?_page=1&_sort=updated_at&_order=desc", "descending", { type: "link" }],
])("json-server with %s", (_, path, order, paging) => {
  testLiveList(async () => {
    const { url, send } = await jsonServer({ items: oldRows(60) });
    const incremental = { type: "timestamp", field: "updated_at", order };
    const pagination = { ...paging, size_param: "_limit", size: 10 };
    return {
      url,
      config: (deletes) => ({
        streams: [{ name: "items", path, primary_key: ["id"], incremental, pagination, deletes }],
      }),
      rows: () => send("GET", "/items"),
      // Left to itself, json-server would reuse the id of a deleted last row.
      add: (title) => send("POST", "/items", { id: 1000, title, updated_at: new Date() }),
      edit: ({ id }, title) => send("PATCH", `/items/${id}`, { title, updated_at: new Date() }),
      remove: ({ id }) => send("DELETE", `/items/${id}`),
    };
  });
});

const example = JSON.parse(readFileSync("examples/jsonplaceholder.json", "utf8"));

async function expectAllThenNoneThenOne(data: Record<string, unknown[]>, count: number) {
  const server = await jsonServer(data);
  const relay = await relayTo(server.url);
  const destination = new Destination({ ...example, base_url: relay.url });
  expect((await destination.sync()).records).toHaveLength(count);
  for (const [name, rows] of Object.entries(data)) expect(destination.rows(name)).toEqual(rows);

  relay.statuses.length = 0;
  expect((await destination.sync()).records).toEqual([]);
  expect(relay.statuses).toEqual(example.streams.map(() => 304));

  const post = await server.send("POST", "/posts", { userId: 1, title: "New", body: "Just in" });
  expect((await destination.sync()).records).toEqual([post]);
}

describe("examples/jsonplaceholder.json", () => {
  test("reads generated rows, then none at one 304 a stream, then the one that was posted", () =>
    expectAllThenNoneThenOne(Object.fromEntries(example.streams.map(({ name }) => [name, oldRows(150)])), 900));

  const dataFile = process.env.JSONPLACEHOLDER_DATA;
  test.skipIf(!dataFile)("reads 5,910 real rows, then 0, then 1 (needs JSONPLACEHOLDER_DATA=its data.json)", () =>
    expectAllThenNoneThenOne(JSON.parse(readFileSync(dataFile!, "utf8")), 5910),
  );
});
