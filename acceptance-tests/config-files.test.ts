import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readJsonFile } from "../connector/src/config/json-file.ts";
import { highwater, scratchFolder } from "./support/highwater.ts";

const CONFIG = '{\n  "base_url": "http://127.0.0.1",\n  "streams": [{ "name": "café", "path": "/" }]\n}';

function fileWith(content: string | Buffer | undefined) {
  const path = join(scratchFolder(), "my file.json");
  if (content !== undefined) writeFileSync(path, content);
  return path;
}

test.each<[string, string | Buffer | undefined, RegExp]>([
  ["missing", undefined, /my file\.json: there is no such file/],
  ["UTF-16", Buffer.from(`\uFEFF${CONFIG}`, "utf16le"), /my file\.json:1:1: .*Save it as UTF-8/],
  ["UTF-16 without a BOM", Buffer.from(CONFIG.replace("é", "e"), "utf16le"), /my file\.json:1:2: .*Save it as UTF-8/],
  ["Windows-1252", Buffer.from(CONFIG, "latin1"), /my file\.json:3:29: .*Save it as UTF-8/],
  ["cut short", CONFIG.slice(0, -1), /my file\.json:4:1: .*closing } is missing/],
])("a config file that is %s gets one config error, with no stack trace", async (_, content, message) => {
  const run = await highwater(["read", "--config", fileWith(content)]);
  expect(run.code).toBe(1);
  expect(run.errors).toMatchObject([{ failure_type: "config_error", message: expect.stringMatching(message) }]);
  expect(run.stdout + run.stderr).not.toMatch(/\bat .*\.js:\d/);
});

test("a catalog or state file may have a BOM, comments and trailing commas", () => {
  expect(readJsonFile(fileWith('\uFEFF[{"a": 1, /* one */},] // done\r\n'), "state")).toStrictEqual([{ a: 1 }]);
});

test("a broken state file is named, with the place", () => {
  expect(() => readJsonFile(fileWith('[\n{"a": }]'), "state")).toThrow(/json:2:7: The state file is not valid JSON/);
});
