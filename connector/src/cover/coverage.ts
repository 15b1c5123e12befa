// What the engine asks of a read, and what it gets back.
import type { ConnectorError } from "../errors.ts";
import type { End, Page, Place, Trace } from "../pages/page.ts";
import type { Query, Range } from "../pages/query.ts";
import type { Cursor } from "../progress/cursor.ts";
import type { Sightings } from "./sightings.ts";

/** A page that has been passed, and the marks by which a later sync can find it again if the list has shifted. */
export interface Spot {
  place: Place;
  /** The last mark of each of the latest pages, in order. */
  landmarks: number[];
  /** The page's own, which finds it again even if its rows flicker. */
  signature?: number;
}

export type Check = Pick<Trace, "place" | "count" | "signature">;

/** Where an interrupted read can go on. Every range before `range` is covered. */
export interface Bookmark {
  range: Range;
  proven?: Spot;
  /**
   * Further on. It counts as proven if each page in `checks` still begins with the same rows. With `isSampled`, those are
   * fewer than a proof wants. `front` is the first page of a list that grows there, and shows how far it has shifted.
   */
  reached?: Spot & { checks: Check[]; front?: Check; isSampled?: boolean };
}

export interface Plan {
  /** Whether the query is one of the parts that a long list was split into, and is used only if its total fits the others'. */
  isPart?(): boolean;
  /** Resolves when a part's rows are next to be handed on. Parts that wait for it can share a closing request. */
  readonly turn?: Promise<void>;
  /** The lowest cursor wanted. */
  floor?: Cursor;
  /** A newest-first list may end where its rows pass the floor. */
  stopsAtFloor?: boolean;
  /** An ascending list ends where its rows pass this. */
  until?: Cursor;
  /** Whether the walk should be left after a page, because other queries will take over. */
  leavesOff?(page: Page): boolean;
  bookmark?: Bookmark;
  /** The caller holds every key, so it wants the whole of the page that a bookmark leads to. */
  holdsKeys?: boolean;
  /** Progress comes with a bookmark. */
  keepsPlace?: boolean;
  /** Whether this read has delivered anything so far. */
  hasNews(): boolean;
  /** Whether anything rests on the proof of the last stretch. Without it, only what costs no request is checked. */
  owesProof?(isLonePage: boolean): boolean;
  /** A further look at a list that was read before. It earns no requests, and running out of them is no error. */
  isLook?: boolean;
  /** Pages are fetched one at a time and never twice, since only the first few are wanted. */
  isSample?: boolean;
  /** How many rows the list has just been seen to have. It serves where there is no total. */
  expectedRows?: number;
  /** The walk is left after this many pages. */
  mostPages?: number;
  /** The most rows and pages between two proofs. */
  stretchRows?: number;
  stretchPages?: number;
}

export interface Rows {
  kind: "rows";
  query: Query;
  page: Page;
  /** The indexes of the rows that this read has yielded before. */
  repeats?: ReadonlySet<number>;
  /** The page is the walk's next one, and not one that was read again. */
  isWalked: boolean;
  /** Every row that sorts before the page is covered. */
  isCovered: boolean;
  /** The bound that the server filtered by. A row below it has changed in some way that its cursor does not show. */
  bound?: Cursor;
  sightings: Sightings;
}

export interface Verdict {
  /** Every row that lay in the list, unchanged, throughout the read has been yielded. */
  isProven: boolean;
  /** The read saw no sign of a write. */
  isStill: boolean;
  /** All rows came in the first response, and nothing suggested that more would follow. */
  isLonePage: boolean;
  /** That response also said that it was the last, so the list was seen at one moment. */
  isAtomic: boolean;
  /** Some query had a narrower filter than the read began with, which may hide undated rows. */
  isNarrowed: boolean;
  /** The list ends where a cap might, and nothing shows whether one does. */
  mayBeCapped?: boolean;
  /** It has ended pages short of a total that used to be exact. */
  isShortOfTotal?: boolean;
  end: End;
}

export type Coverage =
  | Rows
  /** With `isCovered`, all rows walked so far are covered. */
  | { kind: "progress"; isCovered: boolean; bookmark?: Bookmark }
  | ({ kind: "end" } & Verdict);

/**
 * A query gave out before its rows did. The failure applies if no other query can take over.
 * `cap`: the server gives only so many results. `expired`: it refused a token, or a rule asks to restart. `stale`: the
 * query was made from something that is now known to be wrong, such as the time.
 */
export class CutShort extends Error {
  readonly why: "cap" | "expired" | "stale";
  readonly failure: ConnectorError;
  /** The same query might do better if it were started again. */
  readonly mayPass: boolean;

  constructor(why: CutShort["why"], failure: ConnectorError, mayPass = false) {
    super(failure.message);
    this.why = why;
    this.failure = failure;
    this.mayPass = mayPass;
  }
}
