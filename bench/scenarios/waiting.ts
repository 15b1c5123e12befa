import { count, faster, judged, percent, seconds, type Scenario } from "../findings.ts";
import { configFor, read } from "../highwater.ts";
import type { Measurement } from "../measure.ts";
import { CHILDREN_PER_PARENT } from "../mock/api.ts";
import { allPeers, cdk, dlt } from "../peers/contenders.ts";

const SLOW_API = { pageSize: 100, latencyMs: 50 };
const DEFAULT_CONCURRENCY = 4;
const WINDOWS = 20;

const describe = (rows: number, paging: string, skewed: boolean): string =>
  `\`read\`, ${count(rows / SLOW_API.pageSize)} pages at 50 ms, ${paging} paging, ${skewed ? "skewed" : "even"} times`;

export const latency: Scenario = {
  name: "latency",
  about: "200 pages at 50 ms a request, with default settings",
  async *run(track) {
    const rows = track.scaled(20_000);
    for (const paging of ["page", "offset", "token"] as const) {
      const peers: Measurement[] = [];
      for (const skewed of [false, true]) {
        const endpoint = await track.serve({ ...SLOW_API, paging, rows, skewed });
        // A peer that reads one page after another makes the same requests whatever the times.
        const rivals = skewed ? [] : await track.peers(() => allPeers(endpoint));
        const [ours, ...measured] = await track.race(await read(configFor(endpoint), rows), ...rivals);
        peers.push(...measured);
        const finding = faster(describe(rows, paging, skewed), { times: 3, than: "any peer's default" }, ours, peers);
        yield paging === "page" && !skewed ? { ...finding, chart: [ours, ...peers] } : finding;
      }
    }
  },
};

export const windows: Scenario = {
  name: "windows",
  about: "the same at concurrency 20, beside peers given 20 hand-split windows",
  async *run(track) {
    const rows = track.scaled(20_000);
    for (const paging of ["page", "offset", "token"] as const) {
      for (const skewed of [false, true]) {
        const endpoint = await track.serve({ ...SLOW_API, paging, rows, skewed });
        const [ours, ...peers] = await track.race(
          await read({ ...configFor(endpoint), limits: { concurrency: WINDOWS } }, rows),
          ...(await track.peers(() => [cdk, dlt].map((peer) => peer(endpoint, { windows: WINDOWS })))),
        );
        const work = `${describe(rows, paging, skewed)}, concurrency ${WINDOWS}`;
        const finding = faster(work, { times: 2, than: `the best peer with ${WINDOWS} windows` }, ours, peers);
        yield paging === "page" && !skewed ? { ...finding, chart: [ours, ...peers] } : finding;
      }
    }
  },
};

export const children: Scenario = {
  name: "children",
  about: "2,000 parents with children, at 50 ms a request",
  async *run(track) {
    const endpoint = await track.serve({ ...SLOW_API, paging: "page", rows: track.scaled(2000) });
    const shipments = {
      name: "shipments",
      path: "/orders/{{parent.id}}/shipments",
      parent: { stream: "orders" },
      records: "data",
      primary_key: ["id"],
    };
    const config = configFor(endpoint);
    config.streams.push(shipments);
    for (const concurrency of [DEFAULT_CONCURRENCY, WINDOWS]) {
      const records = endpoint.rows * (1 + CHILDREN_PER_PARENT);
      const [ours] = await track.race(await read({ ...config, limits: { concurrency } }, records));
      const fewestRequests = endpoint.rows + Math.ceil(endpoint.rows / endpoint.pageSize);
      const limitSeconds = (fewestRequests * SLOW_API.latencyMs) / 1000 / concurrency;
      const excess = ours.wallSeconds / limitSeconds - 1;
      yield judged(
        `\`read\`, ${count(endpoint.rows)} parents with children at 50 ms, concurrency ${concurrency}`,
        "within 20% of the limit that latency sets",
        `${percent(excess)} over: ${seconds(ours.wallSeconds)}; the limit ${seconds(limitSeconds)}`,
        excess <= 0.2,
      );
    }
  },
};
