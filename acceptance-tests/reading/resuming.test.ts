import type { ChildProcess } from "node:child_process";
import { describe, expect, test } from "vitest";
import { read } from "../support/highwater.ts";
import { connectPaged, EXACT } from "../support/paged-api.ts";
import {
  ASCENDING,
  ascendingList,
  BY_TIME,
  connect,
  DESCENDING,
  ids,
  list,
  OFFSETS,
  orders,
  PAGES,
  range,
  UNFILTERED,
  UNPAGED,
} from "../support/shop.ts";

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

  /** The state and the rows of a read up to its first checkpoint of the last stream that follows so many rows. */
  async function upToCheckpoint(shop: Awaited<ReturnType<typeof connect>>, rowCount: number) {
    const { name } = shop.config.streams.at(-1);
    let count = 0;
    for (const { record, state } of (await shop.sync()).messages) {
      if (record?.stream === name) count += 1;
      if (state?.stream.stream_descriptor.name === name && count >= rowCount) return { count, state: [state] };
    }
    return expect.unreachable("No such checkpoint came.");
  }

  test("the first checkpoint of large pages is proven, so a delete behind it repeats no more than a page", async () => {
    const rows = orders(32_000, 60);
    const shop = await connect((request) => ({ json: { data: list(rows, request).json.data } }), {
      incremental: ASCENDING,
      pagination: { ...PAGES, size: 500 },
    });
    const { count, state } = await upToCheckpoint(shop, 1);
    rows.splice(100, 1);
    shop.state = state;
    expect(count + (await shop.sync()).records.length).toBeLessThanOrEqual(32_500);
  });

  test("a checkpoint covers most of what parents that are read side by side have delivered", async () => {
    const children = orders(9001, 60);
    const shop = await connect(
      (request) => ({
        json: { data: request.url.pathname === "/orders" ? orders(3) : list(children, request).json.data },
      }),
      [
        { pagination: UNPAGED },
        {
          name: "refunds",
          path: "/orders/{{parent.id}}?since={{cursor}}",
          parent: { stream: "orders" },
          incremental: ASCENDING,
          pagination: { ...PAGES, size: 250 },
        },
      ],
    );
    const { count, state } = await upToCheckpoint(shop, 15_000);
    shop.state = state;
    expect(count + (await shop.sync()).records.length).toBeLessThanOrEqual(3 * (9001 + 2500));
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

test("a backfill of rows too dense to remember resumes where it stopped", async () => {
  const startMs = Date.now() - 60_000;
  const rows = range(1, 32_000).map((id) => ({ id, updated_at: new Date(startMs + id).toISOString() }));
  const dense = ({ query }: any) => {
    const from = Math.max(0, Date.parse(query.since ?? "") - startMs - 1 || 0) + Number(query.offset);
    return { json: { data: rows.slice(from, from + 1000) } };
  };
  const shop = await connect(dense, { incremental: ASCENDING, pagination: { ...OFFSETS, size: 1000 } });
  const { messages } = await shop.sync();
  const third = messages.filter(({ type }) => type === "STATE")[2];
  const covered = messages.slice(0, messages.indexOf(third)).filter(({ type }) => type === "RECORD").length;
  const resumed = await read(shop.config, [third.state]);
  expect(ids(resumed)).toEqual(range(covered + 1, 32_000));
  // The part that the resumed sync passed over is still owed a second look.
  shop.server.requests.length = 0;
  await read(shop.config, resumed.state);
  expect(Date.parse(shop.server.requests[0]!.query.since!)).toBeLessThan(startMs);
});

test.each([
  ["newest first", DESCENDING],
  ["in no declared order", BY_TIME],
])("a long read that is %s resumes from a checkpoint, without starting over", async (_, incremental) => {
  const shop = await connectPaged(
    orders(24_000, 60).reverse(),
    "offsets",
    { size: 1000, total: EXACT },
    { incremental },
  );
  const { messages } = await shop.sync();
  const checkpoint = messages.findIndex(({ type }) => type === "STATE");
  const kept = messages.slice(0, checkpoint).flatMap(({ record }) => record?.data.id ?? []);
  expect(kept.length).toBeLessThan(24_000);
  shop.state = [messages[checkpoint].state];
  const resumed = ids(await shop.sync());
  expect(new Set([...kept, ...resumed]).size).toBe(24_000);
  expect(resumed.length).toBeLessThan(24_000 - kept.length / 2);
});

describe("a log without a key", () => {
  const LOG = {
    path: "/orders?from={{cursor}}",
    primary_key: undefined,
    incremental: { type: "id", field: "id", order: "ascending" },
    pagination: { ...OFFSETS, size: 500 },
  };
  async function connectLog(count: number, failsFrom = Infinity) {
    const log = { ids: range(1, count), failsFrom };
    const shop = await connect(
      ({ query }) => {
        const data = log.ids
          .filter((id) => id >= Number(query.from ?? 0))
          .slice(Number(query.offset))
          .slice(0, 500);
        return data[0] === log.failsFrom ? { status: 500 } : { json: { data: data.map((id) => ({ id })) } };
      },
      LOG,
      { limits: { max_retries: 0 } },
    );
    return { shop, log };
  }

  test("repeats no row when it has grown since a checkpoint", async () => {
    const { shop, log } = await connectLog(14_200);
    const { messages } = await shop.sync();
    const checkpoint = messages.findIndex(({ type }) => type === "STATE");
    const keptCount = messages.slice(0, checkpoint).filter(({ record }) => record).length;
    log.ids = range(1, 16_000);
    expect(ids(await read(shop.config, [messages[checkpoint].state]))).toEqual(range(keptCount + 1, 16_000));
  });

  test("repeats no row when it has shifted since a failure, and must be read from what was proven", async () => {
    const { shop, log } = await connectLog(6200, 3501);
    const failed = await shop.attempt();
    expect(ids(failed)).toEqual(range(1, 3500));
    Object.assign(log, { ids: range(2, 6200), failsFrom: Infinity });
    expect(ids(await read(shop.config, failed.state))).toEqual(range(3501, 6200));
  });
});

test("a resumed read does not raise the floor past rows that the interrupted one had not proven", async () => {
  const rows = orders(200);
  const deletesAt = new Set(["27", "90"]);
  let failsAt = ["135", "136"];
  const shop = await connect(
    (request) => {
      if (failsAt.includes(request.query.offset!)) return { status: 500 };
      if (deletesAt.delete(request.query.offset!)) rows.splice(0, 3);
      return list(rows, request);
    },
    { ...UNFILTERED, incremental: ASCENDING },
    { limits: { max_retries: 0, concurrency: 1 } },
  );
  await shop.fails(/500/);
  failsAt = ["54", "55"];
  await shop.fails(/500/);
  failsAt = [];
  await shop.sync();
  expect(shop.ids()).toEqual(range(1, 200));
});

test("a read goes on although its place now lies past the end, where the server repeats its last page", async () => {
  const rows = orders(100);
  let isFailing = true;
  const shop = await connect(
    (request) => {
      const offset = Number(request.query.offset);
      if (isFailing && offset > 60) return { status: 503 };
      return { json: { data: offset < rows.length ? rows.slice(offset, offset + 10) : rows.slice(-10) } };
    },
    UNFILTERED,
    { limits: { max_retries: 0 } },
  );
  await shop.fails(/503/);
  isFailing = false;
  rows.splice(28);
  await shop.sync();
  expect(shop.requests.length).toBeLessThan(30);
});
