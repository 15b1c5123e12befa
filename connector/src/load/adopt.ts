// Taking over a table that has no state of ours.
import type { Stream } from "../config/settings.ts";
import { columnFor, streamColumns } from "../engine/columns.ts";
import type { SavedState } from "../engine/events.ts";
import { stateFromIds } from "../engine/id-rows.ts";
import { streamError, type ConnectorError } from "../errors.ts";
import { quoteName } from "./sql.ts";
import { findColumn, SYNCED_AT, type Column } from "./typing/columns.ts";
import { asText } from "./typing/convert.ts";
import type { Workbench } from "./workbench.ts";

interface Candidate {
  name: string;
  columns: Column[];
  /** Gives SQL for the rows, with at least the columns asked for. */
  rows(columns: Column[]): Promise<string>;
}

/** Gives the state to start from, or nothing when every row must be read and merged by key. Changes nothing. */
export async function adopt(bench: Workbench, stream: Stream, table: Candidate): Promise<SavedState | undefined> {
  const refusal = (reason: string): ConnectorError =>
    streamError(
      "config_error",
      stream.name,
      `the existing table "${table.name}" cannot be adopted, and was left untouched: ${reason}. ` +
        "Replace it with --full, or sync to another target.",
    );
  const columnOf = (field: string): Column => {
    const column = findColumn(table.columns, field);
    if (!column) throw refusal(`it has no column "${field}"`);
    return column;
  };

  const { incremental, parent, deletes } = stream;
  const { key: keyFields, cursor } = streamColumns(stream);
  const key = keyFields.map(columnOf);
  // A child's ids may rise within each parent only, and a reconciling stream has to see every row in any case.
  const startsFromIds = incremental.type === "id" && !parent && deletes.type !== "reconcile";
  const id = startsFromIds ? columnOf(columnFor(incremental.field)) : undefined;
  if (key.length === 0 && !id) {
    if (cursor === undefined && table.columns.some(({ name }) => name === SYNCED_AT)) return undefined;
    throw refusal('without a "primary_key" there is no telling which rows it has');
  }

  const rows = await table.rows([...new Set(id ? [...key, id] : key)]);
  if (key.length > 0) {
    const names = key.map(({ name }) => quoteName(name));
    const [repeated] = await bench.numbers(`SELECT count(*) FROM (SELECT 1 FROM ${rows}
      WHERE ${names.map((name) => `${name} IS NOT NULL`).join(" OR ")} GROUP BY ${names.join(", ")} HAVING count(*) > 1)`);
    if (repeated) throw refusal(`some of its rows share a value of the key (${keyFields.join(", ")})`);
  }
  if (!id || incremental.type !== "id") return undefined;

  const ids = `(SELECT regexp_replace(${asText(quoteName(id.name), id.type)}, '\\.0$', '') AS id FROM ${rows})`;
  const [strays] = await bench.numbers(`SELECT count(*) FROM ${ids} WHERE NOT regexp_full_match(id, '-?[0-9]{1,38}')`);
  if (strays) throw refusal(`its column "${id.name}" holds values that are not integers`);
  const highest = await bench.rows(`SELECT DISTINCT CAST(id AS HUGEINT) FROM ${ids} WHERE id IS NOT NULL
    ORDER BY 1 DESC LIMIT ${incremental.lookback + 1}`);
  return highest.length > 0 ? stateFromIds(stream, highest.flat().map(String)) : undefined;
}
