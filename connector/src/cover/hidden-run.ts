// An empty page ends a list of offsets or page numbers. But a server that hides rows after it has cut its pages can empty
// one in the middle too, so where more rows are to be expected, a few pages further on are looked at.
import { tryPage } from "../pages/fetch.ts";
import { fullSize } from "../pages/page-size.ts";
import { FIRST, holds, tailOf, type Page, type Place } from "../pages/page.ts";
import { countedTo, isCounted } from "../pages/paginator.ts";
import type { Query } from "../pages/query.ts";

/** A total may simply be wrong, and each parent or window would then prompt a look. */
const MOST_FRUITLESS_LOOKS = 2;
const FRUITLESS_LOOK = "look past an empty page";
/** Many totals ignore the filter, and a sync of so few pages should not pay for that every time. */
const PAGES_OF_A_SHORT_SYNC = 2;

export class HiddenRun {
  readonly #query: Query;
  /** Rows have been seen here, so no empty page before it is the last. */
  #rowsAt: Place = FIRST;
  /** The marks of the first row and the latest. A server may answer a position past the end with the page of either. */
  #walked: (number | undefined)[] = [];

  constructor(query: Query) {
    this.#query = query;
  }

  /** Whether rows are known to lie behind a place. */
  covers(place: Place): boolean {
    const { pagination } = this.#query.source.stream;
    return countedTo(pagination, place) < countedTo(pagination, this.#rowsAt);
  }

  /** For each page of a walk. Returns the page to go on with, which has no end if rows lie behind it. */
  async check(page: Page): Promise<Page> {
    const { source } = this.#query;
    if (page.count > 0) this.#walked = [this.#walked[0] ?? page.marks[0], tailOf(page)];
    if (page.end !== "empty" || page.memo || !isCounted(source.stream.pagination)) return page;
    if (this.covers(page.place)) return { ...page, end: undefined, promisesMore: true };

    const byTotal = this.#pagesLeftByTotal(page);
    const last =
      byTotal > 0 ? byTotal : Number(source.facts.hidesRows && page.total === undefined && page.place.index > 0);
    const distances = [...new Set([1, Math.ceil(last / 2), last])];
    if (last === 0 || source.requestsLeft <= distances.length) return page;
    const behind = await Promise.all(distances.map((pages) => this.#pageBehind(page, pages)));
    const found = behind.findLast((other) => other?.count && !this.#walked.some((mark) => holds(other, mark)));
    if (!found && byTotal > 0) source.mayTry(FRUITLESS_LOOK);
    const hasMoved = behind.some((other) => other?.total && other.total !== page.total);
    const again = found || (hasMoved && byTotal > 0) ? await tryPage(this.#query, page.place) : undefined;
    // Without a total, rows that now fill the empty page show only that the list has grown since it ended.
    if (!again || (again.count > 0 && byTotal <= 0)) return page;
    if (found && again.count === 0) {
      this.#rowsAt = found.place;
      source.learn({ hidesRows: true });
    }
    return this.check(again);
  }

  get #size(): number {
    const { source } = this.#query;
    return Math.max(1, source.facts.pageSize || fullSize(source));
  }

  #pageBehind({ place: { index, offset } }: Page, pages: number): Promise<Page | undefined> {
    return tryPage(this.#query, { index: index + pages, offset: offset + pages * this.#size }, { isGuess: true });
  }

  #pagesLeftByTotal({ place, total = 0 }: Page): number {
    const { source, range } = this.#query;
    const { facts, stream, scale, sendsCursor } = source;
    const isLong = place.index > PAGES_OF_A_SHORT_SYNC || range.from === scale?.start || !sendsCursor;
    const isTelling = facts.total === "exact" || (facts.total === "untested" && (isLong || facts.hidesRows));
    if (!isTelling || source.triesAt(FRUITLESS_LOOK) >= MOST_FRUITLESS_LOOKS) return 0;
    const passed = stream.pagination.type === "page" ? place.index * this.#size : place.offset;
    return Math.ceil((Math.min(total, stream.maxResults ?? Infinity) - passed) / this.#size) - 1;
  }
}
