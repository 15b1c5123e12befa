import { chmod, rm } from "node:fs/promises";
import { build } from "esbuild";
import manifest from "../package.json" with { type: "json" };
import { generateSpec } from "./generate-spec.ts";

await generateSpec();
await rm("dist", { recursive: true, force: true });
await build({
  entryPoints: { highwater: "connector/src/cli/main.ts" },
  outdir: "dist",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  // Only packages with native code are installed beside the bundle.
  external: Object.keys(manifest.dependencies),
  banner: { js: 'import{createRequire as __cr}from"node:module";const require=__cr(import.meta.url);' },
  logLevel: "warning",
});
await chmod("dist/highwater.js", 0o755);
