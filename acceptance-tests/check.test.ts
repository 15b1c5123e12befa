// The mistakes in a config that `check` finds with real requests.
import { expect, test } from "vitest";
import { withFiles } from "./support/highwater.ts";
import { connect, list, orders, UNPAGED } from "./support/shop.ts";

async function statusOf(rows: any[], stream: object) {
  const { config } = await connect((request) => list(rows, request), stream);
  const [{ connectionStatus }] = (await withFiles(["check"], { config })).ofType("CONNECTION_STATUS");
  return connectionStatus;
}

const ROWS = orders(25).map((row) => ({ ...row, kind: "order", code: `A-${row.id}` }));

test("a sound stream passes", async () => {
  expect(await statusOf(ROWS, {})).toEqual({ status: "SUCCEEDED" });
});

test.each([
  ["a key that no row has", { primary_key: ["ID"] }, /no value for "primary_key" \(ID\)/],
  ["a misspelt part of the key", { primary_key: ["id", "knd"] }, /no row has "knd".*"kind"/],
  ["a key that is not unique", { primary_key: ["kind"] }, /10 rows share 1 values of "primary_key" \(kind\)/],
  ["a misspelt cursor", { incremental: { type: "timestamp", field: "update_at" } }, /"update_at".*"updated_at"/],
  [
    "a cursor that is no time",
    { incremental: { type: "timestamp", field: "code" } },
    /"A-1".*"incremental.field_format"/,
  ],
  ["a cursor that is no id", { incremental: { type: "id", field: "code" } }, /"A-1", which is not an integer/],
  ["a misspelt filter", { path: "/orders?snce={{cursor}}" }, /ignores the filter.*parameter's name/],
  [
    "a sync token that no response holds",
    { incremental: { type: "token", from: "revision" }, pagination: UNPAGED },
    /no response held a value at "incremental.from" \("revision"\)/,
  ],
])("%s fails, and the message names the setting", async (_, stream, message) => {
  const status = await statusOf(ROWS, stream);
  expect(status).toEqual({ status: "FAILED", message: expect.stringMatching(message) });
  expect(status.message).toContain('Stream "orders"');
});
