import { setMaxListeners } from "node:events";
import type { Stream } from "../config/settings.ts";
import { parseOffset } from "../config/duration.ts";
import { parseInstant } from "../config/time.ts";
import { tooBusy } from "../cover/failures.ts";
import { streamError } from "../errors.ts";
import type { Source } from "../pages/source.ts";
import { scaleOf } from "../progress/cursor.ts";
import { Backfill } from "./backfill.ts";
import type { ReadContext, ReadEvent, ReadRequest } from "./events.ts";
import { readSinceLast } from "./moving-start.ts";
import { openSource } from "./open-source.ts";
import { readPass, type PartitionPlan } from "./pass.ts";
import { isMarkedDeleted, RecordMaker } from "./records.ts";
import { wantedRows } from "./seen.ts";
import { emptyState, openState, sealed, type StreamState } from "./state.ts";

async function* readWhole(source: Source, signal: AbortSignal, backfill?: Backfill): AsyncGenerator<ReadEvent> {
  const { scale, stream } = source;
  const maker = new RecordMaker(source);
  // The next read gets a row that slips past a parent's lone page, and proving each would cost half as many requests again.
  const owesProof = (isLonePage: boolean): boolean => !isLonePage || !stream.parent;
  const plan: PartitionPlan = { floor: scale?.start, until: scale?.end, hasNews: () => true, owesProof };
  for await (const { partition, event } of readPass(source, { plan: () => plan }, signal)) {
    signal.throwIfAborted();
    // No later sync goes on from here, and a destination may replace its table with these rows.
    if (event.kind === "end" && event.end === "spent") throw tooBusy(stream);
    if (event.kind !== "rows") continue;
    const rows = wantedRows(source, event);
    maker.requireKeys(rows);
    const live = stream.deletes.type === "marker" ? rows.filter((row) => !isMarkedDeleted(source, row)) : rows;
    const records = maker.records(backfill?.take(partition, live) ?? live, partition.parentId);
    if (records.length > 0) yield { kind: "records", records, total: stream.parent ? undefined : event.page.total };
    if (backfill) yield* backfill.checkpoint(false);
  }
}

async function* readRange(context: ReadContext, request: ReadRequest): AsyncGenerator<ReadEvent> {
  const source = await openSource(context, withRange(request.stream, request.range!));
  const backfill = new Backfill(source, request);
  try {
    yield* readWhole(source, context.signal, backfill);
  } finally {
    yield* backfill.checkpoint(true);
  }
}

function parseTime(text: string, zone: string): number | undefined {
  const offsetMs = parseOffset(text);
  // A bare year or day would be read as seconds since 1970.
  return offsetMs !== undefined
    ? Date.now() + offsetMs
    : /^\d{1,8}$/.test(text)
      ? undefined
      : parseInstant(text, { zone });
}

/** The stream with a range in place of its `start` and `end`. */
function withRange(stream: Stream, { since, until }: NonNullable<ReadRequest["range"]>): Stream {
  const { incremental, name } = stream;
  const parse = (option: string, text: string | undefined): number | bigint | undefined => {
    if (text === undefined) return undefined;
    const cursor =
      incremental.type === "timestamp" ? parseTime(text, incremental.timezone) : scaleOf(incremental)?.fromText(text);
    const example = incremental.type === "timestamp" ? "a time, such as 2026-01-31T00:00:00Z" : "a whole number";
    if (cursor === undefined)
      throw streamError("config_error", name, `${option} must be ${example}, but is ${JSON.stringify(text)}.`);
    return cursor;
  };
  const [start, end] = [parse("--since", since), parse("--until", until)];
  if (start! > end!) throw streamError("config_error", name, "--since lies after --until.");
  if (incremental.type === "id")
    return {
      ...stream,
      incremental: { ...incremental, start: start?.toString() ?? incremental.start, end: end?.toString() },
    };
  if (incremental.type !== "timestamp") return stream;
  return {
    ...stream,
    incremental: {
      ...incremental,
      startMs: (start as number | undefined) ?? incremental.startMs,
      endMs: end as number | undefined,
    },
  };
}

export async function* readStream(context: ReadContext, request: ReadRequest): AsyncGenerator<ReadEvent> {
  const { signal, reporter } = context;
  // Every request in flight listens, and Node would warn of a leak past ten.
  setMaxListeners(0, signal);
  const { stream } = request;
  if (request.range) return yield* readRange(context, request);
  const hasNothingToRemember = stream.incremental.type === "none" && stream.deletes.type !== "reconcile";
  if (request.fullRefresh || hasNothingToRemember) {
    yield* readWhole(await openSource(context, stream), signal);
    return yield { kind: "checkpoint", state: sealed(emptyState(stream)) };
  }
  const opened = openState(stream, request.state);
  if (opened.fault) {
    reporter.log("WARN", `Stream "${stream.name}": ${opened.fault}, so every row is read again from the start.`);
    yield { kind: "reread" };
  }
  for (let next: StreamState | undefined = opened.state; next;) next = yield* readSinceLast(context, request, next);
}
