// The order that a query's rows really come in, whatever the config declares.
import { tryPage } from "../pages/fetch.ts";
import { isScroll, type Page, type Trace } from "../pages/page.ts";
import type { Query } from "../pages/query.ts";
import { CLOCK_RESOLUTION_MS } from "../progress/clock.ts";
import type { Cursor, Cursors } from "../progress/cursor.ts";

/** One page can look sorted by chance, or because the server sorts within pages, but hardly one of this size. */
const ROWS_THAT_VERIFY_ALONE = 5000;

/** A list that is sorted by something else first would hardly lack all other rows over the span of this many. */
const ROWS_TO_OVERLAP = 16;

/** A few keys of each page can rise by chance, but hardly this many in a row. */
const KEYS_OF_THE_FIRST_PAGE = 32;

/** Which ways a sequence of numbers has gone. */
class Direction {
  hasRisen = false;
  hasFallen = false;
  last: Cursor | undefined;

  get rises(): boolean {
    return this.hasRisen && !this.hasFallen;
  }

  get falls(): boolean {
    return this.hasFallen && !this.hasRisen;
  }

  contradicts(value: Cursor | undefined): boolean {
    return value !== undefined && ((this.rises && value < this.last!) || (this.falls && value > this.last!));
  }

  add(value: Cursor): void {
    if (value > this.last!) this.hasRisen = true;
    else if (value < this.last!) this.hasFallen = true;
    this.last = value;
  }
}

export class Trend {
  readonly cursors = new Direction();
  /** Of keys that are numbers, from a few rows of each page. */
  readonly keys = new Direction();
  /** The highest cursor that is not in the future, and the lowest of all. */
  highest: Cursor | undefined;
  lowest: Cursor | undefined;
  /** The cursors of the latest rows, but for those in the future. */
  latest: Cursor[] = [];
  rowCount = 0;
  /** Rows that are written during the read rise in any order, so only older ones show that a list ascends. */
  hasOldRowRisen = false;
  readonly #query: Query;
  #pages = 0;

  constructor(query: Query) {
    this.#query = query;
  }

  /** New rows land at the end of such a list, where they push no other row along. */
  get growsAtEnd(): boolean {
    return this.cursors.rises || this.keys.rises;
  }

  get growsAtFront(): boolean {
    return !this.growsAtEnd && (this.cursors.falls || this.keys.falls);
  }

  /**
   * Returns whether the page begins behind the one before because the list has moved. If it has not, the order is what
   * is wrong. `hasMoved` spares the request that tells the two apart.
   */
  async observe(page: Page, previous: Trace | undefined, hasMoved: boolean): Promise<boolean> {
    const { source } = this.#query;
    const { rows, cursors } = page;
    const spaced =
      this.#pages === 0
        ? [...rows.slice(0, KEYS_OF_THE_FIRST_PAGE), rows.at(-1)]
        : [rows[0], rows[rows.length >> 1], rows.at(-1)];
    const sample = source.identity.isKeyed ? spaced : [];
    const keys = sample
      .map((row) => Number(row && source.identity.key(row)?.replaceAll('"', "")))
      .filter(Number.isFinite);
    const isBehind =
      this.cursors.contradicts(cursors.find((cursor) => cursor !== undefined)) || this.keys.contradicts(keys[0]);
    const hasShifted =
      isBehind &&
      !isScroll(page) &&
      (hasMoved || !previous || (await tryPage(this.#query, previous.place))?.signature !== previous.signature);
    if (hasShifted || page.memo) this.cursors.last = this.keys.last = undefined;
    for (const key of keys) this.keys.add(key);
    const latest = source.scale?.settings.type === "id" ? Infinity : page.answeredMs + CLOCK_RESOLUTION_MS;
    const hasUndatedTail = this.#addCursors(cursors, latest);
    this.rowCount += rows.length;
    const past = cursors.slice(-ROWS_TO_OVERLAP).filter((cursor): cursor is Cursor => cursor! <= latest);
    this.latest = [...this.latest, ...past].slice(-ROWS_TO_OVERLAP);
    if (rows.length > 0) this.#judge(hasUndatedTail, ++this.#pages > 1 || rows.length > ROWS_THAT_VERIFY_ALONE);
    return hasShifted;
  }

  /** Returns whether an undated row follows a dated one. It stands apart so that V8 optimises only this loop. */
  #addCursors(cursors: Cursors, latest: number): boolean {
    const { isTimed, clock } = this.#query.source;
    let hasUndatedTail = false;
    for (let index = 0; index < cursors.length; index++) {
      const cursor = cursors[index];
      if (cursor === undefined) {
        hasUndatedTail ||= this.lowest !== undefined;
        continue;
      }
      this.hasOldRowRisen ||= cursor > this.cursors.last! && (!isTimed || clock.isOld(cursor));
      this.cursors.add(cursor);
      if (!(cursor <= this.highest!) && cursor <= latest) this.highest = cursor;
      if (!(cursor >= this.lowest!)) this.lowest = cursor;
    }
    return hasUndatedTail;
  }

  #judge(hasUndatedTail: boolean, isEnough: boolean): void {
    const { source } = this.#query;
    const { order } = source;
    const { hasRisen, hasFallen } = this.cursors;
    source.learn({ growsAnywhere: (hasFallen || this.keys.hasFallen) && !this.growsAtEnd });
    if (order === "unknown") return;
    // Stopping early would never reach undated rows that sort last.
    if (order === "ascending" ? hasFallen : hasRisen || hasUndatedTail) source.learn({ order: "refuted" });
    else if (isEnough && (this.hasOldRowRisen || hasFallen)) source.learn({ order: "verified" });
  }
}
