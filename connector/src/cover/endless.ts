// Tests for servers that never send a last page, since they repeat one, or always say that more follow.
import { tryPage } from "../pages/fetch.ts";
import { guessFrom } from "../pages/guess.ts";
import { askedSize, fullSize } from "../pages/page-size.ts";
import type { Page } from "../pages/page.ts";
import { resizedRequestAt } from "../pages/paginator.ts";
import type { Query } from "../pages/query.ts";

/** A server that hides rows after paging can send many empty pages in a row, but not for ever. */
export const MOST_EMPTY_PAGES = 1000;
const PAGES_TO_A_FAR_ONE = 4;

/** A flag or link that is still there further on than any run of hidden rows could reach says nothing. */
export async function alwaysPromisesMore(query: Query, page: Page): Promise<boolean> {
  const { place, next } = page;
  const offset = place.offset + MOST_EMPTY_PAGES * Math.max(1, fullSize(query.source));
  const via = next && guessFrom(query.source.stream.pagination, page)?.(MOST_EMPTY_PAGES).via;
  if (next && !via) return false;
  const far = await tryPage(query, { index: place.index + MOST_EMPTY_PAGES, offset, via }, { isGuess: true });
  return far?.count === 0 && (far.promisesMore === true || far.next !== undefined) && !(far.total! > offset);
}

/** Hidden rows or new ones can repeat a page for a while, but only a clamped position repeats it far ahead too. */
export async function isClamped(query: Query, page: Page, repeats: number): Promise<boolean> {
  const { place, marks } = page;
  if (page.count > 1 && new Set(Array.from(marks)).size === 1) return false;
  const size = fullSize(query.source);
  const pagesToCap = Math.ceil(((query.source.stream.maxResults ?? Infinity) - place.offset) / size) - 1;
  const pages = pagesToCap > 1 ? Math.min(pagesToCap, PAGES_TO_A_FAR_ONE) : PAGES_TO_A_FAR_ONE;
  const far = { index: place.index + pages, offset: place.offset + pages * size };
  const farPage = await tryPage(query, far, { isGuess: true });
  // Where a far page is refused, the first of the two can show that no new rows have pushed it along. Under an offset
  // the repeats must span a full page, since hidden rows can repeat a short one.
  const isTelling =
    query.source.stream.pagination.type === "page" ||
    page.count * repeats >= (askedSize(query.source.stream)?.size ?? Infinity);
  const other = farPage ?? (isTelling ? await tryPage(query, place) : undefined);
  return other?.signature === page.signature;
}

/**
 * A server that ignores the position repeats its first page too. One that heeds it can be asked for the second row of the
 * list. `undefined` if the answer does not tell.
 */
export async function turnsPages(query: Query, { count, marks, place: { index } }: Page): Promise<boolean | undefined> {
  const { stream } = query.source;
  const { pagination } = stream;
  const size = askedSize(stream);
  if (count === 1) return true;
  if (pagination.type === "page" && !size) return count < (pagination.size ?? 0) || undefined;
  const rowAt = (offset: number): Promise<Page | undefined> => {
    const place = { index: offset, offset };
    return tryPage(query, place, { request: resizedRequestAt(query, place, 1), isGuess: true });
  };
  const second = await rowAt(1);
  if (second?.marks[0] === marks[1]) return true;
  if (second?.count !== 1 || second.marks[0] !== marks[0]) return undefined;
  // A last page that is padded can begin with the second row too.
  const first = index > 0 ? await rowAt(0) : second;
  return first && first.marks[0] !== marks[0];
}
