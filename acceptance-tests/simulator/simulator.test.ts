import { expect, test } from "vitest";
import { executable, inProcess, type Driver } from "./drivers.ts";
import { loadEngine, patchedSources } from "./engine.ts";
import { historyOf, type History } from "./history.ts";
import { MECHANISMS } from "./mechanisms.ts";
import { describeFinding, seedsFrom, trySeed } from "./search.ts";
import { simulate } from "./simulation.ts";

const driver = inProcess(await loadEngine());

async function failures(seeds: number[], through: Driver): Promise<string[]> {
  const found = [];
  for (const seed of seeds) found.push(await trySeed(seed, through));
  return found.flatMap((finding) => (finding ? [describeFinding(finding)] : []));
}

test("whatever the API does, the destination ends up equal to the table and an idle sync emits nothing", async () => {
  expect(await failures(seedsFrom(1, 150), driver)).toEqual([]);
});

test("killing the executable in mid-sync loses nothing", async () => {
  const isKilledEarly = ({ scenario, syncs }: History) =>
    scenario.rows > 10 * scenario.pageSize &&
    scenario.paginator !== "none" &&
    syncs.length === 2 &&
    syncs.every(({ faults }) => faults.length === 0) &&
    syncs[0]!.stop?.signal === "SIGKILL" &&
    syncs[0]!.stop.atRequest < 10;
  expect(await failures(seedsFrom(1, 3, isKilledEarly), executable)).toEqual([]);
});

test("a history replays exactly, even when requests are in flight together", async () => {
  const traceOf = async (seed: number) => {
    const lines: string[] = [];
    await simulate(historyOf(seed), driver, (line) => lines.push(line));
    return lines.filter((line) => /^ *(#|records|write)/.test(line));
  };
  for (const seed of seedsFrom(1, 5, ({ scenario }) => scenario.concurrency > 1 && scenario.rows > 50)) {
    expect(await traceOf(seed)).toEqual(await traceOf(seed));
  }
});

test("the simulator notices a connector that drops a row", async () => {
  const lossy: Driver = (job) =>
    driver({ ...job, onRecords: (rows) => job.onRecords(rows.filter(({ v }) => v !== 1)) });
  const [seed] = seedsFrom(
    1,
    1,
    ({ scenario, syncs }) => scenario.rows > 0 && syncs.length === 0 && !scenario.cursorEnd,
  );
  expect((await trySeed(seed!, lossy))?.violation.kind).toBe("lost-row");
});

test("every safety mechanism can still be removed from the source", async () => {
  expect((await patchedSources(MECHANISMS)).size).toBe(new Set(MECHANISMS.map(({ file }) => file)).size);
});
