import type { ChildProcess } from "node:child_process";
import { describe, expect, test } from "vitest";
import { ASCENDING, at, BY_TIME, connect, ids, list, OFFSETS, orders, range, UNPAGED } from "./simulator/shop.ts";
import { read, withFiles } from "./support/highwater.ts";
import type { SeenRequest } from "./support/server.ts";

/** Lists rows 1 to `count`, a minute apart, without building them all. */
function ascendingList(count: number, { query }: SeenRequest) {
  const minuteOf = (time: string) => (Date.parse(time) - Date.parse(at(0))) / 60_000;
  const first = Math.max(1, query.since ? Math.ceil(minuteOf(query.since)) : 1) + Number(query.offset ?? 0);
  const last = Math.min(count, first + Number(query.limit) - 1);
  return range(first, Math.max(last, first - 1)).map((id) => ({ id, updated_at: at(id * 60) }));
}

describe("when the process dies", () => {
  const BULK = { incremental: ASCENDING, pagination: { ...OFFSETS, size: 1000 } };

  test("an ascending stream has checkpointed every 10,000 rows, and resumes without reading them again", async () => {
    let served = 0;
    const shop = await connect((request) => {
      const data = ascendingList(50_000, request);
      served += data.length;
      return { json: { data } };
    }, BULK);
    const killAt25000 = (child: ChildProcess) => {
      let lines = 0;
      child.stdout!.on(
        "data",
        (chunk) => (lines += String(chunk).split("\n").length - 1) > 25_000 && child.kill("SIGKILL"),
      );
    };
    const killed = await shop.attempt({ onSpawn: killAt25000 });
    const types = killed.messages.map(({ type }) => (type === "RECORD" ? "r" : type === "STATE" ? "|" : "")).join("");
    const stretches = types.split("|").map(({ length }) => length);
    expect(Math.max(...stretches)).toBeLessThanOrEqual(10_000);

    const committed = killed.records.slice(0, killed.records.length - stretches.at(-1)!).map(({ id }) => id);
    served = 0;
    const resumed = ids(await shop.sync());
    expect(new Set([...committed, ...resumed]).size).toBe(50_000);
    expect(committed.length + resumed.length).toBe(50_000);
    expect(served).toBeLessThan(resumed.length * 1.25);
  });

  test("a slow ascending stream checkpoints within ten seconds", async () => {
    const shop = await connect(
      async (request) => {
        await new Promise((resolve) => setTimeout(resolve, 500));
        return { json: { data: ascendingList(5000, request) } };
      },
      { incremental: ASCENDING },
      { limits: { concurrency: 1 } },
    );
    const run = await shop.attempt({
      onSpawn: (child) =>
        child.stdout!.on("data", (chunk) => String(chunk).includes('"STATE"') && child.kill("SIGKILL")),
    });
    expect(run.state).toHaveLength(1);
    expect(shop.requests.length).toBeLessThanOrEqual(22);
  });

  test("SIGTERM ends with a state that covers the rows delivered, even while a request hangs", async () => {
    let child: ChildProcess;
    let stopAt = 8;
    const shop = await connect(
      (request) => {
        if (shop.server.requests.length === stopAt) return void child.kill("SIGTERM");
        return list(orders(200), request);
      },
      { incremental: ASCENDING },
      { limits: { concurrency: 1 } },
    );
    const stopped = await shop.attempt({ onSpawn: (spawned) => (child = spawned) });
    expect(stopped.code).not.toBe(0);
    expect(stopped.state).toHaveLength(1);
    stopAt = 0;
    const resumed = await shop.sync();
    expect(shop.ids()).toEqual(range(1, 200));
    expect(resumed.records.length).toBeLessThan(170);
  });
});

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

describe("a huge stream", () => {
  test("keeps its state under 256 KB when 60,000 rows tie, loses none, and stops repeating them in time", async () => {
    const rows = orders(60_000, 0);
    let clock = 10;
    const shop = await connect(
      ({ query }) => ({
        json: { data: query.since && query.since > at(0) ? [] : rows },
        headers: { date: new Date(at(clock)).toUTCString() },
      }),
      { pagination: UNPAGED },
    );
    await shop.sync();
    expect(JSON.stringify(shop.state).length).toBeLessThan(256_000);
    rows.push({ id: 0, updated_at: at(0) });
    clock = 3600;
    expect(ids(await shop.sync())[0]).toBe(0);
    clock = 7200;
    expect((await shop.sync()).records.length).toBe(0);
  });

  test("streams 400,000 rows through a 48 MB heap", async () => {
    const shop = await connect((request) => ({ json: { data: ascendingList(400_000, request) } }), {
      pagination: { ...OFFSETS, size: 2000 },
    });
    const run = await read(shop.config, undefined, { env: { NODE_OPTIONS: "--max-old-space-size=48" } });
    expect([run.code, run.stdout.split('"RECORD"').length - 1]).toEqual([0, 400_000]);
  });

  test("holds 100,000 UUIDs in a snapshot, written once and in a line under 20 MB", async () => {
    const rows: any[] = range(1, 100_000).map(() => ({ id: crypto.randomUUID() }));
    const shop = await connect(
      ({ query }) => ({ json: { data: rows.slice(Number(query.offset ?? 0)).slice(0, Number(query.limit)) } }),
      {
        path: "/orders",
        incremental: { type: "snapshot" },
        pagination: { ...OFFSETS, size: 5000 },
        deletes: { type: "reconcile", every: "0s" },
      },
    );
    const states = (await read(shop.config)).stdout.split("\n").filter((line) => line.includes('"STATE"'));
    expect(states).toHaveLength(1);
    expect(states[0]!.length).toBeLessThan(20_000_000);
    shop.state = [JSON.parse(states[0]!).state];
    const [gone] = rows.splice(70_000, 1);
    rows[5].status = "paid";
    expect((await shop.sync()).records).toMatchObject([rows[5], { ...gone, _ab_cdc_deleted_at: expect.any(String) }]);
  });
});
