import type { TemplateValue } from "../config/template.ts";
import { ConnectorError } from "../errors.ts";
import type { Cursor, Cursors } from "../progress/cursor.ts";
import { mixHash } from "../records/keys.ts";
import type { Row } from "../records/types.ts";

/** Where a page lies in its query. */
export interface Place {
  /** How many pages and rows lie before it. */
  readonly index: number;
  readonly offset: number;
  /** The token or link that leads to it. */
  readonly via?: TemplateValue;
  /** It is asked for one row early, so that it repeats the last row of the page before. */
  readonly overlaps?: boolean;
  /** The page before it was short, or completed the total. */
  readonly mayBePastEnd?: boolean;
}

export const FIRST: Place = { index: 0, offset: 0 };

export const ENDS = {
  rule: "a response rule ended it",
  unpaged: 'pagination is "none"',
  done: 'the "done" condition holds',
  more: 'the "more" flag is false',
  last: "the response has no next token or link",
  said: "the next token or link is empty",
  empty: "a page was empty",
  refused: "the server has no page after the last rows",
  repeated: "the server repeats its last page",
  shifted: "new rows have only pushed the last ones along",
  grown: "the last page has grown since it was read, and the next sync goes on",
  idle: "the only page holds nothing new, and matches an exact total",
  floor: "the rows are newest first, and have passed the saved cursor",
  bound: "the rows have passed the last cursor that is wanted",
  spent: "the rest is left to the next sync",
  horizon: "the rest of the list was written after the sync began, and the next sync goes on",
} as const;

/** Why no page follows. */
export type End = keyof typeof ENDS;

export type Validator = { etag: string } | { modified: string };

/** What is kept of a page between syncs, so that a 304 can stand in for it. */
export interface PageMemo {
  request: number;
  validator: Validator;
  count: number;
  /** The marks of its first and last row. */
  edges: number[];
  signature: number;
  next?: TemplateValue;
  end?: End;
  /** By the local clock. */
  expiresMs?: number;
  /** The packed hashes of the page's rows that state remembers, if all are dated their highest cursor, and its last. */
  hashes?: string;
  cursor?: string;
  last?: string;
}

/** A page without its rows, small enough to keep while later pages are read. */
export interface Trace {
  readonly place: Place;
  /** How many positions of the list it takes up. */
  readonly count: number;
  readonly cursors: Cursors;
  /** A mark is a hash of a row's key and cursor. After a 304, only the first and last are known. */
  readonly marks: ArrayLike<number>;
  /** The hashes of the rows' bytes. */
  readonly hashes: ArrayLike<number>;
  /** Two pages with the same signature hold the same marks, in whatever order. */
  readonly signature: number;
  readonly total?: number;
  /** The server's time when it answered. */
  readonly answeredMs: number;
  readonly next?: TemplateValue;
  readonly end?: End;
  /** A flag in the response says that a page follows. */
  readonly promisesMore?: boolean;
  /** Set after a 304. */
  readonly memo?: PageMemo;
}

export interface Page extends Trace {
  readonly request: number;
  readonly url?: string;
  /** Empty after a 304. */
  readonly rows: readonly Row[];
  readonly keyHashes: ArrayLike<number>;
  /** The least and the greatest cursor, if every row has one. */
  readonly lowest?: Cursor;
  readonly highest?: Cursor;
  /** The rows that fail `where`. */
  readonly leftOut?: ReadonlySet<Row>;
  /** A hash of its groups, if they are few and have no rows. */
  readonly headings?: number;
  readonly bytes: number;
  readonly durationMs: number;
  /** A response rule asks to start again from the last cursor. */
  readonly restarts?: boolean;
  /** The value of a `token` cursor. */
  readonly syncToken?: string;
  readonly hasPagingHeaders?: boolean;
  /** An earlier try at the request failed after the server may have answered it. */
  readonly isRepeated?: boolean;
  readonly validator?: Validator;
}

export function traceOf({
  place,
  count,
  cursors,
  marks,
  hashes,
  signature,
  total,
  answeredMs,
  next,
  end,
  promisesMore,
  memo,
}: Trace): Trace {
  return { place, count, cursors, marks, hashes, signature, total, answeredMs, next, end, promisesMore, memo };
}

export function emptyPage(place: Place, answeredMs: number, end?: End): Page {
  const none: never[] = [];
  const lists = { rows: none, cursors: none, marks: none, hashes: none, keyHashes: none };
  return { ...lists, place, request: 0, count: 0, signature: 0, bytes: 0, durationMs: 0, answeredMs, end };
}

export function signatureOf(marks: ArrayLike<number>): number {
  let signature = marks.length;
  for (let index = 0; index < marks.length; index++)
    signature += mixHash(mixHash(0, marks[index]!), marks[index]! / 2 ** 32);
  return signature;
}

/** A scroll's token never changes, and each request for it uses up the next rows. So no page of it can be read again. */
export function isScroll({ next, place }: Trace): boolean {
  return next !== undefined && next.text === place.via?.text;
}

export function tailOf({ marks }: Trace): number | undefined {
  return marks[marks.length - 1];
}

export function holds({ marks }: Trace, mark: number | undefined): boolean {
  return Array.prototype.includes.call(marks, mark);
}

/** A response rule asks to leave this parent until the next sync. */
export class SkipParent extends ConnectorError {}

/** A response has null or nothing in place of its list, and no sign of an error. */
export class OmittedList extends ConnectorError {}
