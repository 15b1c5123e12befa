// Covers one query: walks it, and proves each stretch before it says that the rows so far are covered.
import { fetchPage } from "../pages/fetch.ts";
import { FIRST, tailOf, traceOf, type End, type Page } from "../pages/page.ts";
import { askedSize, isUsualSize } from "../pages/page-size.ts";
import { isCounted } from "../pages/paginator.ts";
import type { Query } from "../pages/query.ts";
import { Bookmarker } from "./bookmarker.ts";
import { isShortOfTotal, mayHideCap, refuseCap } from "./caps.ts";
import { CutShort, type Bookmark, type Coverage, type Plan, type Verdict } from "./coverage.ts";
import { hidingFilter, tooBusy, unstableOrder } from "./failures.ts";
import { testFilter } from "./filter.ts";
import { lookForFlicker } from "./flicker.ts";
import { fetchFirstPage } from "./future-end.ts";
import { overlapsForHiddenRows, testForHiddenRows } from "./hidden-rows.ts";
import { heededBound } from "./loose-filter.ts";
import { refuseLossyLink } from "./lossy-links.ts";
import { mayHaveMovedRows, readEndsAgain } from "./moved-rows.ts";
import { prove } from "./prove.ts";
import { Reading } from "./reading.ts";
import { pushedAlong, repeatsInWalk } from "./repeats.ts";
import { resume, type Resumption } from "./resume.ts";
import { Spending } from "./spending.ts";
import { MOST_PAGES_A_STRETCH } from "./stretch.ts";
import type { Trend } from "./trend.ts";
import { walk } from "./walk.ts";

const MOST_ROWS_A_STRETCH = 10_000;
/** Under the ten seconds within which an ascending read promises a checkpoint. */
const LONGEST_STRETCH_MS = 7000;
/** Kept for the end of the list, whose proof cannot wait. */
const RESERVED_REQUESTS = 18;
const CLOCK_SKEW_MS = 60_000;

/** The walk was left, or ended as the config says, so there is no reason to suspect a cap. */
const NOT_BY_A_CAP = new Set<End>(["spent", "horizon", "grown", "rule", "done"]);

/** `stop` is set if the query gave out. The rows up to there are covered all the same. */
export type Outcome = { trend: Trend } & ({ verdict: Verdict; stop?: undefined } | { stop: CutShort });

async function open(query: Query, plan: Plan): Promise<Page> {
  const { source } = query;
  const { clock, stream } = source;
  const [sentEndMs, couldSeek] = [clock.endMs, source.canSeek];
  const first = await fetchFirstPage(query);
  // If the server's clock is ahead of ours, the end that was sent hides its newest rows.
  if (
    source.mayTry("skew") &&
    (source.sendsEnd || source.readsByTick) &&
    !plan.bookmark &&
    first.answeredMs > sentEndMs + CLOCK_SKEW_MS
  )
    clock.endMs = first.answeredMs;
  if (clock.endMs > sentEndMs + CLOCK_SKEW_MS && query.range.to === undefined)
    throw new CutShort("stale", tooBusy(stream));
  // The totals vouch for a part, however the server reads its filter.
  const restsOnFilter = (plan.owesProof !== undefined || plan.isLook === true) && !plan.isSample && !plan.isPart?.();
  if (!restsOnFilter || first.restarts) return first;
  const isTested = await testFilter(query, first, plan.isLook === true);
  // Another parent's test may have found this out while the first page was on its way.
  if (couldSeek && source.facts.filter === "hiding") throw new CutShort("stale", hidingFilter(stream));
  // A server that keeps one scroll at a time has lost this one to the test.
  return isTested && first.next && stream.pagination.type === "token" ? fetchPage(query, FIRST) : first;
}

/** A query's walk, with what it takes to end it and to keep its place. */
class Covering {
  readonly reading: Reading;
  readonly #spending: Spending;
  #passed: number | undefined;
  #isProven = true;

  constructor(query: Query, plan: Plan) {
    this.reading = new Reading(query, plan);
    this.#spending = new Spending(this.reading);
  }

  async *run(first: Page, resumption: Resumption | undefined): AsyncGenerator<Coverage, Verdict> {
    const { reading } = this;
    const { query, plan, stretch, scout } = reading;
    let end: End | undefined;
    let pagesWithRows = 0;
    const bookmarker = plan.keepsPlace ? new Bookmarker(this.reading, resumption?.spot) : undefined;
    try {
      for await (const page of walk(query, first, scout)) {
        yield await this.#take(page, page === first && !plan.holdsKeys ? (resumption?.coveredRows ?? 0) : 0);
        if (page.count > 0) pagesWithRows += 1;
        end = page.end ?? this.#earlyEnd(page);
        if (end && !page.end) {
          if (end === "bound" && bookmarker) yield* this.#pause(page, bookmarker);
          break;
        }
        if (!end && !plan.isSample) yield* this.#pause(page, bookmarker);
      }
    } catch (error) {
      if (error instanceof CutShort && !plan.isSample) yield* this.#close(true);
      throw error;
    }
    const { facts } = query.source;
    // A delete may have emptied the page after a full one.
    const isFull =
      first.count === askedSize(query.source.stream)?.size || (facts.pagingWorks && first.count >= facts.pageSize);
    const isOnlyPage = reading.first?.end !== undefined;
    const isLonePage = pagesWithRows <= 1 && first.place.index === 0 && (!isFull || isOnlyPage);
    // No floor passes the start, so the seams among rows that were written since need no proof.
    if (end === "horizon" && query.source.isTimed)
      stretch.steps.length = Math.max(0, stretch.steps.length - Math.max(0, this.#spending.arrivals.freshPages - 1));
    // Unless the list is known to grow at its end, older rows may yet lie behind the fresh ones.
    const isSorted = reading.trend.hasOldRowRisen || reading.trend.keys.rises || facts.order === "verified";
    if (end === "horizon" && query.source.isTimed && !isSorted) end = "spent";
    if (end === "spent") [this.#isProven, reading.isStill, stretch.steps] = [false, false, []];
    yield* this.#close(plan.owesProof?.(isLonePage) ?? false);
    if (this.#isProven && mayHaveMovedRows(reading)) yield* readEndsAgain(reading);
    if (reading.mayFlicker && query.source.requestsLeft > 2) await lookForFlicker(query, reading.mayFlicker);
    const mayBeCap = stretch.last!.page.end !== undefined && !NOT_BY_A_CAP.has(end!);
    if (mayBeCap && !(plan.isSample && plan.isLook)) await refuseCap(reading);

    const isAtomic = isOnlyPage && !first.memo;
    const [isProven, isStill, mayBeCapped] = [this.#isProven, reading.isStill, mayBeCap && mayHideCap(reading)];
    return {
      isProven,
      isStill,
      isLonePage,
      isAtomic,
      isNarrowed: false,
      mayBeCapped,
      isShortOfTotal: mayBeCap && isShortOfTotal(reading),
      end: end!,
    };
  }

  async #take(page: Page, coveredRows: number): Promise<Coverage> {
    const { reading } = this;
    const { query, stretch, scout, trend, sightings } = reading;
    const { source } = query;
    const previous = stretch.last?.page;
    if (page.place.index === 0) reading.first = traceOf(page);
    await refuseLossyLink(query, page, reading.first, previous);
    reading.bound = await heededBound(query, page);
    const found = await repeatsInWalk(reading, page, this.#passed);
    reading.compare(page, found.hasChanged);
    if (previous && found.echo > 0) await testForHiddenRows(query, previous, page, found.echo);
    const repeated = found.echo + found.strays.length;
    const wentBack = await trend.observe(page, previous, stretch.hasMoved || repeated > 0);
    const isFresh = page.count > 0 && (repeated < page.rows.length || page.memo !== undefined);
    // A write also brings a new row onto a first page that comes again, as it does if the position is ignored.
    if (isFresh && previous && 2 * repeated <= page.count) source.learn({ pagingWorks: true });
    if (isFresh) this.#passed = tailOf(page);
    if ((previous?.next || previous?.promisesMore) && !previous.memo && page.count > 0)
      source.learn({ hidesRows: previous.count < source.facts.pageSize });
    stretch.hasMoved ||= !scout.arrive(page) || (wentBack && repeated === 0);
    const hadMoved = stretch.hasMoved;
    stretch.add(page, found, scout.isWatched(page.place));
    scout.isKeyset = stretch.isKeyset;
    const isPushedBack = wentBack && repeated > 1 && !(previous && overlapsForHiddenRows(source, previous));
    if (!reading.plan.isSample)
      await scout.pressure.note(page, previous, wentBack || found.echo > Number(page.place.overlaps === true));
    if (hadMoved || stretch.hasMoved || isPushedBack) reading.isStill = false;
    const hasGotFurther = isFresh && !found.indexes?.has(page.rows.length - 1) && (!wentBack || repeated > 0);
    await this.#spending.note(page, hasGotFurther || page.count === 0);
    const length = previous && found.echo > 0 ? await pushedAlong(query, previous, page) : coveredRows;
    const covered = Array.from({ length }, (_, index) => index);
    const repeats = length > 0 ? new Set([...covered, ...(found.indexes ?? [])]) : found.indexes;
    return {
      kind: "rows",
      query,
      page,
      repeats,
      isWalked: true,
      isCovered: this.#isCovered,
      bound: reading.bound,
      sightings,
    };
  }

  get #isCovered(): boolean {
    return this.#isProven && this.reading.stretch.steps.length === 0;
  }

  /** Why the walk need not go on, although the server has more pages. */
  #earlyEnd(page: Page): End | undefined {
    const { query, plan, bound } = this.reading;
    const { source } = query;
    const { facts, scale, stream } = source;
    const last =
      page.memo?.last === undefined
        ? page.cursors.findLast((cursor) => cursor !== undefined)
        : scale?.fromText(page.memo.last);
    if (page.place.index + 1 >= (plan.mostPages ?? Infinity)) return "spent";
    if (plan.leavesOff?.(page)) return "bound";
    if (this.#spending.end) return this.#spending.end;
    if (last !== undefined && facts.order === "verified") {
      const isFiltered = bound !== undefined && query.range.from === plan.floor;
      if (plan.stopsAtFloor && !isFiltered && last < plan.floor!) return "floor";
      if (source.order === "ascending" && last > plan.until!) return "bound";
    }
    // Nothing is delivered and no floor moves on the strength of this, so a wrong total could only delay a row.
    const isStated =
      stream.pagination.total !== undefined && page.count < (askedSize(stream)?.size ?? 0) && !isUsualSize(page.count);
    const isExact = isStated || (facts.total === "exact" && page.count < facts.pageSize);
    const isWhole =
      page.place.index === 0 && page.total === page.count && isExact && !page.promisesMore && !facts.hidesRows;
    return isWhole && isCounted(stream.pagination) && !plan.hasNews() && plan.owesProof?.(true) === false
      ? "idle"
      : undefined;
  }

  /** Between two pages: proves the stretch if it is long enough, and says where a later sync could go on. */
  async *#pause(page: Page, bookmarker: Bookmarker | undefined): AsyncGenerator<Coverage> {
    const { query, plan, stretch, scout } = this.reading;
    const { stretchRows = MOST_ROWS_A_STRETCH, stretchPages = MOST_PAGES_A_STRETCH } = plan;
    bookmarker?.pass(page);
    let reached = this.#isProven ? bookmarker?.unproven() : undefined;
    const isLong = stretch.rowCount + 2 * page.count > stretchRows || stretch.steps.length >= stretchPages;
    const isSlow =
      (!reached || reached.isSampled === true) &&
      stretch.steps.length > 1 &&
      Date.now() - stretch.startedMs > LONGEST_STRETCH_MS &&
      query.source.order === "ascending";
    // A proof can wait, and a longer stretch makes it cheaper for each page.
    const isAffordable =
      query.source.requestsLeft > stretch.steps.length + RESERVED_REQUESTS || stretch.steps.length >= stretchPages;
    if (stretch.steps.length > 0 && (isLong || isSlow) && isAffordable && !stretch.mayEndPadded) {
      const mayHaveMoved = yield* this.#close(plan.owesProof !== undefined);
      if (mayHaveMoved) await scout.renew(page.place.index + 1);
      reached = undefined;
    }
    if (plan.stretchPages !== undefined) scout.pagesLeft = stretchPages - stretch.steps.length - 1;
    if (this.#isCovered) {
      bookmarker?.cover();
      // A row of an unstable tie may come again however long ago it was seen.
      if (!query.source.facts.hasUnstableTies) this.reading.sightings.age();
    }
    const bookmark = bookmarker?.bookmark(reached);
    if (bookmark || page.place.index > 0) yield { kind: "progress", isCovered: this.#isCovered, bookmark };
  }

  /** Ends the present stretch, and returns whether the list moved during it. Repeats are looked into even if no proof is owed. */
  async *#close(isOwed: boolean): AsyncGenerator<Coverage, boolean> {
    const { reading } = this;
    const { stretch, plan } = reading;
    if (stretch.steps.length > 0 && !plan.isSample) {
      const hasRepeats = stretch.shortfall.rows > 0;
      const isSuspect = hasRepeats || (stretch.hasMoved && !plan.owesProof && !plan.isLook);
      const failure = isOwed || isSuspect ? yield* prove(reading) : undefined;
      if (failure && !plan.isLook && (isOwed || hasRepeats)) throw failure;
      this.#isProven &&= (isOwed || isSuspect) && !failure;
    }
    const { hasMoved } = stretch;
    stretch.close();
    return hasMoved;
  }
}

export async function* coverQuery(query: Query, plan: Plan, bookmark?: Bookmark): AsyncGenerator<Coverage, Outcome> {
  const covering = new Covering(query, plan);
  const { trend } = covering.reading;
  try {
    const resumption = bookmark && (await resume(query, bookmark));
    if (
      bookmark &&
      !resumption &&
      plan.floor !== undefined &&
      query.source.canSeek &&
      !(plan.floor <= query.range.from!)
    )
      throw new CutShort("stale", tooBusy(query.source.stream));
    const first = resumption?.page ?? (await open(query, plan));
    const verdict = yield* covering.run(first, resumption);
    if (!resumption || !query.source.facts.hasUnstableTies) return { trend, verdict };
    // Rows have changed places with those before the bookmark, so the list must be counted in one read.
    if (plan.stretchPages !== undefined) throw unstableOrder(query.source.stream);
    throw new CutShort("stale", unstableOrder(query.source.stream));
  } catch (error) {
    if (error instanceof CutShort) return { trend, stop: error };
    throw error;
  }
}
