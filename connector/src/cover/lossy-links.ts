// Some servers build a link from the position alone, as Laravel does by default. It then leads into another list than the
// first page came from: one without the filter, the sort or the page size. Only a test can show that.
import { tryPage } from "../pages/fetch.ts";
import { spellsPosition } from "../pages/guess.ts";
import { holds, type Page, type Place } from "../pages/page.ts";
import { requestAt } from "../pages/paginator.ts";
import { lowerBound } from "../pages/query.ts";
import { plus } from "../progress/cursor.ts";
import { CutShort } from "./coverage.ts";
import { tooBusy } from "./failures.ts";
import { hasRowBelow } from "./loose-filter.ts";
import type { Reading } from "./reading.ts";

/** A test shows nothing if the two lists happen to begin alike, as they may for one parent and not for the next. */
const MOST_TESTS = 3;

async function leadsElsewhere({ query, first, stretch }: Reading, page: Page): Promise<boolean> {
  const { source, range } = query;
  const bound = lowerBound(source, range);
  const isOld = (it: Page): boolean => bound !== undefined && hasRowBelow(it, plus(bound, -source.scale!.slack));
  // An opaque link may hold the whole query, so it is doubted only once it has led to rows that the filter excludes.
  const isBare = page.place.index === 1 && spellsPosition(page.place);
  if (!(isBare || isOld(page)) || !source.mayTry(`link test ${isBare}`, isBare ? MOST_TESTS : 1)) return false;
  const mendedAt = (place: Place): Promise<Page | undefined> =>
    tryPage({ ...query, mendsLinks: true }, place, { isGuess: true });
  const mended = await mendedAt(page.place);
  if (!mended || (!isBare && isOld(mended))) return false;
  if (mended.signature === page.signature && mended.total === page.total) return false;
  // A server that does not understand the mixture may answer with no rows, or start over.
  const previous = stretch.last?.page.place;
  const sample = mended.count === 0 && previous?.via ? await mendedAt(previous) : mended;
  const marks = Array.from(sample?.marks ?? []);
  return marks.filter((mark) => first && holds(first, mark)).length < marks.length / 2;
}

/** For each page of the walk. If its link has lost parameters that matter, the query starts again, and puts them back. */
export async function refuseLossyLink(reading: Reading, page: Page): Promise<void> {
  const { query } = reading;
  const { source } = query;
  if (!page.place.via || query.mendsLinks || source.stream.incremental.type === "token") return;
  if (requestAt({ ...query, mendsLinks: true }, page.place).url === requestAt(query, page.place).url) return;
  if (!source.facts.linksLoseQuery && !(await leadsElsewhere(reading, page))) return;
  source.learn({ linksLoseQuery: true });
  throw new CutShort("stale", tooBusy(source.stream));
}
