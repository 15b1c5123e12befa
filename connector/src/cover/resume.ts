// Finds the place at which an interrupted read stopped, in a list that may have shifted since.
import { tryPage } from "../pages/fetch.ts";
import { guessFrom } from "../pages/guess.ts";
import type { Page } from "../pages/page.ts";
import { isCounted, placeAfter } from "../pages/paginator.ts";
import type { Query } from "../pages/query.ts";
import { mixHash } from "../records/keys.ts";
import { passesChecks } from "./checks.ts";
import type { Bookmark, Spot } from "./coverage.ts";

/** Enough to follow a list that has grown by this many pages at its front, in about 4 KB of state. */
const MOST_LANDMARKS = 250;
/** Any one row may be edited or deleted before the read goes on. */
const LANDMARKS_ON_THE_LAST_PAGE = 4;

/** Where an edit leaves a row's mark as it is, the row may have moved, so a landmark must stand for its content too. */
function landmarkOf({ source }: Query, page: Page, index: number): number {
  const mark = page.marks[index]!;
  return source.isTimed ? mark : mark + mixHash(0, source.identity.version(page.rows[index]!));
}

export function spotAfter(query: Query, page: Page, before: Spot | undefined): Spot | undefined {
  const { length } = page.rows;
  if (length === 0) return before;
  const earlier = before?.landmarks ?? [];
  const kept = [...earlier.slice(0, -LANDMARKS_ON_THE_LAST_PAGE), ...earlier.slice(-1)].slice(-MOST_LANDMARKS);
  const own = Array.from({ length: LANDMARKS_ON_THE_LAST_PAGE }, (_, at) =>
    Math.max(0, length - LANDMARKS_ON_THE_LAST_PAGE + at),
  );
  return {
    place: page.place,
    signature: page.signature,
    landmarks: [...kept, ...own.map((index) => landmarkOf(query, page, index))],
  };
}

export interface Resumption {
  page: Page;
  spot: Spot;
  /** The page's rows up to this index were covered before. */
  coveredRows: number;
}

async function find(query: Query, spot: Spot): Promise<Resumption | undefined> {
  const { pagination } = query.source.stream;
  const ranks = new Map(spot.landmarks.map((landmark, rank) => [landmark, rank]));
  const ranksIn = (page: Page | undefined): number[] =>
    page?.rows.map((_, index) => ranks.get(landmarkOf(query, page, index)) ?? -1) ?? [];
  const isPassed = (page: Page | undefined): page is Page => ranksIn(page).some((rank) => rank >= 0);
  const place = { ...spot.place, overlaps: false, offset: spot.place.offset - (spot.place.overlaps ? 1 : 0) };
  let page = await tryPage(query, place);
  if (page && page.signature === spot.signature) return { page, spot, coveredRows: page.rows.length };
  // The tokens of a feed of changes mark a place in its log, whatever has become of the rows there.
  if (page && place.via && query.source.stream.incremental.type === "token") return { page, spot, coveredRows: 0 };
  // Deletes move the place towards the front.
  const size = { count: query.source.facts.pageSize, place } as Page;
  const guess = guessFrom(pagination, isCounted(pagination) ? size : (page ?? size));
  for (let back = 1; guess && !isPassed(page); back *= 2) {
    const earlier = guess(-1 - back);
    if (earlier.index < 1 || earlier.offset < 1) return undefined;
    page = await tryPage(query, earlier, { isGuess: true });
  }
  if (!isPassed(page)) return undefined;
  // New rows at the front move it further on.
  const mayLieAhead = (ranks: number[]): boolean =>
    Math.max(...ranks) < spot.landmarks.length - (ranks.at(-1)! >= 0 ? 1 : LANDMARKS_ON_THE_LAST_PAGE);
  while (!page.end && mayLieAhead(ranksIn(page))) {
    const next: Page | undefined = await tryPage(query, placeAfter(page));
    if (!isPassed(next) || Math.max(...ranksIn(next)) < Math.max(...ranksIn(page))) break;
    // A server that repeats its last page would keep the search going for ever.
    if (next.signature === page.signature) break;
    page = next;
  }
  return { page, spot, coveredRows: ranksIn(page).findLastIndex((rank) => rank >= 0) + 1 };
}

/** `undefined` if the place is lost, as it is once its token has expired. The query then starts over. */
export async function resume(query: Query, { proven, reached }: Bookmark): Promise<Resumption | undefined> {
  const spot = reached && (await passesChecks(query, reached)) ? reached : proven;
  return spot && find(query, spot);
}
