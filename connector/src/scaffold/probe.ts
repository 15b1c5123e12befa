// Turns a live endpoint into a stream. It finds the rows and their paging first, then the key and the cursor, then the
// filter and sort that make a sync cheap, and last the fields that flicker.
import { OptionError } from "../authoring/option-error.ts";
import { jsonOfForm } from "../config/body.ts";
import type { ApiRequest } from "../config/request.ts";
import type { StreamConfig } from "../config/settings.ts";
import type { ReadContext } from "../engine/events.ts";
import { unreadEnds } from "./bounds.ts";
import { chooseCursor, type CursorChoice } from "./cursor.ts";
import { chooseDeletes } from "./deletes.ts";
import type { Address } from "./endpoint.ts";
import { findExtent } from "./extent.ts";
import { findFeed, type Feed } from "./feed.ts";
import { CURSOR } from "./filter-guesses.ts";
import { findFlicker } from "./flicker.ts";
import { findIncremental, type IncrementalChoice } from "./incremental.ts";
import { chooseKey } from "./key.ts";
import { openEndpoint } from "./opening.ts";
import type { SampleRow } from "./page.ts";
import { describePaging, placed, type Paging } from "./paging.ts";
import { Prober } from "./prober.ts";
import { isInPath, Query } from "./query.ts";
import { findingOf, type Report } from "./result.ts";
import { findRoute } from "./route.ts";
import { walk, type Listing } from "./walk.ts";

export interface Overrides {
  records?: string;
  primaryKey?: string[];
  cursor?: string;
  /** The parameter that turns the page, or `none` for a list that is known to be whole. */
  pageParam?: string;
  /** `reconcile`, `none`, or the location of a field that marks a deleted row. */
  deletes?: string;
}

export interface Probed extends Report {
  /** The stream as it was written, with what probing found. */
  stream: StreamConfig;
  rows: SampleRow[];
  requests: number;
}

/** Two turns of the page show paging and order at work. */
const SAMPLE_PAGES = 3;
/** A delta link shows only on the last page. */
const DELTA_PAGES = 10;
/** More rows than this say nothing new about a key or a cursor. */
const SAMPLE_ROWS = 1500;

/** Points out where the request, as the config will have it, may select other rows than the user wants. */
function doubtRequest({ endpoint, sample: { rows }, report }: Listing, dropped: string[]): void {
  const { query } = endpoint.address;
  // Many trackers list only open items unless told otherwise, and a row that is closed then just stops coming.
  const isOpenOnly = (field: string): boolean =>
    rows.length > 0 && query.get(field) === undefined && rows.every((row) => /^open(ed)?$/.test(row.text(field) ?? ""));
  const hidden = (field: string): string =>
    `Whether closed rows are hidden: every ${field} is open. If so, add ${field}=all, or the like, to the URL.`;
  const fixed = (name: string): string =>
    `How to move ${name} with the clock. It stays fixed, so later rows may never arrive. Raise it, or write a template such as {{now|dd/MM/yyyy}} in its place.`;
  const widened = (name: string): string =>
    `Whether ${name} was meant to leave rows out. Its value was dropped, so that the first sync reads every row.`;
  const states = ["state", "status"].filter(isOpenOnly);
  report.unknowns.push(...states.map(hidden), ...unreadEnds(query).map(fixed), ...dropped.map(widened));
}

async function findListing(
  prober: Prober,
  address: Address,
  key: string | undefined,
): Promise<Listing & { rewound: string[] }> {
  const { query, pageParam, isSaidWhole } = address;
  const { endpoint, finding, rewound } = await openEndpoint(prober, address);
  const { first } = endpoint;
  const route = await findRoute(endpoint, key ?? endpoint.identity);
  const mayPageInUrl = query.takesParamsInBody && !query.isGraphQl && first.rows.length > 1 && !isSaidWhole;
  if (!route.paginator && route.sizeParam === undefined && mayPageInUrl) {
    const inUrl = await findListing(prober, { ...address, query: query.withNewParamsInUrl() }, key);
    if (inUrl.route.paginator) return inUrl;
  }
  if (pageParam !== undefined && !route.paginator) {
    throw new OptionError(
      "--page-param",
      `--page-param ${pageParam} gave no other rows as a page number, an offset, a token or the last row's key. Check its name.`,
    );
  }
  const pages = query.address.endsWith("/delta") ? DELTA_PAGES : SAMPLE_PAGES;
  const walked = first.isList ? await walk(endpoint, route, pages, (rows) => rows.length >= SAMPLE_ROWS) : undefined;
  const sample = walked ?? { pages: [first], rows: first.rows, isWhole: true };
  return { endpoint, route, sample, rewound, report: { findings: [finding], unknowns: [] } };
}

function following({ report }: Listing, { from, param }: Feed, { finding }: CursorChoice): IncrementalChoice {
  const why = `The server hands it out with its last rows, and ${param ? "sending it back" : "following it"} gave no unchanged row.`;
  report.findings.push(findingOf("cursor", from, why, [finding.value, ...finding.alternatives]));
  return { incremental: { type: "token", from }, params: param === undefined ? {} : { [param]: CURSOR } };
}

/** Fails if the one page that can be read is not all of the list. Says whether it is known to be. */
async function isShownWhole(listing: Listing, { cursor, rivals }: CursorChoice, paging: Paging): Promise<boolean> {
  const extent = await findExtent(listing, "field" in cursor ? [cursor, ...rivals] : rivals);
  if (extent === "whole" || (extent === undefined && !paging.looksFull)) return extent === "whole";
  const sign = extent === "cut" ? "though the server has others" : "which looks like a full page";
  throw new OptionError(
    "--page-param",
    `The URL gives ${listing.sample.rows.length} rows, ${sign}, and no usual parameter turns the page. ` +
      'Give --page-param with the name from the API\'s docs, or with "none" if these are all the rows that you want.',
  );
}

/** A pasted range's end gives way to `template`, so that later rows arrive. */
function withEnd({ endpoint, report }: Listing, query: Query, template: string | undefined): Query {
  const { end } = endpoint.address;
  const value = query.get(end?.name ?? "") ?? "";
  const at = value.lastIndexOf(end?.time ?? "");
  if (!end || at < 0) return query;
  report.unknowns.push(
    template
      ? `Whether the end in ${isInPath(end.name) ? "the path" : end.name} was meant to leave later rows out. It now follows the clock, so that they arrive.`
      : `How to get rows after ${end.time}: the server refuses a later end.`,
  );
  return template
    ? query.with({ [end.name]: value.slice(0, at) + template + value.slice(at + end.time.length) })
    : query;
}

/** `request` is the first of the stream `written`, with its references and templates filled in. */
export async function probeStream(
  context: ReadContext,
  written: StreamConfig,
  request: ApiRequest,
  given: Overrides,
  resource = written.name,
): Promise<Probed> {
  const stream = context.settings.streams.find(({ name }) => name === written.name)!;
  const prober = new Prober(context, stream, request);
  const asWritten = Query.of(written.path, written.body);
  // A form is edited as the JSON object of its fields, which is also how a config writes it.
  const sentBody = written.body_format === "form" ? jsonOfForm(request.body ?? "") : request.body;
  const isSaidWhole = given.pageParam === "none";
  const drafted: { param?: string; size_param?: string } = written.pagination ?? {};
  const asked = {
    query: Query.of(request.url, sentBody, asWritten),
    records: given.records,
    resource,
    pageParam: isSaidWhole ? undefined : given.pageParam,
    isSaidWhole,
    declared: [drafted.param ?? [], drafted.size_param ?? []].flat(),
    bounds: [],
  };
  const listing = await findListing(prober, asked, given.primaryKey?.[0]);
  const { endpoint, sample, report, rewound } = listing;
  const { address } = endpoint;

  const key = await chooseKey(listing, given.primaryKey);
  const cursor = chooseCursor(listing, key, given.cursor);
  const paging = await describePaging(listing);
  const feed = given.cursor === undefined && key.length > 0 ? await findFeed(listing) : undefined;
  const choice = feed ? following(listing, feed, cursor) : await findIncremental(listing, cursor, key);
  const isInDoubt = paging.isInDoubt && choice.max_results === undefined;
  const isWhole = isInDoubt && (await isShownWhole(listing, cursor, paging));
  const isSettled = (isWhole && paging.maxResults === undefined) || choice.max_results !== undefined;
  // Rows that may be missing matter most, so this doubt comes first.
  if (paging.doubt && !isSettled) report.unknowns.unshift(paging.doubt);
  const updated = "field" in cursor.cursor && !cursor.missesEdits ? cursor.cursor.field : undefined;
  const flickering = await findFlicker(listing, key, updated);
  const found = { primary_key: key.length > 0 ? key : undefined, incremental: choice.incremental };
  const deletes = chooseDeletes(listing, found, feed?.deleted, given.deletes);

  const { pagination, params } = placed(endpoint, paging.pagination, choice.filter?.result);
  const query = withEnd(listing, address.query.with(params).with(choice.params), choice.end);
  const dropped = rewound.filter((name) => !Object.hasOwn(params, name));
  doubtRequest(listing, dropped);
  const { url, body = written.body } = query.asWritten(asWritten, context.settings.baseUrl);
  const ignored = flickering.map((name) => ({ name, action: "ignore_changes" as const }));
  const fields = [...(written.fields ?? []), ...ignored];
  return {
    stream: {
      ...written,
      path: url || "/",
      body,
      format: prober.format === "json" ? undefined : prober.format,
      records: address.records,
      ...found,
      pagination,
      deletes,
      response_rules: paging.rules,
      max_results: choice.max_results ?? paging.maxResults,
      fields: fields.length > 0 ? fields : undefined,
    },
    rows: sample.rows,
    ...report,
    requests: prober.requests,
  };
}
