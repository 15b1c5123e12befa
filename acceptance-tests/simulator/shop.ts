// A plain API and a destination for hand-written histories, played through the built executable.
import { createHash } from "node:crypto";
import { expect } from "vitest";
import { read, type Run, type RunOptions } from "../support/highwater.ts";
import { serve, type Handler, type Reply, type SeenRequest, type TestServer } from "../support/server.ts";

const START_MS = Date.parse("2024-03-01T00:00:00Z");

/** A time some seconds into a day long past. */
export function at(seconds: number): string {
  return new Date(START_MS + seconds * 1000).toISOString().replace(".000", "");
}

export function range(first: number, last: number): number[] {
  return Array.from({ length: last - first + 1 }, (_, index) => first + index);
}

/** Rows 1 to `count`, by default an hour apart, so that only the newest is within the lookback. */
export function orders(count: number, secondsApart = 3600): any[] {
  return range(1, count).map((id) => ({ id, updated_at: at(id * secondsApart) }));
}

export function ids({ records }: Run): any[] {
  return records.map(({ id }) => id).sort((a, b) => a - b);
}

export function tombstones({ records }: Run): any[] {
  return records.filter((row) => row._ab_cdc_deleted_at).map(({ id }) => id);
}

const oldestFirst = (a: any, b: any) => Date.parse(a.updated_at) - Date.parse(b.updated_at) || a.id - b.id;
export const newestFirst = (a: any, b: any) => oldestFirst(b, a);

export interface Listing {
  filter?: ">=" | ">";
  order?: (a: any, b: any) => number;
  /** The largest page that the server gives. */
  cap?: number;
}

/** Answers `since`, `until`, `offset`, `page` and `limit`, with a Link header that counts pages. */
export function list(
  rows: any[],
  { query, url }: SeenRequest,
  { filter, order, cap }: Listing = {},
): Reply & { json: any } {
  const [since, until] = [query.since, query.until].map((bound) => Date.parse(bound ?? ""));
  const matching = rows
    .filter(({ updated_at }) => {
      const time = Date.parse(updated_at);
      return (!query.since || (filter === ">" ? time > since! : time >= since!)) && (!query.until || time <= until!);
    })
    .sort(order ?? oldestFirst);
  const size = Math.min(Number(query.limit ?? 10), cap ?? Infinity);
  const page = Number(query.page ?? 1);
  const offset = Number(query.offset ?? (page - 1) * size);
  const next = new URL(url);
  next.searchParams.set("page", String(page + 1));
  return {
    json: { data: matching.slice(offset, offset + size), total: matching.length },
    headers: !query.offset && offset + size < matching.length ? { link: `<${next.href}>; rel="next"` } : {},
  };
}

export function withEtag(reply: Reply, { headers }: SeenRequest): Reply {
  const etag = `"${createHash("md5").update(JSON.stringify(reply.json)).digest("hex")}"`;
  if (headers["if-none-match"] === etag) return { status: 304, headers: { etag }, body: "" };
  return { ...reply, headers: { ...reply.headers, etag } };
}

export const BY_TIME = { type: "timestamp", field: "updated_at" };
export const ASCENDING = { ...BY_TIME, order: "ascending" };
export const DESCENDING = { ...BY_TIME, order: "descending" };
export const OFFSETS = { type: "offset", param: "offset", size_param: "limit", size: 10 };
export const PAGES = { type: "page", param: "page", size_param: "limit", size: 10 };
export const UNPAGED = { type: "none" };
export const EVERY_SYNC = { type: "reconcile", every: "0s" };

const ORDERS = {
  name: "orders",
  path: "/orders?since={{cursor}}",
  records: "data",
  primary_key: ["id"],
  incremental: BY_TIME,
  pagination: OFFSETS,
};

/** Runs syncs as Airbyte would: it passes each stream's last state back, upserts records and applies tombstones. */
export class Connection {
  state: any[] = [];
  /** The requests of the last sync. */
  requests: SeenRequest[] = [];
  private readonly stored = new Map<string, { stream: string; data: any }>();

  constructor(
    readonly server: TestServer,
    readonly config: any,
  ) {}

  async attempt(options?: RunOptions): Promise<Run> {
    const run = await read(this.config, this.state.length > 0 ? this.state : undefined, options);
    this.requests = this.server.requests.splice(0);
    for (const { record } of run.ofType("RECORD")) {
      const key = JSON.stringify([record.stream, record.data._parent_id, record.data.id]);
      if (record.data._ab_cdc_deleted_at) this.stored.delete(key);
      else this.stored.set(key, record);
    }
    const states = [...this.state, ...run.state];
    this.state = [...new Map(states.map((state) => [state.stream.stream_descriptor.name, state])).values()];
    return run;
  }

  async sync(): Promise<Run> {
    const run = await this.attempt();
    expect({ code: run.code, errors: run.errors, stderr: run.stderr }).toMatchObject({ code: 0, errors: [] });
    return run;
  }

  /** A sync that must fail, with an error that matches. */
  async fails(message: RegExp): Promise<Run> {
    const run = await this.attempt();
    expect(run.errors.map((error) => error.message).join("\n")).toMatch(message);
    expect(run.code).not.toBe(0);
    return run;
  }

  /** Where the contract gives a choice: either these rows arrive within two syncs, or an error names the setting. */
  async deliversOrNames(expected: any[], setting: RegExp): Promise<void> {
    let run = await this.attempt();
    if (run.code === 0 && this.ids().length < expected.length) run = await this.attempt();
    if (run.code === 0) expect(this.ids()).toEqual(expected);
    else expect(run.errors[0]?.message).toMatch(setting);
  }

  rows(stream: string = this.config.streams.at(-1).name): any[] {
    return [...this.stored.values()]
      .flatMap((record) => (record.stream === stream ? [record.data] : []))
      .sort((a, b) => a.id - b.id);
  }

  ids(stream?: string): any[] {
    return this.rows(stream).map(({ id }) => id);
  }
}

/** Connects to a new server. Each stream is given as its differences from `ORDERS`. */
export async function connect(
  handler: Handler,
  streams: object | object[] = {},
  config: object = {},
): Promise<Connection> {
  const server = await serve(handler);
  return new Connection(server, {
    base_url: server.url,
    streams: [streams].flat().map((stream) => ({ ...ORDERS, ...stream })),
    ...config,
  });
}
