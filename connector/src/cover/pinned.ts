// A row that comes twice has mostly taken the place of another in a tie. But a server may also just list it twice, as it
// does a row that it pins to the top. These are the signs by which no tie can be the cause.
import type { Page } from "../pages/page.ts";
import type { Query } from "../pages/query.ts";

const LEADING_SHARE = 0.1;
const ROWS_THAT_SHOW_A_SORT = 8;
const MOST_REPEATS_OUT_OF_PLACE = 2;

/** A tie could displace one of these only if it spanned the whole first page, and many others would then come twice too. */
function leadingMarks({ source }: Query, first: Page | undefined, { place }: Page): Set<number> {
  // Offsets can be cut elsewhere, which settles a repeat near the first page better.
  const mayPin = first !== undefined && (source.stream.pagination.type !== "offset" || place.index > 2);
  return new Set(mayPin ? Array.from(first.marks).slice(0, Math.floor(first.count * LEADING_SHARE)) : []);
}

/** Whether a page's new rows stand in a strict order, by cursor or else by key, so that none of them ties. */
function isStrictlySorted({ source: { identity } }: Query, { rows, cursors }: Page, repeats: Set<number>): boolean {
  const values = rows.flatMap((row, at) =>
    repeats.has(at) ? [] : Number(identity.isDated ? cursors[at] : identity.key(row)),
  );
  const steps = values.slice(1).map((value, at) => value - values[at]!);
  return values.length >= ROWS_THAT_SHOW_A_SORT && (steps.every((step) => step > 0) || steps.every((step) => step < 0));
}

/** Returns a test for the indexes among `repeats`. `first` is the first page of the walk. */
export function listedTwice(
  query: Query,
  page: Page,
  first: Page | undefined,
  repeats: Set<number>,
): (index: number) => boolean {
  const leading = leadingMarks(query, first, page);
  // A total is better evidence, and is weighed at the end of the list.
  const isTelling = page.total === undefined && repeats.size <= MOST_REPEATS_OUT_OF_PLACE;
  // A tie can put a row of an earlier page at the head of a strictly sorted one, and PostgreSQL's sort puts one at its
  // end. Neither puts one in its midst.
  const isOutOfPlace = (index: number): boolean =>
    isTelling &&
    index > repeats.size &&
    index < page.rows.length - repeats.size &&
    isStrictlySorted(query, page, repeats);
  return (index) => leading.has(page.marks[index]!) || isOutOfPlace(index);
}
