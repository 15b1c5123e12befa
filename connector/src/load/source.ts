// Which server a table's rows came from, and in answer to which question.
import { parseOffset } from "../config/duration.ts";
import { parametersOf } from "../config/query.ts";
import type { Settings, Stream } from "../config/settings.ts";
import { feedListsAll, streamColumns } from "../engine/columns.ts";
import type { SavedState } from "../engine/events.ts";
import { columnsBehind, isOtherViewpoint, viewpointHashOf } from "../engine/fingerprint.ts";
import { emptyState } from "../engine/state.ts";
import { streamError } from "../errors.ts";
import { isSizeParameter } from "../pages/page-size.ts";
import { shortHash } from "./sql.ts";

/** A time that moves with the clock is kept as it is written. */
interface Bounds {
  start?: string | number;
  end?: string | number;
}

export interface Source {
  origin: string;
  /** A hash of the settings that decide which of the server's rows are in sight. */
  question: string;
  /** A hash of the credentials that may do so too. */
  viewpoint?: string;
  /** For each stream above a child that every read replaces, which would lose the rows of parents out of bounds. */
  parentBounds?: Bounds[];
  /** Some rows came in answer to an earlier question, so a row that a read lacks may still exist. */
  isMixed?: boolean;
}

/** The engine's hash of a request leaves out secrets and page sizes. It gets here only what selects rows. */
function questionOf(stream: Stream): unknown {
  const { parent, pagination } = stream;
  const request = emptyState({
    ...stream,
    url: stream.url.replace(/^\w+:\/\/[^/?]*/, "http://origin"),
    primaryKey: [],
    columns: [],
    pagination: { type: "none", in: "query", sizeParam: pagination.sizeParam },
    incremental: { type: "none" },
    deletes: { type: "none" },
    parent: undefined,
  });
  const lists = parent?.lists.map(({ name, values }) => [name, values.toSorted()]);
  // Where there is no second page, a page size decides how many rows are in sight.
  const sizes = pagination.type === "none" ? parametersOf(stream.url).filter(({ name }) => isSizeParameter(name)) : [];
  const tested = columnsBehind(stream, [stream.where?.field]).map(({ name, from, value }) => [name, from, value]);
  return [request.query, stream.where, parent?.stream && questionOf(parent.stream), lists, ...sizes, ...tested];
}

function boundsAbove({ parent }: Stream): Bounds[] {
  if (!parent?.stream) return [];
  const { incremental: it } = parent.stream;
  const own: Bounds =
    it.type === "timestamp"
      ? { start: it.relativeStart ?? it.startMs, end: it.relativeEnd ?? it.endMs }
      : { start: it.type === "id" && it.start !== undefined ? Number(it.start) : undefined };
  return [own, ...boundsAbove(parent.stream)];
}

function isNarrowed(before: Bounds[] = [], now: Bounds[] = []): boolean {
  const nowMs = Date.now();
  const valueOf = (bound: string | number): number => (typeof bound === "string" ? nowMs + parseOffset(bound)! : bound);
  return before.some(({ start = -Infinity, end = Infinity }, level) => {
    const { start: newStart = -Infinity, end: newEnd = Infinity } = now[level] ?? {};
    return valueOf(newStart) > valueOf(start) || valueOf(newEnd) < valueOf(end);
  });
}

export function sourceOf({ baseUrl }: Settings, stream: Stream): Source {
  const isReplacedChild = stream.parent?.stream && streamColumns(stream).cursor === undefined;
  return {
    origin: new URL(baseUrl).origin,
    question: shortHash(JSON.stringify(questionOf(stream))),
    viewpoint: viewpointHashOf(stream),
    parentBounds: isReplacedChild ? boundsAbove(stream) : undefined,
  };
}

/** Whether a stored row may be absent from a whole read only for its age. */
export function isBounded(stream: Stream): boolean {
  const { incremental } = stream;
  if (incremental.type === "timestamp") return (incremental.startMs ?? incremental.endMs) !== undefined;
  if (incremental.type === "id") return (incremental.start ?? incremental.end) !== undefined;
  return incremental.type === "token" && !feedListsAll(stream);
}

interface Stored {
  /** Absent for a table from a release that did not record it. */
  source: Source | undefined;
  state: SavedState | null | undefined;
}

/** A state holds one hash of the origin and the request together, which tells only that something has changed. */
function isForOtherRequest(stream: Stream, state: Stored["state"]): boolean {
  return state?.query !== undefined && state.query !== emptyState(stream).query;
}

/** Tells whether a table of ours is now asked another question. Refuses another origin, unless the API has `moved`. */
export function asksAnew(stream: Stream, now: Source, stored: Stored, moved: boolean): boolean {
  const refuse = (problem: string): never => {
    const remedy =
      "If it is the same API, sync once with --moved. To replace the table, use --full; to keep both, sync to another target.";
    throw streamError("config_error", stream.name, `${problem} Nothing was written. ${remedy}`);
  };
  const { source } = stored;
  if (source) {
    if (source.origin !== now.origin && !moved) {
      refuse(`its table holds rows from ${source.origin}, but "base_url" now points at ${now.origin}.`);
    }
    return (
      source.question !== now.question ||
      isOtherViewpoint(source.viewpoint, now.viewpoint) ||
      isNarrowed(source.parentBounds, now.parentBounds)
    );
  }
  if (!isForOtherRequest(stream, stored.state)) return false;
  return (
    moved ||
    refuse(
      `its request or its "base_url" has changed, and its table is too old to tell whether its rows came from ${now.origin}.`,
    )
  );
}
