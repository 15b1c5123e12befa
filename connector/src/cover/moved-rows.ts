// An edit moves a row to one end of a list that is sorted by update, perhaps after that end was read. A time cursor finds
// it with the next sync, but its id stays below the floor. So both ends are read once more, after all else is proven.
import { tryPage } from "../pages/fetch.ts";
import { FIRST, traceOf, type Page, type Trace } from "../pages/page.ts";
import type { Rows } from "./coverage.ts";
import type { Reading } from "./reading.ts";
import { walkAgain } from "./second-read.ts";

/** Further in, a long read may have forgotten the rows, and would deliver them again. */
const MOST_PAGES_INWARDS = 16;
/** A row that is still missed has been edited during each of them. */
const MOST_ROUNDS = 3;

/** Until an old row is edited, such a list seems to descend by id, and may be declared so. */
export function mayHaveMovedRows({ query: { source }, plan, isStill, stretch }: Reading): boolean {
  const isById = source.scale?.settings.type === "id" && source.identity.isKeyed && source.order !== "ascending";
  return isById && !isStill && plan.owesProof !== undefined && !plan.isLook && !stretch.isScroll;
}

/** The indexes of a page's rows that stand, unchanged, in some pages of the walk. Rows that moved lie beyond those. */
function walkedIn({ query }: Reading, page: Page, walked: Trace[]): number[] {
  const hashes = new Map(walked.flatMap((it) => Array.from(it.marks, (mark, at) => [mark, it.hashes[at]] as const)));
  const isWalked = (at: number): boolean =>
    query.source.facts.flickers ? hashes.has(page.marks[at]!) : hashes.get(page.marks[at]!) === page.hashes[at];
  return page.rows.flatMap((_, at) => (isWalked(at) ? at : []));
}

/** Reads inwards from one end of the list until it meets rows that stand where they did. Returns the pages read. */
async function* readInwards(
  reading: Reading,
  pages: AsyncIterable<Page>,
  walked: Trace[],
): AsyncGenerator<Rows, Trace[]> {
  const read: Trace[] = [];
  for await (const page of pages) {
    const known = walkedIn(reading, page, walked);
    const rows = reading.rowsReadAgain(page);
    yield { ...rows, repeats: new Set([...rows.repeats!, ...known]) };
    read.push(traceOf(page));
    if (known.length > 0 || read.length > MOST_PAGES_INWARDS || reading.query.source.requestsLeft <= 1) break;
  }
  return read;
}

/** Later edits pull the last rows towards the front, so going backwards passes none. */
async function* backwards({ query }: Reading, walked: Trace[]): AsyncGenerator<Page> {
  for (const { place, memo } of walked.toReversed()) {
    const page = place.index > 0 && !memo ? await tryPage(query, place) : undefined;
    if (!page) return;
    yield page;
  }
}

export async function* readEndsAgain(reading: Reading): AsyncGenerator<Rows> {
  const { query, stretch, first } = reading;
  const last = stretch.proven.map(({ page }) => page).filter(({ count }) => count > 0);
  const ends = [
    { pages: () => walkAgain(reading, FIRST, 0), walked: first && !first.memo ? [first] : [] },
    { pages: () => backwards(reading, last), walked: last },
  ];
  for (let { pages, walked } of ends)
    for (let round = 0; round < MOST_ROUNDS && walked.length > 0 && query.source.requestsLeft > 1; round++) {
      const read = yield* readInwards(reading, pages(), walked);
      // While several pages are read, a further edit can move a row from the later ones to the first.
      walked = read.length > 1 ? read : [];
    }
}
