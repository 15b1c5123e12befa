// The proof by second read, for a stretch during which the list moved. It is walked again, and any seam that is still
// open after that is walked once more, until a chain of pages leads from the proven ones to the stretch's last.
import { fetchPage, tryPage } from "../pages/fetch.ts";
import { FIRST, type Page, type Place, type Trace } from "../pages/page.ts";
import { isCounted } from "../pages/paginator.ts";
import { Prefetch } from "../pages/prefetch.ts";
import { Chain } from "./chain.ts";
import { CutShort, type Rows } from "./coverage.ts";
import { lookForFlicker } from "./flicker.ts";
import { leadsOnByKey } from "./keyset.ts";
import type { Reading } from "./reading.ts";
import { guessAhead, placesAhead } from "./scout.ts";
import { MOST_PAGES_A_STRETCH } from "./stretch.ts";
import { walk } from "./walk.ts";

/** A walk that is only evidence, and so just ends where the query gives out. It fetches ahead as far as it has come. */
export async function* walkAgain(
  { query, scout }: Reading,
  from: Place,
  lastIndex: number,
  overlaps = false,
): AsyncGenerator<Page> {
  const { source } = query;
  // A server that now refuses even the first page has a complaint that the user should hear.
  const first = await (from.index === 0 ? fetchPage : tryPage)(query, from);
  const upcoming = (page: Page, next: Place): Place[] => {
    const guess = !scout.pressure.isHigh && guessAhead(source, page, next);
    const most = Math.min(page.place.index - from.index, source.requestsLeft / 2);
    return guess ? placesAhead(query, guess, page, lastIndex, most) : [];
  };
  try {
    if (first) yield* walk(query, first, { prefetch: new Prefetch(query, false), upcoming, overlaps, hasMoved: true });
  } catch (error) {
    if (!(error instanceof CutShort)) throw error;
  }
}

function placeBefore({ query, stretch }: Reading, place: Place, pages: number): Place {
  const { stream, facts } = query.source;
  const [index, offset] = [place.index - pages, place.offset - pages * facts.pageSize];
  if (isCounted(stream.pagination)) {
    const isInside = stream.pagination.type === "page" ? index > 0 : offset > 0;
    return isInside ? { index: Math.max(1, index), offset: Math.max(0, offset) } : FIRST;
  }
  return stretch.stepAt(index)?.page.place ?? FIRST;
}

/** Rows without a key are known only by their bytes. If those flicker, no second read can tell more than the first. */
async function isUnprovable({ query, stretch }: Reading, page: Page): Promise<boolean> {
  const { source } = query;
  if (source.identity.isKeyed) return false;
  const earlier = stretch.stepAt(page.place.index)?.page;
  const mayFlicker = (trace: Trace): boolean =>
    trace.signature !== page.signature && String(trace.cursors) === String(page.cursors);
  if (earlier && mayFlicker(earlier)) await lookForFlicker(query, page);
  return source.facts.flickers;
}

/** A row that comes twice may have been pushed along by one that jumped back, as far as the start of its tie. */
export function startOfTie({ stretch, trend }: Reading): Place {
  const { page, tieStart } = stretch.withOrigin[0]!;
  const isSorted = trend.cursors.rises || trend.cursors.falls;
  const start = isSorted ? tieStart : page.place.index <= MOST_PAGES_A_STRETCH ? FIRST : stretch.proven[0]!.page.place;
  return { ...start, overlaps: false, offset: start.offset - (start.overlaps ? 1 : 0) };
}

/** The pages of the stretch, as far as they are known to hold together, and those of them that were read `again`. */
export function chainOf({ stretch, query }: Reading, again: Trace[]): Chain {
  const hasGroups = stretch.steps.some(({ page }) => !page.memo && page.marks.length !== page.count);
  const mindsRepeats = !stretch.repeatsByHabit && !query.source.facts.hidesRows && !hasGroups;
  const chain = new Chain(query.source, mindsRepeats, stretch);
  for (const { page } of stretch.proven) chain.add(page, "origin");
  // The seam before an empty last page may rest on a total, which the chain weighs anew.
  const links = stretch.steps.map(({ page, isOpen }) =>
    chain.add(page, isOpen || (page.end === "empty" && !page.place.via) ? undefined : "previous"),
  );
  if (!stretch.last!.page.end) chain.aimAt(links, stretch.last!.page.place.index);
  for (const [at, page] of again.entries()) {
    if (page.place.index !== (again[at - 1]?.place.index ?? NaN) + 1) chain.startPass();
    chain.add(page);
  }
  return chain;
}

/**
 * Returns whether the chain has become whole. Running out of requests is never proof (rule 4). With `mindsTies`, it
 * stops as soon as rows are seen to change places, since a chain alone then proves nothing.
 */
export async function* secondRead(reading: Reading, chain: Chain, mindsTies: boolean): AsyncGenerator<Rows, boolean> {
  const { stretch, query, trend } = reading;
  const { source } = query;
  const lastIndex = stretch.last!.page.place.index;
  const origin = stretch.withOrigin[0]!.page.place;
  // Repeats are looked into even if the chain is whole, since rows that change places show only in a second pass.
  const hasStrays =
    stretch.shortfall.rows > 0 || (stretch.hasStrays && stretch.steps.some(({ unexplained }) => unexplained > 0));
  let hasRepeats = mindsTies && hasStrays && !stretch.repeatsByHabit;
  const isTieAffordable = lastIndex - startOfTie(reading).index < source.requestsLeft / 2;
  const start = hasRepeats ? origin : (chain.takeFurthest() ?? origin);
  let from = hasRepeats && isTieAffordable && !trend.growsAtFront ? startOfTie(reading) : start;
  chain.forgetPlaces();
  // The first pass goes to the end. A seam that it leaves open takes another, which gives up sooner to come back to it.
  let patience = Infinity;
  for (let stepsBack = 1; source.requestsLeft > 0 && (hasRepeats || !chain.isWhole); hasRepeats = false) {
    chain.startPass();
    let reached: Place | undefined;
    // The way to the stretch may lead through rows that were added since, or that were passed long ago.
    let isApproaching = from.index === 0 || (hasRepeats && from !== origin);
    let joins: "previous" | undefined;
    let unreached = 0;
    for await (const page of walkAgain(reading, from, lastIndex, mindsTies)) {
      if (await isUnprovable(reading, page)) return false;
      isApproaching &&= !chain.knows(page);
      // The page may show that rows flicker, which the chain must know to join it.
      const rows = reading.rowsReadAgain(page);
      const isReached = chain.reaches(chain.add(page, joins));
      joins = leadsOnByKey(source, page) ? "previous" : undefined;
      yield rows;
      if (mindsTies && (chain.isShuffled || chain.repeatsAlike)) return false;
      const owesPages = hasRepeats && page.place.index < lastIndex;
      const ahead = isReached && !owesPages ? chain.takeFurthest(page.place.index + 2) : undefined;
      if (isReached && page.count > 0) reached = ahead ?? page.place;
      const isDone = chain.isWhole && !owesPages;
      unreached = isReached || isApproaching || owesPages ? 0 : unreached + 1;
      const mayGoOn = reached !== undefined && unreached <= patience && page.place.index < lastIndex;
      if (isDone || ahead || (unreached > 0 && !mayGoOn) || source.requestsLeft <= 0) break;
    }
    if (patience < Infinity) patience = reached ? 2 * patience + 1 : 0;
    else if (reached) patience = 0;
    [from, stepsBack] = reached ? [reached, 1] : [placeBefore(reading, from, stepsBack), stepsBack * 2];
  }
  return chain.isWhole;
}
