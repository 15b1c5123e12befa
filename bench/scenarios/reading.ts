import { count, faster, judged, memoryUnder, percent, seconds, type Scenario } from "../findings.ts";
import { bareLoop, BY_TIME, configFor, pagination, read, sync } from "../highwater.ts";
import type { Contender, Measurement } from "../measure.ts";
import { allPeers, CDK } from "../peers/contenders.ts";

export const BULK_PAGES = { paging: "page", pageSize: 1000 } as const;

export const bulk: Scenario = {
  name: "bulk",
  about: "300,000 rows with no latency, beside the peers and a bare loop",
  async *run(track) {
    const endpoint = await track.serve({ ...BULK_PAGES, rows: track.scaled(300_000) });
    const [ours, undeclared, bare, ...peers] = await track.race(
      await read(configFor(endpoint), endpoint.rows),
      { ...(await read(configFor(endpoint, { incremental: BY_TIME }), endpoint.rows)), name: "Highwater, no order" },
      bareLoop(endpoint),
      ...(await track.peers(() => allPeers(endpoint))),
    );
    const work = `\`read\`, ${count(endpoint.rows)} rows of 600 bytes`;
    const loop = { than: "the bare loop, in CPU", by: "cpuSeconds" } as const;
    const cdk = peers.filter((peer) => peer.name === CDK);
    const ascending = `${work}, ascending`;
    yield { ...faster(ascending, { times: 5, than: "the fastest peer" }, ours, peers), chart: [ours, bare, ...peers] };
    yield faster(ascending, { times: 20, than: "Airbyte's CDK" }, ours, cdk);
    yield faster(ascending, { times: 2, ...loop }, ours, [bare]);
    yield memoryUnder(ascending, 200, ours);
    yield faster(`${work}, order not declared`, { times: 1.5, ...loop }, undeclared, [bare]);
    yield { work: "The mock, serving those rows", figure: `${seconds(ours.mockCpuSeconds)} CPU` };
  },
};

export const idle: Scenario = {
  name: "idle",
  about: "a sync with nothing new",
  async *run(track) {
    const endpoint = await track.serve({ paging: "page", pageSize: 100, rows: 1000, etags: true });
    const resumed = async (first: Contender, next: Contender): Promise<Contender> => ({
      ...next,
      startsFrom: await track.prime(first),
    });
    const config = configFor(endpoint);
    const firstRuns = await track.peers(() => allPeers(endpoint));
    const idlePeers: Contender[] = [];
    for (const [index, peer] of (await track.peers(() => allPeers(endpoint, { isIdle: true }))).entries()) {
      idlePeers.push(await resumed(firstRuns[index]!, peer));
    }
    const [ours, ...peers] = await track.race(
      await resumed(await read(config, endpoint.rows), await read(config, 0)),
      ...idlePeers,
    );
    const work = "`read`, nothing new, server filter";
    yield { ...faster(work, { times: 3, than: "the fastest peer" }, ours, peers), chart: [ours, ...peers] };
    yield judged(work, "at most 2 requests", count(ours.requests), ours.requests <= 2);

    const single = await track.serve({ ...endpoint, paging: "none" });
    const whole = configFor(single, { path: "/orders", incremental: BY_TIME });
    const [onePage] = await track.race(await resumed(await read(whole, single.rows), await read(whole, 0)));
    yield judged("`read`, nothing new, single page", "1 request", count(onePage.requests), onePage.requests === 1);
  },
};

export const requests: Scenario = {
  name: "requests",
  about: "the requests that a full read of 200 pages takes",
  async *run(track) {
    for (const paging of ["page", "offset", "token"] as const) {
      const endpoint = await track.serve({ paging, pageSize: 100, rows: track.scaled(20_000), latencyMs: 2 });
      const variants = {
        ascending: {},
        "order not declared": { incremental: BY_TIME },
        "with a total": {
          incremental: BY_TIME,
          pagination: { ...pagination(endpoint), total: "header:X-Total-Count" },
        },
        "no cursor": { path: "/orders", incremental: { type: "none" } },
      };
      const contenders: Contender[] = [];
      for (const [name, stream] of Object.entries(variants)) {
        contenders.push({ ...(await read(configFor(endpoint, stream), endpoint.rows)), name });
      }
      const runs = await track.race(...contenders);
      const pages = Math.ceil(endpoint.rows / endpoint.pageSize);
      const excess = Math.max(...runs.map((run) => run.requests)) / pages - 1;
      const figure = `${percent(excess)} more: ${runs.map((run) => `${count(run.requests)} ${run.name}`).join(", ")}`;
      yield judged(`\`read\`, ${pages} pages, ${paging} paging`, "at most 15% more requests", figure, excess <= 0.15);
    }
  },
};

export const growth: Scenario = {
  name: "growth",
  about: "ten times the rows: `read` to 3,000,000 and `sync` to 1,000,000",
  isLong: true,
  async *run(track) {
    for (const [name, rows] of [
      ["read", track.scaled(300_000)],
      ["sync", track.scaled(100_000)],
    ] as const) {
      const runs: Measurement[] = [];
      for (const size of [rows, rows * 10]) {
        const config = configFor(await track.serve({ ...BULK_PAGES, rows: size }));
        runs.push(...(await track.race(name === "read" ? await read(config, size) : sync(config, "DuckDB", size))));
      }
      const [small, large] = runs as [Measurement, Measurement];
      const work = `\`${name}\`, ${count(rows)} rows, then ${count(rows * 10)}`;
      const slowdown = large.wallSeconds / small.wallSeconds;
      const time = `${slowdown.toFixed(1)}x: ${seconds(small.wallSeconds)}, then ${seconds(large.wallSeconds)}`;
      yield judged(work, "at most 11x the time", time, slowdown <= 11);
      if (name !== "read") continue;
      const memory = `${count(small.peakMegabytes)} MB, then ${count(large.peakMegabytes)} MB`;
      yield judged(work, "the same memory, within 10%", memory, large.peakMegabytes <= small.peakMegabytes * 1.1);
    }
  },
};
