import { isDeepStrictEqual } from "node:util";
import { describeCursor } from "../../../connector/src/engine/state.ts";
import type { StreamSummary } from "../runs/memory.ts";
import { MAX_COLUMNS } from "../runs/record-table.ts";
import type { Run, StreamRun } from "../runs/run.ts";
import { schemaFields } from "../runs/schema.ts";
import { ACTION_NAMES, count, duration, moment, number } from "../wording.ts";
import type { Notice, Results, StateText } from "./protocol.ts";

const MAX_STATE_LENGTH = 20_000;
const LONG_VALUE = 160;

/** Lists of hashes run to megabytes, and say nothing to a reader. */
function abridge(_key: string, value: unknown): unknown {
  if (typeof value === "string" && value.length > LONG_VALUE) {
    return `${value.slice(0, 32)}… (${count(value.length, "character")})`;
  }
  return value;
}

function stateText(state: unknown, mask: (text: string) => string): StateText | undefined {
  if (state === undefined) return undefined;
  const cursor = describeCursor(state);
  const json = JSON.stringify(state, (key, value) => abridge(key, typeof value === "string" ? mask(value) : value), 2);
  return {
    cursor: cursor && mask(cursor),
    json: json.length > MAX_STATE_LENGTH ? `${json.slice(0, MAX_STATE_LENGTH)}…` : json,
  };
}

function summaryOf(run: Run, part: StreamRun): string {
  const status = run.statusOf(part);
  const name = ACTION_NAMES[run.action];
  const elapsed = duration(run.durationMs);
  if (run.action === "check" || run.action === "discover") {
    return status === "running" ? `${name}…` : `${name} ${status} in ${elapsed}`;
  }
  const records = count(part.records, "record");
  if (status === "running") return `${name}: ${records} so far`;
  if (status !== "succeeded") return `${name} ${status} after ${records}`;
  return `${name}: ${part.isComplete ? records : `the first ${records}`} in ${elapsed}`;
}

/** The panel's heading already names the stream. */
function withoutName(notice: Notice, stream: string): Notice {
  const { text } = notice;
  const prefix = `Stream "${stream}": `;
  const rest = text.slice(prefix.length);
  return {
    ...notice,
    text: text.startsWith(prefix) ? rest.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase()) : text,
  };
}

function limitNotices(run: Run, part: StreamRun): Notice[] {
  const { table, records, isComplete } = part;
  const isCapped = run.action.startsWith("preview") && !isComplete && run.statusOf(part) === "succeeded";
  const texts = [
    isCapped && `This preview is capped at ${count(records, "record")}, and there are more. Nothing was saved.`,
    table.size < records && `The grid holds the first ${number(table.size)} records.`,
    table.hasHiddenColumns && `The grid has the first ${MAX_COLUMNS} fields. Open a record to see them all.`,
  ];
  return texts.filter((text) => text !== false).map((text) => ({ level: "info", text }));
}

export function resultsOf(run: Run, stream: string, remembered: StreamSummary): Results {
  const part = run.streams.get(stream)!;
  const mask = (text: string): string => run.mask(text);
  const isSchemaPending = run.isRunning || remembered.schema.length === 0;
  return {
    id: `${run.id} ${stream}`,
    action: run.action,
    status: run.statusOf(part),
    stream,
    streams: [...run.streams.keys()],
    summary: summaryOf(run, part),
    notices: [...part.notices.map((notice) => withoutName(notice, stream)), ...limitNotices(run, part)],
    records: { count: part.records, kept: part.table.size, columns: part.table.columns() },
    schema: isSchemaPending ? schemaFields(run, part) : remembered.schema,
    requests: { count: part.requestCount, latest: part.requests, stops: [...part.stops] },
    state: {
      before: stateText(part.stateBefore, mask),
      after: stateText(part.stateAfter, mask),
      isUnused: !part.isIncremental,
      isUnchanged: part.stateAfter !== undefined && isDeepStrictEqual(part.stateBefore, part.stateAfter),
    },
    reads: remembered.reads,
  };
}

export function rememberedResults(stream: string, { schema, reads, hasState, cursor }: StreamSummary): Results {
  const last = reads.at(-1);
  const summary = !last ? "Not read yet" : hasState ? `Last read ${moment(last.startedAt)}` : "No state is saved";
  return {
    id: stream,
    status: "idle",
    stream,
    streams: [stream],
    summary,
    notices: [],
    records: { count: 0, kept: 0, columns: [] },
    schema,
    requests: { count: 0, latest: [], stops: [] },
    state: { before: hasState ? { cursor } : undefined },
    reads,
  };
}
