import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { titleIn } from "../apis/table.ts";
import { highwater, read, scratchFolder } from "./highwater.ts";

/** Runs `init`, and gives a `sync` that reads with the written config, keeps its state and lists the rows' titles. */
export async function initThenSync(
  url: string,
  { flags = [], env }: { flags?: string[]; env?: Record<string, string> } = {},
) {
  const file = join(scratchFolder(), "highwater.json");
  const run = await highwater(["init", url, "--out", file, "--json", ...flags], { env });
  const result = JSON.parse(run.stdout);
  expect(result.error?.message).toBeUndefined();
  let state: unknown;
  async function sync() {
    const synced = await read(readFileSync(file, "utf8"), state, { env });
    expect(synced.errors[0]?.message ?? synced.stderr).toBe("");
    state = synced.state;
    return synced.records.map(titleIn).sort();
  }
  return { result, sync };
}
