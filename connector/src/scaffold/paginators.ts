// The ways to turn a page. Each is accepted only if it gives the rows that follow.
import { snakeCase } from "../authoring/words.ts";
import { jsonToText } from "../records/values.ts";
import type { Endpoint } from "./endpoint.ts";
import {
  camelCase,
  LAST_KEY_PARAMS,
  leafOf,
  OFFSET_PARAMS,
  PAGE_PARAMS,
  SIZE_PARAMS,
  TOKEN_PARAMS,
  unique,
} from "./names.ts";
import type { Start } from "./page-size.ts";
import type { Page } from "./page.ts";
import type { Params } from "./query.ts";
import { search } from "./search.ts";
import { linkedParams, linksOf, loneWordsOf, tokensOf } from "./signs.ts";

export interface Counter {
  type: "page" | "offset";
  param: string;
  first: number;
}

export type Paginator =
  | Counter
  | { type: "link"; from: string }
  | { type: "token"; from: string; param: string; first?: string; in?: "header" };

export async function findLink(endpoint: Endpoint, { page, params }: Start): Promise<Paginator | undefined> {
  for (const { from, link } of linksOf(page).slice(0, 2)) {
    const url = endpoint.prober.resolve(link, page.url);
    if (!url) continue;
    const next = await endpoint.follow(url, params);
    const isEmpty = !next.refused && next.rows.length === 0;
    if (isEmpty || endpoint.startsAt(next, page.rows.length)) return { type: "link", from };
  }
  return undefined;
}

/** `meta.nextPageToken` suggests `nextPageToken`, `pageToken`, `page_token`, `page-token` and `token`. */
function paramsSuggestedBy(location: string): string[] {
  const words = snakeCase(leafOf(location)).split("_");
  const endings = words.map((_, index) => words.slice(index).join("_"));
  return [leafOf(location), ...endings.flatMap((name) => [name, camelCase(name), name.replaceAll("_", "-")])];
}

function findParamFor(
  endpoint: Endpoint,
  start: Start,
  json: string,
  names: string[],
  allowance: number,
): Promise<string | undefined> {
  const { pageParam } = endpoint.address;
  const value = { text: jsonToText(json) ?? "", unquoted: !json.startsWith('"') };
  // Among shuffled rows, a token shows only by leaving out just those of its own page, so no size goes with it.
  const isBySet = endpoint.isShuffled && start.page.rows.length < endpoint.firstIds.length;
  const base = isBySet ? {} : start.params;
  const passed = new Set(endpoint.idsOf(start.page));
  const repeats = (page: Page): boolean =>
    isBySet ? endpoint.idsOf(page).some((id) => passed.has(id)) : endpoint.positionOf(page) === 0;
  const follows = (page: Page): boolean =>
    isBySet
      ? !repeats(page) && endpoint.sharedWith(page) === endpoint.firstIds.length - passed.size
      : endpoint.startsAt(page, start.page.rows.length);
  return search(endpoint, {
    guesses: unique(pageParam === undefined ? names : [pageParam]).filter(
      (name) => name !== start.sizeParam && !endpoint.hasField(name),
    ),
    allowance,
    base,
    buckets: 1,
    params: (name) => ({ [name]: value }),
    effect: (page) => (repeats(page) ? "none" : "unclear"),
    confirm: async (name) => (follows(await endpoint.get({ ...base, [name]: value })) ? name : undefined),
  });
}

/** Some servers hand out a token only in answer to one. The first must open the list where no token does. */
async function firstToken(
  endpoint: Endpoint,
  { params }: Start,
  from: string,
  param: string,
): Promise<string | undefined> {
  const pasted = endpoint.address.query.get(param);
  if (pasted === undefined) return undefined;
  const bare = await endpoint.get({ ...params, [param]: undefined });
  if (bare.rows.length === 0 || jsonToText(bare.values.get(from))) return undefined;
  for (const first of [pasted, "*"]) {
    const page = await endpoint.get({ ...params, [param]: first });
    if (page.values.has(from) && endpoint.idsOf(page)[0] === endpoint.idsOf(bare)[0]) return first;
  }
  return undefined;
}

export async function findToken(endpoint: Endpoint, start: Start, allowance: number): Promise<Paginator | undefined> {
  const linked = linkedParams(start.page);
  const { token: known } = endpoint.convention ?? {};
  for (const from of known ? [known.from] : tokensOf(start.page).slice(0, 2)) {
    const json = start.page.values.get(from) ?? "";
    const token = jsonToText(json) ?? "";
    const suggested = known ? [known.param] : paramsSuggestedBy(from);
    for (const name of suggested.filter((it) => TOKEN_PARAMS.includes(it) && !/^(next|token$)/.test(it)))
      endpoint.hints.add(name);
    const names = [
      ...linked.filter(([, value]) => value === token).map(([name]) => name),
      ...suggested,
      ...TOKEN_PARAMS,
      ...endpoint.address.declared,
    ];
    const param = await findParamFor(endpoint, start, json, names, allowance);
    if (param) return { type: "token", from, param, first: await firstToken(endpoint, start, from, param) };
    if (!from.startsWith("header:")) continue;
    const header = from.slice("header:".length);
    for (const name of unique([header, header.replace("next-", "")])) {
      const next = await endpoint.get(start.params, { [name]: token });
      if (endpoint.startsAt(next, start.page.rows.length)) return { type: "token", from, param: name, in: "header" };
    }
  }
  for (const from of loneWordsOf(start.page).slice(0, 3)) {
    // Go and .NET capitalise the fields of a response, but seldom a parameter.
    const names = [leafOf(from), leafOf(from).replace(/^[A-Z]/, (letter) => letter.toLowerCase())];
    const param = await findParamFor(endpoint, start, start.page.values.get(from)!, names, names.length);
    if (param) return { type: "token", from, param, first: await firstToken(endpoint, start, from, param) };
  }
  return undefined;
}

/** Turns a page that ends early, so that a single page of rows is enough to show the parameter at work. */
export async function findLastKey(
  endpoint: Endpoint,
  start: Start,
  key: string,
  allowance: number,
): Promise<Paginator | undefined> {
  const rows = start.page.rows.slice(0, Math.max(1, endpoint.firstIds.length - 1));
  const value = rows.at(-1)?.json(key);
  if (value === undefined) return undefined;
  const shortened = { ...start, page: { ...start.page, rows } };
  const param = await findParamFor(endpoint, shortened, value, LAST_KEY_PARAMS, allowance);
  return param === undefined ? undefined : { type: "token", from: `last:${key}`, param };
}

export async function confirmCounter(endpoint: Endpoint, start: Start, param: string): Promise<Counter | undefined> {
  const at = (value: number): Promise<Page> => endpoint.get({ ...start.params, [param]: String(value) });
  const known = endpoint.firstIds.length;
  const isAt = (page: Page, position: number): boolean =>
    endpoint.startsAt(page, position) || (position >= known && page.rows.length === 0);

  const two = await at(2);
  const isRefused = endpoint.isStrict && two.refused && !endpoint.recognises(param, two);
  const isMissing = two.rows.length === 0 && 2 * start.page.rows.length < known;
  if (endpoint.positionOf(two) === 0 || isRefused || isMissing) return undefined;
  const one = await at(1);
  const first = endpoint.positionOf(one) === 0 ? 1 : 0;
  if (one.refused && two.refused && start.page.rows.length < known) return undefined;
  const opening = first === 1 ? one : await at(0);
  if (endpoint.positionOf(opening) !== 0) return undefined;
  const strides = { page: opening.rows.length, offset: 1 };
  // On a list of one or two rows both readings fit, and the name decides.
  const types = OFFSET_PARAMS.includes(param) ? (["offset", "page"] as const) : (["page", "offset"] as const);
  const type = types.find((it) => isAt(one, (1 - first) * strides[it]) && isAt(two, (2 - first) * strides[it]));
  if (type !== "offset" || first === 0) return type && { type, param, first };
  // One row added at the top meanwhile makes an offset from 0 look like one from 1.
  const zero = await at(0);
  return { type, param, first: zero.rows.length > 0 && endpoint.positionOf(zero) !== 0 ? 0 : 1 };
}

export function findCounter(endpoint: Endpoint, start: Start, allowance: number): Promise<Counter | undefined> {
  // Alternate the two kinds, so that a short allowance reaches the likeliest of each.
  const usual = PAGE_PARAMS.flatMap((name, index) => [name, ...OFFSET_PARAMS.slice(index, index + 1)]);
  const isFree = (name: string): boolean =>
    name !== start.sizeParam && !SIZE_PARAMS.includes(name) && !endpoint.hasField(name);
  const { pageParam } = endpoint.address;
  const guesses = pageParam ? [pageParam] : unique([...usual, ...OFFSET_PARAMS, ...endpoint.numbered]).filter(isFree);
  // With one row to a page, the value N gives row N or N - 1 under every kind of counter.
  const canShrink = start.page.rows.length < endpoint.firstIds.length && start.sizeParam !== undefined;
  const buckets = canShrink ? Math.max(1, Math.floor((endpoint.firstIds.length - 1) / 2)) : 1;
  const style = /^[_$]|^\w+\[/.exec(start.sizeParam ?? "")?.[0];
  for (const name of style ? guesses.filter((it) => it.startsWith(style)) : []) endpoint.hints.add(name);
  return search(endpoint, {
    guesses,
    allowance,
    base: canShrink ? ({ [start.sizeParam ?? ""]: "1" } satisfies Params) : start.params,
    buckets,
    params: (name, bucket) => ({ [name]: String(2 * bucket + 2) }),
    effect(page) {
      const position = endpoint.positionOf(page);
      return position === 0 ? "none" : position < 0 ? "unclear" : Math.floor((position - 1) / 2);
    },
    confirm: (name) => confirmCounter(endpoint, start, name),
  });
}

export function isCounter(paginator: Paginator | undefined): paginator is Counter {
  return paginator?.type === "page" || paginator?.type === "offset";
}
