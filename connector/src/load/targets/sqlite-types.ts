// How values are kept in SQLite, which has neither decimals nor nested types.
import { quoteName, quoteText } from "../sql.ts";
import { SYNCED_AT, type Column } from "../typing/columns.ts";
import { asJsonText, asText } from "../typing/convert.ts";
import { BIGINT_DIGITS, DOUBLE_DIGITS } from "../typing/numbers.ts";
import { INSTANT, isBigint, isNested, numberType, TEXT, type ValueType } from "../typing/types.ts";

export function sqliteType(type: ValueType): string {
  if (type.kind === "boolean") return "BOOLEAN";
  if (isBigint(type)) return "INTEGER";
  const fitsDouble = type.kind === "number" && type.digits + type.scale <= DOUBLE_DIGITS;
  return fitsDouble || type.kind === "float" ? "REAL" : "TEXT";
}

/** DuckDB's SQL for the JSON of the value to bind. An integer goes as text, which its column turns back exactly. */
export function toSqlite(value: string, type: ValueType): string {
  const stored = sqliteType(type);
  if (stored === "BOOLEAN") return `CAST(CAST(${value} AS INTEGER) AS VARCHAR)`;
  if (type.kind === "float") return `if(isnan(${value}), NULL, replace(CAST(${value} AS VARCHAR), 'inf', '1e999'))`;
  if (stored === "REAL") return `CAST(${value} AS VARCHAR)`;
  const text = isNested(type) ? asJsonText(value, type) : asText(value, type);
  return `CAST(to_json(${text}) AS VARCHAR)`;
}

/** SQLite's SQL for a column as a member of a JSON object. */
export function jsonMember({ name, type }: Column): string {
  const value = quoteName(name);
  let json = `json_quote(${value})`;
  if (isNested(type))
    json = `iif(json_valid(${value}), replace(replace(${value}, char(10), ' '), char(13), ' '), ${json})`;
  else if (type.kind === "boolean")
    json = `CASE WHEN ${value} THEN 'true' WHEN NOT ${value} THEN 'false' ELSE 'null' END`;
  else if (type.kind === "float") json = `iif(${value} IS NULL, 'null', quote(${value}))`;
  return `${quoteText(`${JSON.stringify(name)}:`)} || ${json}`;
}

/** For a column made by someone else, from the storage classes that its values have. */
export function typeFromSqlite(name: string, declared: string, classes: readonly string[]): ValueType {
  if (name === SYNCED_AT) return INSTANT;
  if (classes.length === 0) return { kind: "null" };
  if (!classes.every((found) => found === "integer" || found === "real")) return TEXT;
  if (classes.includes("real")) return classes.length === 1 ? { kind: "float" } : TEXT;
  return declared.startsWith("BOOL") ? { kind: "boolean" } : numberType(BIGINT_DIGITS, 0);
}
