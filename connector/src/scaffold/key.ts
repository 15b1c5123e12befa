// Chooses the primary key, once a sample of the list has been read.
import { snakeCase } from "../authoring/words.ts";
import { allMatch, isUnique, rankedKeys } from "./key-candidates.ts";
import { likeliestOf, rowsForKey } from "./key-rivals.ts";
import { depthOf, ranked, unique } from "./names.ts";
import { locationsOf, type SampleRow } from "./page.ts";
import { findingOf } from "./result.ts";
import type { Listing } from "./walk.ts";

/** People edit these, and a measure is unique only by chance. Under such a key, rows would merge or double. */
const NO_KEY =
  /(^|_)(title|headline|caption|message|content|name|label|subject|summary|description|text|body|comment|note|email|phone|value|amount|price|cost|count|total|sum|score|rank|position|rate|size|quantity|population)$/;
const PERIOD =
  /(^|_)(date|datum|fecha|hour|day|week|month|quarter|year|period|time|timestamp|datetime)$|^(t|ts|dt|ds)$/;
const DIMENSION = /(^|_)(type|kind|region|country|tenant|line|index|position|version|locale|lang)$/;
/** Below this, a field may be unique by chance. */
const CONVINCING_ROWS = 10;
/** Each pair of candidates is tested on every row, so only the likeliest are paired. */
const MOST_PARTS = 6;
/** As many alternatives as a person will read through. */
const MOST_OFFERED = 8;
/** The alternatives are only offered, so a part of the rows will do for them. */
const ROWS_FOR_ALTERNATIVES = 5000;

/** Single words, or serial numbers with few gaps. Times and amounts are unique only by chance. */
function holdsLabels(rows: readonly SampleRow[], location: string): boolean {
  if (!allMatch(rows, location, /^"?-?\d{1,9}(\.\d+)?"?$/))
    return allMatch(rows, location, /^"(?!\d{4}-\d\d-\d\d)[^\s"]+"$/);
  if (!allMatch(rows, location, /^"?\d+"?$/)) return false;
  const numbers = rows.map((row) => Number(row.text(location))).sort((a, b) => a - b);
  return (numbers.at(-1) ?? 0) - (numbers[0] ?? 0) < 2 * rows.length;
}

function isPeriod(location: string): boolean {
  return PERIOD.test(snakeCase(location)) && !/updat|modif|chang|edit/i.test(location);
}

function isDimension(location: string): boolean {
  return isPeriod(location) || DIMENSION.test(snakeCase(location));
}

/** Events can share a date by chance. A series has rows for each period, so most of its steps are alike. */
function isSeries(rows: readonly SampleRow[], location: string): boolean {
  if (!allMatch(rows, location, /^"?[A-Z]{0,2}\d/)) return false;
  const placeOf = (text = ""): number =>
    /^\d{4}-\d\d/.test(text) ? Date.parse(text) : Number(text.replace(/\D/g, ""));
  const places = unique(rows.map((row) => placeOf(row.text(location)))).sort((a, b) => a - b);
  const steps = places
    .slice(1)
    .map((place, index) => place - places[index]!)
    .sort((a, b) => a - b);
  const usual = steps[Math.floor(steps.length / 2)] ?? 0;
  // Months differ in length by about a tenth.
  return steps.length > 1 && steps.filter((step) => Math.abs(step - usual) < usual / 8).length > steps.length / 2;
}

/** Whether a field names the several series that a list holds: nearly every value of it comes with every period. */
function namesSeries(rows: readonly SampleRow[], period: string, location: string): boolean {
  const countOf = (at: string): number => new Set(rows.map((row) => row.json(at))).size;
  return countOf(period) * countOf(location) < 2 * rows.length && isUnique(rows, [period, location]);
}

/** A word that people typed may be edited, so only what a program made will do. Google keeps a row's path in `name`. */
function holdsCodes(rows: readonly SampleRow[], location: string): boolean {
  if (location === "name" && allMatch(rows, location, /^"\w+\/\S+"$/)) return true;
  const isOneLength = rows.every((row) => row.json(location)?.length === rows[0]!.json(location)?.length);
  const isMade =
    allMatch(rows, location, /^"?([A-Z\d._:-]+|[A-Za-z]+[-_:]\w*\d\w*)"?$/) ||
    (isOneLength && allMatch(rows, location, /^"[\w-]{8,}"$/));
  const isConvincing = rows.length >= CONVINCING_ROWS || allMatch(rows, location, /^"[\da-f-]{24,}"$/i);
  return isMade && isConvincing && !NO_KEY.test(snakeCase(location));
}

function pairsOf(parts: string[]): string[][] {
  return parts.flatMap((first, index) => parts.slice(index + 1).map((second) => [first, second]));
}

export async function chooseKey(listing: Listing, given: string[] | undefined): Promise<string[]> {
  const { endpoint, sample, report } = listing;
  const rows = given ? sample.rows : await rowsForKey(listing);
  const { address, unsteady } = endpoint;
  const candidates = rankedKeys(rows, address.resource, unsteady);
  const locations = locationsOf(rows).filter((location) => !unsteady.includes(location));
  const head = rows.slice(0, ROWS_FOR_ALTERNATIVES);
  const singles = candidates.filter(({ location }) => isUnique(head, [location]));
  const plain = locations.filter((at) => depthOf(at) === 0 && isUnique(head, [at]) && holdsLabels(rows, at));
  const alternatives = unique([...singles.map(({ location }) => location), ...plain]);
  const evidence = rows.length === 1 ? "in the only row" : `and different in all ${rows.length} rows read`;
  const choice = (key: string[], why: string, unknown?: string): string[] => {
    report.findings.push(findingOf("primary_key", key.join(",") || "none", why, alternatives.slice(0, MOST_OFFERED)));
    if (unknown) report.unknowns.push(unknown);
    return key;
  };
  const doubtful = (key: string[], why: string): string[] =>
    choice(key, why, `Whether ${key.join(",")} will stay unique. If not, give --primary-key.`);
  if (given) {
    const doubt = `Whether ${given.join(",")} identifies a row: it is missing or repeated in the rows read.`;
    return choice(given, "Given with --primary-key.", isUnique(rows, given) ? undefined : doubt);
  }
  if (rows.length === 0) return choice([], "There are no rows to look at.");

  const likeliest = likeliestOf(
    rows,
    singles.filter(({ location }) => isUnique(rows, [location])),
  );
  const [best] = likeliest;
  if (best && best.score > 5) return choice([best.location], `It is set ${evidence}.`);
  const ids = candidates
    .filter(({ score }) => score <= 2)
    .map(({ location }) => location)
    .filter((at) => rows.every((row) => row.text(at)));
  // One of several foreign ids may be unique by chance, and a key that is too wide merges no rows.
  const isLinkTable = best && best.score <= 2 && ids.length > 1 && rows.length < CONVINCING_ROWS;
  if (isLinkTable) return doubtful(ids.slice(0, MOST_PARTS), `Together they are set ${evidence}.`);
  const tied = likeliest.slice(0, MOST_PARTS).map(({ location }) => location);
  if (tied.length > 1) return doubtful(tied, `Each is set ${evidence}, and nothing shows which is the row's own.`);
  const periods = locations.filter((at) => isPeriod(at) && isSeries(rows, at));
  const [period] = ranked(periods, (at) => Number(isUnique(rows, [at])));
  // In a series, a scattered `number` is what was counted.
  const isMeasure = best && period && /^(number|num)$/.test(best.location) && !holdsLabels(rows, best.location);
  if (best && !isMeasure) return doubtful([best.location], `It is set ${evidence}.`);
  const parts = [...candidates.slice(0, MOST_PARTS).map(({ location }) => location), ...locations.filter(isDimension)];
  const partial = unique(parts)
    .slice(0, 2 * MOST_PARTS)
    .filter((location) => !isUnique(rows, [location]));
  const pair = pairsOf(partial).find((key) => isUnique(rows, key));
  if (pair) return doubtful(pair, `Neither is unique alone. Together they are set ${evidence}.`);
  if (locations.join() === "value" && isUnique(rows, locations))
    return choice(locations, `It is all that a row holds, and is set ${evidence}.`);
  if (period && isUnique(rows, [period]))
    return doubtful([period], `The rows are a series, and it is set ${evidence}.`);
  const series = period && locations.find((at) => namesSeries(rows, period, at));
  if (series) return doubtful([series, period], `The rows are several series. Together they are set ${evidence}.`);
  const word = plain.find((at) => holdsCodes(rows, at) && isUnique(rows, [at]));
  if (word) return doubtful([word], `No field is named like a key, but this one is set ${evidence}.`);
  const doubt = "What identifies a row. A field that people edit, or a measure, does not. Give --primary-key.";
  return choice([], "No field is both named like a key and different in every row.", doubt);
}
