// How a row is known under an `id` cursor, be it met in a read or found in a table.
import type { Stream } from "../config/settings.ts";
import { compare, plus, scaleOf, type Cursor } from "../progress/cursor.ts";
import { hashText, packHashes } from "../records/hash.ts";
import type { SavedState } from "./events.ts";
import { emptyState, sealed } from "./state.ts";

export function isKeyedById({ primaryKey, incremental }: Stream): boolean {
  return incremental.type === "id" && primaryKey.length === 1 && primaryKey[0] === incremental.field;
}

/** An id cursor sees no edits, so a row is known by its id, and by its key where that is something else. */
export function idRowHash(stream: Stream, id: Cursor, key: string | undefined): number {
  return hashText(key === undefined || isKeyedById(stream) ? String(id) : `${id}\t${key}`);
}

/** The state of a table that already holds rows, from its `lookback + 1` highest ids. */
export function stateFromIds(stream: Stream, highestIds: string[]): SavedState {
  const scale = scaleOf(stream.incremental);
  const ids = highestIds.flatMap((text) => scale?.fromText(text) ?? []).sort((a, b) => compare(b, a));
  // Children and reconciled streams need more than ids, so they read from the start and upsert.
  if (scale?.settings.type !== "id" || stream.parent || stream.deletes.type === "reconcile" || ids[0] === undefined)
    return sealed(emptyState(stream));
  const { lookback } = scale.settings;
  // Ids below the table's lowest may never have been loaded, so with few rows there is no floor.
  const floor = lookback === 0 ? plus(ids[0], 1) : ids.length > lookback ? ids.at(-1) : undefined;
  const hashes = packHashes(ids.map((id) => idRowHash(stream, id, undefined)));
  return sealed({ ...emptyState(stream), cursor: String(ids[0]), position: floor?.toString(), hashes });
}
