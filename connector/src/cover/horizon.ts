// The horizon is where a list ended early in a read. Rows past it were written since, or pushed there by such rows.
// A short page marks no horizon, since the server may only have cut it short.
import { traceOf, type Page, type Trace } from "../pages/page.ts";
import type { Source } from "../pages/source.ts";

/** A stale total catches up in one jump, while one that follows a flood of inserts rises again and again. */
const RISES_THAT_SHOW_A_FLOOD = 3;

export class Horizon {
  /** A page ahead of the walk with which the server ended the list. */
  end: Trace | undefined;
  /** The walk has found rows past that page. */
  isPassed = false;
  readonly #source: Source;
  #firstTotal: number | undefined;
  #highestTotal = 0;
  /** How often the total has risen since the walk passed the first one. */
  #rises = 0;

  constructor(source: Source) {
    this.#source = source;
  }

  /** For any page that was read ahead of the walk. */
  sight(page: Page): void {
    if (page.end) this.end = traceOf(page);
  }

  /** For each page of the walk. Returns whether it lies past the horizon. */
  arrive(page: Page): boolean {
    const { total = 0, count, place } = page;
    this.isPassed ||= count > 1 && this.#isPastEnd(page);
    this.#firstTotal ??= total > count ? total : Infinity;
    const hasRisen = total > this.#highestTotal && place.offset >= this.#firstTotal;
    this.#highestTotal = Math.max(this.#highestTotal, total);
    this.#rises += Number(hasRisen);
    return this.isPassed || hasRisen || this.#rises >= RISES_THAT_SHOW_A_FLOOD;
  }

  #isPastEnd({ place, end }: Page): boolean {
    const { type } = this.#source.stream.pagination;
    const last = this.end;
    if (!last) return false;
    if (type === "offset") return place.offset > last.place.offset + last.count;
    if (type === "page") return place.index > last.place.index;
    // A guessed link may have been empty only because the server did not accept it.
    return place.via?.text === last.place.via?.text && !end;
  }
}
