// What a response says about when to ask again.
import { ageMs, parseDate } from "./clock.ts";
import { TransientFault } from "./errors.ts";
import type { ApiResponse } from "./types.ts";

type Headers = ApiResponse["headers"];

const REMAINING_HEADERS = ["x-ratelimit-remaining", "ratelimit-remaining", "x-rate-limit-remaining"];
const RESET_HEADERS = ["x-ratelimit-reset-after", "x-ratelimit-reset", "ratelimit-reset", "x-rate-limit-reset"];
const RATE_LIMIT_WORDS =
  /rate.?limit.{0,20}(exceeded|reached)|(exceeded|hit).{0,30}rate.?limit|request_limit_exceeded|too many (requests|simultaneous|concurrent)|rate.?limited/i;
const BYTES_SEARCHED = 2048;
const NUMBER = /^\d+(\.\d+)?$/;
/** September 2001: no server asks for a wait of this many seconds. */
const EARLIEST_EPOCH_SECONDS = 1e9;

export interface Quota {
  remaining: number;
  resetInMs?: number;
}

function firstOf(headers: Headers, names: string[]): string | undefined {
  return names.map((name) => headers[name]).find((value) => value !== undefined);
}

/** `Date` has whole seconds only, so our own clock is the better one as long as the two agree. */
function serverNowMs(headers: Headers): number {
  const now = Date.now();
  const stated = parseDate(headers.date ?? "");
  return now < stated || now >= stated + 2000 ? stated : now;
}

/** Reads seconds to wait, an epoch in seconds or milliseconds, an HTTP date or an ISO time. */
function msUntil(text: string | undefined, headers: Headers): number | undefined {
  if (text === undefined) return undefined;
  let instantMs: number;
  if (NUMBER.test(text)) {
    const amount = Number(text);
    if (amount < EARLIEST_EPOCH_SECONDS) return amount * 1000;
    instantMs = amount < EARLIEST_EPOCH_SECONDS * 1000 ? amount * 1000 : amount;
  } else {
    instantMs = parseDate(text);
  }
  return Number.isNaN(instantMs) ? undefined : Math.max(0, instantMs - serverNowMs(headers));
}

export function retryAfterMs(headers: Headers): number | undefined {
  const inMs = headers["retry-after-ms"] ?? "";
  return msUntil(headers["retry-after"], headers) ?? (NUMBER.test(inMs) ? Number(inMs) : undefined);
}

/** Telegram and others state the wait in the body. */
function waitInBodyMs({ body, headers }: ApiResponse): number | undefined {
  return msUntil(/"retry_?after"\s*:\s*"?([\d.]+)/i.exec(body.toString("utf8", 0, BYTES_SEARCHED))?.[1], headers);
}

/** The IETF drafts write `limit=9, remaining=0, reset=5` up to the 7th, and then a list of `"name";r=0;t=5`. */
function policiesIn(field: string): { remaining?: string; reset?: string }[] {
  const unnamed = field.replace(/"[^"]*"/g, "");
  return (/\bremaining=/.test(unnamed) ? [unnamed] : unnamed.split(",")).map((policy) => ({
    remaining: /(?:^|[\s;,])(?:r|remaining)=(\d+)/.exec(policy)?.[1],
    reset: /(?:^|[\s;,])(?:t|reset)=(\d+)/.exec(policy)?.[1],
  }));
}

/** The tightest of the limits that the response names. */
export function readQuota(headers: Headers): Quota | undefined {
  // A cached response tells of another moment's quota, and perhaps another client's.
  if (ageMs(headers) > 0) return undefined;
  const separate = { remaining: firstOf(headers, REMAINING_HEADERS), reset: firstOf(headers, RESET_HEADERS) };
  return [separate, ...(headers.ratelimit ? policiesIn(headers.ratelimit) : [])]
    .filter(({ remaining = "" }) => NUMBER.test(remaining))
    .map(({ remaining, reset }) => ({ remaining: Math.floor(Number(remaining)), resetInMs: msUntil(reset, headers) }))
    .sort((a, b) => a.remaining - b.remaining || (b.resetInMs ?? 0) - (a.resetInMs ?? 0))[0];
}

export function isRateLimit({ status, headers, body }: ApiResponse): boolean {
  if (status !== 403) return status === 429;
  if (headers["retry-after"] !== undefined || readQuota(headers)?.remaining === 0) return true;
  return RATE_LIMIT_WORDS.test(body.toString("utf8", 0, BYTES_SEARCHED));
}

export function isTransient(response: ApiResponse): boolean {
  const { status, headers } = response;
  // Retry-After marks a 413 as temporary (RFC 9110, section 15.5.14).
  if (status === 413) return retryAfterMs(headers) !== undefined;
  return status >= 500 || status === 408 || status === 425 || isRateLimit(response);
}

/** The fault for a response that is to be retried, with any wait that it asks for. */
export function faultOf(response: ApiResponse, reason: string): TransientFault {
  const { status, headers } = response;
  const rateLimited = isRateLimit(response);
  // While requests remain, the reset time belongs to a limit other than the one that was hit.
  const resetApplies = rateLimited && !readQuota(headers)?.remaining;
  const resetInMs = readQuota(headers)?.resetInMs ?? msUntil(firstOf(headers, RESET_HEADERS), headers);
  const waitMs = retryAfterMs(headers) ?? (resetApplies ? (resetInMs ?? waitInBodyMs(response)) : undefined);
  return new TransientFault(reason, { status, rateLimited, waitMs });
}
