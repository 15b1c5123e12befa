// A stretch is the run of pages since the last proof. A seam is where two pages meet: a write can slip a row through it.
import { guessFrom, spellsPosition } from "../pages/guess.ts";
import { isScroll, traceOf, type Page, type Place, type Trace } from "../pages/page.ts";
import { isCounted, placeAfter } from "../pages/paginator.ts";
import type { Source } from "../pages/source.ts";
import { overlapsForHiddenRows } from "./hidden-rows.ts";
import { cameByFilter, leadsOnByKey } from "./keyset.ts";
import type { Cursors } from "../progress/cursor.ts";
import { Shortfall } from "./shortfall.ts";
import type { Repeats } from "./repeats.ts";
import { TotalHabit } from "./total-habit.ts";
import type { Trend } from "./trend.ts";

export const MOST_PAGES_A_STRETCH = 200;
/** A second read can find its way back among this many proven pages, if the list has shifted under it. */
const PROVEN_PAGES_KEPT = 16;

export interface Step {
  readonly page: Trace;
  /** Nothing shows yet that no row slipped through the seam before it. */
  readonly isOpen: boolean;
  readonly isWatched: boolean;
  /** It was reached by a number, or by a token or link that shows one. */
  readonly isPositional: boolean;
  /** How many of its rows came twice for no known reason. Each may stand in the place of one that never came. */
  readonly unexplained: number;
  /** The page on which the cursor of its last row first came. */
  readonly tieStart: Place;
}

/** Whether an empty page after this one is sure to have had no row to lose. */
export function isSurelyLast({ facts }: Source, page: Trace): boolean {
  // A token after a short page may mean that rows are hidden, and that others follow.
  return (page.count < facts.pageSize && !facts.hidesRows && !page.next) || page.total === placeAfter(page).offset;
}

/** A page that was asked for one row early and starts at another cursor has been shifted. No tie can explain that. */
export function showsGap(before: Trace, after: Trace): boolean {
  return after.place.overlaps === true && !before.memo && !after.memo && before.cursors.at(-1) !== after.cursors[0];
}

export class Stretch {
  /** The latest pages before it, which are covered. */
  proven: Step[] = [];
  steps: Step[] = [];
  rowCount = 0;
  startedMs = Date.now();
  /** Something has shown that the list was written to. */
  hasMoved = false;
  /** A time or a total has shown a write, in this stretch or an earlier one. */
  hasSeenWrite = false;
  readonly shortfall: Shortfall;
  /** Some row has come twice in a way that no overlap of two pages explains. */
  hasStrays = false;
  /** One such row stood in a tie that the server does not sort by key. */
  isScrambled = false;
  /** The marks of the rows that the server lists twice. Pages that share only such a row may have others between them. */
  readonly pinned = new Set<number>();
  readonly totalHabit = new TotalHabit();

  readonly #source: Source;
  readonly #trend: Trend;
  #leadsOnByKey = false;
  #isScroll = false;
  #seams = 0;
  #echoes = 0;
  #lastEcho: Cursors = [];
  #twins: Repeats["twins"];

  constructor(source: Source, trend: Trend) {
    this.#source = source;
    this.#trend = trend;
    this.shortfall = new Shortfall(trend);
  }

  get last(): Step | undefined {
    return this.steps.at(-1) ?? this.proven.at(-1);
  }

  /** The latest proven page that is not empty. */
  get lastProvenRows(): Trace | undefined {
    return this.proven.findLast(({ page }) => page.count > 0)?.page;
  }

  /** Its steps, after the last proven one. */
  get withOrigin(): Step[] {
    return [...this.proven.slice(-1), ...this.steps];
  }

  stepAt(index: number): Step | undefined {
    return [...this.proven, ...this.steps].find(({ page }) => page.place.index === index);
  }

  get isKeyset(): boolean {
    return this.#leadsOnByKey;
  }

  /** Asking again for a page of a scroll would use up other rows, and the server holds its list still anyway. */
  get isScroll(): boolean {
    return this.#isScroll;
  }

  /** Its latest page repeats rows for the first time, which the end of the list may be about to explain. */
  get mayEndPadded(): boolean {
    return this.#lastEcho.length > 0 && this.steps.slice(0, -1).every(({ unexplained }) => unexplained === 0);
  }

  /** Some servers begin every page with the end of the one before, and some list rows twice. Neither loses any. */
  get repeatsByHabit(): boolean {
    const isPositional = this.last !== undefined && (this.last.isPositional || spellsPosition(this.last.page.place));
    // A total that counts the echoes too shows that each took the position of another row.
    const isCountedIn = this.last !== undefined && this.last.page.total === placeAfter(this.last.page).offset;
    const alwaysEchoes = this.#seams > (isPositional ? 1 : 0) && this.#echoes === this.#seams && !isCountedIn;
    return this.#twins === "apart" || (!this.hasStrays && (this.#twins === "together" || alwaysEchoes));
  }

  add(page: Page, repeats: Repeats, isWatched: boolean): void {
    const previous = this.last?.page;
    const { pagination } = this.#source.stream;
    const { echo, strays, twins } = repeats;
    const showsWrite = repeats.hasMovedRow === true || this.#showsWrite(page, previous);
    this.hasMoved ||= showsWrite || (previous !== undefined && !repeats.indexes && showsGap(previous, page));
    this.hasSeenWrite ||= showsWrite;

    this.#isScroll ||= page.place.index === 1 && isScroll(page);
    for (const mark of repeats.pinned ?? []) this.pinned.add(mark);
    this.hasStrays ||= strays.length > 0;
    this.isScrambled ||= repeats.isScrambled === true;
    if (this.#twins !== "apart") this.#twins = twins ?? this.#twins;
    if (previous && page.count > 0)
      [this.#seams, this.#echoes] = [
        this.#seams + 1,
        this.#echoes + Number(echo > Number(page.place.overlaps === true)),
      ];
    const isPositional =
      isCounted(pagination) || guessFrom(pagination, page) !== undefined || this.last?.isPositional === true;
    const isLeap = this.#leadsOnByKey || this.#isScroll;
    const isEchoPlain = echo > 0 && previous !== undefined && this.#explainsEcho(page, previous, echo, isPositional);
    const isEnd =
      page.end === "grown" ||
      (page.count === 0 && page.end !== undefined && previous !== undefined && isSurelyLast(this.#source, previous));
    const isOpen = previous !== undefined && !isLeap && !isEchoPlain && !isEnd;
    const oddEcho = isLeap || isEchoPlain ? [] : page.cursors.slice(0, Math.min(echo, repeats.indexes?.size ?? 0));
    const odd = isLeap ? [] : [...oddEcho, ...strays.map((index) => page.cursors[index])];
    const unexplained = odd.length;
    const tieStart = previous && previous.cursors.at(-1) === page.cursors.at(-1) ? this.last!.tieStart : page.place;
    this.steps.push({ page: traceOf(page), isOpen, isWatched, isPositional, unexplained, tieStart });
    for (const cursor of odd) this.shortfall.add(cursor, 1);
    // A page that was asked for one row early takes up one position less than it has rows.
    if (page.place.overlaps && page.rows.length > 0 && !isEchoPlain) this.shortfall.add(page.cursors[0], -1);
    // A server that clamps the position fills its last page with rows from the one before.
    if (page.end === "repeated") for (const cursor of this.#lastEcho) this.shortfall.add(cursor, -1);
    this.#lastEcho = oddEcho;
    this.rowCount += page.count;
    this.#leadsOnByKey = leadsOnByKey(this.#source, page);
    if (this.#isScroll || (this.steps.length === 1 && !isOpen && unexplained === 0)) this.close();
  }

  /** Call it once the stretch is proven. With `hasMoved`, what was watched before says nothing of the pages to come. */
  close(): void {
    const steps = this.hasMoved ? this.steps.map((step) => ({ ...step, isWatched: false })) : this.steps;
    this.proven = [...this.proven, ...steps].slice(-PROVEN_PAGES_KEPT);
    [this.steps, this.rowCount, this.hasMoved, this.startedMs] = [[], 0, false, Date.now()];
  }

  #showsWrite(page: Page, previous: Trace | undefined): boolean {
    if (previous && this.totalHabit.changes(previous, page)) return true;
    const { cursors, answeredMs, highest } = page;
    const { isTimed, clock } = this.#source;
    return isTimed && !clock.isOld(highest) && cursors.some((cursor) => clock.isNew(cursor, answeredMs));
  }

  /**
   * Pages that overlap have no row between them, unless the echo is an accident of rows that tie and change places.
   * That is ruled out if there is another cause for it, or if its rows do not tie in a list that grows at its front.
   */
  #explainsEcho(page: Page, previous: Trace, echo: number, isPositional: boolean): boolean {
    const { facts, identity } = this.#source;
    if (!identity.isKeyed || facts.hasUnstableTies) return false;
    if ((page.place.overlaps && echo === 1) || cameByFilter(this.#source, previous, page)) return true;

    const hasGrown = page.total! > previous.total!;
    const { cursors, keys } = this.#trend;
    const isUntied = keys.falls || (cursors.falls && page.cursors[0] !== page.cursors[echo - 1]);
    return (
      overlapsForHiddenRows(this.#source, previous) ||
      page.rows.length !== page.count ||
      (isPositional && (hasGrown || (isUntied && echo > 1 && page.total === undefined)))
    );
  }
}
