import { describe, onTestFinished } from "vitest";
import { oldRows, testLiveList } from "./live-server.ts";
import { startDatasette } from "./servers.ts";

const NOW = "strftime('%Y-%m-%dT%H:%M:%fZ')";
const FILTERED = "/data/items.json?_shape=objects&updated_at__gte={{cursor}}";

describe.each([
  [
    "page tokens, ascending",
    `${FILTERED}&_sort=updated_at`,
    "ascending",
    { type: "token", from: "next", param: "_next" },
  ],
  ["links in the body, in no declared order", FILTERED, "unknown", { type: "link", from: "next_url" }],
])("Datasette with %s", (_, path, order, paging) => {
  testLiveList(async () => {
    const values = oldRows(60).map((row) => `(${row.id}, '${row.title}', '${row.updated_at}')`);
    const server = await startDatasette(`
      create table items (id integer primary key autoincrement, title text, updated_at text);
      insert into items values ${values.join(", ")}`);
    onTestFinished(server.close);
    const incremental = { type: "timestamp", field: "updated_at", order };
    const pagination = { ...paging, size_param: "_size", size: 10 };
    return {
      url: server.url,
      config: (deletes) => ({
        streams: [{ name: "items", path, records: "rows", primary_key: ["id"], incremental, pagination, deletes }],
      }),
      rows: () => server.sql("select * from items"),
      add: (title) => server.sql(`insert into items (title, updated_at) values ('${title}', ${NOW})`),
      edit: ({ id }, title) => server.sql(`update items set title = '${title}', updated_at = ${NOW} where id = ${id}`),
      remove: ({ id }) => server.sql(`delete from items where id = ${id}`),
    };
  });
});
