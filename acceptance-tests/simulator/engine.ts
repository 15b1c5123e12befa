// Bundles the engine for the simulator, with no sleeps between retries and, on request, without a safety mechanism.
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build, type Plugin } from "esbuild";
import type { Mechanism } from "./mechanisms.ts";

export type Engine = typeof import("./engine-entry.ts");

const SOURCE = fileURLToPath(new URL("../../connector/src", import.meta.url));

const noSleeps: Plugin = {
  name: "no-sleeps",
  setup(bundler) {
    bundler.onResolve({ filter: /^node:timers\/promises$/ }, ({ path, importer }) =>
      importer.startsWith(SOURCE) ? { path, namespace: "no-sleeps" } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: "no-sleeps" }, () => ({
      contents: `import { setImmediate } from "node:timers/promises";
        export { setImmediate };
        export const setTimeout = (_ms, value, options) => setImmediate(value, options);`,
    }));
  },
};

/** The patched text of each file, by path. Throws if the source no longer holds a text to replace. */
export async function patchedSources(patches: Mechanism[]): Promise<Map<string, string>> {
  const sources = new Map<string, string>();
  for (const { name, file, find, replace } of patches) {
    const path = join(SOURCE, file);
    const parts = (sources.get(path) ?? (await readFile(path, "utf8"))).split(find);
    if (parts.length === 1) throw new Error(`Cannot remove "${name}": ${file} does not hold: ${find}`);
    sources.set(path, parts.join(replace));
  }
  return sources;
}

export async function loadEngine(patches: Mechanism[] = []): Promise<Engine> {
  const sources = await patchedSources(patches);
  const patch: Plugin = {
    name: "patch",
    setup: (bundler) =>
      bundler.onLoad({ filter: /\.ts$/ }, ({ path }) =>
        sources.has(path) ? { contents: sources.get(path), loader: "ts" } : undefined,
      ),
  };
  const folder = await mkdtemp(join(tmpdir(), "highwater-engine-"));
  const outfile = join(folder, "engine.mjs");
  try {
    await build({
      entryPoints: [fileURLToPath(new URL("engine-entry.ts", import.meta.url))],
      outfile,
      bundle: true,
      format: "esm",
      banner: { js: 'import{createRequire as __cr}from"node:module";const require=__cr(import.meta.url);' },
      platform: "node",
      mainFields: ["module", "main"],
      logLevel: "error",
      plugins: [noSleeps, patch],
    });
    return await import(pathToFileURL(outfile).href);
  } finally {
    await rm(folder, { recursive: true });
  }
}
