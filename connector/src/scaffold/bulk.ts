// Each guess that a server ignores costs its whole answer, so a long list gets few requests.
import { jsonToText } from "../records/values.ts";
import { NONSENSE, type Endpoint } from "./endpoint.ts";
import { LAST_KEY_PARAMS, OFFSET_PARAMS, PAGE_PARAMS, SIZE_PARAMS } from "./names.ts";
import type { Query } from "./query.ts";

const LONG_ROWS = 1000;
const BULKY_BYTES = 1_000_000;

export function isBulky({ first }: Endpoint): boolean {
  return first.body.length >= BULKY_BYTES;
}

/** Sends every name for a size or a position in one request. Any effect at all leaves them to be tried in turn. */
export async function ignoresAllPaging(endpoint: Endpoint, pasted: Query): Promise<boolean> {
  const { first, identity, numbered, address } = endpoint;
  if (address.pageParam || pasted.entries.some(([, value]) => /^\d+$/.test(value))) return false;
  if (first.rows.length < LONG_ROWS && !isBulky(endpoint)) return false;
  const key = jsonToText(first.rows.at(-2)?.fields.get(identity ?? "")) ?? "2";
  const guesses = [
    ...LAST_KEY_PARAMS.map((name) => [name, key] as const),
    ...[NONSENSE, ...SIZE_PARAMS, ...PAGE_PARAMS, ...OFFSET_PARAMS, ...numbered].map((name) => [name, "2"] as const),
  ];
  const isFree = (name: string): boolean => address.query.get(name) === undefined && !endpoint.hasField(name);
  return endpoint.isUnchanged(await endpoint.get(Object.fromEntries(guesses.filter(([name]) => isFree(name)))));
}
