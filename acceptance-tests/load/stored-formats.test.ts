// Targets as earlier releases left them, which every later one must open and continue.
// HIGHWATER_WRITE_FIXTURES=1 writes those of the current version; a released version's are never written again.
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { highwater, scratchFolder } from "../support/highwater.ts";
import { serve } from "../support/server.ts";
import { KINDS, listOrders, MIRROR, order, ORDERS, queryRows, targetIn, type Kind } from "./support.ts";

const FIXTURES = fileURLToPath(new URL("fixtures", import.meta.url));
// State is tied to the API's address, so that is a fixed name, reached through the mock as a proxy.
const CONFIG = {
  base_url: "http://fixture.test",
  streams: [
    ORDERS,
    { name: "by_id", path: "/all", primary_key: ["id"], incremental: { type: "id", field: "id" } },
    { name: "mirror", path: "/all", ...MIRROR },
  ],
};
const row = (...args: Parameters<typeof order>) => ({
  ...order(...args),
  "a b": { 1: "map" },
  tags: ["x"],
  later: null,
});
const FIRST = [row(1, 10), row(2, 20), row(3, 30)];

async function sync(kind: Kind, folder: string, rows: typeof FIRST) {
  const api = await serve((request) => listOrders(rows, request));
  const config = join(scratchFolder(), "config.json");
  writeFileSync(config, JSON.stringify(CONFIG));
  const run = await highwater(["sync", "--config", config, "--to", targetIn(folder, kind)], {
    env: { HTTP_PROXY: api.url },
  });
  expect([run.code, run.stderr]).toEqual([0, ""]);
  return run.stdout;
}

if (process.env.HIGHWATER_WRITE_FIXTURES) {
  test.each(KINDS)("the fixture for %s is written", async (kind) => {
    const folder = scratchFolder();
    await sync(kind, folder, FIRST);
    const files = readdirSync(folder, { recursive: true, encoding: "utf8" })
      .filter((name) => statSync(join(folder, name)).isFile())
      .map((name) => [name, readFileSync(join(folder, name), "base64")]);
    mkdirSync(FIXTURES, { recursive: true });
    writeFileSync(
      join(FIXTURES, `${kind}-${manifest.version}.json.gz`),
      gzipSync(JSON.stringify(Object.fromEntries(files))),
    );
  });
}

test.each(KINDS)("what earlier releases stored in %s is continued, not read again", async (kind) => {
  const fixtures = readdirSync(FIXTURES).filter((name) => name.startsWith(kind));
  expect(fixtures).not.toEqual([]);
  for (const fixture of fixtures) {
    const folder = scratchFolder();
    const files: Record<string, string> = JSON.parse(gunzipSync(readFileSync(join(FIXTURES, fixture))).toString());
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), content, "base64");
    }
    const table = (name: string) =>
      queryRows(targetIn(folder, kind), `SELECT * EXCLUDE (_synced_at) FROM ${name} ORDER BY id`);
    expect(await table("orders")).toEqual(FIRST);

    const next = [row(3, 30), row(2, 40, "paid"), row(4, 50)];
    const summary = await sync(kind, folder, next);
    expect(summary).toMatch(/^orders +1 +1 +0 +4 .*\nby_id +1 +0 +0 +4 .*\nmirror +1 +1 +1 +3 /m);
    expect(await table("mirror")).toEqual(next.toSorted((a, b) => a.id - b.id));
  }
});
