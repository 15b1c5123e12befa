// Go writes an empty list as null, and Google's APIs leave it out. So does a failing server, so that takes evidence.
import { ConnectorError } from "../errors.ts";
import { endByFlag } from "./ending.ts";
import { FIRST, OmittedList, type Page, type Place } from "./page.ts";
import { askedSize, isUsualSize } from "./page-size.ts";
import { isCounted } from "./paginator.ts";
import { queryFor, rangeBeyond, type Query } from "./query.ts";
import type { ResponseView } from "./response.ts";
import { signOfTotal, totalIn, valuesAround } from "./signs.ts";
import type { Source } from "./source.ts";

/**
 * `habit`: the server writes every empty list so. `idle`: a feed does when it has no changes. Little shows that, so it is
 * not remembered.
 */
export type Omission = "habit" | "idle";

/** For each source, the latest query that has given rows. */
export const queriesWithRows = new WeakMap<Source, Query>();

/** A query that should give rows if the server is well. Before any has, it is the one that the first sync made. */
export function controlFor(query: Query): Query | undefined {
  const { source, token, range } = query;
  const start = source.scale?.start;
  // A parent may have no children from the start either, so only another parent will do.
  if (source.stream.parent) return queriesWithRows.get(source);
  const isNarrowed = token !== undefined || (source.canSeek && range.to === undefined && range.from !== start);
  return (
    queriesWithRows.get(source) ?? (isNarrowed ? queryFor({ ...query, token: undefined }, { from: start }) : undefined)
  );
}

/** For a response without a list: whether the list was bound to end there, or `undefined` if nothing says. */
export function isAtEnd(source: Source, view: ResponseView, place: Place): boolean | undefined {
  const { more, done } = source.stream.pagination;
  if (endByFlag(source.stream, view)) return true;
  const totalAt = source.totalAt ?? signOfTotal(valuesAround(view.scanned!.whole(), {}));
  const total = totalAt ? totalIn(view.text(totalAt)) : undefined;
  // A failing server may say 0 as well, which only the first page of a list can mean.
  const isPastTotal = total === 0 ? place.index === 0 : total! <= place.offset;
  if (place.mayBePastEnd || isPastTotal) return true;
  return (total ?? more ?? done) === undefined ? undefined : false;
}

/** A server that omits empty lists can still fail for one page, which shows where more rows were to be expected. */
export function expectsRows(source: Source, place: Place, isEnd: boolean | undefined): boolean {
  const { stream, facts } = source;
  if (isEnd || place.index === 0) return false;
  const hasFullPages = isUsualSize(facts.pageSize) || facts.pageSize === askedSize(stream)?.size;
  return isEnd === false || (hasFullPages && (isCounted(stream.pagination) || place.offset % facts.pageSize === 0));
}

/** `ask` gives `undefined` for a refusal. Some servers answer a page far past the end with their first. */
export async function hasRowsBehind(
  source: Source,
  place: Place,
  ask: (place: Place) => Promise<Page | undefined>,
): Promise<boolean> {
  if (place.index === 0 || !isCounted(source.stream.pagination)) return false;
  const behind = await ask(placeBehind(source, place));
  return behind !== undefined && behind.count > 0 && behind.signature !== (await ask(FIRST))?.signature;
}

function placeBehind({ facts }: Source, { index, offset }: Place): Place {
  return { index: index + 1, offset: offset + facts.pageSize };
}

/**
 * A body without even a header is how some servers write an empty table, and how others fail. A whole file that comes so
 * is asked for once more, and a later page takes the same evidence as a list that is left out.
 */
export function doubtsBlank(source: Source, view: ResponseView, place: Place, earlierBlanks: number): boolean {
  const { facts, stream, sendsCursor, connection } = source;
  if (facts.omitsEmptyList) return false;
  if (facts.writesEmptyList) return true;
  if (place.index > 0) return isCounted(stream.pagination) && isAtEnd(source, view, place) !== true;
  return !sendsCursor && !stream.parent && earlierBlanks === 0 && connection.settings.limits.maxRetries !== 0;
}

/**
 * For a request that has twice been answered without a list. That is the server's way to say "no rows" if it says the
 * same where none can be, and still gives the rows that it gave before. `ask` sends a request of our own.
 */
export async function omitsByHabit(
  query: Query,
  place: Place,
  ask: (query: Query, place: Place) => Promise<Page>,
): Promise<boolean> {
  const { source, signal } = query;
  const { stream } = source;
  const queryWithRows = controlFor(query);
  if (!queryWithRows || source.facts.writesEmptyList) return false;
  // The server may be failing for this parent alone, which no other request would show.
  if (place.index === 0 && query.hasRowsAtStake?.()) return false;
  const answerTo = (other: Query, at: Place): Promise<Page | "omitted" | undefined> =>
    ask({ ...other, signal }, at).catch((error: unknown) => {
      if (!(error instanceof ConnectorError) || error.failureType !== "config_error") throw error;
      return error instanceof OmittedList ? "omitted" : undefined;
    });
  const isCounting = isCounted(stream.pagination);
  if (isCounting && (await answerTo(query, placeBehind(source, place))) !== "omitted") return false;
  const beyond = source.canSeek ? await answerTo(queryFor(query, rangeBeyond(source, [])), FIRST) : undefined;
  const isChildless = stream.parent !== undefined && place.index === 0;
  const followsShortPage = place.index > 0 && !expectsRows(source, place, undefined);
  const isIdleFeed = query.token !== undefined && place.index === 0;
  const isPlausible = isCounting || isChildless || isIdleFeed || followsShortPage || beyond === "omitted";
  if (source.facts.writesEmptyList || !isPlausible) return false;
  const control = await answerTo(place.index > 0 ? query : queryWithRows, FIRST);
  if (typeof control !== "object" || control.count === 0) return false;
  return place.index === 0 || !(control.total! > place.offset);
}
