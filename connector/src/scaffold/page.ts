import { entriesOf, isObject, type Entry } from "../formats/envelope.ts";
import type { ApiResponse } from "../http/types.ts";
import { valuesAround } from "../pages/signs.ts";
import { OPEN_ARRAY, OPEN_OBJECT } from "../records/bytes.ts";
import { entriesAt } from "../records/entries.ts";
import type { Span } from "../records/locate.ts";
import { createScanner, InvalidJson } from "../records/scanner.ts";
import { skipSpace, textStart, viewOf } from "../records/syntax.ts";
import type { Row, Scanned, Shape } from "../records/types.ts";
import { jsonToText } from "../records/values.ts";
import { unique } from "./names.ts";

/** A bound for rows that are really maps, with a key for each of thousands of things. */
const MAX_LOCATIONS = 500;
/** Enough of a refusal to hold the names that it blames or offers. */
const QUOTED_CHARACTERS = 2000;
/** Parsing every row of a long list would take most of the time and memory. */
const SPREAD_ROWS = 2000;
/** A location that no response has, so that all of one is read as what surrounds its rows. */
const NOWHERE = "\0";

export class SampleRow {
  /** By slot, once parsed: many tests ask for each time. */
  readonly instants: number[] = [];

  constructor(
    readonly source: Row,
    /** By location. The rows of a page share it. */
    readonly slots: ReadonlyMap<string, number>,
  ) {}

  /** The JSON text of a value outside lists. */
  json(location: string): string | undefined {
    const slot = this.slots.get(location);
    return slot === undefined ? undefined : this.source.json(slot);
  }

  text(location: string): string | undefined {
    return jsonToText(this.json(location));
  }
}

export function locationsOf(rows: readonly SampleRow[]): string[] {
  return unique(unique(rows.map(({ slots }) => slots)).flatMap((slots) => [...slots.keys()]));
}

export interface Page {
  status: number;
  url: string;
  response: ApiResponse;
  scanned: Scanned | undefined;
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
  /** The same, parsed, and with the lists and objects among them. */
  around: Entry[];
  /** The start of a refusal's body. */
  complaint: string;
}

function scalarLocations(values: readonly unknown[]): string[] {
  const locations = new Set<string>();
  for (const whole of values) {
    for (const { location, value } of entriesOf(whole)) {
      const isLinked = Array.isArray(value) && value.some((link) => link?.rel === "self");
      if (isObject(value) || (Array.isArray(value) && !isLinked) || locations.size === MAX_LOCATIONS) continue;
      locations.add(isLinked ? `${location}[rel=self].href` : location);
    }
  }
  return [...locations];
}

/** All of a short list. Of a long one, an even spread and one row of each shape. */
export function spreadOf(rows: readonly Row[]): readonly Row[] {
  const stride = Math.ceil(rows.length / SPREAD_ROWS);
  const byShape = new Map<Shape, Row>();
  for (const row of rows) byShape.set(row.shape, row);
  return unique([...rows.filter((_, index) => index % stride === 0), ...byShape.values()]);
}

function scan(body: Buffer, records?: string, rowFields: string[] = []): Scanned | undefined {
  try {
    return createScanner({ records, rowFields })(body);
  } catch (error) {
    if (error instanceof InvalidJson) return undefined;
    throw error;
  }
}

export function rowsAt(body: Buffer, records: string): readonly Row[] {
  return scan(body, records)?.rows ?? [];
}

/** The response, parsed but for the items of its lists, which keep only their kind. Nothing if it is not JSON. */
export function outlineOf(body: Buffer): unknown {
  const view = viewOf(body);
  const kindOf = ({ start }: Span): unknown => (body[start] === OPEN_OBJECT ? {} : body[start] === OPEN_ARRAY ? [] : 0);
  const outline = ({ start, end }: Span): unknown => {
    if (body[start] === OPEN_ARRAY) return Array.from(entriesAt(body, view, start).values(), kindOf);
    if (body[start] !== OPEN_OBJECT) return JSON.parse(body.toString("utf8", start, end));
    return Object.fromEntries(Array.from(entriesAt(body, view, start), ([name, span]) => [name, outline(span)]));
  };
  return scan(body, NOWHERE) && outline({ start: skipSpace(body, textStart(body)), end: body.length });
}

/** Where a list of links, as in HATEOAS, Atom or FHIR, may hold the next page's. */
const LINKS_IN_LIST = ["[rel=next].href", "[rel=next].url", "[@rel=next].@href", "[relation=next].url"];
/** The same, where each relation has a list of its own. */
const LINKS_IN_NEXT = ["[0].href", "[0].url", "[0].uri"];

function surroundings({ headers }: ApiResponse, scanned: Scanned | undefined): Pick<Page, "values" | "around"> {
  const envelope = scanned?.envelope();
  const around = valuesAround(envelope, headers);
  const links = around.flatMap(({ location, name, value }) => {
    const picks = name === "next" ? LINKS_IN_NEXT : LINKS_IN_LIST;
    return Array.isArray(value) && value.length > 0 ? picks.map((pick) => location + pick) : [];
  });
  const inBody = [...scalarLocations([envelope]), ...links].map((at) => [at, scanned?.json(at)] as const);
  const inHeaders = Object.entries(headers).map(([name, value]) => [`header:${name}`, JSON.stringify(value)] as const);
  return {
    around,
    values: new Map([...inBody, ...inHeaders].flatMap(([at, json]) => (json === undefined ? [] : [[at, json]]))),
  };
}

/** A response with the body of `known` is not read again. */
export function readPage(response: ApiResponse, records: string | undefined, known?: Page): Page {
  const { status, url, body } = response;
  if (known?.status === status && known.response.body === body)
    return { ...known, url, response, ...surroundings(response, known.scanned) };
  const listed = scan(body, records);
  const isNull = listed?.found === "null";
  const isList = isNull || listed?.found === "array";
  const refused = status >= 300 || !(isList || listed?.found === "object");
  const found = refused ? [] : (listed?.rows ?? []);
  // Parsing rounds numbers, so it only says where values are. The scanner then gives their exact text.
  const locations = scalarLocations(
    spreadOf(found).map((row) => JSON.parse(row.body.toString("utf8", row.start, row.end))),
  );
  const slots = new Map(locations.map((location, slot) => [location, slot]));
  const full = refused ? undefined : scan(body, records, locations);
  const rows = (full?.rows ?? []).map((row) => new SampleRow(row, slots));
  const scanned = refused ? scan(body, NOWHERE) : full;
  return {
    status,
    url,
    response,
    locations,
    refused,
    isList,
    isNull,
    rows,
    scanned,
    ...surroundings(response, scanned),
    complaint: refused ? body.toString("utf8", 0, QUOTED_CHARACTERS) : "",
  };
}
