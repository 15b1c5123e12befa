// Looks for histories that break a promise, and shrinks them.
import fc from "fast-check";
import type { Driver } from "./drivers.ts";
import { describeScenario, history as anyHistory, historyOf, type History } from "./history.ts";
import type { Violation, ViolationKind } from "./oracle.ts";
import { simulate } from "./simulation.ts";

const SHRINK_ATTEMPTS = 600;

export interface Finding {
  seed: number;
  history: History;
  violation: Violation;
}

/** The first `count` seeds from `first` on whose scenarios fit. */
export function seedsFrom(first: number, count: number, fits: (history: History) => boolean = () => true): number[] {
  const seeds: number[] = [];
  for (let seed = first; seeds.length < count; seed++) {
    if (seed > first + 1000 * (seeds.length + 10)) throw new Error("No scenario has those traits.");
    if (fits(historyOf(seed))) seeds.push(seed);
  }
  return seeds;
}

export async function trySeed(seed: number, driver: Driver): Promise<Finding | undefined> {
  const history = historyOf(seed);
  const violation = await simulate(history, driver);
  return violation && { seed, history, violation };
}

/** A smaller history that breaks the same kind of promise. */
export async function shrink(seed: number, kind: ViolationKind, driver: Driver): Promise<History> {
  let attempts = 0;
  const holds = async (history: History) =>
    ++attempts > SHRINK_ATTEMPTS || (await simulate(history, driver))?.kind !== kind;
  const { counterexample } = await fc.check(fc.asyncProperty(anyHistory, holds), { seed, numRuns: 1, unbiased: true });
  return counterexample?.[0] ?? historyOf(seed);
}

export function describeFinding({ seed, history, violation }: Finding): string {
  return `seed ${seed} ${violation.kind}: ${violation.message.slice(0, 300)}\n    ${describeScenario(history.scenario)}`;
}
