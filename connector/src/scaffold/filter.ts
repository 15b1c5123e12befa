// A filter that the server ignores costs only time, but one that acts on another field loses rows. So it is written
// only if it keeps every newer row, drops every older one, and does so at the very bound that a sync would send.
import type { Cursor, Scale } from "../progress/cursor.ts";
import { formatOf } from "./bounds.ts";
import { isLong, LARGEST_PAGE } from "./bulk.ts";
import { CURSOR, likelyGuesses, usualGuesses, type Guess } from "./filter-guesses.ts";
import { leafOf, ranked } from "./names.ts";
import type { SampleRow } from "./page.ts";
import { isCounter } from "./paginators.ts";
import { Query, textOf, type Params } from "./query.ts";
import { mayBePaged } from "./route.ts";
import { search } from "./search.ts";
import { scaleFor, sortedValues, UPDATE_WORD, type FieldCursor } from "./times.ts";
import { holdsUnlisted, walk, withParams, type Listing, type Route, type Sample } from "./walk.ts";

export interface Filter extends Guess {
  format?: string;
  /** To write into the request. */
  params: Params;
  /** What a sync would send to get the rows from a cursor on. */
  from(value: Cursor): Params;
  /** What it gave when tested. */
  result: Sample;
  /** It brought rows that the plain list lacks, so it is the only way to the rest of a list that has no pages. */
  passesCap: boolean;
}

export interface Subject extends Listing {
  cursor: FieldCursor;
  rivals: FieldCursor[];
  key: string[];
}

/** Guesses that share a request each get another bound, and there are about this many of them. */
const BUCKETS = 40;
/** Requests for guesses that nothing suggests. It leaves most of the budget for paging and sorting. */
const ALLOWANCE = 12;
/** The newest rows are enough to find an edited one, and ranking a huge list is slow. */
const MOST_RANKED = 5000;

/** The field's own spelling first: a server that compares text understands no other. */
function formatsFor({ sample, cursor }: Subject): (string | undefined)[] {
  if (cursor.type === "id") return [undefined];
  const own = formatOf(sample.rows[0]?.text(cursor.field) ?? "");
  if (own === "unix_ms") return [own, "iso", "unix"];
  if (own.includes("'T'")) return ["iso", own];
  return [own, own === "iso" ? "unix" : "iso"];
}

/** A next link may leave the filter out, and a server may refuse it beside a token. */
async function holdsAcrossPages(
  { endpoint, route, sample, cursor }: Subject,
  filter: Params,
  bound: Cursor,
): Promise<boolean> {
  const { paginator, sizeParam } = route;
  if (!paginator || isCounter(paginator)) return true;
  const size = sizeParam && route.start ? { [sizeParam]: String(route.start.rows.length) } : {};
  const { pages, isWhole, overrun } = await walk(endpoint, withParams(route, size, filter), 2);
  // By cursor and not by key, since rows that tie may come in another order under a filter.
  const cursorsOf = (rows: SampleRow[]): Cursor[] =>
    rows.map((row) => cursor.valueOf(row) ?? 0).filter((value) => value !== bound);
  const due = cursorsOf(sample.rows).filter((value) => value > bound);
  const given = cursorsOf(pages.flatMap(({ rows }) => rows)).slice(0, due.length);
  const isComplete = isWhole ? given.length === due.length : pages.length === 2;
  // A bound that keeps every row cannot show that a link has lost it.
  const link = paginator.type === "link" && due.length === sample.rows.length ? pages[1]?.url : undefined;
  const isCarried =
    link === undefined ||
    Object.keys(filter).every((name) => Query.of(link).get(name) !== undefined || endpoint.address.query.pathOf(name));
  return !overrun && isComplete && isCarried && given.every((value, index) => value === due[index]);
}

/** Whether a long list arrives in one response, which every guess that is ignored fetches anew. */
export function comesWhole({ endpoint, route, sample }: Subject): boolean {
  const isOnePage = route.sizeParam === undefined && sample.rows.length <= endpoint.first.rows.length;
  return isOnePage && !endpoint.isStrict && isLong(endpoint.first);
}

/** Where to cut the first page, with a bound in one format. */
interface Cuts {
  /** A sync sends a value as the bound one tick below it, so that `>` and `>=` both let it through. */
  scale: Scale;
  /** Values that each leave out more rows than the one before. */
  steps: Cursor[];
  /** The value at which a guess is tested on its own. */
  testValue: Cursor;
  /** No bound falls between the rows, so the test value keeps them all, and the only step leaves them all out. */
  isFlat: boolean;
}

function otherTimesOf({ cursor, rivals }: Subject): FieldCursor[] {
  return cursor.moves ? rivals.filter(({ type }) => type === "timestamp") : [];
}

function cutsFor(subject: Subject, format: string | undefined, isCostly: boolean): Cuts {
  const { sample, cursor } = subject;
  const valueOf = (row: SampleRow): Cursor => cursor.valueOf(row) ?? 0;
  const scale = scaleFor(cursor, format);
  const rows = sample.pages[0]!.rows;
  const values = sortedValues(rows, cursor);
  const lowest = values.findIndex((value) => scale.below(value) > values[0]!);
  if (lowest < 0)
    return { scale, steps: [scale.above(scale.above(values.at(-1)!))], testValue: values[0]!, isFlat: true };
  // Late bounds keep the answer short if a guess is heard.
  const usable = values.slice(isCostly ? Math.max(lowest, values.length - BUCKETS) : lowest);
  const steps: Cursor[] = [];
  for (const [index, value] of usable.entries()) {
    if (steps.length === BUCKETS) break;
    if (index === 0 || scale.below(value) > usable[index - 1]!) steps.push(value);
  }
  // A row that was edited since it was created tells the two times apart.
  const rivals = otherTimesOf(subject);
  const exposed = (row: SampleRow): number =>
    rivals.filter((rival) => (rival.valueOf(row) ?? valueOf(row)) < scale.below(valueOf(row))).length;
  const newest = ranked(
    rows.filter((row) => valueOf(row) >= values[lowest]!),
    (row) => Number(valueOf(row)),
  );
  return { scale, steps, testValue: valueOf(ranked(newest.slice(0, MOST_RANKED), exposed)[0]!), isFlat: false };
}

function paramsFor({ name, template }: Guess, value: Cursor, scale: Scale): Params {
  return { [name]: template.replace(CURSOR, scale.render(scale.below(value)).text) };
}

/** What the list gives under a guess, if that keeps every newer row and drops every older one. */
async function filtered(
  subject: Subject,
  guess: Guess,
  { scale, steps, testValue, isFlat }: Cuts,
): Promise<Sample | undefined> {
  const { endpoint, route, sample, cursor } = subject;
  const routeFrom = (value: Cursor): Route => withParams(route, paramsFor(guess, value, scale));
  const hasOlder = (rows: SampleRow[], value: Cursor): boolean => {
    const bound = scale.below(value);
    return rows.some((row) => (cursor.valueOf(row) ?? 0) < bound);
  };
  const pages = sample.pages.length + 1;
  const past = isFlat
    ? await walk(endpoint, routeFrom(steps[0]!), pages, (rows) => rows.length === 0 || hasOlder(rows, steps[0]!))
    : undefined;
  if (past && (past.pages.length === 0 || hasOlder(past.rows, steps[0]!))) return undefined;
  const at = scale.below(testValue);
  const due = endpoint.idsOf({ rows: sample.rows.filter((row) => cursor.valueOf(row)! > at) });
  const hasAllDue = (rows: SampleRow[]): boolean => {
    const ids = new Set(endpoint.idsOf({ rows }));
    return due.every((id) => ids.has(id));
  };
  // Rows that have been added at the top push the older ones onto the next page, as if a filter had dropped them.
  const known = new Set(endpoint.idsOf(sample));
  const hasGrown = (rows: SampleRow[]): boolean => !known.has(endpoint.idsOf({ rows: rows.slice(0, 1) })[0]!);
  const isSettled = (rows: SampleRow[]): boolean =>
    rows.length === 0 || hasOlder(rows, testValue) || (hasAllDue(rows) && !hasGrown(rows));
  const result = await walk(endpoint, routeFrom(testValue), pages, isSettled);
  return hasAllDue(result.rows) && !hasOlder(result.rows, testValue) ? result : undefined;
}

export async function findFilter(subject: Subject, taken: (string | undefined)[]): Promise<Filter | undefined> {
  const { endpoint, route, sample, cursor } = subject;
  const [oldestFirst] = sortedValues(sample.pages[0]?.rows ?? [], cursor);
  if (oldestFirst === undefined || sample.rows.some((row) => cursor.valueOf(row) === undefined)) return undefined;
  const mayBeCapped = !route.paginator && mayBePaged(endpoint);
  // A name that does not mention updates may act on another field, and would blur the answer to those that do.
  // The field's bare name cannot share a request with `field[gte]`, so it goes with those.
  const isLongShot = ({ name, words }: Guess): boolean =>
    name === leafOf(cursor.field) || (cursor.moves && words !== "since" && !UPDATE_WORD.test(words));
  const isCostly = comesWhole(subject) && (!mayBeCapped || sample.rows.length > LARGEST_PAGE);
  const likely = likelyGuesses(endpoint, cursor).filter(({ name }) => !taken.includes(name));
  let usual = usualGuesses(endpoint, cursor).filter((it) => !taken.includes(it.name) && !(isCostly && isLongShot(it)));
  const formats = formatsFor(subject).slice(0, isCostly ? 1 : undefined);
  const rounds = [
    ...likely.filter((it) => it.pastedFormat).map((it) => ({ format: it.pastedFormat, only: [it] })),
    { format: formats[0], only: likely.filter((it) => !it.pastedFormat) },
    ...formats.map((format) => ({ format, only: undefined })),
  ];

  for (const { format, only } of rounds.filter((round) => round.only?.length !== 0)) {
    const cuts = cutsFor(subject, format, isCostly);
    const { scale, steps, testValue, isFlat } = cuts;
    const at = scale.below(testValue);
    const isTwin = (rival: FieldCursor): boolean =>
      sample.rows.every((row) => (rival.valueOf(row) ?? 0) > at === cursor.valueOf(row)! > at);
    const isAmbiguous = otherTimesOf(subject).some((rival) => !rival.moves && isTwin(rival));
    const isCredible = ({ words }: Guess): boolean => !isAmbiguous || UPDATE_WORD.test(words);
    const recognised: Guess[] = [];
    const filter = await search(endpoint, {
      guesses: (only ?? usual).filter((guess) => (mayBeCapped && !isFlat) || isCredible(guess)),
      allowance: ALLOWANCE + (only?.length ?? 0),
      isLikely: () => only !== undefined,
      isLongShot,
      base: route.params,
      buckets: steps.length,
      params: (guess, bucket) => paramsFor(guess, steps[bucket]!, scale),
      effect(page) {
        const [oldest] = sortedValues(page.rows, cursor);
        if (oldest === undefined) return "unclear";
        return oldest <= oldestFirst ? "none" : steps.findLastIndex((step) => scale.below(step) <= oldest);
      },
      async confirm(guess): Promise<Filter | undefined> {
        const from = (value: Cursor): Params => paramsFor(guess, value, scale);
        const opening = await endpoint.get({ ...route.params, ...from(isFlat ? steps[0]! : testValue) });
        if (opening.refused && endpoint.recognises(guess.name, opening)) recognised.push(guess);
        const result = await filtered(subject, guess, cuts);
        const passesCap = result !== undefined && mayBeCapped && (await holdsUnlisted(subject, endpoint.idsOf(result)));
        if (!result || !(passesCap || isCredible(guess))) return undefined;
        const isNumber = /^\d+$/.test(textOf(from(testValue)[guess.name])!);
        const value = { text: guess.template, unquoted: isNumber && endpoint.address.query.takesNumbers(guess.name) };
        return { ...guess, format, result, passesCap, from, params: { [guess.name]: value } };
      },
    });
    if (filter) {
      const middle = isFlat ? testValue : steps[route.sizeParam === undefined ? 0 : Math.floor(steps.length / 3)]!;
      return (await holdsAcrossPages(subject, filter.from(middle), scale.below(middle))) ? filter : undefined;
    }
    // Where each guess costs a request, another format is worth trying only for a name that the server knows.
    if (endpoint.isStrict && !only) usual = recognised;
  }
  return undefined;
}
