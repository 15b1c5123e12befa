// A query is one list that the server pages through: a stream's request, for one parent and one range of cursors.
import { DAY_MS } from "../config/duration.ts";
import { nowValues } from "../config/request.ts";
import { isWholeNumber, type TemplateValues } from "../config/template.ts";
import { higher, plus, type Cursor, type Cursors } from "../progress/cursor.ts";
import type { PageMemos } from "./conditional.ts";
import type { Source } from "./source.ts";

/** Above most ids, yet within a 32-bit column. */
const HIGH_ID = 2_000_000_000;

/** Both ends are included. Without `to`, it reaches to the present. */
export interface Range {
  readonly from?: Cursor;
  readonly to?: Cursor;
  /** The ends are sent as they are. Otherwise each is moved out a tick, since a filter may be `>` or `>=`. */
  readonly isExact?: boolean;
}

/** What all queries for one parent share. */
export interface Scope {
  readonly source: Source;
  /** The parent's values. */
  readonly parent: TemplateValues;
  readonly signal: AbortSignal;
  /** The saved sync token or delta link. */
  readonly token?: string;
  /** Its requests do not wait behind others, since a token of the parents could expire behind their children. */
  readonly isUrgent?: boolean;
  /** Whether rows would be deleted if the list were empty. */
  readonly hasRowsAtStake?: () => boolean;
  /** Absent where conditional requests are off. */
  readonly memos?: PageMemos;
}

export interface Query extends Scope {
  readonly range: Range;
  readonly values: TemplateValues;
  /** Whether links get back the parameters that they lack. It is settled before the first one is followed. */
  mendsLinks: boolean;
}

/** The lowest cursor that a query for the range asks for. */
export function lowerBound({ scale, sendsCursor }: Source, { from, isExact }: Range): Cursor | undefined {
  if (from === undefined || !sendsCursor) return undefined;
  return isExact ? from : scale?.below(from);
}

/** A range that lies above every row, these cursors' included. */
export function rangeBeyond({ scale, clock }: Source, cursors: Cursors): Range {
  const highest = cursors.reduce(higher, 0)!;
  const beyond =
    scale!.settings.type === "id"
      ? plus(highest < HIGH_ID / 2 ? 0 : highest, HIGH_ID)
      : Math.max(clock.startedMs, Math.min(Number(highest), clock.startedMs + 3650 * DAY_MS)) + 2 * DAY_MS;
  return { from: beyond, to: beyond };
}

export function boundsOf(source: Source, range: Range, endsByNow = source.facts.refusesFutureEnd): TemplateValues {
  const { scale, sendsEnd, clock } = source;
  const from = lowerBound(source, range);
  const to = range.to ?? Math.min(Math.max(clock.endMs, Number(range.from ?? 0)), Number(scale?.end ?? Infinity));
  const end = sendsEnd ? (range.isExact ? to : scale?.above(to)) : undefined;
  return {
    cursor: from === undefined ? undefined : scale?.render(from),
    cursor_end:
      end === undefined ? undefined : scale?.render(endsByNow ? Math.min(Number(end), Date.now(), clock.nowMs) : end),
  };
}

function tokenValues({ source: { stream, sendsCursor }, token }: Scope): TemplateValues {
  if (stream.incremental.type !== "token") return {};
  const text = (sendsCursor ? token : undefined) ?? stream.incremental.start;
  return { cursor: text === undefined ? undefined : { text, unquoted: isWholeNumber(text) } };
}

export function queryFor(scope: Scope, range: Range): Query {
  const { source, parent } = scope;
  const now = nowValues(source.stream, source.clock.endMs);
  const values = { ...now, ...parent, ...boundsOf(source, range), ...tokenValues(scope) };
  return { ...scope, range, values, mendsLinks: source.facts.linksLoseQuery };
}
