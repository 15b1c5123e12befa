// `npm run simulate`: many histories, the replay of one, or proof that each safety mechanism is needed.
import { writeFileSync, readFileSync } from "node:fs";
import yargs from "yargs";
import { configFor } from "./api.ts";
import { inProcess, type Driver } from "./drivers.ts";
import { loadEngine } from "./engine.ts";
import { describeScenario, historyOf, type History, type Scenario } from "./history.ts";
import { MECHANISMS } from "./mechanisms.ts";
import { describeFinding, seedsFrom, shrink, trySeed, type Finding } from "./search.ts";
import { simulate } from "./simulation.ts";

const options = yargs(process.argv.slice(2))
  .scriptName("npm run simulate --")
  .options({
    runs: { type: "number", default: 1000, describe: "How many histories to play" },
    seed: { type: "number", default: 1, describe: "The first history's seed; the rest follow it" },
    where: { type: "string", array: true, default: [], describe: "Only scenarios with TRAIT=VALUE or TRAIT!=VALUE" },
    show: { type: "number", default: 5, describe: "How many failures of each kind to list, smallest first" },
    replay: { type: "string", describe: "Print every step of one history: a seed, or a file from --save" },
    shrink: { type: "boolean", describe: "Shrink a failing seed before replaying it" },
    save: { type: "string", describe: "Write the replayed history to this file" },
    without: {
      type: "string",
      choices: ["all", ...new Set(MECHANISMS.map(({ name }) => name))],
      describe: "Remove a safety mechanism, and succeed only if a history then fails",
    },
  })
  .version(false)
  .strict()
  .parseSync();

function fits({ scenario }: History, where: string[] = options.where): boolean {
  return where.every((test: string) => {
    const [, trait, not, value] = /^(\w*)(!?)=?(.*)$/.exec(test)!;
    return (String(scenario[trait as keyof Scenario]) === value) !== Boolean(not);
  });
}

async function playMany(driver: Driver): Promise<boolean> {
  const findings = new Map<string, Finding[]>();
  for (const seed of seedsFrom(options.seed, options.runs, fits)) {
    const finding = await trySeed(seed, driver);
    if (finding) findings.set(finding.violation.kind, [...(findings.get(finding.violation.kind) ?? []), finding]);
  }
  for (const [kind, found] of findings) {
    console.log(`\n${kind}: ${found.length}`);
    found.sort((a, b) => JSON.stringify(a.history.syncs).length - JSON.stringify(b.history.syncs).length);
    for (const finding of found.slice(0, options.show)) console.log(`  ${describeFinding(finding)}`);
  }
  const failed = [...findings.values()].flat().length;
  console.log(`\n${failed} of ${options.runs} histories failed, in ${Math.round(process.uptime())} s.`);
  if (failed > 0) console.log("See one with: npm run simulate -- --replay SEED --shrink");
  return failed === 0;
}

async function replay(which: string, driver: Driver): Promise<boolean> {
  const seed = Number(which);
  let history: History = Number.isNaN(seed) ? JSON.parse(readFileSync(which, "utf8")) : historyOf(seed);
  const finding = options.shrink && !Number.isNaN(seed) && (await trySeed(seed, driver));
  if (finding) history = await shrink(seed, finding.violation.kind, driver);
  if (options.save) writeFileSync(options.save, JSON.stringify(history));
  console.log(describeScenario(history.scenario));
  console.log(JSON.stringify(configFor(history.scenario, "http://127.0.0.1", false)));
  const violation = await simulate(history, driver, console.log);
  console.log(violation ? `\n${violation.kind}: ${violation.message}` : "\nEvery promise held.");
  return !violation;
}

async function driverWithout(name: string | undefined): Promise<Driver> {
  return inProcess(await loadEngine(MECHANISMS.filter((mechanism) => mechanism.name === name)));
}

async function showNeeded(names: string[], intact: Driver): Promise<boolean> {
  let needed = 0;
  for (const name of names) {
    const { where } = MECHANISMS.find((mechanism) => mechanism.name === name)!;
    const seeds = seedsFrom(options.seed, options.runs, (history) => fits(history, where));
    const driver = await driverWithout(name);
    let proof: Finding | undefined;
    for (const seed of seeds) {
      const finding = await trySeed(seed, driver);
      // A crash shows only a bad patch, and a history that fails anyway shows nothing.
      if (finding && finding.violation.kind !== "crash" && !(await trySeed(seed, intact))) proof = finding;
      if (proof) break;
    }
    console.log(`without ${name}: ${proof ? describeFinding(proof) : `NO FAILURE in ${seeds.length} histories`}`);
    if (proof) needed++;
  }
  console.log(`\n${needed} of ${names.length} mechanisms were shown to be needed.`);
  return needed > 0 && needed === names.length;
}

async function main(): Promise<boolean> {
  const { replay: which, without } = options;
  if (which !== undefined) return replay(which, await driverWithout(without));
  const intact = await driverWithout(undefined);
  if (without === undefined) return playMany(intact);
  return showNeeded(without === "all" ? [...new Set(MECHANISMS.map(({ name }) => name))] : [without], intact);
}

process.exitCode = (await main()) ? 0 : 1;
