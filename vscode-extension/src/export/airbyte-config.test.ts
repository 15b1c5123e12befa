import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { airbyteSchema } from "../../../spec/config.ts";
import { exportForAirbyte } from "./airbyte-config.ts";

const FILE = `{
  "$schema": "./highwater.schema.json",
  "base_url": "https://shop.example.com", // production
  "auth": { "type": "basic", "username": "\${HIGHWATER_USER}", "password": "hunter2-literal" },
  "streams": [{
    "name": "orders", "path": "/orders", "primary_key": ["id"],
    "incremental": { "type": "id", "field": "id", "start": 9007199254740993, "lookback": 5 },
    "deletes": { "type": "marker", "when": { "field": "live", "equals": false } },
  }],
}`;

test("an export fits Airbyte's spec, digit for digit", () => {
  const config = JSON.parse(exportForAirbyte(FILE, airbyteSchema).json);
  expect(new Ajv({ strict: false }).validate(airbyteSchema, config)).toBe(true);
  expect(config).not.toHaveProperty("$schema");
  expect(config.streams[0]).toMatchObject({
    incremental: { start: "9007199254740993", lookback: 5 },
    deletes: { when: { equals: "false" } },
  });
});

test("an export holds no secret, and lists what to fill in", () => {
  const { json, blanks } = exportForAirbyte(FILE, airbyteSchema);
  expect(json).not.toContain("hunter2");
  expect(blanks).toEqual(["auth.username", "auth.password"]);
});
