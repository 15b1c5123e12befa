import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { EXECUTABLE, scratchFolder } from "../support/highwater.ts";
import { serve } from "../support/server.ts";

/** A copy of an example whose config reads `data` from a mock, and a PATH that has `highwater` and `toolBin`. */
export async function copyExample(name: string, toolBin: string, data: Record<string, object[]>) {
  const api = await serve(({ url }) => ({ json: data[url.pathname.slice(1)] }));
  const root = scratchFolder();
  const folder = join(root, name);
  cpSync(fileURLToPath(new URL(`../../examples/${name}`, import.meta.url)), folder, { recursive: true });
  const config = join(folder, "highwater.json");
  writeFileSync(config, JSON.stringify({ ...JSON.parse(readFileSync(config, "utf8")), base_url: api.url }));
  mkdirSync(join(root, "bin"));
  symlinkSync(EXECUTABLE, join(root, "bin", "highwater"));
  return { root, folder, PATH: [join(root, "bin"), toolBin, process.env.PATH].join(delimiter) };
}
