import { describe, expect, test } from "vitest";
import { read, withFiles } from "../support/highwater.ts";
import type { SeenRequest } from "../support/server.ts";
import { at, BY_TIME, connect, EVERY_SYNC, ids, list, OFFSETS, orders, range, tombstones } from "../support/shop.ts";

describe("a saved state", () => {
  const filtered = (request: SeenRequest) => list(orders(25), request);

  test("survives a new secret, page size and limit", async () => {
    const shop = await connect(
      filtered,
      {},
      { auth: { type: "api_key", in: "query", name: "key", value: "first-secret" } },
    );
    await shop.sync();
    expect(JSON.stringify(shop.state)).not.toContain("first-secret");
    shop.config.auth.value = "second-secret";
    shop.config.limits = { concurrency: 2, requests_per_second: 500 };
    shop.config.streams[0].pagination = { ...OFFSETS, size: 7 };
    expect(ids(await shop.sync())).toEqual([]);
  });

  test("survives a new secret or page size that is written in the path", async () => {
    const shop = await connect(filtered, {
      path: "/orders?since={{cursor}}&key=${HIGHWATER_KEY}&limit=10",
      pagination: undefined,
    });
    expect(ids(await shop.attempt({ env: { HIGHWATER_KEY: "first-secret" } }))).toHaveLength(25);
    shop.config.streams[0].path = "/orders?since={{cursor}}&key=${HIGHWATER_KEY}&limit=20";
    const run = await shop.attempt({ env: { HIGHWATER_KEY: "second-secret" } });
    expect([run.code, ids(run)]).toEqual([0, []]);
  });

  test.each([
    ["query", { path: "/orders?status=any&since={{cursor}}" }],
    ["cursor field", { incremental: { ...BY_TIME, field: "created_at" } }],
    ["kind of cursor", { path: "/orders", incremental: { type: "id", field: "id" } }],
  ])("of another %s leads to an announced re-read", async (_, change) => {
    const rows = orders(25).map((row) => ({ ...row, created_at: row.updated_at }));
    const shop = await connect((request) => list(rows, request));
    await shop.sync();
    Object.assign(shop.config.streams[0], change);
    const run = await shop.sync();
    expect(ids(run)).toEqual(range(1, 25));
    expect(run.logs.join("\n")).toMatch(/state/i);
  });

  test.each([
    [
      "account",
      { type: "basic", username: "accounts", password: "hush-hush" },
      "",
      (config: any) => (config.auth.username = "support"),
    ],
    [
      "filter named token",
      { type: "bearer", token: "hush-hush" },
      "&token=USDC",
      (config: any) => (config.streams[0].path += ",WETH"),
    ],
  ])("of another %s leads to an announced re-read, and deletes nothing", async (_, auth, filter, edit) => {
    const rows = orders(25);
    const stream = { path: `/orders?since={{cursor}}${filter}`, deletes: EVERY_SYNC };
    const shop = await connect((request) => list(rows, request), stream, { auth: { ...auth } });
    await shop.sync();
    shop.config.auth[auth.token ? "token" : "password"] = "another-secret";
    expect(ids(await shop.sync())).toEqual([]);
    edit(shop.config);
    rows.shift();
    const run = await shop.sync();
    expect(ids(run)).toEqual(range(2, 25));
    expect(run.logs.join("\n")).toMatch(/state/i);
  });

  test.each([
    ["a new column", { fields: [{ name: "shop", value: "north" }] }, [1]],
    ["another source for the cursor", { fields: [{ name: "updated_at", from: "updated_at" }] }, []],
    ["a narrower `where`", { where: { field: "updated_at" } }, []],
    ["another path", { path: "/orders?status=open&since={{cursor}}" }, []],
  ])("is read again after %s, and deletes only if the same rows are in sight", async (_, change, gone) => {
    const rows = orders(25);
    const shop = await connect((request) => list(rows, request), { deletes: { type: "reconcile" } });
    await shop.sync();
    rows.shift();
    Object.assign(shop.config.streams[0], change);
    const run = await shop.sync();
    expect([ids(run), tombstones(run)]).toEqual([[...gone, ...range(2, 25)], gone]);
  });

  test("does not hide the rows that an earlier `start` lets in", async () => {
    const shop = await connect(filtered, { incremental: { ...BY_TIME, start: at(20 * 3600) } });
    await shop.sync();
    shop.config.streams[0].incremental.start = at(0);
    await shop.sync();
    expect(shop.ids()).toEqual(range(1, 25));
  });

  test("that is damaged or foreign skips no row", async () => {
    const shop = await connect(filtered);
    const [saved] = (await shop.sync()).state;
    const good = saved.stream.stream_state;
    const mangle = (change: (value: unknown) => unknown) =>
      JSON.parse(JSON.stringify(good), (key, value) =>
        key === "version" || typeof value === "object" ? value : change(value),
      );
    const damaged = [
      { updated_at: "2099-01-01T00:00:00Z" },
      { ...good, version: 999 },
      mangle(() => ({ junk: true })),
      // Only the times are wrong.
      mangle((value) =>
        typeof value === "number" && value > 1e12
          ? value * 2
          : typeof value === "string"
            ? value.replace(/^2024-/, "2099-").replace(/^17(\d{11})$/, "47$1")
            : value,
      ),
    ];
    for (const stream_state of damaged) {
      const run = await read(shop.config, [{ ...saved, stream: { ...saved.stream, stream_state } }]);
      const said = run.code === 0 ? run.logs : run.errors.map(({ message }) => message);
      expect(said.join("\n"), JSON.stringify(stream_state)).toMatch(/state/i);
      if (run.code === 0) expect(ids(run)).toEqual(range(1, 25));
    }
  });

  test("is ignored by a full refresh", async () => {
    const shop = await connect(filtered);
    await shop.sync();
    const stream = { name: "orders", json_schema: {}, supported_sync_modes: ["full_refresh", "incremental"] };
    const catalog = { streams: [{ stream, sync_mode: "full_refresh", destination_sync_mode: "overwrite" }] };
    expect((await withFiles(["read"], { config: shop.config, state: shop.state, catalog })).records).toHaveLength(25);
  });
});
