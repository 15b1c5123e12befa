// Tells apart fields that differ in every row read, where no name says which of them is the row's own id.
import { snakeCase } from "../authoring/words.ts";
import { allMatch, isNamedAsId, isUnique, rankedKeys, type Candidate } from "./key-candidates.ts";
import type { SampleRow } from "./page.ts";
import { directionBy, idCursor } from "./times.ts";
import { walk, type Listing } from "./walk.ts";

/** The id of something else repeats sooner or later, and this many pages are a fair price to see it. */
const MOST_PAGES = 10;
const ENOUGH_ROWS = 5000;
/** Requests that are left for the tests of paging, filters and order. */
const RESERVE = 40;

function isGuessedId({ location, score }: Candidate): boolean {
  return score <= 5 && isNamedAsId(location);
}

/** A stamp that is kept as text to the microsecond, as Slack's is, was made to be an id. */
function isTime(rows: readonly SampleRow[], { location }: Candidate): boolean {
  return /(^|_)ts$/.test(snakeCase(location)) && !allMatch(rows, location, /^"\d+\.\d{6}"$/);
}

/** The likeliest of the candidates, which are all unique. There are several if nothing tells them apart. */
export function likeliestOf(rows: readonly SampleRow[], candidates: Candidate[]): Candidate[] {
  // Two rows can share an instant, so a time gives way to all but the id of a nested object.
  const best = candidates.find((it) => it.score > 1 && !isTime(rows, it)) ?? candidates[0];
  if (!best || !isGuessedId(best)) return best ? [best] : [];
  const rivals = candidates.filter((it) => isGuessedId(it) && Math.ceil(it.score) === Math.ceil(best.score));
  const ordered = rivals.filter(({ location }) => directionBy(rows, idCursor(location)));
  // Only a number can be out of order, so order says nothing against a hash.
  const stays = (it: Candidate): boolean => ordered.includes(it) || !allMatch(rows, it.location, /^"?\d+"?$/);
  return ordered.length > 0 ? rivals.filter(stays) : rivals;
}

/** The rows to choose a key by: the sample, and further pages while a mere guess has a rival. */
export async function rowsForKey({ endpoint, route, sample }: Listing): Promise<SampleRow[]> {
  const { address, unsteady, prober } = endpoint;
  const isSettled = (rows: SampleRow[]): boolean => {
    if (rows.length >= ENOUGH_ROWS) return true;
    const left = rankedKeys(rows, address.resource, unsteady).filter(({ location }) => isUnique(rows, [location]));
    return left.length < 2 || !likeliestOf(rows, left).some(isGuessedId);
  };
  const pages = Math.min(MOST_PAGES, prober.remaining - RESERVE);
  if (sample.isWhole || pages <= sample.pages.length || isSettled(sample.rows)) return sample.rows;
  return (await walk(endpoint, route, pages, (rows) => rows.length > sample.rows.length && isSettled(rows))).rows;
}
