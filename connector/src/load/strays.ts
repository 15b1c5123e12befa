// Stored rows that a whole read did not deliver: after an adoption or a re-read, no state knows them.
import type { Stream } from "../config/settings.ts";
import { KeyTable } from "../progress/key-table.ts";
import { NO_VERSION, SavedKeys } from "../progress/saved-keys.ts";
import { holdsKeys, PARENT_ID } from "../engine/columns.ts";
import type { SavedState } from "../engine/events.ts";
import { parentIdOf } from "../engine/list-ends.ts";
import { sealed, type StreamState } from "../engine/state.ts";
import { streamError } from "../errors.ts";
import { jsonToText } from "../records/values.ts";
import { keptValue, keyColumns, sameKey, storedKeyOf, TOUCHED, type Change } from "./change.ts";
import { quoteName, quoteText } from "./sql.ts";
import type { StoredColumn } from "./typing/columns.ts";
import { convert } from "./typing/convert.ts";
import { JSON_TEXT } from "./typing/types.ts";

/** This many UUIDs keep a sync under 600 MB of memory. */
export const KEY_LIMIT = 2_000_000;

/** SQL, from `FROM` on, for the stored rows that have a key and that the change does not touch. */
async function strayRows(change: Change): Promise<string> {
  const key = keyColumns(change.manifest);
  return `FROM ${await change.table!.rows(change.bench, storedKeyOf(change), change.workFolder)} stored
    ${change.key.length > 0 ? `ANTI JOIN ${TOUCHED} touched ON ${sameKey(change)}` : ""}
    WHERE (${key.map((column) => `${keptValue(change, column)} IS NOT NULL`).join(" OR ")})`;
}

/** Which of the stored rows that a commit does not touch are strays, where that is not all of them. */
export interface StrayScope {
  /** What earlier runs of the same read have left, and the parents whose rows this run reads anew. */
  among?: { keys: ReadonlySet<string>; parentIds: Set<string> };
  /** Once the read is complete: the parents that it has covered. It says nothing of the others' rows. */
  covered?: ReadonlySet<string>;
}

/** A column that also holds text spells the id 3 as "3". */
function idText(key: string): string {
  return jsonToText(parentIdOf(key)) ?? "";
}

/** The strays' keys, as a `KeyTable` spells them. */
export async function strayKeys(change: Change, { among, covered }: StrayScope): Promise<string[]> {
  const key = keyColumns(change.manifest);
  if (!change.kept || key.length === 0) return [];
  const parts = key.map((column) => `CAST(${convert(keptValue(change, column), column.type, JSON_TEXT)} AS VARCHAR)`);
  const reread = new Set(Array.from(among?.parentIds ?? [], idText));
  // A child table may hold far more keys than the limit, of which a few parents' are wanted.
  const wanted = among && key[0]!.field === PARENT_ID && new Set([...reread, ...Array.from(among.keys, idText)]);
  const filter = wanted
    ? `AND CAST(${parts[0]} AS JSON) ->> '$' IN (${["NULL", ...Array.from(wanted, quoteText)].join(", ")})`
    : "";
  const rows = await change.bench.rows(`
    SELECT concat_ws(chr(9), ${parts.map((part) => `coalesce(${part}, 'null')`).join(", ")})
    ${await strayRows(change)} ${filter} LIMIT ${KEY_LIMIT + 1}`);
  const judged = covered && new Set(Array.from(covered, idText));
  return rows
    .map(([text]) => String(text).replaceAll(/[\r\n]/g, ""))
    .filter((text) => !among || among.keys.has(text) || (reread.size > 0 && reread.has(idText(text))))
    .filter((text) => judged?.has(idText(text)) ?? true);
}

/** A state that knows the keys and is due for a scan, which then judges them with all of its safeguards. */
export function stateWithKeys(stream: Stream, saved: SavedState, keys: readonly string[]): SavedState {
  const state = saved as StreamState;
  const table = new KeyTable(stream.name, state.table, KEY_LIMIT, state.table?.times !== undefined);
  for (const key of keys) table.note(key, NO_VERSION, undefined);
  return sealed({ ...state, table: table.save(), reconciledMs: undefined, hints: undefined });
}

/**
 * A feed that is read anew has lost its old markers, so its strays are deleted once that read is complete. Until then its
 * stored state holds them. The engine, which keeps no keys for such a feed, is given the rest.
 */
export function takeStrays(stream: Stream, saved: unknown): { strays?: ReadonlySet<string>; state: unknown } {
  const { table, ...state } = (saved ?? {}) as Partial<StreamState>;
  if (!table || holdsKeys(stream) || !SavedKeys.isWhole(table)) return { state: saved };
  return { strays: new Set(new KeyTable(stream.name, table, KEY_LIMIT, false).missing()), state };
}

export function refuseMassDelete({ name }: Stream, strayCount: number, storedCount: number): void {
  if (strayCount <= storedCount / 2) return;
  const problem = `its feed, read again from the start, lacks ${strayCount} of the ${storedCount} stored rows, so nothing was written.`;
  const remedy = "Check the request and its permissions. If they are really gone, sync once with --full.";
  throw streamError("config_error", name, `${problem} ${remedy}`);
}

/** Refuses a replacement that lacks a stored row: known by its key, or without one by all of its values. */
export async function refuseLosses(change: Change, stored: StoredColumn[]): Promise<void> {
  const { bench, table, manifest, workFolder } = change;
  const filled = manifest.columns.slice(0, stored.length).filter(({ field }) => field !== undefined);
  const key = keyColumns(manifest);
  const compared = key.length > 0 && key.every((column) => filled.includes(column)) ? key : filled;
  if (compared.length === 0) return;
  const [count] = await bench.numbers(`SELECT count(*) FROM (
    SELECT ${compared.map((column) => keptValue({ ...change, kept: stored }, column)).join(", ")}
      FROM ${await table!.rows(bench, stored, workFolder)} stored
    EXCEPT SELECT ${compared.map(({ name }) => quoteName(name)).join(", ")} FROM ${change.rows})`);
  if (!count) return;
  const problem = `its request has changed, and no longer gives ${count} of the stored rows, which replacing the table would delete.`;
  const remedy =
    "Nothing was written. To replace it all the same, sync once with --full; to keep both, give the stream another name.";
  throw streamError("config_error", manifest.stream, `${problem} ${remedy}`);
}
