import type { Stream } from "../config/settings.ts";

export const PARENT_ID = "_parent_id";
export const DELETED_AT = "_ab_cdc_deleted_at";
export const CHANGE_CURSOR = "_ab_cdc_cursor";

/** The top-level columns that have a meaning for a destination. */
export interface StreamColumns {
  key: string[];
  /** Absent for a stream that is read whole each time. */
  cursor?: string;
  /** Whether records carry `_ab_cdc_deleted_at` (a time or null) and `_ab_cdc_cursor` (an integer). */
  tracksChanges: boolean;
  /** Keys and cursors that are copied to a column of their own: destinations accept no paths or reserved names. */
  copies: { location: string; column: string }[];
}

/** Airbyte reads these names in a schema as `id`, `schema` and `comment`, and so removes them from every record. */
export function isReservedName(name: string): boolean {
  return /^\$(id|schema|comment)$/.test(name);
}

export function columnFor(location: string): string {
  if (isReservedName(location)) return location.replace("$", "__");
  const dotted = location.replaceAll(/\[(\d+|[^=\]]+=[^\]]*)\]/g, (_, pick: string) => `.${pick.replace("=", ".")}`);
  return dotted.replaceAll(".", "__");
}

/** Whether the stream's state holds every row's key. */
export function holdsKeys({ incremental, deletes }: Stream): boolean {
  const rescans = "rescanMs" in incremental && incremental.rescanMs !== undefined;
  return rescans || incremental.type === "snapshot" || deletes.type === "reconcile";
}

/** Whether a read without a saved sync token lists every row. Any other `start` may lie past some, as "now" does. */
export function feedListsAll({ incremental }: Stream): boolean {
  return incremental.type === "token" && /^0*$/.test(incremental.start ?? "");
}

export function cursorField({ incremental }: Stream): string | undefined {
  return "field" in incremental ? incremental.field : undefined;
}

/** The parts of the key that lie in the row itself. */
export function keyLocations({ primaryKey, parent }: Stream): string[] {
  return parent ? primaryKey.filter((location) => location !== PARENT_ID) : primaryKey;
}

export function streamColumns(stream: Stream): StreamColumns {
  const field = cursorField(stream);
  const tracksChanges = stream.deletes.type !== "none" || (stream.incremental.type !== "none" && field === undefined);
  const ownKey = keyLocations(stream).map(columnFor);
  const locations = new Set(field === undefined ? keyLocations(stream) : [...keyLocations(stream), field]);
  const isIncremental = stream.incremental.type !== "none" || stream.deletes.type === "reconcile";
  const cursor = tracksChanges ? CHANGE_CURSOR : field && columnFor(field);
  return {
    key: stream.parent && stream.primaryKey.length > 0 ? [PARENT_ID, ...ownKey] : ownKey,
    cursor: isIncremental ? cursor : undefined,
    tracksChanges,
    copies: [...locations]
      .map((location) => ({ location, column: columnFor(location) }))
      .filter(({ location, column }) => location !== column),
  };
}
