import { expect, test } from "vitest";
import { createScanner } from "../../../connector/src/records/scanner.ts";
import type { RowQuery } from "../panel/protocol.ts";
import { RecordTable } from "./record-table.ts";

function tableOf(...rows: string[]) {
  const table = new RecordTable((text) => text.replaceAll("s3cret-token", "****"));
  for (const row of createScanner({ rowFields: [] })(Buffer.from(`[${rows.join(",")}]`)).rows) table.add(row);
  return table;
}

function texts(table: RecordTable, query: Partial<RowQuery> = {}) {
  return table.window({ filter: "", ...query }, 0, 100).rows.map(({ cells }) => cells.map(({ text }) => text));
}

test("numbers keep every digit, in the grid, in the record and when copied", () => {
  const table = tableOf('{"id":9007199254740993,"price":1.10,"deep":{"n":123456789012345678901234567890.5}}');
  expect(texts(table)).toEqual([["9007199254740993", "1.10", '{"n":123456789012345678901234567890.5}']]);
  expect(table.text(0)).toContain('    "n": 123456789012345678901234567890.5\n');
  expect(table.text(0, "id")).toBe("9007199254740993");
});

test("numbers sort by their exact value, and blanks come last either way", () => {
  const values = ["null", "9007199254740993", "10", '"a"', "9007199254740992", "-0.5", "9"];
  const table = tableOf(...values.map((value) => `{"n":${value}}`));
  const ascending = ["-0.5", "9", "10", "9007199254740992", "9007199254740993", "a"];
  expect(texts(table, { sort: { column: "n", descending: false } }).flat()).toEqual([...ascending, "null"]);
  expect(texts(table, { sort: { column: "n", descending: true } }).flat()).toEqual([...ascending.toReversed(), "null"]);
});

test("the filter looks at values as they are shown, not at names or escapes", () => {
  const table = tableOf('{"city":"Krak\\u00f3w"}', '{"city":"Mexico City"}', '{"city":"Osaka"}');
  expect(texts(table, { filter: "KRAKÓW" })).toEqual([["Kraków"]]);
  expect(texts(table, { filter: "city" })).toEqual([["Mexico City"]]);
  expect(texts(table, { filter: "u00" })).toEqual([]);
});

test("a field that first shows late gets a column, and a tombstone is marked", () => {
  const table = tableOf('{"id":1}', '{"id":2,"_ab_cdc_deleted_at":null}', '{"id":3,"_ab_cdc_deleted_at":"2024-01-01"}');
  expect(table.columns().map(({ name }) => name)).toEqual(["id", "_ab_cdc_deleted_at"]);
  expect(table.window({ filter: "" }, 0, 3).rows.map(({ deleted }) => deleted)).toEqual([false, false, true]);
});

test("a secret is masked before a long value is cut", () => {
  const table = tableOf(`{"echo":"${"x".repeat(195)}s3cret-token and more"}`);
  expect([texts(table), table.text(0), table.text(0, "echo")].join()).not.toContain("s3c");
});
