import type { ApiResponse } from "../http/types.ts";
import { createScanner, InvalidJson } from "../records/scanner.ts";
import type { Row, Scanned } from "../records/types.ts";
import { unique } from "./names.ts";

/** Bounds for rows that are really maps, with a key for each of thousands of things. */
const MAX_DEPTH = 8;
const MAX_LOCATIONS = 500;
const QUOTED_CHARACTERS = 2000;
/** Of a longer page, an even spread is searched for locations, and one row of each shape. */
const ROWS_PARSED = 2000;
const NOWHERE = "\0";

export interface SampleRow {
  source: Row;
  /** The JSON text of each value outside lists, by location. */
  fields: ReadonlyMap<string, string>;
}

export interface Page {
  status: number;
  url: string;
  body: Buffer;
  /** An error status, or no rows where they should be. */
  refused: boolean;
  isList: boolean;
  /** Whether the list was written as null, as Go writes an empty one. */
  isNull: boolean;
  rows: SampleRow[];
  /** Where the rows have values. */
  locations: string[];
  /** The JSON text of each value beside the rows, headers included, by location. */
  values: ReadonlyMap<string, string>;
  /** The start of a refusal's body. */
  complaint: string;
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Every value that is not an object, with its location. */
export function* leavesOf(value: unknown, prefix = "", depth = 0): Generator<[location: string, value: unknown]> {
  if (!isObject(value) || depth > MAX_DEPTH) return;
  for (const [name, child] of Object.entries(value)) {
    if (isObject(child)) yield* leavesOf(child, `${prefix}${name}.`, depth + 1);
    else yield [prefix + name, child];
  }
}

function scalarLocations(values: readonly unknown[]): string[] {
  const locations = new Set<string>();
  for (const value of values) {
    for (const [location, leaf] of leavesOf(value)) {
      if (!Array.isArray(leaf) && locations.size < MAX_LOCATIONS) locations.add(location);
    }
  }
  return [...locations];
}

function textsAt(
  locations: string[],
  json: (location: string, slot: number) => string | undefined,
): Map<string, string> {
  const texts = new Map<string, string>();
  for (const [slot, location] of locations.entries()) {
    const text = json(location, slot);
    if (text !== undefined) texts.set(location, text);
  }
  return texts;
}

export function rowText({ source }: SampleRow): string {
  return source.body.toString("utf8", source.start, source.end);
}

function scan(body: Buffer, records?: string, rowFields: string[] = []): Scanned | undefined {
  try {
    return createScanner({ records, rowFields })(body);
  } catch (error) {
    if (error instanceof InvalidJson) return undefined;
    throw error;
  }
}

/** The whole response, with no list taken for its rows. Nothing if it is not JSON. */
export function outlineOf(body: Buffer): Scanned | undefined {
  return scan(body, NOWHERE);
}

function headerValues({ headers }: ApiResponse): [string, string][] {
  return Object.entries(headers).map(([name, value]) => [`header:${name}`, JSON.stringify(value ?? null)]);
}

/** A response with the body of `known` is not read again. */
export function readPage(response: ApiResponse, records: string | undefined, known?: Page): Page {
  const { status, url, body } = response;
  if (known?.status === status && known.body.equals(body)) {
    const inBody = [...known.values].filter(([location]) => !location.startsWith("header:"));
    return { ...known, url, values: new Map([...inBody, ...headerValues(response)]) };
  }
  const listed = scan(body, records);
  const isNull = listed?.found === "null" && records !== undefined;
  const isList = isNull || listed?.found === "array";
  const refused = status >= 300 || !(isList || listed?.found === "object");
  const found = refused ? [] : (listed?.rows ?? []);
  // Parsing rounds numbers, so it only says where values are. The scanner then gives their exact text.
  const byShape = new Map(found.map((row) => [row.shape, row]));
  const stride = Math.ceil(found.length / ROWS_PARSED);
  const locations = scalarLocations(
    unique([...found.filter((_, index) => index % stride === 0), ...byShape.values()]).map((row) =>
      JSON.parse(row.body.toString("utf8", row.start, row.end)),
    ),
  );
  const rows = (refused ? [] : (scan(body, records, locations)?.rows ?? [])).map((source) => ({
    source,
    fields: textsAt(locations, (_, slot) => source.json(slot)),
  }));
  const whole = refused ? outlineOf(body) : listed;
  const values = textsAt(scalarLocations([whole?.envelope()]), (location) => whole?.json(location));
  for (const [location, json] of headerValues(response)) values.set(location, json);
  return {
    status,
    url,
    body,
    locations,
    refused,
    isList,
    isNull,
    rows,
    values,
    complaint: refused ? body.toString("utf8", 0, QUOTED_CHARACTERS) : "",
  };
}
