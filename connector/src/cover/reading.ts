// What is known of one query while it is being walked.
import type { Page, Trace } from "../pages/page.ts";
import { placeAfter } from "../pages/paginator.ts";
import type { Query } from "../pages/query.ts";
import type { Cursor } from "../progress/cursor.ts";
import { askForNewer, type Closing } from "./closing.ts";
import type { Plan, Rows } from "./coverage.ts";
import { noticeFlicker } from "./flicker.ts";
import { Scout } from "./scout.ts";
import { CHANGED, Sightings } from "./sightings.ts";
import { Stretch } from "./stretch.ts";
import { Trend } from "./trend.ts";

export class Reading {
  readonly query: Query;
  readonly plan: Plan;
  readonly sightings = new Sightings();
  readonly trend: Trend;
  readonly scout: Scout;
  readonly stretch: Stretch;
  first: Trace | undefined;
  /** The bound that the server is filtering by, if it heeds one. */
  bound: Cursor | undefined;
  /** No stretch has shown a sign of a write. */
  isStill = true;
  /** The walk began at the first page, and no 304 has stood in for any rows. */
  hasSeenAll = true;
  /** How many rows the walk has met. Under a wildcard, that can be more than the positions that it has passed. */
  rowCount = 0;
  /** The furthest position that a second read has come to. */
  reach = 0;
  /** A page whose rows have all changed, by flicker or by one bulk edit. */
  mayFlicker: Page | undefined;
  #closing: Promise<Closing> | undefined;
  /** The first page and the latest, with their rows. They are the likeliest to be seen again. */
  #kept: Page[] = [];

  constructor(query: Query, plan: Plan) {
    this.query = query;
    this.plan = plan;
    this.trend = new Trend(query);
    this.scout = new Scout(query, plan);
    this.stretch = new Stretch(query.source, this.trend);
  }

  get firstPage(): Page | undefined {
    return this.#kept[0];
  }

  get latestPage(): Page | undefined {
    return this.#kept[1];
  }

  /** At the end of the walk. The proof and the search for a cap share the one request. */
  closing(): Promise<Closing> | undefined {
    const { highest } = this.trend;
    const { canSeek, order, facts } = this.query.source;
    const knowsHighest = this.hasSeenAll || order === "ascending" || facts.cap > 0;
    if (!canSeek || highest === undefined || !knowsHighest) return undefined;
    return (this.#closing ??= askForNewer(this, highest));
  }

  /** For each page of the walk. If a row has come again with other bytes, the earlier one may still be at hand. */
  compare(page: Page, hasChanged = false): void {
    this.hasSeenAll &&= !page.memo && (page.place.index === 0 || this.#kept.length > 0 || this.first !== undefined);
    if (hasChanged && page.place.overlaps && this.latestPage) noticeFlicker(this.query, this.latestPage, page);
    this.rowCount += page.rows.length - Number(page.place.overlaps === true);
    if (page.count > 0) this.#kept = [this.#kept[0] ?? page, page];
  }

  /** Where an edit leaves a row's mark as it is, a page of changed rows may just be where the edited ones have gone. */
  #hasStayed({ marks, place }: Page): boolean {
    if (this.query.source.isTimed) return true;
    const near = [-1, 0, 1].flatMap((step) => Array.from(this.stretch.stepAt(place.index + step)?.page.marks ?? []));
    const known = new Set(near);
    return Array.from(marks).filter((mark) => known.has(mark)).length > marks.length / 2;
  }

  /** Any page that is read again may add rows. Each one that is new fills a position which a repeat had taken. */
  rowsReadAgain(page: Page): Rows {
    const { query, sightings, bound } = this;
    if (page.count > 0) this.reach = Math.max(this.reach, placeAfter(page).offset);
    const likeness = [...(sightings.compare(page) ?? [])];
    const repeats = new Set(likeness.flatMap((found, index) => (found >= CHANGED ? index : [])));
    const changed = likeness.filter((found) => found === CHANGED).length;
    if (changed > 2 && changed === repeats.size && this.#hasStayed(page)) query.source.learn({ flickers: true });
    const earlier = this.#kept.find(({ request }) => request === page.request);
    if (changed > 0 && earlier && noticeFlicker(query, earlier, page)) this.mayFlicker = page;
    for (const [index, cursor] of page.cursors.entries())
      if (!repeats.has(index)) this.stretch.shortfall.add(cursor, -1);
    return { kind: "rows", query, page, repeats, isWalked: false, isCovered: false, bound, sightings };
  }
}
