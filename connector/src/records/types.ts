/** The distinct top-level names of a row, in order. Rows of one shape usually share one object, so it can key a cache. */
export interface Shape {
  readonly names: readonly string[];
}

/** One record, as a span of validated JSON. A slot is an index into the `rowFields` that its scanner was given. */
export interface Row {
  readonly body: Buffer;
  readonly start: number;
  readonly end: number;
  readonly shape: Shape;
  /** Whether the span is free of line breaks. */
  readonly isOneLine: boolean;
  /** Where a slot's JSON value starts in `body`, or -1 if the row lacks it. */
  valueStart(slot: number): number;
  valueEnd(slot: number): number;
  /** A slot's JSON text, or `undefined` if the row lacks it. */
  json(slot: number): string | undefined;
}

export interface ScanPlan {
  /** The location of the rows; the root if absent. */
  records?: string;
  /** The locations to find in each row. After `outer:`, they are found in the item that a wildcard passed through. */
  rowFields: readonly string[];
  /** For rows that are lists: the names of their cells, or the location of those. Otherwise they are looked for. */
  columnNames?: readonly string[];
  columnNamesFrom?: string;
}

/** A validated response. */
export interface Scanned {
  /** What stands at the records location. An `object` is given as the only row. A wildcard gives an `array`. */
  readonly found: "array" | "object" | "null" | "scalar" | "nothing";
  /** An item that is not an object is given as `{"value": item}`. */
  readonly rows: readonly Row[];
  /** The length of the list that the first wildcard ran over, which is what a server pages. Without one, of `rows`. */
  readonly items: number;
  /** It is `nothing` because no item of that list has the rest of the location. */
  readonly isUnmatched?: boolean;
  /** The JSON text at a location in the response, found without scanning the rows again. */
  json(location: string): string | undefined;
  /** The response without its rows (their list is left empty), parsed. Numbers in it may be rounded. */
  envelope(): unknown;
  /** The same with its rows, to diagnose a fault; `undefined` if it is too large for that. */
  whole(): unknown;
}

/** Throws `InvalidJson` for a body that is not JSON, and `ConnectorError` past the nesting limit. */
export type Scanner = (body: Buffer) => Scanned;

/** A row to deliver. */
export interface OutputRecord {
  readonly row: Row;
  /** Top-level fields to add, as names and JSON texts. They take the place of the row's own of the same name. */
  readonly added: readonly (readonly [name: string, json: string])[];
  /** A tombstone: `added` then holds a non-null `_ab_cdc_deleted_at`, and the row may hold only its key. */
  readonly deleted: boolean;
}
