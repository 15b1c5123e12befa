// The walk: the pages of one query, asked for as a plain client would. Nothing else may end a list.
import { HttpStatusError } from "../http/errors.ts";
import { isRefusal, isUnwelcome, NO_CONTENT, tryPage } from "../pages/fetch.ts";
import { emptyPage, FIRST, isScroll, tailOf, type End, type Page, type Place } from "../pages/page.ts";
import { askedSize, fullSize, isUsualSize } from "../pages/page-size.ts";
import { isCounted, placeAfter, resizedRequestAt } from "../pages/paginator.ts";
import { Prefetch } from "../pages/prefetch.ts";
import type { Query } from "../pages/query.ts";
import type { Source } from "../pages/source.ts";
import { Chase } from "./chase.ts";
import { HiddenRun } from "./hidden-run.ts";
import { CutShort } from "./coverage.ts";
import { capReached, lostScrollPage, refusedPage, repeatsPages, restartAsked } from "./failures.ts";

const EXPIRED_TOKEN = new Set([400, 410, 422]);
const NO_SUCH_PAGE = new Set([NO_CONTENT, 404, 416]);
/** A server that hides rows after paging can send many empty pages in a row, but not for ever. */
const MOST_EMPTY_PAGES = 1000;
/** A flag or link that the config does not name may be there on every page, so it is followed only this far. */
const MOST_EMPTY_PAGES_ON_A_HINT = 8;
const MOST_REPEATS_UNDER_NEW_TOKENS = 10;
/** The look for a clamped position may meet a passing fault, so it is made again if the page keeps repeating. */
const REPEATS_TO_DOUBT_AGAIN = 5;
const PAGES_TO_A_FAR_ONE = 4;
/** On smaller pages, an overlap would cost over a third more requests. */
const FEWEST_ROWS_TO_OVERLAP = 4;

/** How a caller speeds a walk up. None of it changes which rows the walk gets. */
export interface Lookahead {
  readonly prefetch: Prefetch;
  /** Whether offsets may start one row early. */
  readonly overlaps?: boolean;
  /** Called before each request, for the places to fetch along with it. */
  upcoming?(page: Page, next: Place): Promise<Place[]> | Place[];
}

/** How far a walk may have come by the end of a page. Hidden rows count against a cap, and only the pages show them. */
function mostPositions(source: Source, { place, count }: Page): number {
  const { stream, facts } = source;
  // A server that has never given half of the size asked for most likely has a smaller one.
  const span = askedSize(stream) && fullSize(source) < 2 * facts.pageSize ? fullSize(source) : 1.5 * facts.pageSize;
  return stream.pagination.type !== "offset" ? (place.index + 1) * span : count > 0 ? place.offset + span : 0;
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
    const following = await this.hiddenRun.check(await this.#pastStandstill(page, await this.#fetchAfter(page)));
    const via = following.place.via?.text;
    this.#requestsAtLastPage = this.#source.requests.all;
    // A scroll moves on with each request, so the page whose answer went missing would never come.
    if (following.isRepeated && via !== undefined && (via === page.place.via?.text || via === following.next?.text))
      throw new CutShort("expired", lostScrollPage(stream), true);
    if (following.end || following.restarts) return following;
    if (following.count === 0 && this.hiddenRun.covers(following.place)) return following;
    this.#emptyPages =
      following.count === 0 || (following.rows.length === 0 && !following.memo) ? this.#emptyPages + 1 : 0;
    const isRepeat = following.marks.length > 0 && page.signature === following.signature;
    this.#repeats = isRepeat ? this.#repeats + 1 : 0;
    const end = isCounted(stream.pagination)
      ? await this.#endOfCounting(page, following)
      : (this.#endOfFollowing(page, following) ?? (await this.#chase.endOfFollowing(page, following)));
    if (end) return emptyPage(following.place, following.answeredMs, end);
    if (this.#emptyPages > MOST_EMPTY_PAGES) throw repeatsPages(stream);
    return following;
  }

  async #fetchAfter(page: Page): Promise<Page> {
    const { prefetch } = this.#ahead;
    const after = placeAfter(page);
    // An offset would never leave an empty page behind.
    const offset = after.offset + (page.count > 0 ? 0 : Math.max(1, this.#source.facts.pageSize));
    // A token after a short page says that more may follow.
    const mayBePastEnd = page.next ? page.total === offset : this.#isBoundToEnd(page, false);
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
    return prefetch
      .take(plain, place.overlaps ? [] : upcoming)
      .catch((error: unknown) => this.#afterRefusal(page, error));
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
    const isPossible = stream.pagination.type === "offset" && identity.isKeyed && facts.overlap !== "refused";
    const isWanted = this.#ahead.overlaps === true && isFull && count >= FEWEST_ROWS_TO_OVERLAP && !isNearCap;
    return isPossible && isWanted && hasRowAtEachPosition;
  }

  /** Until the server has shown that it takes any offset, the page must hold the row that it was meant to repeat. */
  #isOverlapHonoured(page: Page, { marks, count, restarts }: Page): boolean {
    const index = Array.prototype.lastIndexOf.call(marks, tailOf(page));
    if (marks[0] === tailOf(page) || (index > 0 && index < marks.length - 1))
      this.#source.learn({ overlap: "honoured" });
    return this.#source.facts.overlap === "honoured" && count > 0 && !restarts;
  }

  /** Many servers refuse a page past the end. That is believed only where the list was bound to end. */
  async #afterRefusal(page: Page, error: unknown): Promise<Page> {
    if (!(error instanceof HttpStatusError) || !isRefusal(error)) throw error;
    const { stream, facts } = this.#source;
    const place = placeAfter(page);
    const mostPassed = Math.max(place.offset + this.extraRows, facts.hidesRows ? mostPositions(this.#source, page) : 0);
    const isAtCap = mostPassed + fullSize(this.#source) > (stream.maxResults ?? Infinity);
    if (!isCounted(stream.pagination)) {
      if (isAtCap && !page.memo && EXPIRED_TOKEN.has(error.status)) throw new CutShort("cap", capReached(stream));
      // A token that was remembered with an unchanged page may be too old by now.
      if (page.memo) this.#query.memos?.clear();
      // The parents' token may have waited for their children, and a test of the server may have ended this query.
      const wasDisturbed = this.#source.requests.all > this.#requestsAtLastPage + 1;
      const mayPass = page.memo !== undefined || this.#query.isUrgent === true || wasDisturbed;
      if (page.memo || EXPIRED_TOKEN.has(error.status)) throw new CutShort("expired", error, mayPass);
    }
    const isMissing = NO_SUCH_PAGE.has(error.status);
    if (!isMissing && !EXPIRED_TOKEN.has(error.status)) throw error;
    if (isAtCap && !this.#isShort(page, isMissing)) throw new CutShort("cap", capReached(stream));
    if (this.#isBoundToEnd(page, isMissing) || (await this.#hasShrunk(page)))
      return emptyPage(place, page.answeredMs, "refused");
    const again = error.status === NO_CONTENT ? await this.#afterNoContent(page) : undefined;
    if (again) return again;
    throw new CutShort("cap", refusedPage(error));
  }

  /** A 204 is how some servers send an empty page, and how others fail. Only an empty page stays so, with none behind it. */
  async #afterNoContent(page: Page): Promise<Page | undefined> {
    const place = placeAfter(page);
    if (!isCounted(this.#source.stream.pagination) || page.promisesMore || page.total! > place.offset) return undefined;
    const again = await tryPage(this.#query, place);
    if (again) return again;
    const next = await tryPage(
      this.#query,
      { index: place.index + 1, offset: place.offset + page.count },
      { isGuess: true },
    );
    return next?.count ? undefined : emptyPage(place, page.answeredMs, "refused");
  }

  /** With `isMissing`, the server has said that the next page does not exist, which hidden rows would not explain. */
  #isShort({ count }: Page, isMissing: boolean): boolean {
    const { pageSize, hidesRows } = this.#source.facts;
    return count < pageSize && (isMissing || !hidesRows);
  }

  #isBoundToEnd(page: Page, isMissing: boolean): boolean {
    const { place, count, total } = page;
    const size = askedSize(this.#source.stream)?.size ?? (isMissing && !isUsualSize(count) ? Infinity : 0);
    const isLone = place.index === 0 && (total ?? 0) <= count + 1 && count < size;
    return this.#isShort(page, isMissing) || isLone || total === placeAfter(page).offset;
  }

  async #hasShrunk(page: Page): Promise<boolean> {
    if (!isCounted(this.#source.stream.pagination)) return false;
    const again = await tryPage(this.#query, page.place);
    return !again || again.count < page.count;
  }

  async #endOfCounting(page: Page, following: Page): Promise<End | undefined> {
    const { stream, facts } = this.#source;
    const isHinted = stream.pagination.more === undefined && following.place.offset >= (following.total ?? 0);
    if (isHinted && following.count === 0 && this.#emptyPages > MOST_EMPTY_PAGES_ON_A_HINT) return "empty";
    if (following.count === 0 && this.#emptyPages === 2 && (await this.#alwaysPromisesMore(following))) return "empty";
    if (await this.#chase.hasOnlyShifted(page, following)) return "shifted";
    if (this.#repeats % REPEATS_TO_DOUBT_AGAIN === 1 && (await this.#isClamped(page))) {
      if (facts.pagingWorks || page.total === following.place.offset || (await this.#turnsPages(page)))
        return "repeated";
      throw repeatsPages(stream);
    }
    return this.#repeats > 0 ? undefined : this.#chase.endOfCounting(page, following);
  }

  /** A flag that is still set further on than any run of hidden rows could reach says nothing. */
  async #alwaysPromisesMore({ place }: Page): Promise<boolean> {
    const offset = place.offset + MOST_EMPTY_PAGES * Math.max(1, fullSize(this.#source));
    const far = await tryPage(this.#query, { index: place.index + MOST_EMPTY_PAGES, offset }, { isGuess: true });
    return far?.count === 0 && far.promisesMore === true && !(far.total! > offset);
  }

  /** Hidden rows or new ones can repeat a page for a while, but only a clamped position repeats it far ahead too. */
  async #isClamped(page: Page): Promise<boolean> {
    const { place, marks } = page;
    if (page.count > 1 && new Set(Array.from(marks)).size === 1) return false;
    const size = fullSize(this.#source);
    const pagesToCap = Math.ceil(((this.#source.stream.maxResults ?? Infinity) - place.offset) / size) - 1;
    const pages = pagesToCap > 1 ? Math.min(pagesToCap, PAGES_TO_A_FAR_ONE) : PAGES_TO_A_FAR_ONE;
    const far = { index: place.index + pages, offset: place.offset + pages * size };
    const farPage = await tryPage(this.#query, far, { isGuess: true });
    // Where a far page is refused, the first of the two can show that no new rows have pushed it along. Under an offset
    // the repeats must span a full page, since hidden rows can repeat a short one.
    const isTelling =
      this.#source.stream.pagination.type === "page" ||
      page.count * this.#repeats >= (askedSize(this.#source.stream)?.size ?? Infinity);
    const other = farPage ?? (isTelling ? await tryPage(this.#query, place) : undefined);
    return other?.signature === page.signature;
  }

  /** A server that ignores the position repeats its first page too. One that heeds it can be asked for the second row. */
  async #turnsPages({ count, marks }: Page): Promise<boolean> {
    const { stream } = this.#source;
    const { pagination } = stream;
    const size = askedSize(stream);
    if (count === 1) return true;
    if (pagination.type === "page" && !size) return count < (pagination.size ?? 0);
    const second = { ...FIRST, index: 1, offset: 1 };
    const request = resizedRequestAt(this.#query, second, 1);
    return (await tryPage(this.#query, second, { request, isGuess: true }))?.marks[0] === marks[1];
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

function hasReachedCap(source: Source, page: Page, extraRows: number): boolean {
  const { maxResults = Infinity } = source.stream;
  const mostPassed = source.facts.hidesRows && page.end ? mostPositions(source, page) : 0;
  const inRows = page.end ? page.place.offset + extraRows + page.rows.length - Number(page.place.overlaps === true) : 0;
  return Math.max(placeAfter(page).offset, inRows, mostPassed) >= maxResults;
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
