// Proves a stretch in the cheapest way that applies: by stillness, else by a second read, and then by mending ties.
import { tryPage } from "../pages/fetch.ts";
import { traceOf, type Page, type Trace } from "../pages/page.ts";
import { placeAfter } from "../pages/paginator.ts";
import { firstPageFrom, writesSinceStart, type Closing } from "./closing.ts";
import type { Rows } from "./coverage.ts";
import { tooBusy, unstableOrder } from "./failures.ts";
import { lookForFlicker } from "./flicker.ts";
import { readsAlikeRecut, repeatsAtEdges } from "./harmless.ts";
import { REDATED } from "./sightings.ts";
import type { Reading } from "./reading.ts";
import { chainOf, secondRead } from "./second-read.ts";
import { checksToProve, isClosed } from "./stillness.ts";
import { readCutTies, walkTiesAgain } from "./ties.ts";

/** So few seams can all repeat a row by chance, so their ties are looked into all the same. */
const SEAMS_THAT_SHOW_NO_HABIT = 3;

/** If one of these has changed, reading the others again would only take requests from the second read. */
const PAGES_READ_AGAIN_AT_FIRST = 12;

/** Before the end of a list, the highest cursor is not known yet, so the server's clock stands in for it. */
async function closingByClock(reading: Reading): Promise<Closing | undefined> {
  const { query, plan, stretch, trend, sightings } = reading;
  const { source } = query;
  if (!source.canSeek || source.scale?.settings.type !== "timestamp") return undefined;
  const fromMs = stretch.withOrigin[0]!.page.answeredMs;
  // A walk that has gone on from a bookmark has not met the newest rows.
  const newest = trend.cursors.falls && reading.first ? Number(trend.highest ?? Infinity) : Infinity;
  const page = await (plan.isPart?.()
    ? writesSinceStart(query, plan.turn)
    : firstPageFrom(query, Math.min(fromMs, newest)));
  if (!page) return undefined;
  const likeness = sightings.compare(page, false);
  const isWrite = (cursor: number, index: number): boolean =>
    source.clock.isNew(cursor, page.answeredMs) ||
    likeness?.[index] === REDATED ||
    (cursor > newest && cursor <= page.answeredMs && !likeness?.[index]);
  return {
    unseen: page.cursors.flatMap((cursor, index) =>
      isWrite(Number(cursor), index) ? { mark: page.marks[index]!, isWrite: true } : [],
    ),

    isWhole: true,
  };
}

/** Rows without a key may differ only because they flicker. Their cursors still show whether the page has shifted. */
async function compareCursors({ query, stretch }: Reading, earlier: Trace, page: Page): Promise<void> {
  if (earlier.cursors.some((cursor, index) => cursor !== page.cursors[index])) stretch.hasSeenWrite = true;
  else if (earlier.cursors.length === page.cursors.length && !query.source.isNameless)
    await lookForFlicker(query, page);
}

async function* readTheSame(reading: Reading, pages: Trace[], again: Trace[]): AsyncGenerator<Rows, boolean> {
  const { query, scout } = reading;
  const { source } = query;
  const witnessAs = (trace: Trace): Page | undefined => scout.witnesses.find((witness) => witness === trace);
  const reread = (trace: Trace): Promise<Page | undefined> =>
    tryPage(query, trace.place, { isConditional: trace.memo !== undefined, earlier: witnessAs(trace) });
  let isStill = true;
  for (const [index, page] of (await Promise.all(pages.map(reread))).entries()) {
    const trace = pages[index]!;
    // Some tokens work only once, and their refusal says nothing of the list.
    if (!page) isStill &&= trace.place.via !== undefined;
    if (!page || page.memo) continue;
    const isSame = page.signature === trace.signature;
    if (!isSame && !source.identity.isKeyed) await compareCursors(reading, trace, page);
    if (source.isNameless) continue;
    isStill &&= isSame;
    // A witness lies ahead of the walk, which will deliver its rows in their turn.
    if (witnessAs(trace)) continue;
    again.push(traceOf(page));
    yield reading.rowsReadAgain(page);
  }
  return isStill;
}

/** The pages that it reads are added to `again`, where they spare a second read some work. */
async function* hasHeldStill(reading: Reading, again: Trace[]): AsyncGenerator<Rows, boolean> {
  const { pages, needsClosing } = checksToProve(reading);
  // A look earns no requests, and what it leaves unproven only waits for the next scan.
  if (reading.plan.isLook && pages.length > reading.query.source.requestsLeft) return false;
  const isLast = reading.stretch.last!.page.end !== undefined;
  const closing = needsClosing ? (isLast ? reading.closing() : closingByClock(reading)) : undefined;
  // Its failure is thrown below, unless a page has failed first.
  closing?.catch(() => undefined);
  const [first, rest] = [pages.slice(0, PAGES_READ_AGAIN_AT_FIRST), pages.slice(PAGES_READ_AGAIN_AT_FIRST)];
  const isSame = (yield* readTheSame(reading, first, again)) && (yield* readTheSame(reading, rest, again));
  const answer = await closing;
  return isSame && (!needsClosing || isClosed(reading, answer));
}

/** No two reads of nameless rows agree, so all that can be asked is that no time or total has shown a write. */
function unlessWritten({ stretch, query }: Reading): Error | undefined {
  return stretch.hasSeenWrite ? tooBusy(query.source.stream) : undefined;
}

/** For a list that has not held still, or whose ties change places so often that it seems not to have. */
async function* proveMoved(reading: Reading, again: Trace[]): AsyncGenerator<Rows, Error | undefined> {
  const { source } = reading.query;
  const chain = chainOf(reading, again);
  if (!source.facts.hasUnstableTies) {
    const hasRepeats = reading.stretch.shortfall.rows > 0;
    if (yield* secondRead(reading, chain, true)) return undefined;
    if (source.isNameless) return unlessWritten(reading);
    if (!chain.isShuffled && !(chain.repeatsAlike && hasRepeats)) return tooBusy(source.stream);
    source.learn({ hasUnstableTies: true });
  }
  if ((yield* readCutTies(reading, chain)) && (yield* secondRead(reading, chain, false))) return undefined;

  return (yield* walkTiesAgain(reading, false)) ? undefined : unstableOrder(source.stream);
}

/** A row that came twice from a list that held still has taken the place of another, which must be found. */
async function* mendTies(reading: Reading): AsyncGenerator<Rows, Error | undefined> {
  const { stretch } = reading;
  const { source } = reading.query;
  const { repeatsByHabit, last } = stretch;
  if (repeatsByHabit && last!.page.place.index > SEAMS_THAT_SHOW_NO_HABIT) return undefined;
  const missing = stretch.shortfall.rows;
  const uncounted = last!.page.end && placeAfter(last!.page).offset - last!.page.total!;
  // A total that leaves out just as many rows as came twice shows that they have displaced none.
  if (uncounted === missing) return undefined;
  // One that counts every position shows that rows are missing.
  const isCountedIn = uncounted === 0;
  if (!isCountedIn && repeatsAtEdges(reading)) return undefined;
  const mayWalk = !repeatsByHabit || last!.isPositional;
  const isWhole =
    (yield* readCutTies(reading)) ||
    (stretch.shortfall.rows === missing &&
      !isCountedIn &&
      !source.facts.hasUnstableTies &&
      (yield* readsAlikeRecut(reading))) ||
    stretch.shortfall.rows <= 0 ||
    (mayWalk && (yield* walkTiesAgain(reading, true)));
  const hasFoundRows = stretch.shortfall.rows < missing;
  // Hidden rows make offsets overlap just so, and other cuts would have brought some row that a tie had displaced.
  const mayHideRows = source.stream.pagination.type === "offset" && !stretch.hasStrays && source.requestsLeft > 0;
  const isUnstable = hasFoundRows || source.facts.hasUnstableTies || (!repeatsByHabit && !mayHideRows && !isWhole);
  source.learn({ hasUnstableTies: isUnstable });
  if (isWhole || !isUnstable) return undefined;
  // After a write, a repeat may be its doing, and there were just no requests left to show that.
  const isDoubtful = !reading.isStill && source.requestsLeft <= 0 && !hasFoundRows;
  return (isDoubtful ? tooBusy : unstableOrder)(source.stream);
}

/** Covers the present stretch, or returns why it could not. */
export async function* prove(reading: Reading): AsyncGenerator<Rows, Error | undefined> {
  const { query, stretch } = reading;
  const { source } = query;
  const hasRepeats = stretch.shortfall.rows > 0;
  const again: Trace[] = [];
  const isStill = !stretch.hasMoved && (yield* hasHeldStill(reading, again));
  if (source.isNameless) return unlessWritten(reading);
  if (!isStill) {
    // A write shifts rows in their order, so it does not put one that came before in the middle of a shuffled tie.
    const isSorted = source.isTimed && (reading.trend.cursors.rises || reading.trend.cursors.falls);
    source.learn({ hasUnstableTies: isSorted && stretch.isScrambled && hasRepeats && !stretch.repeatsByHabit });
    [stretch.hasMoved, reading.isStill] = [true, false];
    const failure = yield* proveMoved(reading, again);
    stretch.shortfall.clear();
    return failure;
  }
  const failure = stretch.shortfall.rows > 0 ? yield* mendTies(reading) : undefined;
  if (stretch.shortfall.rows > 0) stretch.shortfall.clear();
  return failure;
}
