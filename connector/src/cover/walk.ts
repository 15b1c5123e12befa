// The walk: the pages of one query, asked for as a plain client would. Nothing else may end a list.
import { fetchPage, isRefusal, isUnwelcome, tryPage } from "../pages/fetch.ts";
import { offsetCountsRows } from "../pages/groups.ts";
import { askedSize, fullSize } from "../pages/page-size.ts";
import { emptyPage, isScroll, tailOf, type End, type Page, type Place } from "../pages/page.ts";
import { isCounted, placeAfter } from "../pages/paginator.ts";
import { Prefetch } from "../pages/prefetch.ts";
import type { Query } from "../pages/query.ts";
import type { Source } from "../pages/source.ts";
import { Chase } from "./chase.ts";
import { CutShort } from "./coverage.ts";
import { lastRowsAfter } from "./drift.ts";
import { alwaysPromisesMore, isClamped, MOST_EMPTY_PAGES, turnsPages } from "./endless.ts";
import { capReached, lostScrollPage, neverEnds, repeatsPages, restartAsked } from "./failures.ts";
import { HiddenRun } from "./hidden-run.ts";
import { mendBareLinks } from "./lossy-links.ts";
import { afterRefusal, hasReachedCap, isBoundToEnd } from "./refusal.ts";

/** A flag or link that the config does not name may be there on every page, so it is followed only this far. */
const MOST_EMPTY_PAGES_ON_A_HINT = 8;
const MOST_REPEATS_UNDER_NEW_TOKENS = 10;
/** The look for a clamped position may meet a passing fault, so it is made again if the page keeps repeating. */
const REPEATS_TO_DOUBT_AGAIN = 5;
/** On smaller pages, an overlap would cost over a third more requests. */
const FEWEST_ROWS_TO_OVERLAP = 4;
const MOST_OVERLAPS_RETRIED = 2;

/** How a caller speeds a walk up. None of it changes which rows the walk gets. */
export interface Lookahead {
  readonly prefetch: Prefetch;
  /** Whether offsets may start one row early. */
  readonly overlaps?: boolean;
  /** The list has moved, which may be why an overlap has seemed to be refused. So it is tried again. */
  readonly hasMoved?: boolean;
  /** Called before each request, for the places to fetch along with it. */
  upcoming?(page: Page, next: Place): Promise<Place[]> | Place[];
}

class Walk {
  /** Under a wildcard, a cap may count rows where a place counts their groups. This is how many more rows were passed. */
  extraRows = 0;
  readonly hiddenRun: HiddenRun;
  readonly #query: Query;
  readonly #source: Source;
  readonly #ahead: Lookahead;
  readonly #chase: Chase;
  /** Each request with the rows that it brought, to notice tokens that go round in a circle. */
  readonly #visited = new Set<number>();
  #emptyPages = 0;
  #repeats = 0;
  #mostRows = 0;
  #requestsAtLastPage: number;

  constructor(query: Query, ahead: Lookahead) {
    this.#requestsAtLastPage = query.source.requests.all;
    this.#query = query;
    this.#source = query.source;
    this.#ahead = ahead;
    this.#chase = new Chase(query);
    this.hiddenRun = new HiddenRun(query);
  }

  async next(page: Page): Promise<Page> {
    const { stream } = this.#source;
    // An offset that counts groups in place of rows meets the same rows again, so those do not add up.
    if (stream.pagination.type !== "offset") this.extraRows += Math.max(0, page.rows.length - page.count);
    const following = await this.hiddenRun.check(
      await this.#pastStandstill(page, await this.#pastHeadings(page, await this.#fetchAfter(page))),
    );
    const via = following.place.via?.text;
    this.#requestsAtLastPage = this.#source.requests.all;
    // A scroll moves on with each request, so the page whose answer went missing would never come.
    if (following.isRepeated && via !== undefined && (via === page.place.via?.text || via === following.next?.text))
      throw new CutShort("expired", lostScrollPage(stream), true);
    if (
      offsetCountsRows(this.#source, page, following) ||
      (stream.pagination.type === "offset" && this.#source.facts.pagesRows && page.count < page.rows.length)
    ) {
      this.#source.learn({ pagesRows: true });
      throw new CutShort("stale", repeatsPages(stream));
    }
    if (following.end || following.restarts) return following;
    if (following.count === 0 && this.hiddenRun.covers(following.place)) return following;
    this.#emptyPages =
      following.count === 0 || (following.rows.length === 0 && !following.memo) ? this.#emptyPages + 1 : 0;
    const isRepeat = following.marks.length > 0 && page.signature === following.signature;
    this.#repeats = isRepeat ? this.#repeats + 1 : 0;
    if (this.#doubtsPromise(following) && (await alwaysPromisesMore(this.#query, following)))
      return emptyPage(following.place, following.answeredMs, "empty");
    const end = isCounted(stream.pagination)
      ? await this.#endOfCounting(page, following)
      : (this.#endOfFollowing(page, following) ?? (await this.#chase.endOfFollowing(page, following)));
    if (end) return emptyPage(following.place, following.answeredMs, end);
    if (this.#emptyPages > MOST_EMPTY_PAGES) throw neverEnds(stream);
    return following;
  }

  /** A link is followed through a run of empty pages, and up to the total, before it is suspected of being always there. */
  #doubtsPromise({ count, next, total, place }: Page): boolean {
    if (count > 0 || (next && total! > place.offset)) return false;
    return next ? this.#emptyPages % MOST_EMPTY_PAGES_ON_A_HINT === 0 && this.#emptyPages > 0 : this.#emptyPages === 2;
  }

  async #fetchAfter(page: Page): Promise<Page> {
    const { prefetch } = this.#ahead;
    if (page.place.index === 0) await mendBareLinks(this.#query, page);
    const after = placeAfter(page);
    // An offset would never leave an empty page behind.
    const offset = after.offset + (page.count > 0 ? 0 : Math.max(1, this.#source.facts.pageSize));
    // A token after a short page says that more may follow.
    const mayBePastEnd = page.next ? page.total === offset : isBoundToEnd(this.#query, page, false);
    const plain = { ...after, offset, mayBePastEnd: mayBePastEnd || undefined };
    const place = this.#mayOverlap(page) ? { ...plain, overlaps: true } : plain;
    const upcoming = await this.#ahead.upcoming?.(page, place);
    if (place.overlaps) {
      const overlapping = await prefetch.take(place, upcoming).catch((error: unknown) => {
        if (!isUnwelcome(error)) throw error;
      });
      if (overlapping && this.#isOverlapHonoured(page, overlapping)) return overlapping;
      this.#source.learn({ overlap: "refused" });
      prefetch.clear();
    }
    try {
      const following = await prefetch.take(plain, place.overlaps ? [] : upcoming);
      const isRefusedByRule = following.end === "rule" && following.count === 0;
      return (isRefusedByRule && (await lastRowsAfter(this.#query, page))) || following;
    } catch (error) {
      const wasDisturbed = this.#source.requests.all > this.#requestsAtLastPage + 1;
      const rest = isRefusal(error) && (await lastRowsAfter(this.#query, page));
      return rest || afterRefusal(this.#query, page, error, { extraRows: this.extraRows, wasDisturbed });
    }
  }

  /** The same groups without rows on two pages are fixed headings. The server then pages rows, and the page is empty. */
  async #pastHeadings(before: Page, page: Page): Promise<Page> {
    this.#mostRows = Math.max(this.#mostRows, before.rows.length);
    if (page.headings === undefined || page.headings !== before.headings || !isCounted(this.#source.stream.pagination))
      return page;
    this.#source.learn({ pagesRows: true, pageSize: this.#mostRows });
    return fetchPage(this.#query, page.place);
  }

  /**
   * An empty page that names its own token ends a scroll or a log, but a server that has run out of time answers so too.
   * It is therefore asked for once more, and several times while the total speaks of more rows.
   */
  async #pastStandstill(before: Page, page: Page): Promise<Page> {
    const isSure = before.count === 0 || this.#source.stream.incremental.type === "token";
    let tries = page.total! > page.place.offset ? MOST_EMPTY_PAGES_ON_A_HINT : Number(!isSure);
    let answer: Page | undefined = page;
    while (answer?.count === 0 && isScroll(answer) && !answer.promisesMore && tries-- > 0)
      answer = await tryPage(this.#query, page.place);
    return answer ?? page;
  }

  #mayOverlap({ count, rows, memo, place }: Page): boolean {
    const { stream, facts, identity } = this.#source;
    const isFull = count >= (facts.pagingWorks ? facts.pageSize : (askedSize(stream)?.size ?? Infinity));
    const isNearCap = place.offset + 2 * count >= (stream.maxResults ?? Infinity);
    const hasRowAtEachPosition = rows.length === count || memo !== undefined;
    const isPossible = stream.pagination.type === "offset" && identity.isKeyed;
    const isWanted = this.#ahead.overlaps === true && isFull && count >= FEWEST_ROWS_TO_OVERLAP && !isNearCap;
    const isWorthATry = (): boolean =>
      this.#ahead.hasMoved === true && this.#source.mayTry("overlap", MOST_OVERLAPS_RETRIED);
    return isPossible && isWanted && hasRowAtEachPosition && (facts.overlap !== "refused" || isWorthATry());
  }

  /** Until the server has shown that it takes any offset, the page must hold the row that it was meant to repeat. */
  #isOverlapHonoured(page: Page, { marks, count, restarts }: Page): boolean {
    const index = Array.prototype.lastIndexOf.call(marks, tailOf(page));
    if (marks[0] === tailOf(page) || (index > 0 && index < marks.length - 1))
      this.#source.learn({ overlap: "honoured" });
    return this.#source.facts.overlap === "honoured" && count > 0 && !restarts;
  }

  async #endOfCounting(page: Page, following: Page): Promise<End | undefined> {
    const { stream, facts } = this.#source;
    const isHinted = stream.pagination.more === undefined && following.place.offset >= (following.total ?? 0);
    if (isHinted && following.count === 0 && this.#emptyPages > MOST_EMPTY_PAGES_ON_A_HINT) return "empty";
    if (await this.#chase.hasOnlyShifted(page, following)) return "shifted";
    if (this.#repeats % REPEATS_TO_DOUBT_AGAIN === 1 && (await isClamped(this.#query, page, this.#repeats))) {
      const isLast = page.total === following.place.offset || (facts.pagingWorks && page.count < facts.pageSize);
      if (isLast || ((await turnsPages(this.#query, page)) ?? facts.pagingWorks)) return "repeated";
      throw repeatsPages(stream);
    }
    return this.#repeats > 0 ? undefined : this.#chase.endOfCounting(page, following);
  }

  /** A token that never changes is a scroll as long as it brings other rows each time. */
  #endOfFollowing(page: Page, following: Page): End | undefined {
    const { stream, facts } = this.#source;
    const namesItself = following.next?.text === following.place.via?.text && !following.promisesMore;
    if (namesItself && following.count === 0) return "empty";
    const isLast = facts.pagingWorks || page.count < fullSize(this.#source) || page.total === following.place.offset;
    if (namesItself && this.#repeats > 0 && isLast) return "repeated";
    const visit = following.request + following.signature;
    const isCircle = following.count > 0 && this.#visited.size === this.#visited.add(visit).size;
    if (isCircle || this.#repeats > MOST_REPEATS_UNDER_NEW_TOKENS) throw repeatsPages(stream);
    return undefined;
  }
}

/** Yields `first` and the pages after it. The last has `end` set. Throws `CutShort` if the query gives out. */
export async function* walk(query: Query, first: Page, ahead?: Lookahead): AsyncGenerator<Page> {
  const { source } = query;
  const lookahead = ahead ?? { prefetch: new Prefetch(query, false) };
  const steps = new Walk(query, lookahead);
  try {
    for (let page = await steps.hiddenRun.check(first); ; page = await steps.next(page)) {
      if (!page.restarts || page.count > 0) yield page;
      if (page.restarts) throw new CutShort("expired", restartAsked(source.stream), true);
      if (hasReachedCap(source, page, steps.extraRows)) throw new CutShort("cap", capReached(source.stream));
      if (page.end) return;
    }
  } finally {
    lookahead.prefetch.clear();
  }
}
