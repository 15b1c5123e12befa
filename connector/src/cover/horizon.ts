// The horizon is where a list ended early in a read. Rows past it were written since, or pushed there by such rows.
// A short page marks no horizon, since the server may only have cut it short.
import { tryPage } from "../pages/fetch.ts";
import { isScroll, traceOf, type Page, type Trace } from "../pages/page.ts";
import type { Query } from "../pages/query.ts";
import { plus, type Cursor } from "../progress/cursor.ts";
import { firstDatedPage } from "./filter.ts";

/** A stale total catches up in one jump, while one that follows a flood of inserts rises again and again. */
const RISES_THAT_SHOW_A_FLOOD = 3;
/** The index of the page at which the filter is first asked, and again at each power of four. */
const FIRST_LOOK_BY_FILTER = 16;
/** How many times further the look goes than the walk has come. */
const LOOK_AHEAD = 3;

export class Horizon {
  /** A page ahead of the walk with which the server ended the list. */
  end: Trace | undefined;
  /** The walk has found rows past that page. */
  isPassed = false;
  readonly #query: Query;
  /** The first page of the walk, while its total may be taken for the length that the list had then. */
  #first: Trace | undefined;
  #hasBegun = false;
  /** The filter has shown that no row had this cursor or a higher one. */
  #emptyFrom: Cursor = Infinity;
  /** Some servers give an empty page for any place that the walk has not come to yet. */
  #servesAhead = false;
  #highestTotal = 0;
  /** How often the total has risen since the walk passed the first one. */
  #rises = 0;

  constructor(query: Query) {
    this.#query = query;
  }

  /** For any page that was read ahead of the walk. */
  sight(page: Page): void {
    if (page.end) this.end = traceOf(page);
    this.#servesAhead ||= page.count > 0;
  }

  /** Opaque tokens allow no look ahead. Where the rows ascend, the filter can look in their place. */
  async lookByFilter(walked: Page): Promise<void> {
    const { place, total, lowest, highest, answeredMs } = walked;
    const { source, range } = this.#query;
    const isDue = place.index >= FIRST_LOOK_BY_FILTER && Number.isInteger(Math.log2(place.index) / 2);
    // A scroll holds its list still, and another query could end it.
    const isOpenEnded = total === undefined && !source.sendsEnd && !isScroll(walked);
    if (!isDue || !isOpenEnded || !source.canSeek || lowest === undefined || highest === lowest) return;
    const from = plus(highest!, Math.ceil(Number(highest) - Number(lowest)) * LOOK_AHEAD * place.index);
    // Rows that bear the time of day show by themselves that they are new.
    if ((source.isTimed && from > answeredMs) || from >= this.#emptyFrom) return;
    const page = await firstDatedPage(this.#query, { ...range, from });
    if (page?.count === 0 && page.end) this.#emptyFrom = from;
  }

  /** For each page of the walk. Returns whether it lies past the horizon. */
  async arrive(page: Page): Promise<boolean> {
    const isDenied = page.total === this.#first?.total && page.total! > page.place.offset;
    this.isPassed ||= this.#servesAhead && !isDenied && page.count > 1 && this.#isPastEnd(page);
    this.isPassed ||= page.lowest! >= this.#emptyFrom;
    return (await this.#isPastTotal(page)) || this.isPassed;
  }

  async #isPastTotal(page: Page): Promise<boolean> {
    const { total = 0, count, place } = page;
    if (!this.#hasBegun && total > count) this.#first = traceOf(page);
    const first = this.#first;
    const hasRisen =
      first !== undefined && total > this.#highestTotal && place.offset >= first.total! && !isScroll(page);
    [this.#hasBegun, this.#highestTotal] = [true, Math.max(this.#highestTotal, total)];
    if (!hasRisen) return this.#rises >= RISES_THAT_SHOW_A_FLOOD;
    // Some totals only count as far as the page that was asked for. Those stay as they were on the first page.
    if (this.#rises === 0 && ((await tryPage(this.#query, first.place))?.total ?? 0) <= first.total!)
      this.#first = undefined;
    else this.#rises += 1;
    return this.#rises > 0;
  }

  #isPastEnd({ place, end }: Page): boolean {
    const { type } = this.#query.source.stream.pagination;
    const last = this.end;
    if (!last) return false;
    if (type === "offset") return place.offset > last.place.offset + last.count;
    if (type === "page") return place.index > last.place.index;
    // A guessed link may have been empty only because the server did not accept it.
    return place.via?.text === last.place.via?.text && !end;
  }
}
