// Which column holds which field.
import type { PinnedField, Stream } from "../../config/settings.ts";
import { CHANGE_CURSOR, DELETED_AT, streamColumns } from "../../engine/columns.ts";
import { streamError } from "../../errors.ts";
import { foldName } from "../sql.ts";
import type { Observed } from "./observed.ts";
import { INSTANT, isNested, JSON_TEXT, NULL, numberType, TEXT, widen, type ValueType } from "./types.ts";

export interface Column {
  name: string;
  /** The top-level field that fills it. Absent for `_synced_at`, and for a column that someone else made. */
  field?: string;
  type: ValueType;
}

export const SYNCED_AT = "_synced_at";
/** SQLite's limit, kept for all targets alike. */
const MAX_COLUMNS = 2000;
/** Ours, and one that DuckDB adds when it reads Parquet. */
const RESERVED = new Set([SYNCED_AT, "file_row_number", "_highwater_row", "_highwater_file"]);

const PINNED_TYPES: Record<PinnedField["type"], ValueType> = {
  string: TEXT,
  timestamp: TEXT,
  timestamp_without_timezone: TEXT,
  date: TEXT,
  integer: numberType(1, 0),
  number: numberType(1, 0),
  boolean: { kind: "boolean" },
  json: JSON_TEXT,
  object: NULL,
  array: NULL,
};

export function checkWidth(stream: Stream, fieldCount: number): void {
  if (fieldCount < MAX_COLUMNS) return;
  throw streamError(
    "config_error",
    stream.name,
    `its rows have more top-level fields than the limit of ${MAX_COLUMNS - 1}. Check that "records" points at the list of rows.`,
  );
}

/** The column that holds a field, or that would if the table were adopted. */
export function findColumn(columns: readonly Column[], field: string): Column | undefined {
  const unclaimed = columns.filter((column) => column.field === undefined && column.name !== SYNCED_AT);
  return (
    columns.find((column) => column.field === field) ??
    unclaimed.find(({ name }) => name === field) ??
    unclaimed.find(({ name }) => foldName(name) === foldName(field))
  );
}

/** The stored columns, in their order and widened for the rows seen, then a column for each new field. */
export function planColumns(stream: Stream, stored: readonly Column[], seen: readonly Observed[]): Column[] {
  const { key, tracksChanges } = streamColumns(stream);
  const pins = new Map(stream.fields.map(({ name, type }) => [name, PINNED_TYPES[type]]));
  const fields = new Set([...seen.flatMap((rows) => [...rows.fields.keys()]), ...key, ...pins.keys()]);
  if (tracksChanges) for (const field of [DELETED_AT, CHANGE_CURSOR]) fields.delete(field);

  const columns = stored.map(({ name, field, type }): Column => ({ name, field, type }));
  const byName = new Map(columns.map((column) => [foldName(column.name), column]));
  const byField = new Map(columns.map((column) => [column.field, column]));
  const claim = (field: string, column: Column): void => {
    column.field = field;
    byField.set(field, column);
  };
  for (const column of columns) {
    const { name, field } = column;
    if (field === undefined && fields.has(name) && !byField.has(name) && !RESERVED.has(name)) claim(name, column);
  }
  checkWidth(stream, new Set([...fields, ...columns.map(({ name, field }) => field ?? name), SYNCED_AT]).size - 1);

  for (const field of fields) {
    const base = field.replaceAll("\0", "_") || "_";
    for (let attempt = 1; !byField.has(field); attempt++) {
      const name = attempt === 1 ? base : `${base}_${attempt}`;
      const folded = foldName(name);
      if (RESERVED.has(folded) || byName.get(folded)?.field !== undefined) continue;
      if (!byName.has(folded)) {
        columns.push({ name, type: NULL });
        byName.set(folded, columns.at(-1)!);
      }
      claim(field, byName.get(folded)!);
    }
    const column = byField.get(field)!;
    if (column.type.kind === "null") column.type = pins.get(field) ?? NULL;
    for (const rows of seen) {
      const values = rows.fields.get(field);
      if (values) column.type = widen(column.type, values);
    }
    // A struct's text changes as it gains fields, and a key's must not.
    if (key.includes(field) && isNested(column.type)) column.type = JSON_TEXT;
  }

  const syncedAt = byName.get(SYNCED_AT);
  if (syncedAt) syncedAt.type = INSTANT;
  return syncedAt ? columns : [...columns, { name: SYNCED_AT, type: INSTANT }];
}
