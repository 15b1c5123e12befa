// Tells the pages that a list held when the read began from those that have been written since.
import type { Page } from "../pages/page.ts";
import { writtenTimes } from "../pages/row-times.ts";
import type { Cursors } from "../progress/cursor.ts";
import type { Reading } from "./reading.ts";

/**
 * `old`: it may hold a row that was there at the start. `fresh`: its rows were written since, but maybe where they stand,
 * with old ones behind them. `appended`: they were added at the end. `backdated`: so it seems, but their times are old.
 */
export type Age = "old" | "fresh" | "appended" | "backdated";

export class Arrivals {
  /** Of the latest page. */
  age: Age = "old";
  /** How many of the latest pages hold only rows that may have been written since the second in which the read began. */
  freshPages = 0;
  /** How many of the latest pages seem to lie past the place where the list ended. */
  pagesPastEnd = 0;
  readonly #reading: Reading;
  #trustsTimes: boolean | undefined;
  #lastTimeMs = Infinity;
  #highest = -Infinity;

  constructor(reading: Reading) {
    this.#reading = reading;
  }

  /** For each page of the walk, once the trend has seen it. */
  async note(page: Page): Promise<void> {
    const { query, scout, trend, isStill } = this.#reading;
    const { clock, isTimed } = query.source;
    if (trend.cursors.rises && !scout.witnesses[0] && !scout.horizon.end) await scout.horizon.lookByFilter(page);
    const times = this.#timesOf(page);
    const mayBeNew = times.length > 0 && times.every((time) => clock.mayBeNew(time, page.answeredMs));
    const looksOld = isTimed && clock.isOld(page.highest);
    // Writes further up push old rows past the horizon. New rows can look old too, but then each page is the newest yet.
    const isPushed = looksOld && page.highest! < this.#highest;
    const isPastHorizon = (await scout.horizon.arrive(page)) && !isPushed;
    // Once the list is known to be written to, a row of the first second is more likely new than not.
    const isNew =
      mayBeNew && (!isStill || scout.isGrowing || times.every((time) => clock.isNew(time, page.answeredMs)));
    // One bulk edit gives its rows one time, while a stream of inserts makes each page newer than the one before.
    const keepsRising = Number(times.at(-1)) > this.#lastTimeMs && (this.age !== "fresh" || this.pagesPastEnd === 0);

    if (isPastHorizon) this.age = looksOld ? "backdated" : "appended";
    else this.age = !isNew ? "old" : keepsRising ? "appended" : "fresh";
    this.freshPages = mayBeNew || page.count === 0 ? this.freshPages + 1 : 0;
    this.pagesPastEnd = isPastHorizon || (isNew && !trend.cursors.hasFallen) ? this.pagesPastEnd + 1 : 0;
    this.#lastTimeMs = Number(times.at(-1));
    this.#highest = Number(trend.highest ?? -Infinity);
  }

  #timesOf(page: Page): Cursors {
    const { source } = this.#reading.query;
    const written = writtenTimes(source, page);
    // A guessed field that is never old may hold the time of the response.
    this.#trustsTimes ??= source.isTimed || !source.clock.mayBeNew(written[0], page.answeredMs);
    return this.#trustsTimes ? written : [];
  }
}
