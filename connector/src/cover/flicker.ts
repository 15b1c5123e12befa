// A field flickers if it changes on every request, as a signed URL does. Comparing two responses finds its name.
import { WILDCARD } from "../config/location.ts";
import { tryPage } from "../pages/fetch.ts";
import { FIRST, isScroll, type Page } from "../pages/page.ts";
import { queryFor, type Query } from "../pages/query.ts";
import { isWriteTime } from "../pages/row-times.ts";
import type { Row } from "../records/types.ts";
import { changedLocations } from "../records/version.ts";
import type { Rows } from "./coverage.ts";

/** Each look costs a request or two, and a list that is merely being edited would prompt one on every page. */
const MOST_LOOKS = 3;
const MOST_ROWS_COMPARED = 20;
const MOST_FIELDS_NAMED = 5;
const URL_WITH_QUERY = /\?[\w.-]{1,100}=/;
/** JSON may spell an ampersand as an escape. */
const SIGNATURE = /(?:[?&]|\\u0026)(?:x-(?:amz|goog)-)?(?:signature|sig|expires|token)=/gi;
const FEWEST_ROWS_TO_BLAME_A_LINK = 5;

/** The rows that both pages hold once, but with other bytes. Without a key, only a page that has not shifted tells. */
function changedRows({ source }: Query, a: Page, b: Page | undefined): [Row, Row][] {
  if (!b) return [];
  const [own, others] = [a, b].map(({ marks }) => {
    const indexes = new Map<number, number | undefined>();
    Array.from(marks).forEach((mark, index) => indexes.set(mark, indexes.has(mark) ? undefined : index));
    return indexes;
  });
  const hasShifted =
    String(a.cursors) !== String(b.cursors) ||
    a.rows.some((_, at) => a.marks[at] !== b.marks[at] && others!.has(a.marks[at]!));
  return a.rows.flatMap((row, at) => {
    const other = source.identity.isKeyed ? others!.get(a.marks[at]!) : hasShifted ? undefined : at;
    const isChanged = other !== undefined && own!.get(a.marks[at]!) === at && a.hashes[at] !== b.hashes[other];
    return isChanged && b.rows[other] ? [[row, b.rows[other]]] : [];
  });
}

function locationsIn(pairs: [Row, Row][]): string[] {
  return [...new Set(pairs.slice(0, MOST_ROWS_COMPARED).flatMap(([a, b]) => changedLocations(a, b)))];
}

/** Whether two rows differ only in the order of their keys, or in fields that flicker. */
export function areAlike({ source }: Query, a: Row, b: Row): boolean {
  const { identity, flickering, stream } = source;
  const isMoot = (location: string): boolean => flickering.has(location) || stream.ignoredChanges.includes(location);
  return identity.version(a) === identity.version(b) || changedLocations(a, b).every(isMoot);
}

/** An object that is keyed by ids gives each row a location of its own, for all of which a wildcard must stand. */
function withWildcards(locations: string[]): string[] {
  const widenings = (location: string): string[] => {
    const parts = location.split(".");
    return parts.slice(1, -1).map((_, at) => parts.with(at + 1, WILDCARD).join("."));
  };
  const all = locations.flatMap(widenings);
  const isShared = (wide: string): boolean => all.filter((other) => other === wide).length > MOST_FIELDS_NAMED;
  return [...new Set(locations.map((location) => widenings(location).find(isShared) ?? location))];
}

function remedyFor(names: string[]): string {
  const lines = names.map((name) => `{"name": ${JSON.stringify(name)}, "action": "ignore_changes"}`);
  return `Add ${lines.join(", ")} to "fields".`;
}

function namesToIgnore({ source }: Query, locations: string[]): string[] {
  return withWildcards(locations)
    .filter((name) => !source.stream.ignoredChanges.includes(name))
    .slice(0, MOST_FIELDS_NAMED);
}

function report(query: Query, pairs: [Row, Row][], locations: string[]): void {
  const { source } = query;
  const { stream, identity } = source;
  source.learn({ flickers: true });
  for (const location of locations) source.flickering.add(location);
  const names = namesToIgnore(query, locations);
  const isDeliveredAnyway = stream.incremental.type === "none" && identity.isKeyed;
  if (isDeliveredAnyway || names.length === 0 || pairs.every(([a, b]) => identity.version(a) === identity.version(b)))
    return;
  const problem = `the value of "${names.join('", "')}" changes from one request to the next, so its rows look edited.`;
  source.warnOnce("flicker", `${problem} ${remedyFor(names)}`);
}

/** A link that is signed for an hour reads the same in two requests, so only its look can name it. */
export function warnOfTemporaryLinks({ query, page }: Rows, index: number, count: number): void {
  if (count < Math.max(page.count, FEWEST_ROWS_TO_BLAME_A_LINK)) return;
  const row = page.rows[index]!;
  const body = Buffer.from(row.body.toString("utf8", row.start, row.end).replace(SIGNATURE, "$&-"));
  const names = namesToIgnore(query, changedLocations(row, { body, start: 0 }));
  const problem = `${count} rows have changed since the last sync, and "${names.join('", "')}" holds a link that seems to expire.`;
  if (names.length > 0)
    query.source.warnOnce("flicker", `${problem} That may be their only change. ${remedyFor(names)}`);
}

/**
 * Costs no request. An edit moves a time cursor, so a row that differs under an old one flickers, as does a whole page.
 * Under other cursors, one bulk edit looks the same. It then names no field, and returns that a look must decide.
 */
export function noticeFlicker(query: Query, earlier: Page, page: Page): boolean {
  const { isTimed, identity, settledMs, facts, stream } = query.source;
  const pairs = changedRows(query, earlier, page);
  const isOld = ([row]: [Row, Row]): boolean => isTimed && Number(identity.cursor(row)) < settledMs;
  const telling = facts.flickers && pairs.length === page.count ? pairs : pairs.filter(isOld);
  const locations = locationsIn(telling);
  if (!isTimed && namesToIgnore(query, locations).length > 0) return stream.incremental.type !== "none";
  if (telling.length > 0) report(query, telling, locations);
  return false;
}

/**
 * A signed URL may read the same until the next second. That wait needs two signs, lest every sync with an edit pay for
 * it. `count` rows have changed since the last sync without a new cursor, and the one at `index` is the first.
 */
export function maySignBySecond({ query: { source }, page }: Rows, index: number, count: number): boolean {
  const { body, start, end } = page.rows[index]!;
  const signs = [
    source.identity.isDated,
    count >= page.count,
    URL_WITH_QUERY.test(body.toString("latin1", start, end)),
  ];
  return count > 1 && source.triesAt("flicker") === 0 && signs.filter(Boolean).length >= 2;
}

/**
 * Fetches a page again, and learns whether its rows flicker. Some fields depend on a row's place in the page instead,
 * so with `edited`, a row that seemed to be, that row is also asked for by its cursor.
 */
export async function lookForFlicker(query: Query, page: Page, edited?: number): Promise<void> {
  const { source } = query;
  if (source.triesAt("flicker") > 0 || isScroll(page) || !source.mayTry("look for flicker", MOST_LOOKS)) return;
  let again = await tryPage(query, page.place);
  let pairs = changedRows(query, page, again);
  // A busy list may have pushed the page's rows out of it by now, while two requests in a row still share some.
  if (again && pairs.length === 0 && again.signature !== page.signature && source.identity.isKeyed) {
    const earlier = again;
    again = await tryPage(query, page.place);
    pairs = changedRows(query, earlier, again);
  }
  let locations = locationsIn(pairs);
  const hasRecurred = pairs.length > 1 && pairs.some(([row]) => row === page.rows[edited ?? -1]);
  if (locations.length > 0 && (!hasRecurred || locations.some(isWriteTime))) {
    // An edit between two requests looks the same, but does not recur in the same row.
    const changed = new Set(pairs.map(([, row]) => row));
    const later = changedRows(query, again!, await tryPage(query, page.place));
    const recurring = locationsIn(later.filter(([row]) => changed.has(row)));
    locations = locations.filter((name) => recurring.includes(name));
    if (locations.length === 0) return;
  } else if (pairs.length === 0 && edited !== undefined && page.cursors[edited] !== undefined && source.canSeek) {
    const fromRow = queryFor(query, { ...query.range, from: page.cursors[edited] });
    pairs = source.identity.isKeyed ? changedRows(query, page, await tryPage(fromRow, FIRST)) : [];
    locations = locationsIn(pairs);
  }
  if (pairs.length === 0) return;
  report(query, pairs, locations);
}
