// The docs' commands, configs and links, as they are written.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { validateConfig } from "../connector/src/config/validation.ts";
import manifest from "../package.json" with { type: "json" };
import { highwater, scratchFolder } from "./support/highwater.ts";
import { serve } from "./support/server.ts";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const FENCE = /^ *```(\w*)\n(.*?)^ *```/gms;
/** A command at the start of a line, after a cron schedule, or as the arguments of the image. */
const COMMAND = /(?:^(?:[\d*/ ]+ )?highwater|^docker run .*source-highwater:\S+) (.*)/gm;
const WEB_ADDRESS = /https?:\/\/[^/]+/;
const USAGE_ERROR = /See highwater .*--help/;

const textOf = (path: string) => readFileSync(resolve(ROOT, path), "utf8").replaceAll("\r\n", "\n");
const manuals = readdirSync(join(ROOT, "docs")).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : []));
const pages = ["README.md", "examples/README.md", "vscode-extension/README.md", ...manuals];

function blocksOf(page: string, language: RegExp): string[] {
  return [...textOf(page).matchAll(FENCE)].flatMap(([, tag, body]) => (language.test(tag!) ? body! : []));
}

/** The arguments of each command, up to a redirection, a pipe or a comment. */
function commandsIn(block: string): string[][] {
  return [...block.replaceAll("\\\n", " ").matchAll(COMMAND)].map(([, line]) => {
    const words = line!.match(/"[^"]*"|'[^']*'|\S+/g)!;
    const end = words.findIndex((word) => /^\d?[>|#&]/.test(word));
    return words.slice(0, end < 0 ? undefined : end).map((word) => word.replace(/^(["'])(.*)\1$/, "$2"));
  });
}

/** As GitHub makes them from headings. */
function anchorsOf(path: string): string[] {
  return [
    ...textOf(path)
      .replace(FENCE, "")
      .matchAll(/^#+ (.*)/gm),
  ].map(([, title]) =>
    title!
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, "")
      .replaceAll(" ", "-"),
  );
}

/** What `find` gives for each page. Finding nothing at all means that the search is broken. */
function everywhere<T>(find: (page: string) => T[]): { page: string; found: T }[] {
  const all = pages.flatMap((page) => find(page).map((found) => ({ page, found })));
  expect(all).not.toEqual([]);
  return all;
}

test("every config in the docs is valid", () => {
  for (const { page, found } of everywhere((it) => blocksOf(it, /^jsonc?$/))) {
    expect.soft(validateConfig(found, { source: page, env: {} }).problems, page).toEqual([]);
  }
});

test("every relative link leads to a file, and to a heading in it", () => {
  const links = everywhere((page) => [
    ...textOf(page)
      .replace(FENCE, "")
      .matchAll(/\]\((?!\w+:)([^)\s]+)\)/g),
  ]);
  const broken = links.filter(({ page, found: [, link] }) => {
    const [path, anchor] = link!.split("#");
    const target = path ? resolve(ROOT, dirname(page), path) : resolve(ROOT, page);
    return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
  expect(broken.map(({ page, found }) => `${page}: ${found[1]}`)).toEqual([]);
});

test("every npm script that the docs name exists", () => {
  const named = everywhere((page) =>
    [...textOf(page).matchAll(/npm run (?:-\S+ )*([\w:-]+)/g)].map(([, name]) => name!),
  );
  expect(named.filter(({ found }) => !(found in manifest.scripts))).toEqual([]);
});

test("the executable accepts every command in the docs", async () => {
  const { url } = await serve(() => ({ status: 404, json: {} }));
  // In an empty folder each gets past its arguments, and then finds nothing to work on.
  const cwd = scratchFolder();
  const confined = (word: string) => word.replace(/^\/(.*\/)?/, "").replace(WEB_ADDRESS, url);
  expect((await highwater(["sync", "--config", "x", "--unheard-of"], { cwd })).stderr).toMatch(USAGE_ERROR);
  for (const { page, found } of everywhere((it) => blocksOf(it, /^(sh|cron|)$/).flatMap(commandsIn))) {
    const { stderr } = await highwater(found.map(confined), { cwd, onSpawn: (child) => child.stdin!.end() });
    expect.soft(stderr, `${page}: ${found.join(" ")}`).not.toMatch(USAGE_ERROR);
  }
});

test("the README's terminal example loads every row", async () => {
  const posts = Array.from({ length: 100 }, (_, at) => ({ userId: 1 + (at % 10), id: at + 1, title: "A post" }));
  const { url } = await serve(() => ({ json: posts }));
  const cwd = scratchFolder();
  const example = blocksOf("README.md", /^sh$/).find((block) => block.startsWith("highwater init"))!;
  let printed = "";
  for (const words of commandsIn(example)) {
    const run = await highwater(
      words.map((word) => word.replace(WEB_ADDRESS, url)),
      { cwd },
    );
    expect(run.code, run.stderr).toBe(0);
    printed = run.stdout;
  }
  expect(printed).toMatch(/\b100\b/);
});
