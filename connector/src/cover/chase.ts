// Where only an empty page ends a list, a trickle of new rows would keep a walk at its end for ever. A short page with rows
// behind it is a hint of that and no more, since a server may also hide rows, or cut a page short when it is busy.
import { tryPage } from "../pages/fetch.ts";
import { isScroll, holds, tailOf, type End, type Page, type Place } from "../pages/page.ts";
import { askedSize, fullSize, isUsualSize } from "../pages/page-size.ts";
import { countedTo, placeAfter } from "../pages/paginator.ts";
import type { Query } from "../pages/query.ts";

/** Two requests pass before the look ahead is answered, so it goes further than two pages' worth of new rows. */
const PAGES_TO_LOOK_AHEAD = 3;
/** Tokens allow no look ahead. So many pages in a row must have grown instead, which chance would hardly bring about. */
const PAGES_THAT_MUST_GROW = 4;
/** Hidden rows make every page short, so a long run of them is questioned only at these lengths. */
const RUNS_TO_DOUBT = [8, 32, 200, 1000];

export class Chase {
  readonly #query: Query;
  /** A place that was empty earlier in this walk. */
  #emptyPlace: Place | undefined;
  #shortPages = 0;
  #latest: Page[] = [];

  constructor(query: Query) {
    this.#query = query;
  }

  /** For offsets and page numbers. The walk ends only once it finds rows at a place that it has seen to be empty. */
  async endOfCounting(page: Page, following: Page): Promise<End | undefined> {
    const { source } = this.#query;
    const { facts, stream } = source;
    if (following.count === 0 || facts.hidesRows) return undefined;
    const { pagination } = stream;
    if (this.#emptyPlace)
      return countedTo(pagination, following.place) >= countedTo(pagination, this.#emptyPlace) ? "grown" : undefined;
    if (page.count >= facts.pageSize || !Number.isInteger(Math.log2(++this.#shortPages))) return undefined;
    const again = page.promisesMore || page.memo ? undefined : await tryPage(this.#query, page.place);
    if (!again || again.signature === page.signature) source.learn({ hidesRows: true });
    else if (this.#hasGrown(page, again, following)) {
      const { index, offset } = placeAfter(following);
      const place = { index: index + PAGES_TO_LOOK_AHEAD - 1, offset: offset + PAGES_TO_LOOK_AHEAD * following.count };
      const ahead = await tryPage(this.#query, place, { isGuess: true });
      if (!ahead?.count) this.#emptyPlace = place;
    }
    return undefined;
  }

  /** Rows that are added further up push the last ones along, so that the same row ends page after page. */
  async hasOnlyShifted(page: Page, following: Page): Promise<boolean> {
    const { source } = this.#query;
    const { pageSize, hidesRows } = source.facts;
    const areShort = page.count < pageSize && following.count < pageSize && !hidesRows && !following.promisesMore;
    if (!areShort || following.count === 0 || page.memo || tailOf(following) !== tailOf(page)) return false;
    if (((await tryPage(this.#query, page.place))?.count ?? 0) <= page.count) return false;
    // Hidden rows make pages short too, and then others follow.
    const { index, offset } = placeAfter(following);
    const further = await tryPage(this.#query, { index, offset: offset + fullSize(source) }, { isGuess: true });
    return !further?.count || tailOf(further) === tailOf(page);
  }

  /** For tokens and links. */
  async endOfFollowing(page: Page, following: Page): Promise<End | undefined> {
    const { source } = this.#query;
    const { stream } = source;
    const count = Math.max(page.count, following.count);
    const isShort = count < fullSize(source) || (!askedSize(stream) && !isUsualSize(count));
    const hasRowsAhead = following.total === page.total && following.total! > placeAfter(following).offset;
    const hasPlaceToSave = stream.incremental.type !== "token" || page.syncToken !== undefined;
    const mayBeAtEnd = isShort && hasPlaceToSave && !hasRowsAhead && !isScroll(following) && !page.memo;
    this.#shortPages = mayBeAtEnd ? this.#shortPages + 1 : 0;
    this.#latest = mayBeAtEnd ? [...this.#latest, page].slice(-PAGES_THAT_MUST_GROW) : [];
    if (!RUNS_TO_DOUBT.includes(this.#shortPages)) return undefined;
    for (const [index, earlier] of this.#latest.entries()) {
      const again = await tryPage(this.#query, earlier.place);
      if (!again || !this.#hasGrown(earlier, again, this.#latest[index + 1] ?? following)) return undefined;
    }
    return "grown";
  }

  /** Whether a short page, read again, has taken in the rows that came after it. */
  #hasGrown(page: Page, again: Page, following: Page): boolean {
    const { pageSize, hidesRows } = this.#query.source.facts;
    const beginsAlike = Array.from(page.marks).every((mark, index) => mark === again.marks[index]);
    // A page that takes in some of those rows and yet stays short has only lost a hidden row.
    const takesFromNext =
      again.count === pageSize ? !hidesRows || holds(again, following.marks[0]) : holds(again, tailOf(following));
    return page.count > 0 && again.count > page.count && beginsAlike && takesFromNext;
  }
}
