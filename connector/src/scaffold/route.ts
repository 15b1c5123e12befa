import { LONG_ROWS } from "./bulk.ts";
import { findCounterOfBusyList } from "./busy-list.ts";
import type { Endpoint } from "./endpoint.ts";
import { OFFSET_PARAMS, PAGE_PARAMS } from "./names.ts";
import { findSizeParam, largestSize, type Start } from "./page-size.ts";
import {
  confirmCounter,
  findCounter,
  findLastKey,
  findLink,
  findToken,
  isCounter,
  type Paginator,
} from "./paginators.ts";
import type { Params } from "./query.ts";
import { isRoundCount, promisesMore, saysWhole } from "./signs.ts";
import type { Route } from "./walk.ts";

export function looksPaged({ first }: Endpoint): boolean {
  return promisesMore(first) || isRoundCount(first.rows.length);
}

/** A page may have any size, so only the server's word or the user's says that a short list is whole. */
export function mayBePaged(endpoint: Endpoint): boolean {
  const { first, address } = endpoint;
  if (address.isSaidWhole) return false;
  const isShort = first.rows.length > 1 && first.rows.length < LONG_ROWS;
  return looksPaged(endpoint) || (isShort && !saysWhole(first));
}

/** A link or token that the server hands out. A token that only counts is better sent as a count. */
async function followServer(endpoint: Endpoint, start: Start, allowance: number): Promise<Paginator | undefined> {
  const { counter } = endpoint.convention ?? {};
  const isOpen = endpoint.address.pageParam === undefined;
  const paginator =
    (isOpen && counter ? await confirmCounter(endpoint, start, counter) : undefined) ??
    (isOpen ? await findLink(endpoint, start) : undefined) ??
    (await findToken(endpoint, start, allowance));
  const counts =
    paginator?.type === "token" &&
    !paginator.in &&
    /page|offset|skip/i.test(paginator.param) &&
    [...PAGE_PARAMS, ...OFFSET_PARAMS].includes(paginator.param) &&
    /^"?\d+"?$/.test(start.page.values.get(paginator.from) ?? "");
  return (counts ? await confirmCounter(endpoint, start, paginator.param) : undefined) ?? paginator;
}

/** Where each guess costs a request, the likeliest of each kind go first. A guess that is made again is free. */
async function findUnannounced(
  endpoint: Endpoint,
  start: Start,
  key: string | undefined,
  allowance: number,
): Promise<Paginator | undefined> {
  for (const requests of endpoint.isStrict ? [4, allowance] : [allowance]) {
    const paginator =
      (await findCounter(endpoint, start, requests)) ??
      (key ? await findLastKey(endpoint, start, key, requests / 2) : undefined);
    if (paginator) return paginator;
  }
  const rare = endpoint.isStrict && mayBePaged(endpoint) ? await findCounter(endpoint, start, Infinity) : undefined;
  return rare ?? findCounterOfBusyList(endpoint);
}

async function sized(
  endpoint: Endpoint,
  paginator: Paginator | undefined,
  { sizeParam, page }: Start,
  base: Params,
): Promise<Route> {
  if (sizeParam === undefined) return { paginator, params: base };
  return {
    paginator,
    sizeParam,
    start: page,
    params: { ...base, [sizeParam]: String(await largestSize(endpoint, sizeParam, base)) },
  };
}

/** Finds how to get past the first page. A list that fits on one page is tested by making its pages small. */
export async function findRoute(endpoint: Endpoint, key: string | undefined): Promise<Route> {
  const { first } = endpoint;
  if (!first.isList || first.rows.length === 0 || endpoint.address.isSaidWhole) return { params: {} };
  // Where each guess costs a request, a list that is probably whole gets half as many.
  const allowance = !endpoint.isStrict || mayBePaged(endpoint) ? 16 : 8;
  const plain: Start = { params: {}, page: first };
  if (endpoint.ignoresPaging) return { paginator: await followServer(endpoint, plain, allowance), params: {} };
  const start = (await findSizeParam(endpoint, Math.min(allowance, 12))) ?? plain;

  const handed = await followServer(endpoint, start, allowance);
  // OData's $top and its like cap the whole result, and the link then goes missing.
  const unsized = handed || start === plain ? undefined : await followServer(endpoint, plain, allowance);
  if (unsized) return { paginator: unsized, params: {} };
  const { link: from = "" } = endpoint.convention ?? {};
  const unused = first.values.get(from) === "null" && !endpoint.address.pageParam;
  // Small pages of shuffled rows all look like the first.
  const turned = endpoint.isShuffled ? plain : start;
  const paginator =
    handed ?? (unused ? { type: "link", from } : await findUnannounced(endpoint, turned, key, allowance));
  if (!isCounter(paginator)) return sized(endpoint, paginator, start, {});

  const base = { [paginator.param]: String(paginator.first) };
  // Some servers heed a size only beside a page number, and some then go by another name for it.
  const isIgnored =
    start !== plain && (await endpoint.get({ ...start.params, ...base })).rows.length > start.page.rows.length;
  const asksAgain = isIgnored || (start === plain && !endpoint.isStrict);
  return sized(endpoint, paginator, asksAgain ? ((await findSizeParam(endpoint, 6, base)) ?? plain) : start, base);
}
