import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { scratchFolder } from "./support/highwater.ts";

test("the demo loads a table, brings only what changed, answers a query and leaves nothing behind", async () => {
  const temporary = scratchFolder();
  const { stdout } = await promisify(execFile)(process.execPath, ["--import", "tsx", "demo/main.ts"], {
    env: { ...process.env, TMPDIR: temporary, TEMP: temporary, TSX_DISABLE_CACHE: "1" },
  });
  const steps = stdout.split(/^\d\. /m);
  // New, updated, deleted and total.
  expect(steps[2]).toMatch(/^orders +2,?000 +0 +0 +2,?000 /m);
  expect(steps[4]).toMatch(/^orders +1 +2 +0 +2,?001 /m);
  expect(steps[4]).toMatch(/^customers +0 +0 +1 +49 /m);
  expect(steps[4].match(/(?<=^ *)\d+ +[a-z]+/gm)).toEqual(["7  shipped", "1234  refunded", "2001  paid"]);
  expect(steps[5]).toMatch(/^Turin +409 +43855$/m);
  expect(readdirSync(temporary)).toEqual([]);
});
