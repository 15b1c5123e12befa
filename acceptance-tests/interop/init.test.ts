import { expect, onTestFinished, test } from "vitest";
import { plainRow } from "../apis/shapes.ts";
import { Table, titleOf } from "../apis/table.ts";
import { initThenSync } from "../support/init.ts";
import { startDatasette, startGitea, startJsonServer } from "./servers.ts";

test("init alone syncs json-server, with its filter and sort", async () => {
  const table = new Table(250);
  const server = await startJsonServer({ orders: table.live.map(plainRow) });
  onTestFinished(() => server.close());
  const { result, sync } = await initThenSync(`${server.url}/orders`);
  expect(result.stream.path).toMatch(/_sort=updated_at.*updated_at_gte=\{\{cursor\}\}/);
  expect(await sync()).toEqual(table.live.map(titleOf).sort());
  expect(await sync()).toEqual([]);

  await server.send("POST", "/orders", plainRow(table.add()));
  await server.send("PUT", "/orders/6", plainRow(table.edit(6)));
  expect(await sync()).toEqual(["row 251 v1", "row 6 v2"]);
});

test("init alone syncs Datasette, with its filter and sort", async () => {
  const table = new Table(1200);
  const upsert = (entries: typeof table.entries) =>
    `REPLACE INTO orders VALUES ${entries.map((it) => `('${Object.values(plainRow(it)).join("','")}')`).join()};`;
  const server = await startDatasette(
    `CREATE TABLE orders (id INTEGER PRIMARY KEY, title, created_at, updated_at); ${upsert(table.live)}`,
  );
  onTestFinished(() => server.close());
  const { result, sync } = await initThenSync(`${server.url}/data/orders.json?_shape=objects`);
  expect(result.stream.path).toMatch(/_sort=updated_at.*updated_at__gte=\{\{cursor\}\}/);
  expect(await sync()).toEqual(table.live.map(titleOf).sort());
  expect(await sync()).toEqual([]);

  await server.sql(upsert([table.add(), table.edit(6)]));
  expect(await sync()).toEqual(["row 1201 v1", "row 6 v2"]);
});

test("init alone syncs Gitea's issues", async () => {
  const table = new Table(70);
  const gitea = await startGitea();
  onTestFinished(() => gitea.close());
  const issues = `/repos/${gitea.user}/shop/issues`;
  await gitea.send("POST", "/user/repos", { name: "shop", private: true });
  for (const entry of table.live) await gitea.send("POST", issues, { title: titleOf(entry) });
  const { sync } = await initThenSync(`${gitea.url}/api/v1${issues}?state=all`, {
    flags: ["--auth", "bearer"],
    env: { HIGHWATER_TOKEN: gitea.token },
  });
  expect(await sync()).toEqual(table.live.map(titleOf).sort());
  expect(await sync()).toEqual([]);

  await gitea.send("POST", issues, { title: titleOf(table.add()) });
  await gitea.send("PATCH", `${issues}/6`, { title: titleOf(table.edit(6)) });
  expect(await sync()).toEqual(["row 6 v2", "row 71 v1"]);
});
