#!/usr/bin/env node
// The executable. It runs the bundled program from the bytecode that the build saved, to start sooner.
// A Node of another version ignores that bytecode, and compiles the source as usual.
const { readFileSync } = process.getBuiltinModule("node:fs");
const { createRequire } = process.getBuiltinModule("node:module");
const { Script } = process.getBuiltinModule("node:vm");

// axios looks at this global as it loads, which makes Node load all of `fetch`.
Reflect.deleteProperty(globalThis, "FormData");

const source = new URL("program.js", import.meta.url);
const script = new Script(readFileSync(source, "utf8"), {
  filename: source.href,
  cachedData: readFileSync(new URL("program.bytecode", import.meta.url)),
});
const program = script.runInThisContext() as (require: NodeJS.Require, url: string) => void;
program(createRequire(source), source.href);
