// An edit moves a row to one end of a list that is sorted by update, perhaps after that end was read. A time cursor finds
// it with the next sync, but its id stays below the floor. So both ends are read once more, after all else is proven.
import { tryPage } from "../pages/fetch.ts";
import { FIRST, type Page, type Trace } from "../pages/page.ts";
import type { Rows } from "./coverage.ts";
import type { Reading } from "./reading.ts";
import { walkAgain } from "./second-read.ts";

/** Further in, a long read may have forgotten the rows, and would deliver them again. */
const MOST_FRONT_PAGES = 16;

export function mayHaveMovedRows({ query: { source }, plan, isStill, stretch }: Reading): boolean {
  const isById = source.scale?.settings.type === "id" && source.identity.isKeyed && source.order === "unknown";
  return isById && !isStill && plan.owesProof !== undefined && !plan.isLook && !stretch.isScroll;
}

/** The indexes of a page's rows that stand, unchanged, in some pages of the walk. Rows that moved lie beyond those. */
function walkedIn({ query }: Reading, page: Page, walked: Trace[]): number[] {
  const hashes = new Map(walked.flatMap((it) => Array.from(it.marks, (mark, at) => [mark, it.hashes[at]] as const)));
  const isWalked = (at: number): boolean =>
    query.source.facts.flickers ? hashes.has(page.marks[at]!) : hashes.get(page.marks[at]!) === page.hashes[at];
  return page.rows.flatMap((_, at) => (isWalked(at) ? at : []));
}

export async function* readEndsAgain(reading: Reading): AsyncGenerator<Rows> {
  const { query, stretch, first } = reading;
  const mayGoOn = (): boolean => query.source.requestsLeft > 1;
  for await (const page of first && !first.memo && mayGoOn() ? walkAgain(reading, FIRST, 0) : []) {
    const known = walkedIn(reading, page, [first!]);
    const rows = reading.rowsReadAgain(page);
    yield { ...rows, repeats: new Set([...rows.repeats!, ...known]) };
    if (known.length > 0 || page.place.index >= MOST_FRONT_PAGES || !mayGoOn()) break;
  }
  const last = stretch.proven.map(({ page }) => page).filter(({ count }) => count > 0);
  // Later edits pull the last rows towards the front, so going backwards passes none.
  for (const { place, memo } of last.toReversed()) {
    const page = place.index > 0 && !memo && mayGoOn() ? await tryPage(query, place) : undefined;
    if (!page) return;
    yield reading.rowsReadAgain(page);
    if (walkedIn(reading, page, last).length > 0) return;
  }
}
