// What a config, or a count of rows, says of a page's size.
import { parametersOf } from "../config/query.ts";
import type { Stream } from "../config/settings.ts";
import type { Trace } from "./page.ts";
import type { Source } from "./source.ts";

const SIZE_PARAMETER =
  /^[_$]?((per|page|max|results?_?per|items_?per)[-_.[]?(page|size|limit|results|items|count)\]?|limit|size|count|top|take|rows)$/i;

export function isSizeParameter(name: string): boolean {
  return SIZE_PARAMETER.test(name);
}

/** The page size that a stream asks for, in `pagination` or under a usual name in its path. */
export function askedSize({
  url,
  pagination: { sizeParam, size },
}: Stream): { name: string; size: number } | undefined {
  if (sizeParam && size) return { name: sizeParam, size };
  const found = parametersOf(url).find(({ name, value }) => isSizeParameter(name) && /^[1-9]\d*$/.test(value));
  return found && { name: found.name, size: Number(found.value) };
}

/** The most positions that one response is known to span. */
export function fullSize({ stream, facts }: Source): number {
  return Math.max(facts.pageSize, askedSize(stream)?.size ?? 0);
}

/** A short page with no way on. That ends no walk, but serves a test of the server. */
export function looksLast({ facts }: Source, { count, next, promisesMore }: Trace): boolean {
  return count < facts.pageSize && !next && !promisesMore;
}

/** Servers choose such numbers for their page sizes, so a response of that many rows may be a full page. */
export function isUsualSize(rowCount: number): boolean {
  return rowCount >= 5 && /^((1|2|25|5)0*|15|30|40|60|300|400)$/.test(String(rowCount));
}
