// Each guess that a server ignores costs its whole answer, so a long list gets few requests.
import { NONSENSE, type Endpoint } from "./endpoint.ts";
import { LAST_KEY_PARAMS, OFFSET_PARAMS, PAGE_PARAMS, SIZE_PARAMS } from "./names.ts";
import type { Page } from "./page.ts";
import { packed } from "./search.ts";
import { wholeTotalOf } from "./signs.ts";

/** From about this size on, fetching a response takes longer than waiting for it. */
export const LONG_ROWS = 1000;
const LONG_BYTES = 1_000_000;
/** A response with more rows than this is hardly a default page. */
export const LARGEST_PAGE = 10_000;

export function isLong({ rows, response: { body } }: Page): boolean {
  return rows.length >= LONG_ROWS || body.length >= LONG_BYTES;
}

/**
 * Sends every name for a size or a position in as few requests as can hold them, and gives the first answer that differs,
 * or else the last. A huge list gets one request, and needs no position if it says that it is whole.
 */
export async function askAllPaging(endpoint: Endpoint, pastedNames: string[]): Promise<Page> {
  const { first, identity, numbered } = endpoint;
  const isHuge = first.rows.length > LARGEST_PAGE;
  const needsPosition = !isHuge || wholeTotalOf(first) === undefined;
  const key = first.rows.at(-2)?.text(identity ?? "") ?? "2";
  const counters = needsPosition ? [...PAGE_PARAMS, ...OFFSET_PARAMS, ...numbered, ...pastedNames] : [];
  const guesses = [
    ...(needsPosition ? LAST_KEY_PARAMS : []).map((name) => [name, key] as const),
    ...[NONSENSE, ...counters, ...SIZE_PARAMS].map((name) => [name, "2"] as const),
  ];
  const isFree = (name: string): boolean => !endpoint.hasField(name);
  const groups = packed([...new Map(guesses.filter(([name]) => isFree(name)))], ([name]) => [name]);
  let answer = first;
  for (const group of groups.slice(0, isHuge ? 1 : undefined)) {
    answer = await endpoint.get(Object.fromEntries(group));
    if (!endpoint.isUnchanged(answer)) break;
  }
  return answer;
}
