import { chmod, readFile, rm, writeFile } from "node:fs/promises";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";
import { build, type BuildOptions, type Plugin } from "esbuild";
import manifest from "../package.json" with { type: "json" };
import { generateSpec } from "./generate-spec.ts";

const EXECUTABLE = "dist/highwater.js";
const PROGRAM = "dist/program.js";
const BYTECODE = "dist/program.bytecode";

function onFirstUse(builtIn: string): string {
  return `export default new Proxy({}, { get: (_, name) => require("node:${builtIn}")[name] })`;
}

/** Packages that our dependencies load on every start, for features that we do not use. */
const STAND_INS: Record<string, string> = {
  // yargs measures help text with Unicode tables. Ours is ASCII.
  "string-width": "export default (text) => text.length",
  // axios brings a table of every media type, for multipart bodies.
  "form-data": "export default class { constructor() { throw new Error('Multipart bodies are not bundled.') } }",
};

/** The same, for one package alone. */
const STAND_INS_BY_USER: Record<string, Record<string, string>> = {
  // Our own code follows redirects, opens tunnels, decompresses, and picks between http and https.
  axios: {
    "follow-redirects": "export default {}",
    "https-proxy-agent": "export default class {}",
    zlib: "export default { constants: {} }",
    https: onFirstUse("https"),
    http2: onFirstUse("http2"),
    crypto: onFirstUse("crypto"),
  },
  yargs: {
    assert: `export const strictEqual = (a, b, message) => { if (!Object.is(a, b)) throw new Error(message) };
      export const notStrictEqual = (a, b, message) => strictEqual(Object.is(a, b), false, message);`,
  },
};

const standIns: Plugin = {
  name: "stand-ins",
  setup(bundler) {
    bundler.onResolve({ filter: /^[\w-]+$/ }, ({ path, importer }) => {
      const user = /.*node_modules[\\/]([^\\/]+)/.exec(importer)?.[1];
      const contents = user && (STAND_INS_BY_USER[user]?.[path] ?? STAND_INS[path]);
      return contents ? { path, namespace: "stand-in", pluginData: contents } : undefined;
    });
    bundler.onLoad({ filter: /./, namespace: "stand-in" }, ({ pluginData }) => ({ contents: pluginData as string }));
  },
};

/** V8 normally compiles a function on its first call, and saves only what it has compiled. */
function compileWhole(source: string): Buffer {
  setFlagsFromString("--no-lazy");
  const script = new Script(source, { filename: PROGRAM });
  setFlagsFromString("--lazy");
  return script.createCachedData();
}

await generateSpec();
await rm("dist", { recursive: true, force: true });
const common: BuildOptions = { bundle: true, platform: "node", target: "node20", logLevel: "warning" };
await build({ ...common, entryPoints: ["connector/src/cli/launch.ts"], outfile: EXECUTABLE, format: "esm" });
await build({
  ...common,
  entryPoints: ["connector/src/cli/main.ts"],
  outfile: PROGRAM,
  format: "cjs",
  // The main file of jsonc-parser loads its parts in a way that cannot be bundled.
  mainFields: ["module", "main"],
  // Only packages with native code are installed beside the bundle.
  external: Object.keys(manifest.dependencies),
  // The program is one function, which launch.ts calls. It has `require`, but cannot import.
  banner: { js: '(function (require, programUrl) { "use strict";' },
  footer: { js: "})" },
  define: { "import.meta.url": "programUrl" },
  supported: { "dynamic-import": false },
  plugins: [standIns],
  // Names stay, for profiles.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 500,
});
await writeFile(BYTECODE, compileWhole(await readFile(PROGRAM, "utf8")));
// Node starts a CommonJS file sooner than a module.
await writeFile("dist/package.json", JSON.stringify({ type: "commonjs" }));
await chmod(EXECUTABLE, 0o755);
