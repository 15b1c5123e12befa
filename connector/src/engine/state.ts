// The stored form of a stream's progress.
import { deflateRawSync, inflateRawSync } from "node:zlib";
import type { Stream } from "../config/settings.ts";
import { SavedKeys, type KeyText } from "../progress/saved-keys.ts";
import { streamError } from "../errors.ts";
import type { ServerFacts } from "../pages/facts.ts";
import type { PageMemo } from "../pages/page.ts";
import type { SavedNewest } from "../progress/newest.ts";
import { hashText } from "../records/hash.ts";
import type { SavedBookmark } from "./bookmark.ts";
import { holdsKeys } from "./columns.ts";
import type { SavedState } from "./events.ts";
import { fingerprintOf, isOtherViewpoint, keysFingerprintOf, viewpointHashOf } from "./fingerprint.ts";
import { fromVersion1 } from "./migrate.ts";

const VERSION = 2;

export type StreamState = {
  version: number;
  /** A hash of the settings that decide which rows exist. */
  query: string;
  /** Beside a key table: a hash of those settings that decide which keys are listed. */
  keysQuery?: string;
  /** A hash of the user name, and of any filter that is named like a credential. */
  viewpoint?: string;
  /** The highest id or time seen. */
  cursor?: string;
  /** Under an `id` cursor with `reconcile`: what `cursor` was before it last rose. The rows above it are the newest. */
  priorCursor?: string;
  /** Where the next read starts: the floor of an `id` or `timestamp` cursor, or a token. */
  position?: string;
  /** The same for each parent, packed. */
  parents?: string;
  /** The packed hashes of the rows at or above the floor. */
  hashes?: string;
  /** The packed marks of the rows that are marked as deleted, in a list without a filter. */
  marked?: string;
  newest?: SavedNewest;
  table?: SavedKeys | KeyText;
  /** Under a relative `start`: the time from which the next read owes rows, however late it comes. */
  owedFromMs?: number;
  /** When the last complete scan began. */
  reconciledMs?: number;
  /** The keys that the last scan lacked, but could not show to be gone, one a line. */
  suspects?: string;
  suspectedMs?: number;
  /** Under an `end`: no known row had been edited past it by this time. */
  sightedMs?: number;
  /** The last scan could not read the changes under the filter, so no scan is due until a read has. */
  owesChanges?: boolean;
  /** The key of each list's last row at the last scan, one a line. */
  lastKeys?: string;
  /** A hash of the settings that listed the parents at the last scan. */
  parentQuery?: string;
  /** The last `_ab_cdc_cursor`. */
  sequence?: number;
  /** The position rests on the order of a list that was not read to its end. */
  isPartial?: boolean;
  resume?: Resume;
  /** The declared order that rows have contradicted. */
  refutedOrder?: string;
  /** A hash of the positions: one that was altered could skip rows. */
  seal?: string;
  /** These can be found out again. */
  hints?: { facts?: Partial<ServerFacts>; verifiedOrder?: string; lastReadMs?: number; pages?: PageMemo[] };
};

/** What a complete scan leaves for the next. */
export type ScanFindings = Pick<StreamState, "suspects" | "suspectedMs" | "sightedMs" | "owesChanges" | "lastKeys">;

/** The fields that only a complete scan changes. */
export function lastScanOf(state: StreamState): Partial<StreamState> {
  const { reconciledMs, suspects, suspectedMs, sightedMs, lastKeys, parentQuery } = state;
  return { reconciledMs, suspects, suspectedMs, sightedMs, lastKeys, parentQuery };
}

/** What a sync needs to finish a read that was interrupted. */
export interface Resume {
  bookmark?: SavedBookmark;
  /** The partition that the bookmark lies in, and its highest cursor so far. */
  partition?: string;
  highest?: string;
  isScan: boolean;
  /** Which of the table's keys the scan has met. Absent if the read is not meant to meet them all. */
  met?: string;
  /** The time that the read's `{{cursor_end}}` and `{{now}}` stand for. */
  endMs: number;
  /** The highest floor that finishing the read may save. Empty text holds the floor where it is. */
  ceiling?: string;
  /** Where late rows may since have appeared behind the bookmark, in an ascending list. */
  lateFrom?: string;
  /** The sync token that the read has been given so far. */
  token?: string;
  /** Set once a quota has cut the read off, so that each run can prove what it reads. */
  stretchPages?: number;
}

export interface SavedParent {
  position?: string;
  version?: string;
  /** Stands in for the hashes of the ids at or above the floor. */
  digest?: string;
  /** An interrupted read has covered this parent already. */
  isDone?: boolean;
}

const TYPES: Record<keyof StreamState, string> = {
  version: "number",
  query: "string",
  keysQuery: "string",
  viewpoint: "string",
  cursor: "string",
  priorCursor: "string",
  position: "string",
  parents: "string",
  hashes: "string",
  marked: "string",
  newest: "object",
  table: "object",
  owedFromMs: "number",
  reconciledMs: "number",
  sequence: "number",
  isPartial: "boolean",
  resume: "object",
  suspects: "string",
  suspectedMs: "number",
  sightedMs: "number",
  owesChanges: "boolean",
  lastKeys: "string",
  parentQuery: "string",
  refutedOrder: "string",
  seal: "string",
  hints: "object",
};

export function emptyState(stream: Stream): StreamState {
  const keysQuery = holdsKeys(stream) ? keysFingerprintOf(stream) : undefined;
  return { version: VERSION, query: fingerprintOf(stream), keysQuery, viewpoint: viewpointHashOf(stream) };
}

function sealOf({ cursor, position, parents, resume }: StreamState): string {
  return hashText(
    JSON.stringify([
      cursor,
      position,
      parents,
      resume?.bookmark,
      resume?.ceiling,
      resume?.token,
      resume?.met,
      resume?.partition,
    ]),
  ).toString(36);
}

/** The state as it is stored. */
export function sealed(state: StreamState): StreamState {
  const entries = Object.entries({ ...state, seal: sealOf(state) }).filter(([, value]) => value !== undefined);
  return Object.fromEntries(entries) as StreamState;
}

export function packParents(parents: ReadonlyMap<string, SavedParent>): string {
  // Like values side by side compress best.
  const lines = Array.from(
    parents,
    ([id, { position = "", version = "", digest = "", isDone }]) =>
      [position, id, isDone ? `${version}!` : version, digest] as const,
  );
  lines.sort((a, b) => (a[0] === b[0] ? (a[1] < b[1] ? -1 : 1) : a[0] < b[0] ? -1 : 1));
  const columns = [
    lines.map(([position]) => position),
    lines.map(([, id]) => id).join(),
    lines.map(([, , version]) => version).join(),
    lines.map(([, , , digest]) => digest).join(),
  ];
  return deflateRawSync(JSON.stringify(columns)).toString("base64");
}

/** A stream without a parent has the one entry "". */
export function savedParents({ parents, position }: StreamState): Map<string, SavedParent> {
  if (parents === undefined) return new Map([["", { position }]]);
  const text = inflateRawSync(Buffer.from(parents, "base64")).toString();
  const [positions, ...lists] = JSON.parse(text) as [string[], ...string[]];
  const [idList = [], versionList = [], digestList = []] = lists.map((list) => list.split(","));
  return new Map(
    positions.map((text, index) => [
      idList[index]!,
      {
        position: text || undefined,
        version: versionList[index]?.replace("!", "") || undefined,
        digest: digestList[index] || undefined,
        isDone: versionList[index]?.endsWith("!"),
      },
    ]),
  );
}

function isIntact(state: StreamState): boolean {
  const { newest, resume, table, hints } = state;
  const isMemo = ({ validator, count, edges }: PageMemo): boolean =>
    typeof Object.values(validator)[0] === "string" && Number.isInteger(count) && edges.every(Number.isFinite);
  try {
    return (
      Object.entries(state).every(([name, value]) => typeof value === TYPES[name as keyof StreamState]) &&
      state.seal === sealOf(state) &&
      (!newest || (Number.isFinite(newest.atMs) && typeof newest.rows === "string")) &&
      (!resume || Number.isFinite(resume.endMs)) &&
      (!table || SavedKeys.isWhole(table)) &&
      (hints?.pages ?? []).every(isMemo)
    );
  } catch {
    return false;
  }
}

/** If the same keys are still in sight, the rows that were deleted before the edit can get their tombstones. */
function keysToKeep(state: StreamState, { keysQuery, viewpoint }: StreamState): Partial<StreamState> {
  const { table, lastKeys, parentQuery, newest } = state;
  const isSameSight = state.keysQuery === keysQuery && !isOtherViewpoint(state.viewpoint, viewpoint);
  if (!table || !isSameSight || !isIntact(state)) return {};
  return { table: SavedKeys.from(table).withoutVersions(), lastKeys, parentQuery, newest };
}

/** The state to resume from. `fault` says why it is not the one that was given. */
export function openState(stream: Stream, given: unknown): { state: StreamState; fault?: string } {
  const empty = emptyState(stream);
  // Some runners store absent values as null.
  const entries =
    typeof given === "object" && given !== null
      ? Object.entries(given).filter(([, value]) => value !== null && value !== undefined)
      : undefined;
  if (given === undefined || given === null || entries?.length === 0) return { state: empty };
  const stored = Object.fromEntries(entries ?? []);
  const migrated = stored.version === 1 ? fromVersion1(stream, stored) : undefined;
  const state = (migrated ? sealed({ ...migrated, version: VERSION } as StreamState) : stored) as StreamState;
  if (Number.isInteger(state.version) && state.version > VERSION) {
    const problem = `its state has version ${state.version}, from a newer Highwater. Upgrade, or clear the stream's state.`;
    throw streamError("config_error", stream.name, problem);
  }
  if (Number.isInteger(state.version) && typeof state.query === "string" && state.query !== empty.query) {
    const fault = 'the saved state belongs to another request, key, cursor or kind of "deletes"';
    return { state: { ...empty, ...(stream.deletes.type === "reconcile" && keysToKeep(state, empty)) }, fault };
  }
  if (isOtherViewpoint(state.viewpoint, empty.viewpoint))
    return {
      state: empty,
      fault: 'the saved state belongs to another user name, or another "key" or "token" in "path"',
    };
  const isUsable = state.version === VERSION && state.query === empty.query && isIntact(state);
  return isUsable ? { state } : { state: empty, fault: "the saved state is damaged or was edited" };
}

/**
 * Whether a read that delivered no row must save its state all the same. An older floor is always safe, but tokens
 * expire, scans would recur, a relative `start` would be held back, and a state that was discarded would be discarded again.
 */
export function isWorthSaving(stream: Stream, before: SavedState, after: SavedState | undefined): boolean {
  const { state: opened, fault } = openState(stream, before);
  const essence = (state: Partial<StreamState> = {}): string => {
    const { query, viewpoint, cursor, position, parents, isPartial, reconciledMs, refutedOrder, resume, suspects } =
      state;
    const tokens = stream.incremental.type === "token" && [position, parents];
    return JSON.stringify([
      query,
      viewpoint,
      tokens,
      isPartial,
      reconciledMs,
      refutedOrder,
      resume,
      suspects,
      state.owesChanges,
      state.marked === undefined,
      state.hints?.facts?.filter,
      cursor === undefined && position === undefined,
    ]);
  };
  const { incremental } = stream;
  const spanMs = incremental.type === "timestamp" ? Date.now() - incremental.startMs! : 0;
  const isOverdue = Number(after?.owedFromMs) - (opened.owedFromMs ?? -Infinity) > spanMs / 2;
  return fault !== undefined || isOverdue || essence(opened) !== essence(after);
}

export function describeCursor(state: unknown): string | undefined {
  const { cursor, position } = (state ?? {}) as Partial<StreamState>;
  const text = cursor ?? position;
  return typeof text === "string" ? text : undefined;
}
