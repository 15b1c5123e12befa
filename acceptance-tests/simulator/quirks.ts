// The ways in which a simulated server, its data or its config is odd. A history draws a few that fit its scenario.
import type { Scenario } from "./history.ts";

interface QuirkSpec {
  about: string;
  /** A server has at most one quirk of a family. */
  family?: string;
  /** Whether such a server could exist, or such a config be valid. Quirks higher in the table are already drawn. */
  fits?: (s: Scenario) => boolean;
  /** A quirk that fits few scenarios is drawn this many times as often in them. */
  weight?: number;
}

export const hasField = (s: Scenario): boolean => s.cursor === "timestamp" || s.cursor === "id";
export const filters = (s: Scenario): boolean => s.filter !== "none" && !has(s, "filter-ignored");
export const pagesByKey = (s: Scenario): boolean => s.paginator === "token" || s.paginator === "keyset-link";
/** Whether the client counts pages or rows itself, with no link or token to follow. */
export const counts = (s: Scenario): boolean => s.paginator === "page" || s.paginator === "offset";
export const hasParentStream = (s: Scenario): boolean => s.parent === "stream" || s.parent === "changed";
export const hides = (s: Scenario): boolean => has(s, "hidden-rows", "hidden-run");
export const flickers = (s: Scenario): boolean => has(s, "flicker-some", "flicker-all");
export const isUnstable = (s: Scenario): boolean => has(s, "ties-by-position", "ties-at-random");
export const limitsSpan = (s: Scenario): boolean => has(s, "span-refused", "span-shortened");
export const declaresCap = (s: Scenario): boolean => has(s, "declared-cap", "refusing-cap");

const isDated = (s: Scenario): boolean => s.cursor === "timestamp";
const isPaged = (s: Scenario): boolean => s.paginator !== "none";
const isSized = (s: Scenario): boolean => isPaged(s) && s.sized;
const isBounded = (s: Scenario): boolean => s.cursorEnd && s.start;
const hasTotal = (s: Scenario): boolean => s.total;
const sortsByTime = (s: Scenario): boolean => isDated(s) && s.order.startsWith("cursor-");
const pagesByPosition = (s: Scenario): boolean => isPaged(s) && !pagesByKey(s);
const canTie = (s: Scenario): boolean =>
  (sortsByTime(s) || s.order === "group") && (pagesByPosition(s) || has(s, "tie-offset-token"));

const SPECS = {
  "size-capped": { about: "Gives fewer rows than are asked for", family: "size", fits: isSized },
  "size-ignored": { about: "Ignores the size that is asked for", family: "size", fits: isSized },
  "size-from-list": { about: "Takes two sizes, and uses a small one for any other", family: "size", fits: isSized },
  "size-rounded": { about: "Rounds the size down", family: "size", fits: isSized },
  "hidden-rows": { about: "Drops a third of the rows after paging", family: "hidden", fits: isPaged },
  "hidden-run": { about: "Drops a run of rows, pages long, after paging", family: "hidden", fits: isPaged },
  "total-capped": { about: "The total stops at two pages", family: "total", fits: hasTotal },
  "total-stale": { about: "The total is ten minutes old", family: "total", fits: hasTotal },
  "total-too-high": { about: "The total is one too high", family: "total", fits: hasTotal },
  "total-unfiltered": { about: "The total ignores the filter", family: "total", fits: hasTotal },
  "page-limit": {
    about: "Refuses higher page numbers than a plain client needs",
    fits: (s): boolean => s.paginator.startsWith("page"),
    weight: 2,
  },
  "repeats-last-page": { about: "A page past the end repeats the last", fits: counts, weight: 2 },
  "opaque-offset": {
    about: "A token or link hides an offset in a random string",
    fits: (s): boolean => s.paginator === "offset-token" || s.paginator === "offset-link",
    weight: 6,
  },
  "tie-offset-token": {
    about: "A token holds a cursor and an offset within its tie, as in Django REST Framework",
    family: "token",
    fits: (s): boolean => pagesByKey(s) && sortsByTime(s),
    weight: 10,
  },
  "scroll-token": {
    about: "The token never changes, each call gives new rows, and an empty page ends the list",
    family: "token",
    fits: (s): boolean => s.paginator === "token" && s.cursor !== "token" && !hides(s),
    weight: 6,
  },
  "token-until-empty": {
    about: "Every page with rows has a token, and only an empty page ends the list",
    family: "token",
    fits: (s): boolean => pagesByKey(s) && !s.more && !hides(s),
    weight: 6,
  },
  "silent-cap": {
    about: "A query stops after a number of rows that the config does not know",
    family: "cap",
    fits: (s): boolean => !pagesByKey(s) && s.cursor !== "token",
  },
  "declared-cap": {
    about: "A query stops after max_results rows",
    family: "cap",
    fits: (s): boolean => pagesByPosition(s) && hasField(s),
  },
  "refusing-cap": {
    about: "A page past max_results rows is refused",
    family: "cap",
    fits: (s): boolean => pagesByPosition(s) && hasField(s),
  },
  "ties-by-position": {
    about: "The order of tied rows depends on the page asked for, as in PostgreSQL",
    family: "ties",
    fits: canTie,
    weight: 3,
  },
  "ties-at-random": { about: "Tied rows change places on every request", family: "ties", fits: canTie, weight: 2 },
  "flicker-some": { about: "A field of some rows changes on every request", family: "flicker" },
  "flicker-all": { about: "A field of every row changes on every request", family: "flicker" },
  "ignore-changes": { about: "The config says to ignore the field that flickers", fits: flickers, weight: 12 },
  "key-order": { about: "The order of a row's fields varies" },
  "key-twice": { about: "Some keys are listed twice, with different content" },
  "endless-inserts": { about: "Over a page of rows is added for each request", family: "writes" },
  "endless-churn": { about: "A row is added, one edited and one deleted for each request", family: "writes" },
  "date-cursor": { about: "The cursor is a date", family: "spelling", fits: isDated, weight: 2 },
  "mixed-offsets": { about: "Times are written in several zones", family: "spelling", fits: isDated },
  "huge-tie": { about: "The newest two thirds of the rows share one old time", fits: isDated, weight: 2 },
  "future-rows": {
    about: "Some rows are dated in the future",
    fits: (s): boolean => isDated(s) || s.cursor === "window",
  },
  "nulls-first": { about: "Rows with no cursor sort first", family: "nulls", fits: isDated },
  "nulls-last": { about: "Rows with no cursor sort last", family: "nulls", fits: isDated },
  "huge-ids": { about: "Ids need 64 bits" },
  "wrong-order": { about: "The config declares an order that the server does not keep", fits: hasField },
  "filter-ignored": {
    about: "The filter has no effect",
    family: "filter",
    fits: (s): boolean => hasField(s) && s.filter !== "none",
  },
  "filter-misread": {
    about: "The lower bound is read as eight hours later",
    family: "filter",
    fits: (s): boolean => isDated(s) && s.filter !== "none",
  },
  "span-refused": {
    about: "Refuses a span longer than the configured window",
    family: "span",
    fits: isBounded,
    weight: 30,
  },
  "span-shortened": {
    about: "Silently shortens a span longer than the configured window",
    family: "span",
    fits: isBounded,
    weight: 30,
  },
  edges: {
    about: "Each row stands in a wrapper, which a wildcard opens",
    family: "shape",
    fits: (s): boolean => s.envelope,
  },
  groups: {
    about: "A page's rows come in groups, which a wildcard joins",
    family: "shape",
    fits: (s): boolean => s.envelope,
  },
  replica: {
    about: "A replica that is 30 s behind answers some requests",
    fits: (s): boolean => s.cursor !== "token",
    weight: 2,
  },
  "quota-waits": { about: "An hourly quota is smaller than the list", family: "quota", fits: isPaged },
  "quota-interrupts": {
    about: "An hourly quota is smaller than the list, and max_wait is a minute",
    family: "quota",
    // A stream with no state cannot keep its place, and a scroll cannot be taken up again.
    fits: (s): boolean => isPaged(s) && s.cursor !== "none" && !has(s, "scroll-token"),
    weight: 2,
  },
  "dying-sync-token": {
    about: "A sync token dies after five minutes, and deletions are forgotten with it",
    fits: (s): boolean => s.cursor === "token",
    weight: 6,
  },
  "expiring-parent-token": {
    about: "The parents' page token expires while children are read",
    fits: hasParentStream,
    weight: 4,
  },
  etags: { about: "Pages have validators that cover the body alone", weight: 3 },
  "clock-ahead": { about: "The local clock is three hours ahead", family: "clock" },
  "clock-behind": { about: "The local clock is three hours behind", family: "clock" },
  "auto-paging": {
    about: "The config leaves paging to auto",
    fits: (s): boolean => !isPaged(s) || s.paginator.endsWith("-link"),
    weight: 3,
  },
  keyless: {
    about: "The stream has no primary key",
    fits: (s): boolean => s.deletes === "none" && s.cursor !== "snapshot",
    weight: 3,
  },
  "tiny-window": {
    about: "The state has room for four row hashes",
    fits: (s): boolean => hasField(s) || s.cursor === "window",
    weight: 3,
  },
  "cut-short": {
    about: "One page in three has fewer rows than it might, as when a server runs out of time",
    fits: (s): boolean => isPaged(s) && !s.paginator.startsWith("page") && !has(s, "scroll-token", "repeats-last-page"),
    weight: 2,
  },
  "dated-behind": {
    about: "Rows are dated by a clock that is three hours behind all others",
    family: "clock",
    // A row that is dated by such a clock is later than `lookback` wherever only the time of day vouches for it.
    fits: (s): boolean => isDated(s) && !s.cursorEnd && !has(s, "future-rows", "date-cursor", "replica", "tiny-window"),
    weight: 2,
  },
  "filter-coarse": {
    about: "The lower bound is rounded down to a day",
    family: "filter",
    fits: (s): boolean => isDated(s) && s.filter !== "none",
  },
  "pads-last-page": {
    about: "The last page is filled up with rows from the one before",
    fits: pagesByPosition,
  },
} satisfies Record<string, QuirkSpec>;

export type Quirk = keyof typeof SPECS;
export const QUIRKS: Record<Quirk, QuirkSpec> = SPECS;
export const QUIRK_NAMES = Object.keys(QUIRKS) as Quirk[];

/** Whether the scenario has any of these quirks. */
export function has(s: Scenario, ...names: Quirk[]): boolean {
  return names.some((name) => s.quirks.includes(name));
}

export function canAdd(s: Scenario, name: Quirk): boolean {
  const { family, fits } = QUIRKS[name];
  const clashes = s.quirks.some((other) => other === name || (family && QUIRKS[other].family === family));
  return !clashes && (fits?.(s) ?? true);
}

/** The scenario with those of the quirks that fit it and one another. */
export function withQuirks(base: Scenario, names: Quirk[]): Scenario {
  const s: Scenario = { ...base, quirks: [] };
  for (const name of QUIRK_NAMES) if (names.includes(name) && canAdd(s, name)) s.quirks.push(name);
  return s;
}
