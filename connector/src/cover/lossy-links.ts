// Some servers build a link from the position alone, as Laravel does by default. It then leads into another list than the
// first page came from: one without the filter, the sort or the page size.
import { parametersOf } from "../config/query.ts";
import { tryPage } from "../pages/fetch.ts";
import { spellingsOf, spellsPosition } from "../pages/guess.ts";
import { holds, type Page, type Place } from "../pages/page.ts";
import { askedSize } from "../pages/page-size.ts";
import { requestAt } from "../pages/paginator.ts";
import { lowerBound, type Query } from "../pages/query.ts";
import { plus } from "../progress/cursor.ts";
import { CutShort } from "./coverage.ts";
import { tooBusy } from "./failures.ts";
import { hasRowBelow } from "./loose-filter.ts";
import type { Reading } from "./reading.ts";

/** The names of the parameters that mending would add to a link. */
function lackingIn(query: Query, place: Place): string[] {
  const own = parametersOf(place.via!.text).length;
  const mended = parametersOf(requestAt({ ...query, mendsLinks: true }, place).url);
  return mended.slice(0, mended.length - own).map(({ name }) => name);
}

/** The page behind a mended link. A server that does not understand the mixture refuses it, gives no rows, or starts over. */
async function mendedPage({ query, first, stretch }: Reading, place: Place): Promise<Page | undefined> {
  const fetch = (at: Place): Promise<Page | undefined> =>
    tryPage({ ...query, mendsLinks: true }, at, { isGuess: true });
  const page = await fetch(place);
  const previous = stretch.last?.page.place;
  const marks = Array.from((page?.count === 0 && previous?.via ? await fetch(previous) : page)?.marks ?? []);
  return marks.filter((mark) => first && holds(first, mark)).length < marks.length / 2 ? page : undefined;
}

async function losesQuery(reading: Reading, page: Page, lacking: string[]): Promise<boolean> {
  const { source, range } = reading.query;
  const { place } = page;
  const isPositional = spellsPosition(place);
  if (place.index === 1 && (isPositional || reading.stretch.isKeyset)) {
    // This link can be read, so it shows what it has lost. A size can only matter to a position, and does so at once.
    const texts = spellingsOf(place.via!.text.replace(/^[^?]*/, "")).map(({ text }) => text);
    const isLost = (name: string): boolean => !texts.some((text) => text.includes(name));
    const hasLostMore = lacking.some((name) => name !== askedSize(source.stream)?.name && isLost(name));
    const test = async (): Promise<boolean> => {
      const mended = await mendedPage(reading, place);
      return mended !== undefined && (hasLostMore || mended.signature !== page.signature);
    };
    if (hasLostMore || isPositional) return source.once(`bare link ${hasLostMore}`, test);
  }
  // Any other may hold the whole query, so it is doubted only once it has led to rows that the filter excludes.
  const bound = lowerBound(source, range);
  const isOld = (it: Page): boolean => bound !== undefined && hasRowBelow(it, plus(bound, -source.scale!.slack));
  const test = (): Promise<boolean> => mendedPage(reading, place).then((it) => it !== undefined && !isOld(it));
  return isOld(page) && source.once("link below the bound", test);
}

/** For each page of the walk. If its link has lost parameters, the query starts again, and puts them back. */
export async function refuseLossyLink(reading: Reading, page: Page): Promise<void> {
  const { query } = reading;
  const { source } = query;
  if (!page.place.via || query.mendsLinks || source.stream.incremental.type === "token") return;
  const lacking = source.stream.pagination.type === "token" ? [] : lackingIn(query, page.place);
  if (lacking.length === 0 || !(source.facts.linksLoseQuery || (await losesQuery(reading, page, lacking)))) return;
  source.learn({ linksLoseQuery: true });
  throw new CutShort("stale", tooBusy(source.stream));
}
