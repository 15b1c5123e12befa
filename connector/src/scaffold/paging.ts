// From a tested route to a stream's `pagination`.
import type { StreamConfig } from "../config/settings.ts";
import { signOfTotal } from "../pages/signs.ts";
import { jsonToText } from "../records/values.ts";
import { LARGEST_PAGE } from "./bulk.ts";
import type { Endpoint } from "./endpoint.ts";
import { USUAL_PAGE } from "./page-size.ts";
import type { Page } from "./page.ts";
import { isCounter, type Paginator } from "./paginators.ts";
import { textOf, type Params } from "./query.ts";
import { findingOf } from "./result.ts";
import { looksPaged, mayBePaged } from "./route.ts";
import { flagsSaying, integerAt, LINK_HEADER, promisesMore, saysWhole, totalOf, wholeTotalOf } from "./signs.ts";
import {
  LOWEST_CAP,
  mayBeTheEnd,
  pageHolding,
  pagesToCap,
  walk,
  type Listing,
  type Route,
  type Sample,
} from "./walk.ts";

type Pagination = NonNullable<StreamConfig["pagination"]>;

export interface Paging {
  pagination?: Pagination;
  rules?: StreamConfig["response_rules"];
  maxResults?: number;
  /** Whether the one page that can be read may have others behind it, which no sync would notice. */
  isInDoubt?: boolean;
  /** Whether that is likely. */
  looksFull?: boolean;
  /** What to tell the user, unless a later test settles how long the list is. */
  doubt?: string;
}

/** Past the end of most lists, and not so far that a server refuses the number. */
const FAR_PAGE = 5000;
/** Search engines stop a query at these, and count no further in their total. */
const SEARCH_CAPS = [1000, 10_000];

/** The size to write: the server's cap if one showed, and otherwise no more than was seen to work. */
function sizeFor({ sizeParam, params }: Route, { pages, rows }: Sample): number {
  const asked = Number(textOf(params[sizeParam ?? ""]));
  const fullest = Math.max(...pages.map((page) => page.rows.length));
  if (sizeParam === undefined || rows.length > fullest) return fullest;
  return fullest > USUAL_PAGE ? asked : Math.min(asked, USUAL_PAGE);
}

/** A total counts if the list was seen to end exactly there. */
async function verifiedTotal({ endpoint, route, sample }: Listing, probes: Page[]): Promise<string | undefined> {
  const { first } = endpoint;
  const pages = [...probes, ...sample.pages].filter((page) => page.rows.length > 0);
  const location = signOfTotal(first.around);
  const total = totalOf(first) ?? -1;
  const isSteady = pages.every((page) => integerAt(page, location) === total);
  // On a list that was never seen cut short, a count of the page looks the same as a count of the list.
  if (!isSteady || pages.every((page) => page.rows.length === sample.rows.length)) return undefined;
  if (sample.isWhole) return total === sample.rows.length ? location : undefined;
  if (total < sample.rows.length || !isCounter(route.paginator)) return undefined;
  const size = sizeFor(route, sample);
  const last = await pageHolding(endpoint, route, size, total - 1);
  if (last.rows.length !== ((total - 1) % size) + 1) return undefined;
  const isCapped = total % size === 0 && (await pageHolding(endpoint, route, size, total)).rows.length > 0;
  return isCapped ? undefined : location;
}

/** The flags that said "more" on every page that had a successor. */
function verifiedFlags(sample: Sample, probes: Page[]): { more?: string; done?: string } {
  const full = sample.pages.filter((page) => page.rows.length > 0);
  const followed = [...probes.filter((page) => page.rows.length < sample.rows.length), ...full.slice(0, -1)];
  const [flags = [], ...others] = followed.map((page) => flagsSaying(true, page));
  const withValue = (json: string): string | undefined =>
    flags.find((at) => followed[0]!.values.get(at) === json && others.every((other) => other.includes(at)));
  return { more: withValue("true"), done: withValue("false") };
}

function endsAtRoundCount({ rows, isWhole }: Sample): boolean {
  return isWhole && rows.length % LOWEST_CAP === 0;
}

function nullRule({ address }: Endpoint): Paging["rules"] {
  // A sync needs no rule for a response that is nothing but null.
  const { records: field } = address;
  return field === undefined ? undefined : [{ when: { status: [200], field, exists: false }, action: "end" }];
}

/** Some servers answer a page past the last with an error, which must then be read as the end. */
async function endRule(endpoint: Endpoint, route: Route, sample: Sample): Promise<Paging["rules"]> {
  if (!isCounter(route.paginator)) return sample.pages.at(-1)?.isNull ? nullRule(endpoint) : undefined;
  const size = sizeFor(route, sample);
  const sawEnd = sample.overrun ?? sample.pages.find((page) => page.rows.length === 0);
  const past = sample.isWhole ? sample.rows.length + size : FAR_PAGE * size;
  const page = sawEnd ?? (await pageHolding(endpoint, route, size, past));
  if (page.isNull) return nullRule(endpoint);
  // A refusal to go deep is no end, and has to stay loud.
  const isCeiling =
    (!sample.isWhole || endsAtRoundCount(sample)) &&
    /limit|maximum|too (large|deep|high|many)|window|at most|less than/i.test(page.complaint);
  if (!page.refused || !mayBeTheEnd(page) || isCeiling) return undefined;
  const [field, json] =
    [...page.values].find(([at, text]) => !at.startsWith("header:") && /^"[^\d]+"$/.test(text)) ?? [];
  if (page.status === 200 && !field) return nullRule(endpoint);
  return [{ when: { status: [page.status], ...(field && { field, equals: jsonToText(json) }) }, action: "end" }];
}

function settingFor(paginator: Paginator): Pagination {
  if (paginator.type === "link") return paginator.from === LINK_HEADER ? { type: "link" } : paginator;
  if (paginator.type === "token") return paginator;
  const { first, ...rest } = paginator;
  return first === (paginator.type === "page" ? 1 : 0) ? rest : paginator;
}

function described(paginator: Paginator): string {
  if (paginator.type === "link")
    return `link in ${paginator.from === LINK_HEADER ? "the Link header" : paginator.from}`;
  if (paginator.type === "token") return `${paginator.from}, sent back as ${paginator.param}`;
  return `${paginator.type === "page" ? "page number" : "offset"} in ${paginator.param}, from ${paginator.first}`;
}

function unpaged({ endpoint, route, sample, report }: Listing): Paging {
  const { first, address } = endpoint;
  const { sizeParam, params } = route;
  const count = Math.max(sample.rows.length, first.rows.length);
  const explained = (why: string, paging: Paging): Paging => {
    report.findings.push(findingOf("pagination", address.isSaidWhole ? "none" : "none found", why));
    return paging;
  };
  if (address.isSaidWhole) return explained("Given with --page-param.", { pagination: { type: "none" } });
  if (!first.isList) return explained("One object has no pages.", {});
  if (count === 0)
    return explained("There are no rows to page through.", first.isNull ? { rules: nullRule(endpoint) } : {});
  const size = Number(textOf(params[sizeParam ?? ""]));
  const isCut = count > first.rows.length;
  // A total that agrees today makes a sync fail, should the list outgrow its one response.
  const total = promisesMore(first)
    ? signOfTotal(first.around)
    : endpoint.ignoresPaging
      ? wholeTotalOf(first)
      : undefined;
  const more = flagsSaying(true, first).find((at) => first.values.get(at) === "true");
  const doubt = isCut
    ? `How to read past ${size} rows: ${sizeParam} widens the page, but nothing turns it. Set "pagination" before the list grows that long.`
    : `Whether there are more than ${count} rows, which may be just the first page. If there are, give --page-param, or set "pagination".`;
  const watching = { type: "auto", ...(isCut && { size_param: sizeParam, size }), total, more } as const;
  // A sync would take a total of something else for a sign of more rows.
  const countsOther = !promisesMore(first) && (totalOf(first) ?? 0) > count;
  // A list that reaches its size must not be taken for whole, unless a total that a sync watches says so.
  const isCounted = integerAt(first, total) === count;
  const cap = count % 50 === 0 && !isCounted ? count : size;
  return explained(`No link, token, page number or offset gave other rows than the first ${count}.`, {
    pagination: isCut || total || more ? watching : countsOther ? { type: "none" } : undefined,
    maxResults: isCut && !(isCounted && count >= size) ? cap : undefined,
    doubt: isCut || !saysWhole(first) ? doubt : undefined,
    isInDoubt: mayBePaged(endpoint) && count <= LARGEST_PAGE && !total && !more && !saysWhole(first),
    // A strict server is asked about few names for a size or a last key, so finding none says little.
    looksFull: endpoint.isStrict && looksPaged(endpoint) && !isCut,
  });
}

export async function describePaging(listing: Listing): Promise<Paging> {
  const { endpoint, route, sample, report } = listing;
  const { paginator, sizeParam } = route;
  if (!paginator) return unpaged(listing);
  const { first, convention } = endpoint;
  const probes = [first, ...(route.start ? [route.start] : [])];
  const total = await verifiedTotal(listing, probes);
  const reach = total || sample.isWhole ? sample : await walk(endpoint, route, pagesToCap(sample));
  const rules = await endRule(endpoint, route, reach);
  const { more, done } = verifiedFlags(sample, probes);
  const size = sizeParam === undefined ? undefined : sizeFor(route, sample);
  const why = [
    convention && `The response looks like ${convention.name}'s.`,
    sample.rows.length > (route.start ?? first).rows.length
      ? "The second page went on where the first ended."
      : "The list is too short for a second page.",
    sizeParam && `${sizeParam} sets the size.`,
    total && `${total} counts the rows.`,
    (more ?? done) && `${more ?? done} tells the last page.`,
    rules && "A page past the last holds no list, which a rule reads as the end.",
  ];
  const value = described(paginator) + (size ? `, ${size} rows a page` : "");
  report.findings.push(findingOf("pagination", value, why.filter(Boolean).join(" ")));
  const length = integerAt(first, total) ?? reach.rows.length;
  const mayBeCapped = total ? SEARCH_CAPS.includes(length) : endsAtRoundCount(reach);
  const doubt = `Whether the server stops a query at ${length} rows, where the list ends. If it does, narrow the request.`;
  return {
    pagination: {
      ...settingFor(paginator),
      size_param: sizeParam,
      size,
      total,
      more,
      done: done ? { field: done } : convention?.feed?.done,
    },
    rules,
    doubt: mayBeCapped ? doubt : undefined,
  };
}

/**
 * Says where the paging parameters go. `params` takes them out of the request, but for a size that goes elsewhere than
 * the position. `filtered` is the list under the stream's filter: a total that goes on counting all rows there is of no use.
 */
export function placed(
  { address: { query }, first }: Endpoint,
  found: Pagination | undefined,
  filtered: Sample | undefined,
): { pagination?: Pagination; params: Params } {
  if (!found) return { params: {} };
  const { size_param: sizeParam, size, total } = found;
  const param = "param" in found ? found.param : undefined;
  const position = param === undefined || found.in ? undefined : query.placeOf(param);
  const sizing = sizeParam === undefined ? undefined : query.placeOf(sizeParam);
  const place = found.in ?? (position ?? sizing)?.in;
  const isSizeApart = sizeParam !== undefined && sizing?.in !== place;
  const page = filtered?.pages[0];
  const followsFilter = !page || (integerAt(page, total) ?? Infinity) < (integerAt(first, total) ?? 0);
  return {
    pagination: {
      ...found,
      ...position,
      size_param: isSizeApart ? undefined : sizing?.param,
      size: isSizeApart ? undefined : size,
      total: followsFilter ? found.total : undefined,
      in: place,
    },
    params: {
      ...(param && { [param]: undefined }),
      ...(sizeParam && { [sizeParam]: isSizeApart ? String(size) : undefined }),
    },
  };
}
