// Tests whether the server treats {{cursor}} as the config says.
import { DAY_MS, HOUR_MS } from "../config/duration.ts";
import { isRefusal, tryPage } from "../pages/fetch.ts";
import { FIRST, type Page } from "../pages/page.ts";
import { queryFor, rangeBeyond, type Query, type Range } from "../pages/query.ts";
import type { Source } from "../pages/source.ts";
import { CLOCK_RESOLUTION_MS } from "../progress/clock.ts";
import { compare, higher, plus, type Cursor } from "../progress/cursor.ts";
import { CutShort } from "./coverage.ts";
import { walk } from "./walk.ts";
import { windowsOf } from "./windows.ts";

/** No zone is further from UTC, so a bound that is misread hides no more than this. */
export const MOST_ZONE_OFFSET_MS = 14 * HOUR_MS;
/** A test tells nothing if its row is edited meanwhile, or if a parent has no rows. */
const MOST_TESTS = 3;
const MOST_PAGES_TRIED = 3;
/** Undated rows may sort first and pass any filter, so their pages are passed over, up to this many. */
const MOST_UNDATED_PAGES = 6;

/** Parents are read side by side, and share each test of their stream's filter. */
const running = new WeakMap<Source, Promise<void>>();

/** The first pages of a query, for as long as the server gives them. */
export async function* firstPages(query: Query, range: Range, mostPages = MOST_PAGES_TRIED): AsyncGenerator<Page> {
  const probe = queryFor(query, range);
  const first = await tryPage(probe, FIRST);
  let undatedPages = 0;
  try {
    for await (const page of first ? walk(probe, first) : []) {
      yield page;
      if (page.count > 0 && page.cursors.every((cursor) => cursor === undefined)) undatedPages += 1;
      if (page.place.index + 1 >= mostPages + Math.min(undatedPages, MOST_UNDATED_PAGES)) return;
    }
  } catch (error) {
    if (!(error instanceof CutShort) && !isRefusal(error)) throw error;
  }
}

/** The dated rows' cursors, newest first, but for those in the future, which a query's end may hide. */
function pastCursors({ source: { scale, clock, sendsEnd } }: Query, { cursors, answeredMs }: Page): Cursor[] {
  const latest =
    scale!.settings.type === "id"
      ? Infinity
      : Math.min(answeredMs + CLOCK_RESOLUTION_MS, sendsEnd ? clock.endMs : Infinity);
  return cursors
    .filter((cursor): cursor is Cursor => cursor !== undefined && cursor <= latest)
    .sort((a, b) => compare(b, a));
}

/** Undated rows may sort first and pass any filter, so they show nothing. */
export async function firstDatedPage(query: Query, range: Range): Promise<Page | undefined> {
  for await (const page of firstPages(query, range))
    if (page.count === 0 || page.cursors.some((cursor) => cursor !== undefined)) return page;
  return undefined;
}

/** The first page of a query from above every row. */
export function pageBeyond(query: Query, { cursors }: Pick<Page, "cursors">): Promise<Page | undefined> {
  return firstDatedPage(query, rangeBeyond(query.source, cursors));
}

/** A server that gives old rows when asked from above every row does not filter. */
export async function ignoresFilter(query: Query, seen: Page): Promise<boolean> {
  const page = await pageBeyond(query, seen);
  const { scale, clock } = query.source;
  // A page of rows that are dated a little in the future shows it too, as long as no misread zone could explain them.
  const latest = scale!.settings.type === "id" ? Infinity : clock.startedMs + DAY_MS;
  if (!page?.cursors.some((cursor) => cursor !== undefined && cursor <= latest)) return false;
  // A filter on some other field lets a few such rows through, but not most of those that came before.
  const known = new Set(Array.from(page.keyHashes));
  const unfiltered = await firstDatedPage(query, { from: scale!.start });
  const shared = Array.from(unfiltered?.keyHashes ?? []).filter((key) => known.has(key)).length;
  return (
    unfiltered !== undefined &&
    (shared > unfiltered.count / 2 ||
      String(page.cursors) === String(unfiltered.cursors) ||
      page.count === unfiltered.count)
  );
}

/** Whether a query from a cursor returns a row at or below it. `undefined` if its first pages do not tell. */
async function reachesBack(query: Query, cursor: Cursor, triesLeft = MOST_TESTS): Promise<boolean | undefined> {
  const seen: Cursor[] = [];
  for await (const page of firstPages(query, { from: cursor, to: query.source.sendsEnd ? cursor : undefined })) {
    if (page.cursors.some((other) => other !== undefined && other <= cursor)) return true;
    if (page.end || (query.source.order === "ascending" && page.cursors[0] !== undefined)) return false;
    seen.push(...page.cursors.filter((other): other is Cursor => other !== undefined && other <= page.answeredMs));
  }
  // Rows that rise from page to page would have begun with it. In any other order, fewer rows follow a newer one.
  if (new Set(seen).size > MOST_PAGES_TRIED && seen.every((other, index) => !(other < seen[index - 1]!))) return false;
  return seen.length > 0 && triesLeft > 1
    ? reachesBack(query, seen.reduce<Cursor | undefined>(higher, undefined)!, triesLeft - 1)
    : undefined;
}

/**
 * Asks from a row's own cursor: if the row does not come, the server reads the bound in another format or zone.
 * `undefined` if the answers do not tell.
 */
export async function hidesRows(query: Query, seen: Page): Promise<boolean | undefined> {
  const cursors = pastCursors(query, seen);
  // With a scan to make up for it, a filter on creation time is a fair choice. Unlike a misread one, it passes some rows.
  const { incremental, deletes } = query.source.stream;
  const scans = deletes.type === "reconcile" || ("rescanMs" in incremental && incremental.rescanMs !== undefined);
  const targets = new Set(scans ? [cursors[0], cursors[cursors.length >> 1], cursors.at(-1)] : [cursors[0]]);
  for (const target of targets) {
    const isReturned = target === undefined ? undefined : await reachesBack(query, target);
    if (isReturned !== false) return isReturned && false;
  }
  // The row may have been deleted or edited in between.
  return (await tryPage(query, seen.place))?.cursors.includes(cursors[0]) || undefined;
}

/** With `isStale`, the page may no longer hold the rows that it did, so it is fetched again. */
async function test(query: Query, earlier: Page, isStale = false): Promise<void> {
  const { source } = query;
  const first = (isStale && (await tryPage(query, earlier.place))) || earlier;
  const hasRows = pastCursors(query, first).length > 0;
  const wider = hasRows ? query : queryFor(query, widerRange(query));
  const seen = hasRows ? first : await firstDatedPage(query, wider.range);
  const isHiding = seen && (await hidesRows(wider, seen));
  if (isHiding !== undefined) source.learn({ filter: isHiding ? "hiding" : "sound" });
}

/** A server with windows may refuse a longer span, so the window is moved back instead. */
function widerRange(query: Query): Range {
  const { settings } = query.source.scale!;
  if (settings.type !== "timestamp" || settings.windowMs === undefined) return { from: widestStart(query) };
  const from = Number(query.range.from) - Math.min(MOST_ZONE_OFFSET_MS, settings.windowMs);
  return windowsOf(query.source, { from, to: from + settings.windowMs }).next().value as Range;
}

/** No bound at all, if the request can do without one. */
export function widestStart({ source: { stream } }: Pick<Query, "source">): Cursor | undefined {
  const uses = `${stream.url} ${stream.body ?? ""}`.replace(/[?&][^=&]*=\{\{\s*cursor\s*\}\}(?=&| |$)/g, "");
  return /\{\{\s*cursor\s*\}\}/.test(uses) ? 0 : undefined;
}

export function hasTestedFilter(source: Source): boolean {
  return [true, false].some((hasRows) => source.triesAt(`filter test ${hasRows}`) > 0);
}

/**
 * A floor lies `lookback` below a row that an earlier sync saw, so a sound filter returns that row again. If it does
 * not, the row was edited or deleted, or the filter hides rows, and a test tells which. Returns whether one was made.
 */
export async function testFilter(query: Query, first: Page, isLook: boolean): Promise<boolean> {
  const { source, range } = query;
  const settings = source.scale?.settings;
  if (settings?.type !== "timestamp" || range.from === undefined || !source.canSeek) return false;
  if (first.memo && first.count > 0) return false;
  const known = plus(range.from, settings.lookbackMs + CLOCK_RESOLUTION_MS);
  if (first.cursors.some((cursor) => cursor !== undefined && cursor <= known)) source.learn({ filter: "sound" });
  // A server may have changed since it passed the test, and the rows just after `start` would then be deleted.
  else if (isLook && range.from === source.scale!.start && first.count > 0 && source.mayTry("filter test again")) {
    await test(query, first);
    return true;
  }
  // Most windows of a sparse history are empty. Only the first has no window before it that would show its rows.
  if (first.count === 0 && settings.windowMs !== undefined && range.from !== source.scale!.start) return false;
  let isTested = false;
  for (let tries = 0; tries < MOST_TESTS && source.facts.filter === "untested"; tries++) {
    const isOwn = !running.has(source);
    if (isOwn) {
      if (!source.mayTry(`filter test ${first.count > 0}`, MOST_TESTS)) break;
      running.set(
        source,
        test(query, first, tries > 0).finally(() => running.delete(source)),
      );
    }
    await running.get(source);
    isTested = true;
    if (first.count === 0 && isOwn) break;
  }
  return isTested;
}
