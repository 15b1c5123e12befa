// A database may order rows that tie in its sort differently for each page, so that one comes twice and another never.
// Pages that share a row then prove nothing. What does is a response that holds a whole tie, or counting the rows.
import { tryPage } from "../pages/fetch.ts";
import { FIRST, signatureOf, type Page, type Place } from "../pages/page.ts";
import type { Source } from "../pages/source.ts";
import type { Cursor } from "../progress/cursor.ts";
import type { Chain } from "./chain.ts";
import { firstPageFrom } from "./closing.ts";
import type { Rows } from "./coverage.ts";
import type { Reading } from "./reading.ts";
import { startOfTie, walkAgain } from "./second-read.ts";

/** An order that depends only on the request gives the same rows each time, so further passes would find no more. */
const MOST_FRUITLESS_PASSES = 2;
/** The golden section spreads the cuts of successive passes evenly over a page. */
const CUT_STEP = 0.382;

function holdsWhole({ facts }: Source, { cursors, place, end, count }: Page, tie: Cursor): boolean {
  const isLast = end !== undefined || (count < facts.pageSize && !facts.hidesRows);
  return cursors.includes(tie) && (place.index === 0 || cursors[0] !== tie) && (isLast || cursors.at(-1) !== tie);
}

/** A page in which a tie at a seam should lie whole: the first from its cursor, or one that is centred on the seam. */
function pageAround(
  { query, trend }: Reading,
  tie: Cursor,
  { index, offset }: Place,
): Promise<Page | undefined> | undefined {
  const { canSeek, stream, facts } = query.source;
  if (canSeek && trend.cursors.rises) return firstPageFrom(query, tie);
  const centred = offset - (facts.pageSize >> 1);
  return stream.pagination.type === "offset"
    ? tryPage(query, centred > 0 ? { index, offset: centred } : FIRST)
    : undefined;
}

/**
 * Asks for each tie that a seam cuts so that it lies inside one page, and returns whether all of them did. With a chain,
 * the list has moved, so a seam may have cut the ties on both of its sides.
 */
export async function* readCutTies(reading: Reading, chain?: Chain): AsyncGenerator<Rows, boolean> {
  const { query, stretch, trend } = reading;
  const { source } = query;
  if (!trend.cursors.rises && !trend.cursors.falls) return false;
  const steps = stretch.withOrigin.filter(({ page }) => page.count > 0);
  let page: Page | undefined;
  for (const [before, { page: after, unexplained, isOpen }] of steps.slice(1).entries()) {
    const ties = new Set([steps[before]!.page.cursors.at(-1), after.cursors[0]]);
    // Without a write to explain it, a repeat at a seam that cuts no tie shows that the rows tie in some other field.
    if (ties.size > 1 && !chain && unexplained > 0) return false;
    for (const tie of ties.size === 1 || (chain && isOpen) ? ties : []) {
      if (tie === undefined || source.requestsLeft <= 0) return false;
      if (page && holdsWhole(source, page, tie)) continue;
      page = await pageAround(reading, tie, after.place);
      if (page) yield reading.rowsReadAgain(page);
      if (!page || !holdsWhole(source, page, tie)) return false;
      chain?.bridge(page);
    }
  }
  return true;
}

/** In a list that has moved, a place may have come to lie past the rows that are proven. The walk then starts over. */
async function placeInProven({ query, stretch }: Reading, place: Place): Promise<Place> {
  const proven = new Set(stretch.proven.flatMap(({ page }) => Array.from(page.marks)));
  const page = place.index === 0 ? undefined : await tryPage(query, place);
  return Array.from(page?.marks ?? []).some((mark) => proven.has(mark)) ? place : FIRST;
}

/**
 * Walks from the start of the tie again. If the list has held still, it is whole once distinct rows fill its
 * positions, and offsets are cut in other places each time to find them. If not, it takes two passes that hold the
 * same rows and repeat none.
 */
export async function* walkTiesAgain(reading: Reading, isStill: boolean): AsyncGenerator<Rows, boolean> {
  const { query, stretch } = reading;
  const { source } = query;
  const start = isStill ? startOfTie(reading) : await placeInProven(reading, startOfTie(reading));
  const { place: last, end } = stretch.last!.page;
  const recuts = isStill && source.stream.pagination.type === "offset";
  let earlier: number | undefined = signatureOf(stretch.withOrigin.flatMap(({ page }) => Array.from(page.marks)));
  for (let pass = 1, fruitless = 0; fruitless < MOST_FRUITLESS_PASSES * (recuts ? 2 : 1); pass++) {
    const before = stretch.shortfall.rows;
    const shift = recuts && pass > 1 ? Math.floor(((pass * CUT_STEP) % 1) * source.facts.pageSize) : 0;
    const marks: number[] = [];
    let isWhole = false;
    let followsShortPage = false;
    for await (const page of walkAgain(
      reading,
      shift ? { index: start.index + 1, offset: start.offset + shift } : start,
      last.index,
    )) {
      yield reading.rowsReadAgain(page);
      if (isStill && stretch.shortfall.rows <= 0) return true;
      // Rows after a short page show that some are hidden, which makes offsets overlap by themselves.
      if (recuts && followsShortPage && page.count > 0) source.learn({ hidesRows: true });
      if (recuts && source.facts.hidesRows && !stretch.hasStrays) return true;
      followsShortPage = page.count < source.facts.pageSize;
      marks.push(...Array.from(page.marks));
      isWhole = page.end !== undefined || (!end && page.place.offset >= last.offset);
      if (isWhole) break;
      if (source.requestsLeft <= 0) return false;
    }
    const found = isWhole && !shift && new Set(marks).size === marks.length ? signatureOf(marks) : undefined;
    if (found !== undefined && (isStill || found === earlier)) return true;
    if (source.requestsLeft <= 0) return false;
    fruitless =
      stretch.shortfall.rows < before || (found !== undefined && (pass === 1 || earlier === undefined))
        ? 0
        : fruitless + 1;
    earlier = found;
  }
  return false;
}
