// The histories among the first 300 that break a promise today. None is excused: the test expects exactly these, so it
// fails if another joins them, and also if one is mended and stays listed.
import type { ViolationKind } from "./oracle.ts";

export const KNOWN_FAILURES: { seed: number; kinds: ViolationKind[]; why: string }[] = [
  {
    seed: 32,
    kinds: ["over-budget"],
    why: "A flood of rows in the read's first second cannot be told from older ones.",
  },
  {
    seed: 46,
    kinds: ["needless-error"],
    why: "A lagging replica lacks over half of the known rows, which show no time.",
  },
  {
    seed: 59,
    kinds: ["endless", "over-budget"],
    why: "Under opaque tokens, a flood of rows that show only a date looks like a long list.",
  },
  {
    seed: 117,
    kinds: ["over-budget", "repeated-row"],
    why: "A flood in the first second meets ties that change places, among rows without a key.",
  },
  {
    seed: 138,
    kinds: ["never-finishes"],
    why: "Mending ties that change places takes more requests than a quota has.",
  },
  {
    seed: 184,
    kinds: ["repeated-row"],
    why: "A parent's lone page moves no floor, and the state has no room for its rows.",
  },
  {
    seed: 284,
    kinds: ["needless-error"],
    why: "Ties that change places on pages that are cut short are reported as a busy list.",
  },
];
