// Positions shift when rows are added or deleted, so a walk must know whether a listing pages by them.
import { parametersOf } from "../config/query.ts";
import type { Pagination } from "../config/settings.ts";
import type { ApiRequest } from "../http/types.ts";
import { sizeInUrl, withParameter } from "./request.ts";
import type { Listing, Page } from "./types.ts";

const PAGE_NAME = /(^|[^a-z])(p|pg|page(_?(no|num|number|index))?|number)\]?$|Page$/i;
const OFFSET_NAME = /offset|skip|^_?start(_?(at|index|row))?$/i;
const ID_NAME = /since|before|id$|key$/i;
const CURSOR_NAME = /cursor|marker|page_info|page_?token|^after$/i;

export interface Positions {
  unit: "page" | "offset";
  /** What the positions are added to. */
  base: ApiRequest;
  in: Pagination["in"];
  param: string;
  first: number;
  sizeParam?: string;
  size?: number;
  /** The offset equals the last row's key too, so later links may show it to be one. */
  mayBeKey?: boolean;
}

/** A stretch of the list to ask for. With page numbers, `start` is a multiple of `size`. */
export interface Slot {
  start: number;
  size: number;
}

export function requestFor(positions: Positions, { start, size }: Slot): ApiRequest {
  const { unit, base, param, first, sizeParam } = positions;
  const request = withParameter(base, positions.in, param, first + (unit === "page" ? start / size : start));
  const asked = unit === "page" ? size : positions.size;
  return sizeParam && asked ? withParameter(request, positions.in, sizeParam, asked) : request;
}

/** The slot that holds a position and reaches furthest past it, short of `limit`. Page numbers vary the size for it. */
export function slotHolding({ unit }: Positions, position: number, largest: number, limit: number): Slot {
  if (unit === "offset") return { start: Math.max(0, Math.min(position, limit - largest)), size: largest };
  let best: Slot = { start: position, size: 1 };
  for (let size = largest; position + size > best.start + best.size; size--) {
    const start = position - (position % size);
    if (start + size > best.start + best.size && start + size <= limit) best = { start, size };
  }
  return best;
}

function unitOf(name: string, value: string, page: Page): Positions["unit"] | undefined {
  if (!/^\d{1,9}$/.test(value)) return undefined;
  if (PAGE_NAME.test(name) || (/page/i.test(name) && value === "2" && page.count !== 2)) return "page";
  if (OFFSET_NAME.test(name)) return Number(value) <= page.count * 2 + 1000 ? "offset" : undefined;
  return Number(value) === page.count && !ID_NAME.test(name) ? "offset" : undefined;
}

/** Under a name that says nothing, the number of rows so far may as well be the last row's id. */
function mayBeKey(listing: Listing, name: string, value: string, { rows }: Page): boolean {
  const lastRow = rows.at(-1);
  const key = lastRow && listing.keyOf(lastRow);
  return !OFFSET_NAME.test(name) && (key === undefined || key.replaceAll('"', "") === value);
}

function firstOf(unit: Positions["unit"], next: number, page: Page): number {
  if (unit === "page") return next - 1;
  return next === page.count + 1 ? 1 : 0;
}

/** `unreadable`: the next link holds a position, but not one that can be set. */
export function positionsOf(listing: Listing, page: Page): Positions | "unreadable" | undefined {
  const { pagination } = listing.stream;
  const { sizeParam, size } = pagination;
  const { request, next } = page;
  if (pagination.type === "page" || pagination.type === "offset") {
    const inUrl = sizeParam || pagination.in !== "query" ? undefined : sizeInUrl(request.url);
    const { type: unit, param, first } = pagination;
    return {
      unit,
      base: request,
      in: pagination.in,
      param,
      first,
      sizeParam: sizeParam ?? inUrl?.name,
      size: size ?? inUrl?.size,
    };
  }
  if (!next) return undefined;
  if (pagination.type === "token") {
    const { param, from } = pagination;
    const unit = from.startsWith("last:") ? undefined : unitOf(param, next.text, page);
    if (!unit || (unit === "offset" && mayBeKey(listing, param, next.text, page))) return undefined;
    if (pagination.in === "body" && !next.unquoted) return "unreadable";
    return {
      unit,
      base: request,
      in: pagination.in,
      param,
      first: firstOf(unit, Number(next.text), page),
      sizeParam,
      size,
    };
  }
  const sent = new Set(parametersOf(request.url).map(({ name, value }) => `${name}=${value}`));
  const sizing = sizeInUrl(next.text, sizeParam);
  const added = parametersOf(next.text).filter(
    ({ name, value }) => name !== sizing?.name && !sent.has(`${name}=${value}`),
  );
  if (added.some(({ name, value }) => CURSOR_NAME.test(name) && !/^\d*$/.test(value))) return undefined;
  for (const { name, value } of added) {
    const unit = unitOf(name, value, page);
    if (!unit) continue;
    const first = firstOf(unit, Number(value), page);
    return {
      unit,
      base: { ...request, url: next.text },
      in: "query",
      param: name,
      first,
      sizeParam: sizing?.name,
      size: sizing?.size,
      mayBeKey: unit === "offset" && mayBeKey(listing, name, value, page),
    };
  }
  const path = next.text.split("?")[0]!;
  const isPageInPath =
    /\/(pages?|p|offset)[/=-]\d+([/.]|$)/i.test(path) || (path !== request.url.split("?")[0] && /\/2\/?$/.test(path));
  return isPageInPath ? "unreadable" : undefined;
}
