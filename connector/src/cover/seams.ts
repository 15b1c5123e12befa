// Remembers where pages have met. Two pages that meet at the same rows in two passes have no row between them.
import { tailOf, type Trace } from "../pages/page.ts";
import type { Source } from "../pages/source.ts";
import { isSurelyLast, showsGap } from "./stretch.ts";
import type { TotalHabit } from "./total-habit.ts";

interface Seam {
  pass: number;
  before: Trace;
  after: Trace;
}

/** Whether a seam that has come again shows that no row lies between its pages. `hasJumped` is said of a live total. */
function confirms(earlier: Seam, { pass, before, after }: Seam, hasJumped: boolean): boolean {
  if (earlier.pass === pass) return false;
  const hasTotalHeld = after.total === before.total || after.total === undefined;
  // Writes do not take a total from the same number to the same other one twice, but a replica that lags does.
  const hasSameTotals = before.total === earlier.before.total && after.total === earlier.after.total;
  if (hasJumped && hasSameTotals) return false;
  // Steady deletes can shift a list forward by whole pages, and slip one row through two passes. A seam that has moved
  // that way counts only if a total, which is seen to follow the list, has held across it.
  return after.place.index >= earlier.after.place.index || (hasTotalHeld && after.total! < earlier.after.total!);
}

export class Seams {
  readonly #source: Source;
  readonly #totalHabit: TotalHabit;
  /** Where two rows last met at a seam, or a row met the end of the list. */
  readonly #seams = new Map<string, Seam>();
  /** By offset. An estimate can differ from page to page, but only a total that follows the list differs for one page. */
  readonly #totals = new Map<number, number>();
  #hasLiveTotal = false;

  constructor(source: Source, totalHabit: TotalHabit) {
    this.#source = source;
    this.#totalHabit = totalHabit;
  }

  /** For every page of every pass. */
  noteTotal({ total, place }: Trace): void {
    if (total === undefined) return;
    this.#hasLiveTotal ||= (this.#totals.get(place.offset) ?? total) !== total;
    this.#totals.set(place.offset, total);
  }

  /** Whether two pages of this pass are known to have no row between them. */
  areClosed(before: Trace, after: Trace, pass: number): boolean {
    if (after.count === 0) {
      // A page that is read between two looks at the same end holds the last rows, even if those keep changing.
      const names = [`${tailOf(before)} end`, `end at ${after.place.offset}`];
      // A total that has not followed the writes may be capped, and only happen to match.
      const isLast = isSurelyLast(this.#source, this.#hasLiveTotal ? before : { ...before, total: undefined });
      return after.end !== undefined && (isLast || this.#recurs(names, { pass, before, after }));
    }
    const keyOf = ({ marks, cursors }: Trace, index: number): number => marks[index]! - Number(cursors[index] ?? 0);
    const [lastKey, firstKey] = [keyOf(before, before.marks.length - 1), keyOf(after, 0)];
    // A replica that lags can show the same gap in every pass.
    if (showsGap(before, after) && lastKey !== firstKey) return false;
    // Keys serve for rows that were edited where they stand, and marks for a 304, which shows no cursors.
    return this.#recurs([`${lastKey} ${firstKey}`, `${tailOf(before)} ${after.marks[0]}`], { pass, before, after });
  }

  /** Notes a seam under each of its names, and returns whether an earlier pass confirms it. */
  #recurs(names: string[], seam: Seam): boolean {
    const earlier = names.flatMap((name) => this.#seams.get(name) ?? []);
    for (const name of names) this.#seams.set(name, seam);
    const hasJumped = this.#hasLiveTotal && this.#totalHabit.changes(seam.before, seam.after);
    return earlier.some((other) => confirms(other, seam, hasJumped));
  }
}
