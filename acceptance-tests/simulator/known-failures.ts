// The histories among the first 300 that break a promise today. None is excused: the test expects exactly these, so it
// fails if another joins them, and also if one is mended and stays listed.
import type { ViolationKind } from "./oracle.ts";

export const KNOWN_FAILURES: { seed: number; kinds: ViolationKind[]; why: string }[] = [
  {
    seed: 19,
    kinds: ["over-budget"],
    why: "Ties that change places are mended anew for each of many tiny stretches.",
  },
  {
    seed: 46,
    kinds: ["needless-error"],
    why: "A lagging replica lacks over half of the known rows, which show no time.",
  },
  {
    seed: 99,
    kinds: ["over-budget"],
    why: "The looks for a missing row use up the budget, and the one ahead of the clock takes one request more.",
  },
  {
    seed: 123,
    kinds: ["over-budget"],
    why: "A padded last page is looked into anew for each of many tiny stretches.",
  },
  {
    seed: 135,
    kinds: ["over-budget"],
    why: "The look under the filter leaves too few requests for the last proof of a missing row.",
  },
  {
    seed: 184,
    kinds: ["repeated-row"],
    why: "A parent's lone page moves no floor, and the state has no room for its rows.",
  },
  {
    seed: 191,
    kinds: ["never-finishes"],
    why: "Pages that are cut short take more requests to prove than a quota has.",
  },
  {
    seed: 235,
    kinds: ["repeated-row"],
    why: "Rows without a key that pad the last page cannot be told from true twins.",
  },
  {
    seed: 246,
    kinds: ["over-budget"],
    why: "A flood of inserts uses up the budget before the look ahead of the clock is made.",
  },
  {
    seed: 284,
    kinds: ["needless-error"],
    why: "Pages that are cut short and ties that change places use up the budget.",
  },
  {
    seed: 298,
    kinds: ["lost-row"],
    why: "Three tied rows change places just as if the server counted offsets from 1.",
  },
];
