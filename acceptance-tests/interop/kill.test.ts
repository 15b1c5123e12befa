import { expect, test } from "vitest";
import { killAndResume } from "../load/kills.ts";
import { KINDS } from "../load/support.ts";

test.runIf(process.env.HIGHWATER_SLOW === "1").each(KINDS)("after 50 kills, %s equals the source", async (kind) => {
  expect(await killAndResume(kind, 50, 2)).toBe(50);
});
