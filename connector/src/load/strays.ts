// `reconcile` deletes only keys that it knows, and after an adoption or a re-read the table may hold others.
import type { Stream } from "../config/settings.ts";
import { KeyTable } from "../cursors/key-table.ts";
import { scaleOf } from "../cursors/scale.ts";
import { sealed, type StreamState } from "../engine/state.ts";
import { keptValue, sameKey, TOUCHED, type Change } from "./change.ts";
import { convert } from "./typing/convert.ts";
import { JSON_TEXT } from "./typing/types.ts";

export const KEY_LIMIT = 2_000_000;

/** Under `start` or `within`, a stored row may be absent from a scan only for its age. */
export function scansEveryRow({ deletes, incremental }: Stream): boolean {
  return deletes.type === "reconcile" && deletes.withinMs === undefined && scaleOf(incremental)?.start === undefined;
}

/** The keys of the stored rows that a change does not touch, as a `KeyTable` spells them. */
export async function strayKeys(change: Change): Promise<string[]> {
  const { bench, table, kept, manifest, workFolder } = change;
  const key = manifest.key.map((field) => manifest.columns.find((column) => column.field === field)!);
  if (!table || !kept || key.length === 0) return [];
  const storedKey = kept.filter(({ name }) => key.some((column) => column.name === name));
  const parts = key.map((column) => `CAST(${convert(keptValue(change, column), column.type, JSON_TEXT)} AS VARCHAR)`);
  const rows = await bench.rows(`
    SELECT concat_ws(chr(9), ${parts.map((part) => `coalesce(${part}, 'null')`).join(", ")})
    FROM ${await table.rows(bench, storedKey, workFolder)} stored
    ${change.key.length > 0 ? `ANTI JOIN ${TOUCHED} touched ON ${sameKey(change)}` : ""}
    WHERE ${parts.map((part) => `${part} IS NOT NULL`).join(" OR ")} LIMIT ${KEY_LIMIT + 1}`);
  return rows.map(([text]) => String(text).replaceAll(/[\r\n]/g, ""));
}

/** A state that knows the keys and is due for a scan, which then judges them with all of its safeguards. */
export function stateWithKeys(stream: Stream, stateText: string, keys: readonly string[]): string {
  const state = JSON.parse(stateText) as StreamState;
  const table = new KeyTable(stream.name, state.table, KEY_LIMIT, state.table?.times !== undefined);
  for (const key of keys) table.note(key, 0, undefined);
  return JSON.stringify(sealed({ ...state, table: table.save(), reconciledMs: undefined, hints: undefined }));
}
