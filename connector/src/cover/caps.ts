// A walk can reach the end that the server states, and yet miss rows: many servers stop a query after so many results.
import { streamError } from "../errors.ts";
import { missingNextPage } from "../pages/ending.ts";
import { tryPage } from "../pages/fetch.ts";
import { FIRST, type Trace } from "../pages/page.ts";
import { askedSize, fullSize, isUsualSize, looksLast } from "../pages/page-size.ts";
import { placeAfter, resizedRequestAt } from "../pages/paginator.ts";
import { lowerBound, type Query } from "../pages/query.ts";
import { compare, type Cursor } from "../progress/cursor.ts";
import { firstPageFrom, unseenUnderLooseFilter } from "./closing.ts";
import { CutShort } from "./coverage.ts";
import { capFound } from "./failures.ts";
import { firstDatedPage, pageBeyond } from "./filter.ts";
import type { Reading } from "./reading.ts";

/** Caps are such numbers as 200, 1,000 and 2,500. */
const CAP_MULTIPLE = 50;
/** A search engine stops its total at the same number as its results. */
const CAPPED_TOTAL_MULTIPLE = 1000;
/** In a longer list, the sightings may have forgotten a row that was met. */
const LARGEST_CAP_ON_OLD_ROWS = 20_000;
/** A total can be off by a row or two without any row being out of reach. */
const HARMLESS_SHORTFALL = 2;

/** The smallest caps that are set on purpose. */
function isRoundNumber(rowCount: number): boolean {
  return rowCount >= 10 && rowCount % 5 === 0;
}

/** An API that counts from 0 would silently lose its first page to a config that counts from 1. */
export async function refuseSkippedFirstPage(query: Query, first: Trace): Promise<void> {
  const { name, pagination } = query.source.stream;
  if (pagination.type !== "page" || pagination.first !== 1) return;
  const zeroth = await tryPage(query, { index: -1, offset: 0 }, { isGuess: true });
  if (!zeroth || zeroth.count === 0 || zeroth.count < first.count) return;
  const known = new Set([first, await tryPage(query, FIRST)].flatMap((page) => Array.from(page?.marks ?? [])));
  if (Array.from(zeroth.marks).some((mark) => known.has(mark))) return;
  throw streamError(
    "config_error",
    name,
    'page 0 holds other rows than page 1, so they would be missed. Set "pagination.first" to 0.',
  );
}

/** A response of exactly the size asked for, with no link, is whole only if asking for more brings no more. */
async function refuseUnlinkedPages(query: Query, only: Trace): Promise<void> {
  const { stream, facts } = query.source;
  const asked = askedSize(stream);
  if (
    stream.pagination.type !== "auto" ||
    only.memo ||
    facts.pagingWorks ||
    asked?.size !== only.count ||
    only.total === only.count
  )
    return;
  const request = resizedRequestAt(query, FIRST, asked.size * 2);
  const larger = await tryPage(query, FIRST, { request });
  if (!larger || larger.count <= only.count || (await tryPage(query, FIRST))?.next) return;
  const remedy = 'Set "pagination" to the way that the API pages, or to {"type": "none"} to read only those.';
  throw streamError("config_error", stream.name, `"${asked.name}" cuts the list off at ${asked.size} rows. ${remedy}`);
}

/** Rows that the closing request shows, and that the end of the list does not show when read again, lie past a cap. */
async function hidesNewerRows(reading: Reading, ending: Trace[], rowCount: number): Promise<boolean> {
  const { query, trend, plan, sightings } = reading;
  const { facts, stream, identity } = query.source;
  // A tie can fill the closing request's page, and asking again from it costs no more than that request.
  if (rowCount === facts.cap && query.source.canSeek && trend.cursors.rises) return true;
  const isLong = ending[0]!.place.index > 0 || facts.cap > 0;
  const isRound = isRoundNumber(rowCount) && stream.pagination.type !== "none";
  const isShortOfTotal = rowCount < (ending[0]!.total ?? 0) && facts.total !== "unreliable";
  const isAsLongAsAny = rowCount >= facts.longestQuery || (facts.hidesRows && rowCount * 2 >= facts.longestQuery);
  // A row that shows no exact time, or has no key, can look unseen after a mere edit. So only a round number counts then.
  const isSharp =
    trend.cursors.rises ||
    (trend.cursors.hasFallen && reading.isStill && identity.isKeyed && !facts.showsDates) ||
    facts.hidesRows;
  const mayBeCap = isLong || isShortOfTotal || (plan.hasNews() && rowCount > 2);
  const isSuspect = isAsLongAsAny && (isRound || (isSharp && mayBeCap));
  // In any other order, the rows that the request shows may have been edited on pages that were passed.
  const isTelling =
    !trend.growsAtFront && (!trend.cursors.hasFallen || (rowCount % CAP_MULTIPLE === 0 && !trend.cursors.falls));
  if (!isSuspect || !isTelling || (facts.total === "exact" && ending[0]!.total === rowCount && !isRound)) return false;
  const closing = await reading.closing();
  const readsOn = closing?.isUnanswered && trend.cursors.rises && rowCount < LARGEST_CAP_ON_OLD_ROWS;
  const newer = readsOn ? await unseenUnderLooseFilter(reading, trend.lowest!, trend.highest!) : closing?.unseen;
  // In a list that is being written to, a row may have joined the last tie on a page that was passed.
  const unseen = (newer ?? [])
    .filter(
      ({ isWrite, mayBeWrite, isTied }) =>
        !isWrite && !(mayBeWrite && !trend.cursors.rises) && (reading.isStill || !isTied),
    )
    .map(({ mark }) => mark);
  if (unseen.length === 0 || (trend.cursors.hasFallen && reading.stretch.proven[0]!.page.place.index > 0)) return false;
  // A delete can pull those rows in under a cap, so a second look is no evidence against one that is known.
  if (rowCount === facts.cap) return true;
  // A server that repeats its last page has no empty one that could fill.
  const last = ending.filter(({ end }) => end !== "repeated");
  const again = await Promise.all(last.map(({ place }) => tryPage(query, place)));
  const shown = new Set(again.flatMap((page) => Array.from(page?.marks ?? [])));
  const hasGrown = again.some(
    (page, index) => page && (page.count > last[index]!.count || (last[index]!.end && !page.end && page.next)),
  );
  if (hasGrown || unseen.some((mark) => shown.has(mark))) return false;
  if (!trend.cursors.hasFallen && (trend.cursors.hasRisen || reading.isStill)) return true;
  // The second read has met any row that was only edited.
  const latest = await firstPageFrom(query, trend.highest!);
  const likeness = latest && sightings.compare(latest, false);
  return Array.from(latest?.marks ?? []).some((mark, index) => unseen.includes(mark) && !likeness?.[index]);
}

/** Unless the rows ascend, a cap cuts off old ones too. A query for about half a page of rows has room for them. */
async function hidesOlderRows(reading: Reading, rowCount: number): Promise<boolean> {
  const { query, trend, sightings, stretch, hasSeenAll, first } = reading;
  const { canSeek, sendsEnd, facts, identity, settledMs, isTimed } = query.source;
  const isCapLike = rowCount === facts.cap || (rowCount % CAP_MULTIPLE === 0 && rowCount >= facts.longestQuery);
  const knowsEveryRow = identity.isKeyed && hasSeenAll && rowCount <= LARGEST_CAP_ON_OLD_ROWS;
  const isTelling = trend.cursors.hasFallen && (sendsEnd || (trend.cursors.hasRisen && isTimed));
  if (!canSeek || !knowsEveryRow || !isTelling || !isCapLike) return false;
  const pages = stretch.proven.map(({ page }) => page);
  if (!sendsEnd && first && pages[0]!.place.index > 0) pages.push(first);
  const cursors = pages.flatMap((page) => page.cursors.flatMap((cursor) => cursor ?? [])).sort(compare);
  const rank = Math.floor(((cursors.length / rowCount) * Math.min(facts.pageSize, rowCount)) / 2);
  // Without {{cursor_end}}, only the newest can be asked for.
  const bound = cursors.at(sendsEnd ? rank : -1 - rank);
  if (bound === undefined) return false;
  const page = await firstDatedPage(query, { ...query.range, ...(sendsEnd ? { to: bound } : { from: bound }) });
  const likeness = page && sightings.compare(page, false);
  const isAsked = (cursor: Cursor): boolean => (sendsEnd ? cursor <= bound : cursor >= bound);
  return page?.cursors.some((cursor, index) => isAsked(cursor!) && cursor! < settledMs && !likeness?.[index]) ?? false;
}

/** If a page of one row leads to another, paging works as configured, and a page that leads nowhere is the last. */
async function linksSmallerPages(query: Query): Promise<boolean> {
  if (!askedSize(query.source.stream)) return false;
  const request = resizedRequestAt(query, FIRST, 1);
  return (await tryPage(query, FIRST, { request }))?.next !== undefined;
}

/** Whether a total that the rows fall short of really counts more rows of this query. It may be stale, or count others. */
async function believesTotal(reading: Reading, last: Trace, rowCount: number): Promise<boolean> {
  const { query, trend } = reading;
  const { source } = query;
  const { facts, stream } = source;
  const shortfall = last.total! - rowCount;
  const isPassed = rowCount < Math.max(facts.longestQuery, reading.isStill ? 0 : reading.reach);
  if (facts.hidesRows || facts.total === "unreliable" || isPassed) return false;
  if (source.canSeek && trend.cursors.falls && trend.lowest !== undefined) {
    // Rows that are older than the last one walked drop out of the total under a filter from that one.
    const fromLowest = await firstPageFrom(query, trend.lowest);
    const again = fromLowest?.total === undefined ? undefined : await tryPage(query, FIRST);
    if (again?.total !== undefined && reading.isStill && again.total === last.total)
      return fromLowest!.total! < last.total && isRoundNumber(rowCount);
  }
  const isLonePage = last.place.index === 0 && last.end === "last" && !facts.pagingWorks;
  const isCapLike =
    rowCount % CAP_MULTIPLE === 0 ||
    (stream.pagination.total !== undefined &&
      rowCount % fullSize(source) === 0 &&
      rowCount % facts.pageSize === 0 &&
      last.place.index > 0 &&
      facts.pageSize >= 5);
  const isPageLike = isUsualSize(rowCount)
    ? shortfall > HARMLESS_SHORTFALL
    : shortfall >= rowCount && rowCount >= (askedSize(stream)?.size ?? 2);
  // Asking again in halves fails no stream, so a few rows are reason enough for that.
  const canHalve = source.canSeek && source.sendsEnd && trend.lowest !== trend.highest;
  const fewest = canHalve && rowCount < LARGEST_CAP_ON_OLD_ROWS ? HARMLESS_SHORTFALL + 1 : facts.pageSize;
  if (isLonePage ? !isPageLike : !isCapLike || shortfall < Math.min(fewest, facts.pageSize)) return false;
  if (isLonePage && (await linksSmallerPages(query))) return false;
  if (!source.canSeek) return true;
  if (!trend.cursors.hasFallen && (await reading.closing())?.isWhole) return false;
  // A query for the newest rows alone is far from any cap, so its total should match them.
  const newest = trend.highest === undefined ? undefined : await firstPageFrom(query, trend.highest);
  const narrow = newest && newest.count < facts.pageSize ? newest : await pageBeyond(query, last);
  if (narrow && (narrow.count === 0 || looksLast(source, narrow)) && narrow.total! > narrow.count)
    source.learn({ total: "unreliable" });
  return source.facts.total !== "unreliable";
}

/** For a walk that has ended. Neither a total nor a filter can show a cap on the old rows of such a list. */
export function mayHideCap({ query, stretch, trend }: Reading): boolean {
  const { stream, facts, canSeek, sendsEnd } = query.source;
  const last = stretch.lastProvenRows;
  if (!last || stream.maxResults !== undefined || trend.growsAtEnd || (canSeek && sendsEnd)) return false;
  const { offset } = placeAfter(last);
  const isCapLike = offset % CAP_MULTIPLE === 0 && offset > CAP_MULTIPLE && offset <= LARGEST_CAP_ON_OLD_ROWS;
  return isCapLike && offset >= facts.longestQuery && (last.total !== offset || offset % CAPPED_TOTAL_MULTIPLE === 0);
}

/** For a walk that has ended. The total may have gone stale, but the server may also have cut the list off by a fault. */
export function isShortOfTotal({ query, stretch }: Reading): boolean {
  const { facts } = query.source;
  const last = stretch.lastProvenRows;
  if (!last || facts.total !== "exact" || facts.hidesRows) return false;
  return last.total! - placeAfter(last).offset >= facts.pageSize;
}

/** Throws if the walk, which has ended, has missed rows. It is `CutShort` if another query could get them. */
export async function refuseCap(reading: Reading): Promise<void> {
  const { query, stretch, first } = reading;
  const { source } = query;
  const { stream } = source;
  const pages = stretch.proven.map(({ page }) => page);
  const ending = pages.slice(
    Math.max(
      0,
      pages.findLastIndex(({ count }) => count > 0),
    ),
  );
  const last = ending[0]!;
  const rowCount = last.count === 0 ? 0 : placeAfter(last).offset;
  if (last.memo || stream.maxResults !== undefined) return;
  if (
    rowCount > 0 &&
    ((await hidesNewerRows(reading, ending, rowCount)) || (await hidesOlderRows(reading, rowCount)))
  ) {
    source.learn({ cap: rowCount, longestQuery: rowCount });
    throw new CutShort("cap", capFound(stream, rowCount, "the server's filter shows rows that they lack"));
  }
  if (last.place.index === 0) await refuseUnlinkedPages(query, last);
  const total = Math.min(last.total ?? 0, first?.total ?? Infinity, ending.at(-1)!.total || Infinity);
  // Under a wildcard, a total may count the rows where the offset counts their groups.
  if (reading.rowCount > rowCount && reading.rowCount >= total) return source.learn({ longestQuery: rowCount });
  const isFiltered = (query.token ?? lowerBound(source, query.range)) !== undefined;
  const isFarShort = total - rowCount >= Math.max(1, Math.min(source.facts.pageSize, rowCount));
  if (isFarShort && first && (!isFiltered || source.facts.longestQuery === 0))
    await refuseSkippedFirstPage(query, first);
  if (total > rowCount && rowCount > 0 && (await believesTotal(reading, last, rowCount))) {
    const hasNoWayOn = last.place.index === 0 && last.end === "last";
    const failure = hasNoWayOn
      ? missingNextPage(stream, source.totalAt!)
      : capFound(stream, rowCount, `the response speaks of ${total}`);
    throw new CutShort("cap", failure);
  }
  source.learn({ longestQuery: rowCount, total: total === rowCount && last.place.index > 0 ? "exact" : "untested" });
  const areHidden = source.facts.hidesRows && (ending.at(-1)!.place.index + 1) * fullSize(source) >= total;
  if (isFarShort && !isFiltered && reading.isStill && !areHidden) {
    const problem = `the response speaks of ${total} rows, but its pages held ${rowCount}.`;
    source.warnOnce("total", `${problem} If the API caps a query, set "max_results".`);
  }
}
