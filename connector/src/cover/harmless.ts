// A row that comes twice from a list that held still has mostly displaced another in a tie. But some servers just repeat
// rows: they pad their last page, count from another origin, or list a row twice. These tests tell the two apart.
import { tryPage } from "../pages/fetch.ts";
import { tailOf, type Page, type Place, type Trace } from "../pages/page.ts";
import { askedSize } from "../pages/page-size.ts";
import { placeAfter, requestAt, resizedRequestAt } from "../pages/paginator.ts";
import type { Rows } from "./coverage.ts";
import { echoLength, isPadded } from "./padding.ts";
import type { Reading } from "./reading.ts";
import { chainOf } from "./second-read.ts";
import type { Step } from "./stretch.ts";

/** Pages of this share of the size end at other rows than the walk's did, and take under half as many requests again. */
const RECUT_SHARE = 0.7;
/** If so many rows had been displaced, other cuts would hardly hide every one of them again. */
const REPEATS_THAT_WOULD_SHOW = 3;

function share(before: Trace, after: Trace): boolean {
  const marks = new Set(Array.from(before.marks));
  return Array.from(after.marks).some((mark) => marks.has(mark));
}

/** Whether the only repeats are those of a page 1 that equals page 0, or of a last page that is filled up to its size. */
export function repeatsAtEdges({ stretch, query, trend }: Reading): boolean {
  const { pagination } = query.source.stream;
  const steps = stretch.withOrigin.filter(({ page }) => page.count > 0);
  const isAtEdge = ({ page, unexplained }: Step, before: Trace): boolean => {
    const isSecond = pagination.type === "page" && pagination.first === 0 && page.place.index === 1;
    const isLast = stretch.last!.page.end !== undefined && page === steps.at(-1)!.page;
    const isUntied = (trend.cursors.rises || trend.cursors.falls) && page.cursors[0] !== page.cursors[unexplained - 1];
    const isFilledUp = isLast && (isPadded(before, page) || (unexplained > 1 && isUntied));
    const isHarmless = isFilledUp || (isSecond && page.signature === before.signature);
    return isHarmless && echoLength(before, page) === unexplained;
  };
  return steps.slice(1).every((step, index) => step.unexplained === 0 || isAtEdge(step, steps[index]!.page));
}

/** The pages from one of the walk's on, cut in other places: by a shifted offset, or else by a smaller size. */
async function* recutPages({ query }: Reading, origin: Trace): AsyncGenerator<Page> {
  const { stream, facts } = query.source;
  const { type } = stream.pagination;
  const size = Math.max(1, Math.floor(facts.pageSize * RECUT_SHARE));
  const { index, offset, via } = origin.place;
  const followsLinks = type === "link" || type === "auto";
  if (type !== "offset" && (!askedSize(stream) || (followsLinks && index > 0))) return;
  let place: Place = { index, offset, via };
  if (type === "offset")
    place = { index: index + 1, offset: placeAfter(origin).offset - origin.count + Math.min(size, origin.count - 1) };
  if (type === "page") place = { index: Math.floor((index * facts.pageSize) / size), offset };
  while (query.source.requestsLeft > 0) {
    const isResized = type !== "offset" && !(followsLinks && place.via);
    const request = isResized ? resizedRequestAt(query, place, size) : requestAt(query, place);
    const page = await tryPage(query, place, { request, isGuess: true });
    if (page) yield page;
    if (!page || page.end) return;
    place = placeAfter(page);
  }
}

function marksOf(steps: Step[]): number[] {
  return steps.flatMap(({ page }) => Array.from(page.marks));
}

function neighboursIn(marks: number[]): string[] {
  return marks.slice(1).map((mark, index) => `${marks[index]} ${mark}`);
}

/**
 * Whether the stretch holds the same rows in the same order when its pages are cut elsewhere. A tie that had changed
 * places would then show the row that it had displaced, or another order. After many repeats the same rows are enough,
 * since a list that is drawn from a log may sort each page by itself.
 */
export async function* readsAlikeRecut(reading: Reading): AsyncGenerator<Rows, boolean> {
  const { stretch, query } = reading;
  const steps = stretch.withOrigin;
  const walked = marksOf([...stretch.proven, ...stretch.steps]);
  const known = new Set(walked);
  const neighbours = new Set([...neighboursIn(walked), ...neighboursIn([...known])]);
  const owed = new Set(marksOf(steps.slice(1)));
  for (const mark of marksOf(steps.slice(0, 1))) owed.delete(mark);
  // A pass that repeats a row at the very cut where the walk did may also repeat the walk's loss.
  const doubtfulCuts = new Set(
    steps.flatMap(({ page }, at) =>
      steps[at + 1]?.unexplained && share(page, steps[at + 1]!.page) ? tailOf(page) : [],
    ),
  );
  const hasEnded = stretch.last!.page.end !== undefined;
  const repeats = stretch.shortfall.rows;
  let before: Page | undefined;
  for await (const page of recutPages(reading, steps[0]!.page)) {
    yield reading.rowsReadAgain(page);
    const isPastLast = before !== undefined && owed.size === 0;
    const all = Array.from(page.marks);
    const firstUnknown = all.findIndex((mark) => !known.has(mark));
    const marks = firstUnknown < 0 ? all : all.slice(0, firstUnknown);
    const ignoresOrder = repeats >= REPEATS_THAT_WOULD_SHOW && firstUnknown < 0;
    if (!ignoresOrder && !neighboursIn(marks).every((pair) => neighbours.has(pair))) {
      const chain = chainOf(reading, []);
      chain.startPass();
      chain.bridge(page);
      query.source.learn({ hasUnstableTies: chain.isShuffled });
      return false;
    }
    if (before && !isPastLast && doubtfulCuts.has(tailOf(before)) && share(before, page)) return false;
    for (const mark of marks) owed.delete(mark);
    if (firstUnknown >= 0) return owed.size === 0 && !hasEnded;
    if (owed.size === 0 && (isPastLast || !hasEnded || page.end)) return true;
    before = page;
  }
  // The server has refused the page past the end.
  return before !== undefined && owed.size === 0 && query.source.requestsLeft > 0;
}
