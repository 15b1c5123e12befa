// Keeps a walk within its budget when writes never stop. A page earns requests only if a plain client would have needed
// it for the rows that were there at the start, so a walk that meets only newer rows runs out of them.
import { sleep } from "../http/wait.ts";
import { tryPage } from "../pages/fetch.ts";
import { FIRST, isScroll, type End, type Page } from "../pages/page.ts";
import { writtenTimes } from "../pages/row-times.ts";
import { CLOCK_RESOLUTION_MS } from "../progress/clock.ts";
import { repeatsPages, tooBusy } from "./failures.ts";
import type { Reading } from "./reading.ts";

/** Undated rows may sort behind the new ones, so a read goes this far into those before it leaves the rest. */
const PAGES_PAST_THE_HORIZON = 2;
/** Hidden rows can make an offset creep through the same rows for a while. */
const MOST_FRUITLESS_PAGES = 1000;
const FRUITLESS_PAGES_TO_DOUBT = 4;
/** A few pages of fresh rows are usual on a busy list, and not worth a pause. */
const FRESH_PAGES_TO_WAIT = 8;

export class Spending {
  /** How many of the latest pages hold only rows that seem to have been written since the second in which the read began. */
  freshPages = 0;
  readonly #reading: Reading;
  #pagesPastHorizon = 0;
  /** The fresh rows that the walk has come to were added at the end of the list, and not edited where they stand. */
  #isAppended = false;
  /** The latest page lies past the place where the list ended, and its rows are older than a write could make them. */
  #isBackdated = false;
  #highest = -Infinity;
  #trustsTimes: boolean | undefined;
  #lastTimeMs = Infinity;
  #fruitlessPages = 0;
  /** Pages that earned nothing since they seemed to lie past the end. They do earn if older rows turn up behind them. */
  #pagesInDoubt = 0;

  constructor(reading: Reading) {
    this.#reading = reading;
  }

  /** Why the walk should leave the rest of the list to the next sync, if it should. */
  get end(): End | undefined {
    const { query, plan, trend, scout } = this.#reading;
    const { source } = query;
    const isSpent = source.requestsLeft <= 1;
    if (plan.isLook && isSpent) return "spent";
    if (this.#pagesPastHorizon <= PAGES_PAST_THE_HORIZON) return undefined;
    if (source.stream.incremental.type === "token") return source.pagesBySyncToken ? "horizon" : undefined;
    // In a list that ascends, no floor can pass the rows that are left, however old they look.
    if (this.#isBackdated) return trend.cursors.rises ? "horizon" : undefined;
    const hasOlderRowsAhead =
      source.isTimed && scout.witnesses.some(({ cursors }) => cursors.some((cursor) => source.clock.isOld(cursor)));
    if (!trend.growsAtEnd || hasOlderRowsAhead) return undefined;
    // Unless the list is sorted by time, fresh rows may have been edited where they stand, with older ones behind them.
    if (this.#isAppended || (source.isTimed && source.order === "ascending")) return "horizon";
    return isSpent ? "spent" : undefined;
  }

  /** `isFruitful` says that the page got the walk further. Throws if the budget is spent, and the walk cannot be left. */
  async note(page: Page, isFruitful: boolean): Promise<void> {
    const { query, plan } = this.#reading;
    const { source } = query;
    const isLate = this.#isLate(page, await this.#reading.scout.horizon.arrive(page));
    await this.#doubtStillness(page, isFruitful);
    if (!isLate && page.count > 0 && this.freshPages === FRESH_PAGES_TO_WAIT) await this.#outwaitFirstSecond(page);
    if (isLate && isFruitful) this.#pagesInDoubt += 1;
    const isNeeded = !isLate && (isFruitful || this.#reading.isStill);
    const settlesDoubt =
      isFruitful && !plan.isLook && !this.#isBackdated && source.isTimed && source.clock.isOld(page.highest);
    if (isNeeded && !plan.isLook) source.requests.plain += 1;
    if (settlesDoubt) {
      source.requests.plain += this.#pagesInDoubt;
      this.#pagesInDoubt = 0;
    }
    if (isNeeded || settlesDoubt) return;
    if (source.requestsLeft <= 1 && !page.end && !this.end) throw tooBusy(source.stream);
  }

  /** Whether the page lies past the place at which the list ended, or holds only rows that are newer than the read. */
  #isLate(page: Page, isBeyond: boolean): boolean {
    const { query, scout, trend, isStill } = this.#reading;
    const { clock, isTimed } = query.source;
    const written = writtenTimes(query.source, page);
    // A guessed field that is never old may hold the time of the response.
    this.#trustsTimes ??= isTimed || !clock.mayBeNew(written[0], page.answeredMs);
    const times = this.#trustsTimes ? written : [];
    const mayBeNew = times.length > 0 && times.every((time) => clock.mayBeNew(time, page.answeredMs));
    // Once the list is known to be written to, a row of the first second is more likely new than not.
    const isNew =
      mayBeNew && (!isStill || scout.isGrowing || times.every((time) => clock.isNew(time, page.answeredMs)));

    const isOld = isTimed && clock.isOld(page.highest);
    // Writes further up push old rows past the end. New ones can look old too, by another clock, but then each is the newest yet.
    const hasPassedEnd = isBeyond && !(isOld && page.highest! < this.#highest);
    this.#isBackdated = hasPassedEnd && isOld;
    this.#highest = Number(trend.highest ?? -Infinity);
    // One bulk edit gives its rows one time, while a stream of inserts makes each page newer than the one before.
    const isNewer = Number(times.at(-1)) > this.#lastTimeMs;
    this.#isAppended = hasPassedEnd || (isNewer && (this.#isAppended || this.#pagesPastHorizon === 0));
    this.#lastTimeMs = Number(times.at(-1));
    this.freshPages = mayBeNew || page.count === 0 ? this.freshPages + 1 : 0;
    const isPastHorizon = hasPassedEnd || (isNew && !trend.cursors.hasFallen);
    this.#pagesPastHorizon = isPastHorizon ? this.#pagesPastHorizon + 1 : 0;
    return hasPassedEnd || isNew;
  }

  /** Rows of the read's first second may be old or new. If nothing else shows where the list ended, later ones must. */
  async #outwaitFirstSecond({ total, end }: Page): Promise<void> {
    const { query, scout } = this.#reading;
    const { clock } = query.source;
    if (end || total !== undefined || scout.horizon.end || !query.source.isFirst("first second")) return;
    await sleep(Math.max(0, clock.startedMs + CLOCK_RESOLUTION_MS - clock.nowMs), query.signal);
  }

  /** Hidden rows make an offset creep on a quiet list, where a plain client needs those pages too. So do inserts. */
  async #doubtStillness(page: Page, isFruitful: boolean): Promise<void> {
    const reading = this.#reading;
    const { query, first } = reading;
    this.#fruitlessPages = isFruitful ? 0 : this.#fruitlessPages + 1;
    if (this.#fruitlessPages > MOST_FRUITLESS_PAGES) throw repeatsPages(query.source.stream);
    const isDue = this.#fruitlessPages % FRUITLESS_PAGES_TO_DOUBT === FRUITLESS_PAGES_TO_DOUBT - 1;
    if (!isDue || !first || !reading.isStill || isScroll(page)) return;
    reading.isStill = (await tryPage(query, FIRST))?.signature === first.signature;
  }
}
