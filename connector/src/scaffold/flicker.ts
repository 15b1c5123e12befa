// A field flickers if it differs from one response to the next while nobody edits its row, as a signed URL does.
import { snakeCase } from "../authoring/words.ts";
import { changedLocations } from "../records/version.ts";
import { isLong } from "./bulk.ts";
import { leafOf, unique } from "./names.ts";
import type { Page, SampleRow } from "./page.ts";
import { findingOf } from "./result.ts";
import type { Listing } from "./walk.ts";

/** A field that flickers does so in many rows, so the first rows of each response are enough. */
const MOST_ROWS = 200;
/** An edit of so many rows at once, during the seconds that probing takes, is less likely than a clock in each. */
const MANY_ROWS = 5;
/** A live price changes with every request too, and is the very thing that its list is read for. */
const LIVE_VALUE = /(^|_)(price|bid|ask|rate|value|amount|balance|volume|stock|quantity|level|temperature)(_|$)/;

function differences(a: SampleRow, b: SampleRow): string[] {
  return a.source === b.source ? [] : changedLocations(a.source, b.source);
}

function idOf(row: SampleRow, locations: string[]): string {
  return locations.map((location) => row.json(location)).join();
}

/** Where two answers to one request differ, row for row. Nothing if they may be other rows. */
export function unsteadyLocations(a: Page, b: Page): string[] {
  if (a.rows === b.rows || a.rows.length !== b.rows.length) return [];
  const rows = a.rows.slice(0, MOST_ROWS);
  const changed = unique(rows.flatMap((row, index) => differences(row, b.rows[index]!)));
  // What stays the same must still tell the rows apart.
  const steady = a.locations.filter((location) => !changed.includes(location));
  const rests = new Set(rows.map((row) => idOf(row, steady)));
  return rests.size === rows.length ? changed : [];
}

/** Each row as the responses so far have shown it, in their order. Under an update time, each version of a row. */
function sightingsOf(pages: readonly Page[], identity: string[]): SampleRow[][] {
  const sightings = new Map<string, SampleRow[]>();
  for (const { rows } of pages) {
    const byId = rows.slice(0, MOST_ROWS).map((row) => [idOf(row, identity), row] as const);
    for (const [id, row] of new Map(byId)) if (!sightings.get(id)?.push(row)) sightings.set(id, [row]);
  }
  return [...sightings.values()].filter((rows) => rows.length > 1);
}

/** An edit changes a value once. These changed every time, or in most rows, or came back to what they were. */
function flickering(sightings: SampleRow[][], hasUpdateTime: boolean): string[] {
  const stepsByRow = sightings.map((rows) => rows.slice(1).map((row, index) => differences(rows[index]!, row)));
  return unique(stepsByRow.flat(2)).filter((location) => {
    const counts = stepsByRow.map((steps) => steps.filter((step) => step.includes(location)).length);
    const recurs = counts.some((count, row) => count > 1 && (hasUpdateTime || count === stepsByRow[row]!.length));
    const isGeneral = counts.filter(Boolean).length >= Math.max(MANY_ROWS, counts.length / 2);
    // A guessed parameter may change how rows are written, but only in the answers to that guess.
    return recurs || (isGeneral && (hasUpdateTime || counts.every((count) => count !== 2)));
  });
}

/** The locations whose changes are to be ignored. `updated` is the location of the update time, if rows have one. */
export async function findFlicker(listing: Listing, key: string[], updated?: string): Promise<string[]> {
  const { endpoint, route, sample, report } = listing;
  const steady = endpoint.first.locations.filter((location) => !endpoint.unsteady.includes(location));
  const identity = [...(key.length > 0 ? key : steady), ...(updated === undefined ? [] : [updated])];
  // Two rows that pass for one would seem to change in every field.
  if (new Set(sample.rows.map((row) => idOf(row, identity))).size < sample.rows.length) return [];
  const { paginator, sizeParam } = route;
  const paging = [sizeParam, paginator && "param" in paginator ? paginator.param : undefined];
  // Any other parameter of the request may choose how rows are written, as a version does.
  const pages = (): Page[] => endpoint.pagesAsAsked(paging);
  const sightings = (): SampleRow[][] => sightingsOf(pages(), identity);
  const seemsEdited = (): boolean => sightings().some((rows) => differences(rows[0]!, rows.at(-1)!).length > 0);
  if (pages().length === 1 && !isLong(endpoint.first)) await endpoint.getAnew(route.params);
  if (seemsEdited()) await endpoint.getAnew(route.params);
  const found = flickering(sightings(), updated !== undefined);
  const live = found.filter((location) => updated === undefined && LIVE_VALUE.test(snakeCase(leafOf(location))));
  const ignored = found.filter((location) => !live.includes(location));
  const why = "It changed between requests while its row was not edited. It is delivered, but counts as no edit.";
  if (ignored.length > 0) report.findings.push(findingOf("ignore_changes", ignored.join(", "), why));
  for (const name of live) {
    report.unknowns.push(
      `Whether each change of ${name} matters: it changes with every request, so each sync delivers its rows again. If not, add {"name": "${name}", "action": "ignore_changes"} to "fields".`,
    );
  }
  return ignored;
}
