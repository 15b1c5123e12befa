// The closing request asks the server's filter for rows newer than any that the walk has seen.
import type { Page } from "../pages/page.ts";
import { lowerBound, type Query } from "../pages/query.ts";
import type { Source } from "../pages/source.ts";
import { CLOCK_RESOLUTION_MS } from "../progress/clock.ts";
import type { Cursor } from "../progress/cursor.ts";
import { firstDatedPage, firstPages } from "./filter.ts";
import { CHANGED, type Sightings } from "./sightings.ts";

export interface Closing {
  /** The rows that the walk has not met, whether a write during the read accounts for each, and whether it ties with the highest. */
  unseen: { mark: number; isWrite: boolean; mayBeWrite?: boolean; isTied?: boolean }[];
  /** The answer held every row from the highest cursor on, so that no unseen row means no write. */
  isWhole: boolean;
  /** The server refused the request, or began earlier than it was asked to. */
  isUnanswered?: boolean;
}

/** `undefined` if the server refuses the request, or does not heed its filter. */
export async function firstPageFrom(query: Query, from: Cursor): Promise<Page | undefined> {
  const { source } = query;
  const range = { ...query.range, from };
  const lowest = Number(lowerBound(source, range)) - source.scale!.slack;
  const page = await firstDatedPage(query, range);
  return page?.cursors.some((cursor) => cursor !== undefined && cursor < lowest) ? undefined : page;
}

/** The latest request for the rows that were written during a read, and how many requests had been made before it. */
const shared = new WeakMap<Source, { after: number; page: Promise<Page | undefined> }>();

/** Any such request that is made after this call will do, so all who wait for their turn meanwhile share the next one. */
export async function writesSinceStart(query: Query, turn: Promise<void> | undefined): Promise<Page | undefined> {
  const { source } = query;
  const after = source.requests.all;
  await turn;
  if ((shared.get(source)?.after ?? -1) < after)
    shared.set(source, { after: source.requests.all, page: firstPageFrom(query, source.clock.startedMs) });
  return shared.get(source)!.page;
}

/** What a walk has met. */
interface Walked {
  query: Query;
  sightings: Sightings;
  hasSeenAll: boolean;
}

function unseenIn(
  page: Page | undefined,
  { query, sightings, hasSeenAll }: Walked,
  highest: Cursor,
): Closing["unseen"] {
  const { scale, clock, isTimed } = query.source;
  if (!page) return [];
  const likeness = sightings.compare(page, false);
  const latest = scale!.settings.type === "id" ? (scale!.end ?? Infinity) : page.answeredMs + CLOCK_RESOLUTION_MS;
  const isUnseen = (cursor: Cursor | undefined, index: number): boolean =>
    cursor !== undefined &&
    (hasSeenAll && !query.source.isNameless ? cursor >= highest : cursor > highest) &&
    cursor <= latest &&
    (likeness?.[index] ?? 0) < CHANGED;
  const unseen = page.cursors.flatMap((cursor, index) => (isUnseen(cursor, index) ? index : []));
  return unseen.map((index) => ({
    mark: page.marks[index]!,
    isWrite: Boolean(likeness?.[index]) || (isTimed && clock.isNew(page.cursors[index], page.answeredMs)),
    mayBeWrite: isTimed && clock.mayBeNew(page.cursors[index], page.answeredMs),
    isTied: page.cursors[index] === highest,
  }));
}

/** A loose filter begins too early, so in an ascending list its answer is read on until it passes the highest cursor. */
export async function unseenUnderLooseFilter(
  walked: Walked,
  lowest: Cursor,
  highest: Cursor,
): Promise<Closing["unseen"]> {
  const { query } = walked;
  for await (const page of firstPages(query, { ...query.range, from: highest }, query.source.requestsLeft / 2)) {
    const unseen = unseenIn(page, walked, highest);
    // A query that begins where the walk did would stop where it did, too.
    if (unseen.length > 0 || page.cursors.includes(lowest)) return unseen;
  }
  return [];
}

export async function askForNewer(walked: Walked, highest: Cursor): Promise<Closing> {
  const { query } = walked;
  const { scale, facts } = query.source;
  const page = await firstPageFrom(query, highest);
  const unseen = unseenIn(page, walked, highest);
  if (!page || unseen.length > 0 || page.count < facts.pageSize || page.count === 1)
    return { unseen, isWhole: page?.cursors.includes(highest) === true, isUnanswered: !page };
  // A tie fills the page, so the newer rows are asked for without it.
  const beyond = await firstPageFrom(query, scale!.above(scale!.above(highest)));
  const isFine = Number(scale!.above(highest)) - Number(highest) <= CLOCK_RESOLUTION_MS;
  return {
    unseen: unseenIn(beyond, walked, highest),
    isWhole: beyond !== undefined && isFine && beyond.count < facts.pageSize,
  };
}
