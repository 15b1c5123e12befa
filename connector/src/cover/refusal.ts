// A server that refuses the walk's next page may mean that the list has ended, that a cap is reached, or that a token is too old.
import { HttpStatusError } from "../http/errors.ts";
import { isRefusal, NO_CONTENT, tryPage } from "../pages/fetch.ts";
import { askedSize, fullSize, isUsualSize } from "../pages/page-size.ts";
import { emptyPage, type Page } from "../pages/page.ts";
import { isCounted, placeAfter } from "../pages/paginator.ts";
import type { Query } from "../pages/query.ts";
import type { Source } from "../pages/source.ts";
import { CutShort } from "./coverage.ts";
import { capReached, refusedPage } from "./failures.ts";

const EXPIRED_TOKEN = new Set([400, 410, 422]);
const NO_SUCH_PAGE = new Set([NO_CONTENT, 404, 416]);

interface WalkSoFar {
  /** Under a wildcard, how many more rows than positions it has passed. */
  extraRows: number;
  /** Other requests have been made since its last page. */
  wasDisturbed: boolean;
}

/** How far a walk may have come by the end of a page. Hidden rows count against a cap, and only the pages show them. */
function mostPositions(source: Source, { place, count }: Page): number {
  const { stream, facts } = source;
  // A server that has never given half of the size asked for most likely has a smaller one.
  const span = askedSize(stream) && fullSize(source) < 2 * facts.pageSize ? fullSize(source) : 1.5 * facts.pageSize;
  return stream.pagination.type !== "offset" ? (place.index + 1) * span : count > 0 ? place.offset + span : 0;
}

export function hasReachedCap(source: Source, page: Page, extraRows: number): boolean {
  const { maxResults = Infinity } = source.stream;
  const mostPassed = source.facts.hidesRows && page.end ? mostPositions(source, page) : 0;
  const inRows = page.end ? page.place.offset + extraRows + page.rows.length - Number(page.place.overlaps === true) : 0;
  return Math.max(placeAfter(page).offset, inRows, mostPassed) >= maxResults;
}

/** Many servers refuse a page past the end. That is believed only where the list was bound to end. */
export async function afterRefusal(
  query: Query,
  page: Page,
  error: unknown,
  { extraRows, wasDisturbed }: WalkSoFar,
): Promise<Page> {
  if (!(error instanceof HttpStatusError) || !isRefusal(error)) throw error;
  const { stream, facts } = query.source;
  const place = placeAfter(page);
  const mostPassed = Math.max(place.offset + extraRows, facts.hidesRows ? mostPositions(query.source, page) : 0);
  const isAtCap = mostPassed + fullSize(query.source) > (stream.maxResults ?? Infinity);
  if (!isCounted(stream.pagination)) {
    if (isAtCap && !page.memo && EXPIRED_TOKEN.has(error.status)) throw new CutShort("cap", capReached(stream));
    // A token that was remembered with an unchanged page may be too old by now.
    if (page.memo) query.memos?.clear();
    // The parents' token may have waited for their children, and a test of the server may have ended this query.
    const mayPass = page.memo !== undefined || query.isUrgent === true || wasDisturbed;
    if (page.memo || EXPIRED_TOKEN.has(error.status)) throw new CutShort("expired", error, mayPass);
  }
  const isMissing = NO_SUCH_PAGE.has(error.status);
  if (!isMissing && !EXPIRED_TOKEN.has(error.status)) throw error;
  if (isAtCap && !isShort(query, page, isMissing)) throw new CutShort("cap", capReached(stream));
  if (isBoundToEnd(query, page, isMissing) || (await hasShrunk(query, page)))
    return emptyPage(place, page.answeredMs, "refused");
  const again = error.status === NO_CONTENT ? await afterNoContent(query, page) : undefined;
  if (again) return again;
  throw new CutShort("cap", refusedPage(error));
}

/** A 204 is how some servers send an empty page, and how others fail. Only an empty page stays so, with none behind it. */
async function afterNoContent(query: Query, page: Page): Promise<Page | undefined> {
  const place = placeAfter(page);
  if (!isCounted(query.source.stream.pagination) || page.promisesMore || page.total! > place.offset) return undefined;
  const again = await tryPage(query, place);
  if (again) return again;
  const next = await tryPage(query, { index: place.index + 1, offset: place.offset + page.count }, { isGuess: true });
  return next?.count ? undefined : emptyPage(place, page.answeredMs, "refused");
}

/** With `isMissing`, the server has said that the next page does not exist, which hidden rows would not explain. */
function isShort(query: Query, { count }: Page, isMissing: boolean): boolean {
  const { pageSize, hidesRows } = query.source.facts;
  return count < pageSize && (isMissing || !hidesRows);
}

export function isBoundToEnd(query: Query, page: Page, isMissing: boolean): boolean {
  const { place, count, total } = page;
  const size = askedSize(query.source.stream)?.size ?? (isMissing && !isUsualSize(count) ? Infinity : 0);
  const isLone = place.index === 0 && (total ?? 0) <= count + 1 && count < size;
  return isShort(query, page, isMissing) || isLone || total === placeAfter(page).offset;
}

async function hasShrunk(query: Query, page: Page): Promise<boolean> {
  if (!isCounted(query.source.stream.pagination)) return false;
  const again = await tryPage(query, page.place);
  return !again || again.count < page.count;
}
