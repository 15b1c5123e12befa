// Fetches one page of a query.
import { ConnectorError, streamError } from "../errors.ts";
import { ageMs, contentTimeMs } from "../http/clock.ts";
import { HttpStatusError } from "../http/errors.ts";
import type { ApiRequest, ApiResponse } from "../http/types.ts";
import type { Cursor } from "../progress/cursor.ts";
import { hashText, quickHash } from "../records/hash.ts";
import type { Row } from "../records/types.ts";
import { conditionalHeaders, validatorOf } from "./conditional.ts";
import { endingOf, nextIn } from "./ending.ts";
import { countOf, headingsOf } from "./groups.ts";
import { createJudge, type Judging } from "./judge.ts";
import { controlFor, hasRowsBehind, omitsByHabit, queriesWithRows } from "./omitted-list.ts";
import { emptyPage, OmittedList, signatureOf, SkipParent, type Page, type PageMemo, type Place } from "./page.ts";
import { requestAt } from "./paginator.ts";
import type { Query } from "./query.ts";
import { ResponseView, type Judged } from "./response.ts";
import { signOfTotal, totalIn, valuesAround } from "./signs.ts";
import type { Source } from "./source.ts";

export const OK = 200;
export const NO_CONTENT = 204;
const NOT_MODIFIED = 304;
const INTERNAL_SERVER_ERROR = 500;
export const BAD_PARAMETER = new Set([400, 422]);
const TURNED_AWAY = new Set([401, 403, 429, 503]);
const PAGING_HEADER = /^(link|x-(wp-)?total(-count)?|x-(per-)?page)$/;

export interface FetchOptions extends Judging {
  /** A 304 will do, if a memo of the page exists. */
  isConditional?: boolean;
  /** The server never offered this place, so an error is an answer, and not worth a retry. */
  isGuess?: boolean;
  /** An earlier answer to the request, which is returned if the same bytes come again. That spares scanning them. */
  earlier?: Page;
  /** Stands in for the plain client's request. */
  request?: ApiRequest;
  /** Its `requestId`, if that is known. */
  id?: number;
}

export function requestId({ url, body, headers }: ApiRequest): number {
  return hashText(JSON.stringify([url, body, headers]));
}

function identify(
  source: Source,
  rows: readonly Row[],
): Pick<Page, "cursors" | "keyHashes" | "marks" | "hashes" | "lowest" | "highest"> {
  const { identity } = source;
  const cursors: (Cursor | undefined)[] = [];
  const keyHashes = new Float64Array(rows.length);
  const marks = new Float64Array(rows.length);
  const hashes = new Float64Array(rows.length);
  let lowest: Cursor = Infinity;
  let highest: Cursor = -Infinity;
  for (let index = 0; index < rows.length; index++) {
    const row = rows[index]!;
    const cursor = identity.cursor(row);
    const keyHash = identity.keyHash(row);
    cursors.push(cursor);
    if (cursor! < lowest) lowest = cursor!;
    if (cursor! > highest) highest = cursor!;
    keyHashes[index] = keyHash;
    marks[index] =
      cursor === undefined ? keyHash : keyHash + (typeof cursor === "bigint" ? Number(cursor % 2n ** 50n) : cursor);
    hashes[index] = identity.isKeyed ? quickHash(row) : keyHash;
  }
  const undated = identity.isDated ? rows[cursors.indexOf(undefined)] : undefined;
  if (undated)
    source.warnOnce("undated", `${identity.cursorFault(undated)} Such rows are compared by hash on every sync.`);
  const dated = rows[cursors.findIndex((cursor) => cursor !== undefined)];
  if (dated) source.learn({ showsDates: identity.showsDate(dated) });
  const hasEnds = identity.isDated && !undated && rows.length > 0;
  return {
    cursors,
    keyHashes,
    marks,
    hashes,
    lowest: hasEnds ? lowest : undefined,
    highest: hasEnds ? highest : undefined,
  };
}

function totalOf(source: Source, { view, scanned }: Judged): number | undefined {
  if (scanned?.found !== "array" || source.stream.pagination.type === "none") return undefined;
  if (source.totalAt === undefined) {
    const found = signOfTotal(valuesAround(scanned.envelope(), view.response.headers));
    source.totalAt = found ?? (scanned.rows.length > 0 ? null : undefined);
  }
  return source.totalAt ? totalIn(view.text(source.totalAt)) : undefined;
}

function pageOf(query: Query, judged: Judged, base: Page): Page {
  const { source } = query;
  const { incremental } = source.stream;
  const { view, scanned, action } = judged;
  const { rows: raw = [], items = 0 } = scanned ?? {};
  const { rows, leftOut } = source.columns?.apply(raw, query.values) ?? { rows: raw };
  const count = countOf(source, { rows: raw, items });
  const identities = identify(source, rows);
  const total = totalOf(source, judged);
  return {
    ...base,
    ...identities,
    ...endingOf(query, judged, base.place, count, total),
    rows,
    leftOut,
    count,
    signature: signatureOf(identities.marks),
    headings: headingsOf(source, scanned),
    bytes: view.response.body.length,
    total,
    restarts: action === "restart",
    syncToken: incremental.type === "token" ? view.text(incremental.from) || undefined : undefined,
    validator: scanned && !action ? validatorOf(view.response) : undefined,
  };
}

function unchangedPage(source: Source, view: ResponseView, memo: PageMemo, base: Page): Page {
  // A validator speaks for the body, so a link in the headers of the 304 is the newer word.
  const next = (memo.end && memo.end !== "last" && memo.end !== "said" ? undefined : nextIn(source, view)) ?? memo.next;
  source.learn({ linksOn304: view.response.headers.link !== undefined });
  const { count, edges: marks, signature, validator } = memo;
  return { ...base, count, marks, signature, validator, memo, next, end: next ? undefined : memo.end };
}

/** Notes the server's time, and returns when it answered. */
function noteTime({ clock }: Source, response: ApiResponse): number {
  const { headers, durationMs } = response;
  const contentMs = contentTimeMs(response) || Date.now() - Math.floor(durationMs / 1000) * 1000 - ageMs(headers);
  const answeredMs = contentMs + ageMs(headers) + Math.floor(durationMs / 1000) * 1000;
  clock.note(contentMs, answeredMs);
  return answeredMs;
}

async function send(query: Query, place: Place, options: FetchOptions): Promise<Page> {
  const { source, signal, memos } = query;
  const { stream, connection } = source;
  const request = options.request ?? requestAt(query, place);
  const { earlier, id = requestId(request) } = options;
  // The config may send the cursor as If-Modified-Since itself, and a 304 then means that no row is newer.
  const asksIfModified = "if-modified-since" in request.headers;
  const memo = options.isConditional && !asksIfModified ? memos?.find(id) : undefined;
  const sent = memo ? { ...request, headers: { ...request.headers, ...conditionalHeaders(memo.validator) } } : request;
  const judge = createJudge(source, place, options);
  source.requests.all += 1;
  let isRepeated = false;
  const judged = await connection.client.send<Judged & { page?: Page }>(sent, {
    stream: stream.name,
    signal,
    isUrgent: query.isUrgent,
    isGuess: options.isGuess,
    // A request that was turned away has not been worked on.
    onRetry: (status) => void (isRepeated ||= status === undefined || !TURNED_AWAY.has(status)),
    judge(response) {
      const view = new ResponseView(response, source.readPage);
      if (response.status === NOT_MODIFIED && (memo || asksIfModified)) return { kind: "accept", value: { view } };
      if (response.status === OK && earlier?.rows[0]?.body.equals(response.body))
        return { kind: "accept", value: { view, page: earlier } };
      // A time may have been refused only because the server's clock has not reached it.
      if (source.sendsEnd && BAD_PARAMETER.has(response.status)) noteTime(source, response);
      const verdict = judge(view);
      const hasFailed = response.status >= 500 || (verdict.kind === "retry" && response.status < 300);
      if (options.isGuess && hasFailed) throw streamError("config_error", stream.name, "a guess failed.");
      return verdict;
    },
  });
  if (judged.page) return judged.page;
  const { view, action } = judged;
  const { status, headers, durationMs } = view.response;
  source.quickestMs = Math.min(source.quickestMs, durationMs);
  const hasPagingHeaders = Object.keys(headers).some((name) => PAGING_HEADER.test(name));
  const base = {
    ...emptyPage(place, noteTime(source, view.response)),
    request: id,
    url: request.url,
    durationMs,
    hasPagingHeaders,
    isRepeated,
  };
  if (status === NO_CONTENT && !action && place.index > 0)
    throw new HttpStatusError(
      "transient_error",
      `Stream "${stream.name}": a page came with no content (HTTP 204).`,
      status,
    );
  const page = memo && status === NOT_MODIFIED ? unchangedPage(source, view, memo, base) : pageOf(query, judged, base);
  source.learn({ pageSize: page.count });
  if (page.count > 0) queriesWithRows.set(source, query);
  return page;
}

export async function fetchPage(query: Query, place: Place, options: FetchOptions = {}): Promise<Page> {
  const { source } = query;
  const mayOmitByHabit = source.stream.parent !== undefined || controlFor(query) !== undefined;
  try {
    return await send(query, place, { ...options, mayOmitByHabit });
  } catch (error) {
    // Until some parent has shown rows, nothing can be compared. The pass comes back to such a parent.
    if (!(error instanceof OmittedList) || options.isOptional || !controlFor(query)) throw error;
  }
  if (source.facts.omitsEmptyList) {
    const hasNoneBehind = !(await hasRowsBehind(source, place, (at) => tryPage(query, at, { isGuess: true })));
    return send(query, place, { ...options, hasNoneBehind });
  }
  const ask = (other: Query, at: Place): Promise<Page> => send(other, at, { isGuess: true, isOptional: true });
  const meaning = query.token !== undefined && place.index === 0 && !source.stream.parent ? "idle" : "habit";
  const omission = (await omitsByHabit(query, place, ask)) ? meaning : undefined;
  return send(query, place, { ...options, hasNoneBehind: true, omission });
}

/** Whether the server will not answer a request as it stands, as opposed to having a passing fault. */
export function isRefusal(error: unknown): error is ConnectorError {
  if (!(error instanceof ConnectorError) || error instanceof SkipParent) return false;
  return error.failureType === "config_error" || (error instanceof HttpStatusError && error.status === NO_CONTENT);
}

/** The same, or a 500 that has outlasted the retries. An unusual request or an old token can break a server so. */
export function isUnwelcome(error: unknown): boolean {
  return isRefusal(error) || (error instanceof HttpStatusError && error.status === INTERNAL_SERVER_ERROR);
}

/** For a request that a plain client would not send. Its refusal must not fail the stream, so it gives `undefined`. */
export async function tryPage(query: Query, place: Place, options?: FetchOptions): Promise<Page | undefined> {
  try {
    const page = await fetchPage(query, place, { ...options, isOptional: true });
    return page.restarts ? undefined : page;
  } catch (error) {
    // A guess may fail in any way, but a spent quota would fail the next request too.
    const isBadGuess = options?.isGuess && error instanceof ConnectorError && !(error instanceof HttpStatusError);
    if (isUnwelcome(error) || isBadGuess) return undefined;
    throw error;
  }
}
