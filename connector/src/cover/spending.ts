// Keeps a walk within its budget when writes never stop. A page earns requests only if a plain client would have needed
// it for the rows that were there at the start, so a walk that meets only newer rows runs out of them.
import { sleep } from "../http/wait.ts";
import { tryPage } from "../pages/fetch.ts";
import { FIRST, isScroll, type End, type Page } from "../pages/page.ts";
import { CLOCK_RESOLUTION_MS } from "../progress/clock.ts";
import { Arrivals } from "./arrivals.ts";
import { repeatsPages, tooBusy } from "./failures.ts";
import type { Reading } from "./reading.ts";

/** Undated rows may sort behind the new ones, so a read goes this far into those before it leaves the rest. */
const PAGES_PAST_THE_HORIZON = 2;
/** Hidden rows can make an offset creep through the same rows for a while. */
const MOST_FRUITLESS_PAGES = 1000;
const FRUITLESS_PAGES_TO_DOUBT = 4;
/** A few pages of fresh rows are usual on a busy list, and not worth a pause. */
const FRESH_PAGES_TO_WAIT = 8;
/** The first few pages of new rows pass for old and earn requests, so a flood is left while this many remain. */
const REQUESTS_LEFT_UNSPENT = 10;

export class Spending {
  readonly arrivals: Arrivals;
  readonly #reading: Reading;
  #fruitlessPages = 0;
  /** Pages that earned nothing since they seemed to lie past the end. They do earn if older rows turn up behind them. */
  #pagesInDoubt = 0;

  constructor(reading: Reading) {
    this.#reading = reading;
    this.arrivals = new Arrivals(reading);
  }

  /** Why the walk should leave the rest of the list to the next sync, if it should. */
  get end(): End | undefined {
    const { query, plan, trend, scout } = this.#reading;
    const { source } = query;
    const { age, pagesPastEnd } = this.arrivals;
    if (plan.isLook && source.requestsLeft <= 1) return "spent";
    if (pagesPastEnd <= PAGES_PAST_THE_HORIZON) return undefined;
    if (source.stream.incremental.type === "token") return source.pagesBySyncToken ? "horizon" : undefined;
    // In a list that ascends, no floor can pass the rows that are left, however old they look.
    if (age === "backdated") return trend.cursors.rises ? "horizon" : undefined;
    const hasOlderRowsAhead =
      source.isTimed && scout.witnesses.some(({ cursors }) => cursors.some((cursor) => source.clock.isOld(cursor)));
    if (!trend.growsAtEnd || hasOlderRowsAhead) return undefined;
    // Unless the list is sorted by time, fresh rows may have been edited where they stand, with older ones behind them.
    if (age === "appended" || (source.isTimed && source.order === "ascending")) return "horizon";
    return source.requestsLeft <= REQUESTS_LEFT_UNSPENT ? "spent" : undefined;
  }

  /** `isFruitful` says that the page got the walk further. Throws if the budget is spent, and the walk cannot be left. */
  async note(page: Page, isFruitful: boolean): Promise<void> {
    const { query, plan } = this.#reading;
    const { source } = query;
    await this.arrivals.note(page);
    const { age, freshPages } = this.arrivals;
    await this.#doubtStillness(page, isFruitful);
    if (age === "old" && page.count > 0 && freshPages === FRESH_PAGES_TO_WAIT) await this.#outwaitFirstSecond(page);
    if (age === "old" && (isFruitful || this.#reading.isStill)) {
      if (plan.isLook) return;
      const settlesDoubt = isFruitful && source.isTimed && source.clock.isOld(page.highest);
      source.requests.plain += 1 + (settlesDoubt ? this.#pagesInDoubt : 0);
      if (settlesDoubt) this.#pagesInDoubt = 0;
      return;
    }
    if (isFruitful) this.#pagesInDoubt += 1;
    if (source.requestsLeft <= 1 && !page.end && !this.end) throw tooBusy(source.stream);
  }

  /** Rows of the read's first second may be old or new. If nothing else shows where the list ended, later ones must. */
  async #outwaitFirstSecond({ total, end }: Page): Promise<void> {
    const { query, scout } = this.#reading;
    const { clock } = query.source;
    if (end || total !== undefined || scout.horizon.end || !query.source.mayTry("first second")) return;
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
