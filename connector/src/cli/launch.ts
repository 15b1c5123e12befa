#!/usr/bin/env node
// The executable. It runs the bundled program from the bytecode that the build saved, to start sooner.
// A Node of another version ignores that bytecode, and compiles the source as usual.
const { readFileSync } = process.getBuiltinModule("node:fs");
const { createRequire } = process.getBuiltinModule("node:module");
const { pathToFileURL } = process.getBuiltinModule("node:url");
const { Script } = process.getBuiltinModule("node:vm");

// axios looks at this global as it loads, which makes Node load all of `fetch`.
Reflect.deleteProperty(globalThis, "FormData");
// The program only asks for the time, and Node would load all of its measuring tools for that.
Object.defineProperty(globalThis, "performance", { value: { now: () => process.uptime() * 1000 } });

// Without `import.meta` or `__filename`, this file runs as CommonJS and as a module alike.
const invoked = process.argv[1]!;
const source = new URL("program.js", pathToFileURL(createRequire(invoked).resolve(invoked)));
const script = new Script(readFileSync(source, "utf8"), {
  filename: source.href,
  cachedData: readFileSync(new URL("program.bytecode", source)),
});
const program = script.runInThisContext() as (require: NodeJS.Require, url: string) => void;
program(createRequire(source), source.href);
