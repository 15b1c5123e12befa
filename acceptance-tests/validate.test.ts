import { expect, test } from "vitest";
import { highwater, withFiles } from "./support/highwater.ts";
import { serve } from "./support/server.ts";

const streams = [{ name: "orders", path: "/orders" }];
const auth = { type: "bearer", token: "${HIGHWATER_TOKEN}" };

async function validate(config: unknown, env?: Record<string, string>) {
  const run = await withFiles(["validate", "--json"], { config }, { env });
  return { code: run.code, ...JSON.parse(run.stdout) };
}

test("a sound config passes without a request", async () => {
  const api = await serve(() => ({ json: [] }));
  const run = await withFiles(["validate"], { config: { base_url: api.url, streams } });
  expect(run).toMatchObject({ code: 0, stdout: expect.stringContaining("is valid") });
  expect(api.requests).toEqual([]);
});

test("a mistake is named with its place, from a file or from stdin", async () => {
  const config = `\uFEFF{\r\n  // The shop\r\n  "base_url": "https://example.com",\r\n  "streams": [{ "name": "a", "path": "/a", "recrods": "data" }],\r\n}`;
  const piped = await highwater(["validate", "--config", "-"], { onSpawn: (child) => child.stdin!.end(config) });
  expect(piped).toMatchObject({ code: 1, stderr: expect.stringMatching(/^stdin:4:44: .*recrods.*"records"/) });
  const { code, problems } = await validate(config);
  expect(code).toBe(1);
  expect(problems).toMatchObject([{ line: 4, column: 44, offset: config.indexOf('"recrods"') - 1, length: 9 }]);
});

test("an unset variable is listed, and is no mistake wherever it stands", async () => {
  const incremental = {
    type: "timestamp",
    field: "at",
    start: "${HIGHWATER_START}",
    lookback: "${HIGHWATER_LOOKBACK}",
    order: "${HIGHWATER_ORDER}",
  };
  const config = { base_url: "${HIGHWATER_URL}/v1", auth, streams: [{ ...streams[0], incremental }] };
  const { code, problems, variables } = await validate(config, { HIGHWATER_TOKEN: "s3cret-value" });
  expect({ code, problems }).toEqual({ code: 0, problems: [] });
  expect(variables).toEqual([
    { name: "HIGHWATER_URL", set: false },
    { name: "HIGHWATER_TOKEN", set: true },
    { name: "HIGHWATER_START", set: false },
    { name: "HIGHWATER_LOOKBACK", set: false },
    { name: "HIGHWATER_ORDER", set: false },
  ]);
});

test("an unset secret hides no other mistake", async () => {
  const path = "/orders?api_key=${HIGHWATER_KEY}&since={{curser}}";
  const { problems } = await validate({
    base_url: "https://${HIGHWATER_SHOP}.example.com",
    auth,
    streams: [{ name: "a", path }],
  });
  expect(problems).toMatchObject([{ message: expect.stringContaining("curser") }]);
});

test.each([
  ["broken JSON", "{", "not valid JSON"],
  ["an empty file", "", "empty"],
])("%s is a problem like any other", async (_, config, message) => {
  expect(await validate(config)).toMatchObject({ code: 1, problems: [{ message: expect.stringContaining(message) }] });
});

test("a missing file is named", async () => {
  const run = await highwater(["validate", "--config", "absent.json"]);
  expect(run).toMatchObject({ code: 1, stderr: expect.stringContaining("no such file") });
});
