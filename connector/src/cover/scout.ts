// Looks ahead of a walk whose positions can be guessed. A page that it reads far ahead is a witness: if a row before it
// is added or removed, it shifts. So while it reads the same, no row can have slipped between the pages up to it. It also
// shows that those pages exist, so that fetching them side by side wastes nothing.
import { tryPage } from "../pages/fetch.ts";
import { guessFrom, type Guess } from "../pages/guess.ts";
import type { Page, Place } from "../pages/page.ts";
import { isCounted } from "../pages/paginator.ts";
import { writtenTimes } from "../pages/row-times.ts";
import { linkedController, Prefetch } from "../pages/prefetch.ts";
import type { Query } from "../pages/query.ts";
import type { Source } from "../pages/source.ts";
import type { Plan } from "./coverage.ts";
import { Horizon } from "./horizon.ts";
import { Pressure } from "./pressure.ts";
import { MOST_PAGES_A_STRETCH } from "./stretch.ts";
import type { Lookahead } from "./walk.ts";

/** Pages that wait long for their turn outlive the young heap, and are then slow to be freed. */
const BYTES_AHEAD = { most: 32 << 20, eachMsOfLatency: 1 << 18 };
/** Each witness lies this many times further than the walk has come, so a list of any length needs only a few. */
const GALLOP = 4;
/** Reading this many pages again costs no more than searching among them for the last. */
const PAGES_NOT_WORTH_A_SEARCH = 3;

/** How long to wait for a page far ahead: this time, and as many of the quickest responses on top. */
const PATIENCE = { ms: 2500, responses: 20 };
/** A read that has brought nothing new needs no proof, and most such reads are over within these pages. */
const MOST_IDLE_PAGES_UNWATCHED = 8;

/** After a short page, the list most likely ends. If rows are hidden instead, only offsets cannot be guessed. */
export function guessAhead({ stream: { pagination }, facts }: Source, page: Page, next: Place): Guess | undefined {
  const isUncertain =
    isCounted(pagination) && (facts.hidesRows ? pagination.type === "offset" : page.count < facts.pageSize);
  return isUncertain ? undefined : guessFrom(pagination, page, next.overlaps);
}

/** The places after `next` up to an index, as many as may be in flight. */
export function placesAhead({ source }: Query, guess: Guess, page: Page, lastIndex: number, most = Infinity): Place[] {
  const { concurrency } = source.connection.settings.limits;
  const bytes = Math.min(BYTES_AHEAD.most, 2.5 * page.bytes + BYTES_AHEAD.eachMsOfLatency * (source.quickestMs + 1));
  const room = Math.min(most, concurrency > 1 ? concurrency : 0, bytes / (page.bytes + 1));
  const length = Math.floor(Math.min(room, lastIndex - page.place.index - 1));
  return Array.from({ length }, (_, pages) => guess(pages + 1));
}

export class Scout implements Lookahead {
  readonly prefetch: Prefetch;
  readonly overlaps: boolean;
  readonly horizon: Horizon;
  readonly pressure: Pressure;
  /** Those that the walk has not reached yet, nearest first. */
  witnesses: Page[] = [];
  /** How many more pages the present stretch may take. */
  pagesLeft = Infinity;
  /** The tokens hold a row's key, so no position needs watching. */
  isKeyset = false;
  readonly #query: Query;
  readonly #plan: Plan;
  /** The pages from one index to the other were asked for while a witness lay at or beyond them. */
  #watched = { from: Infinity, to: -1 };
  #isFinished = false;
  #hasFreshWitness = false;
  #isGrowing = false;
  #looksAtHorizon = 0;
  #hasStalled = false;
  #firstSignature: number | undefined;

  constructor(query: Query, plan: Plan) {
    this.#query = query;
    this.#plan = plan;
    this.prefetch = new Prefetch(query, true);
    this.horizon = new Horizon(query);
    this.pressure = new Pressure(query);
    this.overlaps = plan.owesProof !== undefined;
  }

  /** The witness holds rows that are fresh, undated or in the future. Where times ascend, an edit lands before it. */
  get mayMissEdits(): boolean {
    return this.#hasFreshWitness && !(Number(this.witnesses[0]?.cursors[0]) < this.#query.source.settledMs);
  }

  get isGrowing(): boolean {
    return this.#isGrowing || this.horizon.isPassed;
  }

  isWatched({ index }: Place): boolean {
    return index >= this.#watched.from && index <= this.#watched.to;
  }

  /** Returns false if the page was a witness, and has changed. */
  arrive(page: Page): boolean {
    if (page.place.index === 0) this.#firstSignature = page.signature;
    const isOffset = this.#query.source.stream.pagination.type === "offset";
    const witness = this.witnesses.find(({ place }) => place.index === page.place.index);
    if (!witness) return true;
    const isElsewhere =
      isOffset && (witness.place.offset !== page.place.offset || !witness.place.overlaps !== !page.place.overlaps);
    if (witness.place.via?.text !== page.place.via?.text || isElsewhere) {
      // The guess was wrong. The witness still vouches for the pages so far once it is read again, but for no more.
      [this.#watched, this.#isFinished] = [{ from: Infinity, to: -1 }, true];
      return true;
    }
    this.witnesses = this.witnesses.filter((other) => other !== witness);
    this.#isGrowing ||= witness.count < page.count && witness.marks[0] === page.marks[0] && !witness.next;
    return witness.signature === page.signature;
  }

  /** After a write, only the pages that are asked for from now on can be vouched for, against a new reading. */
  async renew(nextIndex: number): Promise<void> {
    const ahead = this.witnesses.filter(({ place }) => place.index > nextIndex);
    this.prefetch.clear();
    const pages = await Promise.all(ahead.map(({ place }) => this.#look(place)));
    this.witnesses = pages.filter((page): page is Page => page !== undefined && page.count > 0);
    this.#watched = { from: nextIndex, to: this.witnesses.at(-1)?.place.index ?? -1 };
  }

  async upcoming(page: Page, next: Place): Promise<Place[]> {
    const { stream, facts } = this.#query.source;
    // Once a second page has shown the first to be full, offsets begin to overlap, which would spoil any guess made now.
    const mayOverlapSoon =
      stream.pagination.type === "offset" &&
      page.place.index === 0 &&
      this.overlaps &&
      !next.overlaps &&
      !facts.pagingWorks;
    const guess =
      !this.#plan.isSample &&
      !this.pressure.isHigh &&
      !mayOverlapSoon &&
      !this.isKeyset &&
      guessAhead(this.#query.source, page, next);
    if (!guess) return [];
    await this.#lookAtHorizon(page);
    const byTotal = this.#lastIndexByTotal(page, next);
    const needsWitness = this.#plan.owesProof !== undefined && !next.overlaps;
    if (!needsWitness && byTotal !== undefined) return placesAhead(this.#query, guess, page, byTotal, this.pagesLeft);
    const isLongEnough = byTotal === undefined ? next.index >= 2 : byTotal > next.index + 1;
    const mayBeIdle = !this.#plan.hasNews() && !this.#plan.isLook && next.index < MOST_IDLE_PAGES_UNWATCHED;
    const isLost =
      this.#isFinished &&
      !this.horizon.end &&
      next.index > 2 * this.#watched.to + PAGES_NOT_WORTH_A_SEARCH &&
      this.#watched.to > 0;
    if (
      this.#plan.owesProof &&
      isLongEnough &&
      !mayBeIdle &&
      (!this.#isFinished || isLost) &&
      !this.#hasStalled &&
      next.index >= this.#watched.to
    )
      await this.#findWitness(guess, next, byTotal, page);
    // The empty page that must follow the last can be asked for along with it.
    if (
      stream.pagination.type === "page" &&
      next.index === byTotal &&
      !stream.pagination.more &&
      !stream.pagination.done
    )
      return placesAhead(this.#query, guess, page, byTotal + 1, this.pagesLeft).map((place) => ({
        ...place,
        mayBePastEnd: true,
      }));
    // A witness is read only after all pages before it, or it would not vouch for them.
    const limit = this.witnesses.find(({ place }) => place.index > next.index)?.place.index ?? Infinity;
    return placesAhead(this.#query, guess, page, Math.min(limit, this.#watched.to) - 1, this.pagesLeft);
  }

  /** A page deep in a list can take the server far longer than those before it, and the walk must not wait for that. */
  async #look(place: Place): Promise<Page | undefined> {
    const { source, signal } = this.#query;
    const controller = linkedController(signal);
    const giveUp = (): void => {
      // Under a rate limit, the request may only be waiting for its turn.
      if (!source.connection.client.isRationed) controller.abort("stalled");
    };
    const timer = setTimeout(giveUp, PATIENCE.ms + PATIENCE.responses * source.quickestMs);
    try {
      const page = await tryPage({ ...this.#query, signal: controller.signal }, place, { isGuess: true });
      // Some servers answer a position that they do not accept with the first page.
      if (page?.count && page.signature === this.#firstSignature) return undefined;
      if (page) this.horizon.sight(page);
      return page;
    } catch (error) {
      if (signal.aborted || !controller.signal.aborted) throw error;
      this.#hasStalled = true;
      return undefined;
    } finally {
      clearTimeout(timer);
      controller.abort("done");
    }
  }

  /** Rows of the second in which the read began may be old or new. They are new if the end of the list is moving. */
  async #lookAtHorizon(page: Page): Promise<void> {
    const horizon = this.horizon.end;
    if (!horizon || this.isGrowing || !this.#mayBeNew(page, 0)) return;
    if (++this.#looksAtHorizon > PAGES_NOT_WORTH_A_SEARCH) return;
    this.#isGrowing = ((await this.#look(horizon.place))?.count ?? 0) > horizon.count;
  }

  /** A total says only where to look. It is not used where the read is expected to stop early. */
  #lastIndexByTotal({ total: stated, count }: Page, next: Place): number | undefined {
    const { stream, facts, canSeek, scale } = this.#query.source;
    const { until, floor, expectedRows = 0 } = this.#plan;
    const stopsAtFloor = this.#plan.stopsAtFloor && !(canSeek && floor === scale?.start);
    const total = stated ?? (this.#query.range.to === undefined ? expectedRows : 0);
    if (total < next.offset || total <= count || facts.total === "unreliable" || stopsAtFloor || until !== undefined)
      return undefined;
    const rowsLeft = Math.min(total, stream.maxResults ?? Infinity) - next.offset;
    return next.index + Math.ceil(rowsLeft / (facts.pageSize - (next.overlaps ? 1 : 0))) - 1;
  }

  async #findWitness(guess: Guess, next: Place, byTotal: number | undefined, walked: Page): Promise<void> {
    const { source } = this.#query;
    const { facts } = source;
    const reach = this.#plan.stretchPages ?? MOST_PAGES_A_STRETCH;
    let found: Page | undefined;
    // The last page lies from `low` to just before `high`.
    let [low, high] = [next.index, Infinity];
    // Rows that are as new as the read may be coming faster than the witnesses advance.
    const isRacing = this.#mayBeNew(walked, -1);
    let index = byTotal ?? Math.min(Math.max(low, 1) * (isRacing ? GALLOP ** 2 : low > 2 ? GALLOP : 2), low + reach);
    for (;;) {
      const page = await this.#look(guess(index - next.index));
      if (page?.count) [found, low] = [page, index];
      else high = index;
      if (page?.count && (page.end || page.count < facts.pageSize)) high = index + 1;
      if (this.#hasStalled || high === Infinity || high - low <= PAGES_NOT_WORTH_A_SEARCH) break;
      // A total that is too high is mostly so by little.
      index = index === byTotal ? index - 1 : (low + high) >> 1;
    }
    this.#isFinished = high < Infinity && !(found && facts.hidesRows && !found.end);
    if (!found) return;
    // A short page is most likely the last. Without a total, only an empty one close behind it can show that.
    const behind = low + PAGES_NOT_WORTH_A_SEARCH;
    const isHorizonNear = found.total !== undefined || (this.horizon.end?.place.index ?? Infinity) <= behind;
    if (this.#isFinished && !isHorizonNear && !this.#hasStalled) await this.#look(guess(behind - next.index));
    // Only an early total is that of the start. Offsets want a witness one page later, once an overlap has failed.
    if (byTotal !== undefined && next.index <= 2)
      source.pagesForeseen = Math.max(source.pagesForeseen, Math.min(byTotal, low));
    // In a list that ascends, no new row lands before old ones, so the pages up to those were there at the start.
    if (source.order === "ascending" && source.isTimed && found.highest! < source.settledMs)
      source.pagesForeseen = Math.max(source.pagesForeseen, low);
    this.#hasFreshWitness ||= source.isTimed && !isRacing && !source.clock.isOld(found.cursors[0]);
    this.witnesses.push(...(await this.#olderWitness(guess, next, found, walked)), found);
    this.#watched = { from: next.index > this.#watched.to ? next.index : this.#watched.from, to: found.place.index };
  }

  /**
   * Where times ascend, an edit that is dated a little back lands before a witness of recent rows, which then does not
   * shift. Within one stretch the walk meets that row again, but a longer list needs a witness that no edit can pass.
   */
  async #olderWitness(guess: Guess, next: Place, witness: Page, walked: Page): Promise<Page[]> {
    const { source } = this.#query;
    const isSettled = ({ cursors }: Page): boolean => cursors[0]! < source.settledMs;
    const isLong = witness.place.offset + 2 * walked.count > (this.#plan.stretchRows ?? Infinity);
    const mayAscend = source.isTimed && walked.cursors[0] === walked.lowest;
    if (!isLong || !mayAscend || isSettled(witness) || !isSettled(walked)) return [];
    for (let back = 2; witness.place.index - back > next.index; back *= GALLOP) {
      const page = await this.#look(guess(witness.place.index - back - next.index));
      if (page && isSettled(page)) return [page];
    }
    return [];
  }

  #mayBeNew(page: Page, rowIndex: number): boolean {
    const { source } = this.#query;
    return source.clock.mayBeNew(writtenTimes(source, page).at(rowIndex), page.answeredMs);
  }
}
