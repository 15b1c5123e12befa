import type { DuckDBType } from "@duckdb/node-api";
import { BIGINT_DIGITS } from "./numbers.ts";
import { JSON_TEXT, numberType, TEXT, type ValueType } from "./types.ts";

/** The type that stands for a column made by someone else. */
export function typeFromDuckdb(type: DuckDBType): ValueType {
  if (type.alias === "JSON") return JSON_TEXT;
  if ("entryNames" in type) {
    return {
      kind: "struct",
      fields: type.entryNames.map((name, index) => [name, typeFromDuckdb(type.entryTypes[index]!)]),
    };
  }
  if ("valueType" in type && !("keyType" in type)) return { kind: "list", item: typeFromDuckdb(type.valueType) };
  if ("scale" in type) return numberType(Math.max(1, type.width - type.scale), type.scale);
  const sql = type.toString();
  if (/^(U?(TINYINT|SMALLINT|INTEGER)|BIGINT)$/.test(sql)) return numberType(BIGINT_DIGITS, 0);
  if (sql === "UBIGINT") return numberType(BIGINT_DIGITS + 1, 0);
  if (sql === "DOUBLE" || sql === "FLOAT") return { kind: "float" };
  if (sql === "BOOLEAN") return { kind: "boolean" };
  return sql === "VARCHAR" ? TEXT : { kind: "other", sql };
}
