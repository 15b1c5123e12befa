// A query's result as a table, JSON lines or CSV. No value passes through a double that was not one already.
import type {
  DuckDBListValue,
  DuckDBMapValue,
  DuckDBResult,
  DuckDBStructValue,
  DuckDBType,
  DuckDBValue,
} from "@duckdb/node-api";
import { loadDuckdb } from "../load/native.ts";
import { layOut } from "./text-table.ts";

export type Format = "table" | "json" | "csv";
type Writer = (value: DuckDBValue) => string;

const isNumeric = (type: DuckDBType): boolean =>
  /^(?:U?(?:TINY|SMALL|BIG|HUGE)INT|U?INTEGER|BIGNUM|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\))$/.test(type.toString());

function scalarText(type: DuckDBType): Writer {
  const name = type.toString();
  if (!name.startsWith("TIMESTAMP")) return String;
  if (!name.endsWith("ZONE")) return (value) => String(value).replace(" ", "T");
  return (value) => String(value).replace(" ", "T").replace(/\+00$/, "Z");
}

function nestedJson(type: DuckDBType): Writer | undefined {
  if (type.alias === "JSON") return (value) => String(value).replaceAll(/[\r\n\t]/g, " ");
  if ("entryNames" in type && type.entryNames[0] === "") {
    const writers = type.entryTypes.map(asJson);
    return (tuple) => `[${(tuple as DuckDBListValue).items.map((item, at) => writers[at]!(item)).join(",")}]`;
  }
  if ("entryNames" in type) {
    const members = type.entryNames.map(
      (name, index) => [name, JSON.stringify(name), asJson(type.entryTypes[index]!)] as const,
    );
    return (value) => {
      const { entries } = value as DuckDBStructValue;
      return `{${members.map(([name, quoted, write]) => `${quoted}:${write(entries[name] ?? null)}`).join(",")}}`;
    };
  }
  if (!("valueType" in type)) return undefined;
  const write = asJson(type.valueType);
  if (!("keyType" in type)) return (value) => `[${(value as DuckDBListValue).items.map(write).join(",")}]`;
  const key = asText(type.keyType);
  return (map) =>
    `{${(map as DuckDBMapValue).entries.map((entry) => `${JSON.stringify(key(entry.key))}:${write(entry.value)}`).join(",")}}`;
}

/** For values that are not null. */
function asText(type: DuckDBType): Writer {
  return nestedJson(type) ?? scalarText(type);
}

function asJson(type: DuckDBType): Writer {
  const nested = nestedJson(type);
  const write = nested ?? scalarText(type);
  const isBare = nested !== undefined || isNumeric(type) || type.toString() === "BOOLEAN";
  return (value) => {
    if (value === null) return "null";
    const isFinite = typeof value !== "number" || Number.isFinite(value);
    return isBare && isFinite ? write(value) : JSON.stringify(write(value));
  };
}

/** As RFC 4180 has it. Empty text is quoted, to tell it from null. */
function csvField(text: string): string {
  return text === "" || /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export async function* resultText(result: DuckDBResult, format: Format): AsyncGenerator<string> {
  // The package writes an instant with one offset for all dates, that of this machine today.
  (await loadDuckdb()).DuckDBTimestampTZValue.timezoneOffsetInMinutes = 0;
  const types = result.columnTypes();
  if (format === "json") {
    const names = result.deduplicatedColumnNames().map((name) => `${JSON.stringify(name)}:`);
    const writers = types.map(asJson);
    const line = (row: DuckDBValue[]): string =>
      `{${row.map((value, at) => names[at] + writers[at]!(value)).join(",")}}\n`;
    for await (const rows of result.yieldRows()) yield rows.map(line).join("");
    return;
  }

  const writers = types.map(asText);
  if (format === "csv") {
    const field = (value: DuckDBValue, at: number): string => (value === null ? "" : csvField(writers[at]!(value)));
    yield `${result.columnNames().map(csvField).join(",")}\n`;
    for await (const rows of result.yieldRows()) yield rows.map((row) => `${row.map(field).join(",")}\n`).join("");
    return;
  }

  const columns = result.columnNames().map((title, at) => ({ title, alignRight: isNumeric(types[at]!) }));
  let layout: ReturnType<typeof layOut> | undefined;
  for await (const rows of result.yieldRows()) {
    const cells = rows.map((row) => row.map((value, at) => (value === null ? "NULL" : writers[at]!(value))));
    if (!layout) yield (layout = layOut(columns, cells)).heading;
    yield cells.map(layout.line).join("");
  }
  if (!layout) yield layOut(columns, []).heading;
}
