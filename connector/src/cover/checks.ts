// Finishes the proof by stillness that an interrupted read left undone. New rows at the front of a list shift its pages
// all alike, so they need not spoil that proof.
import { tryPage } from "../pages/fetch.ts";
import { signatureOf, type Page } from "../pages/page.ts";
import { isCounted, placeAfter } from "../pages/paginator.ts";
import type { Query } from "../pages/query.ts";
import type { Bookmark, Check } from "./coverage.ts";

/** Following a list that has grown by more would cost about as much as reading the stretch again. */
const MOST_PAGES_OF_SHIFT = 3;

/** How many rows further on a page's rows now stand, up to `most`. `undefined` if they are not there as they were. */
async function shiftOf(
  query: Query,
  { count, signature }: Check,
  first: Page | undefined,
  most: number,
): Promise<number | undefined> {
  const marks: number[] = [];
  let page = first;
  for (let shift = 0; page; page = page.end ? undefined : await tryPage(query, placeAfter(page))) {
    marks.push(...Array.from(page.marks));
    for (; shift <= most && shift + count <= marks.length; shift++)
      if (signatureOf(marks.slice(shift, shift + count)) === signature) return shift;
    if (shift > most || page.count === 0) break;
  }
  return undefined;
}

export async function passesChecks(query: Query, reached: NonNullable<Bookmark["reached"]>): Promise<boolean> {
  const { facts, stream } = query.source;
  const { checks, front } = reached;
  let added: number | undefined;
  const shifts = new Set<number>();
  for (const check of checks) {
    const { place, count, signature } = check;
    const page = await tryPage(query, place);
    // A witness at the end of the list may have filled since, which shifts no row.
    const mayHaveFilled = count > 0 && place.index > reached.place.index && !facts.hidesRows;
    const isSame =
      page && signatureOf(Array.from(page.marks).slice(0, mayHaveFilled ? count : undefined)) === signature;
    if (isSame) shifts.add(0);
    else if (!front || count === 0 || facts.hidesRows) return false;
    else {
      added ??= await shiftOf(
        query,
        front,
        place.index === 0 ? page : await tryPage(query, front.place),
        MOST_PAGES_OF_SHIFT * facts.pageSize,
      );
      if (!added || (place.index > 0 && (await shiftOf(query, check, page, added)) !== added)) return false;
      // Tokens that mark a row shift the first page alone.
      if (place.index > 0 || isCounted(stream.pagination) || checks.length === 1) shifts.add(added);
    }
  }
  return shifts.size <= 1;
}
