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
  /** Nested keys and cursors, which are copied to the top level since destinations accept no paths. */
  copies: { location: string; column: string }[];
}

export function columnFor(location: string): string {
  return location.replaceAll(".", "__");
}

export function cursorField({ incremental }: Stream): string | undefined {
  return "field" in incremental ? incremental.field : undefined;
}

export function streamColumns(stream: Stream): StreamColumns {
  const field = cursorField(stream);
  const tracksChanges = stream.deletes.type !== "none" || (stream.incremental.type !== "none" && field === undefined);
  const ownKey = stream.primaryKey.map(columnFor);
  const locations = new Set(field === undefined ? stream.primaryKey : [...stream.primaryKey, field]);
  const isIncremental = stream.incremental.type !== "none" || stream.deletes.type === "reconcile";
  const cursor = tracksChanges ? CHANGE_CURSOR : field && columnFor(field);
  return {
    key: stream.parent && ownKey.length > 0 ? [PARENT_ID, ...ownKey] : ownKey,
    cursor: isIncremental ? cursor : undefined,
    tracksChanges,
    copies: [...locations]
      .map((location) => ({ location, column: columnFor(location) }))
      .filter(({ location, column }) => location !== column),
  };
}
