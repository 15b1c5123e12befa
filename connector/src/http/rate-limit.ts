// What a response says about when to ask again.
import { TransientFault } from "./errors.ts";
import type { ApiResponse } from "./types.ts";

type Headers = ApiResponse["headers"];

const REMAINING_HEADERS = ["x-ratelimit-remaining", "ratelimit-remaining", "x-rate-limit-remaining"];
const RESET_HEADERS = ["x-ratelimit-reset-after", "x-ratelimit-reset", "ratelimit-reset", "x-rate-limit-reset"];
const RATE_LIMIT_WORDS =
  /rate.?limit.{0,20}(exceeded|reached)|(exceeded|hit).{0,30}rate.?limit|request_limit_exceeded|too many requests|rate.?limited/i;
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

/** The oldest form of an HTTP date names no zone, and means GMT (RFC 9110, section 5.6.7). */
export function parseDate(text: string): number {
  return /\d\d:\d\d/.test(text) ? Date.parse(/(z|gmt|utc|[+-]\d\d:?\d\d)$/i.test(text) ? text : `${text}Z`) : NaN;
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

export function readQuota(headers: Headers): Quota | undefined {
  const combined = headers.ratelimit ?? "";
  const remaining = firstOf(headers, REMAINING_HEADERS) ?? /\b(?:r|remaining)=(\d+)/.exec(combined)?.[1];
  if (remaining === undefined || !NUMBER.test(remaining)) return undefined;
  const reset = firstOf(headers, RESET_HEADERS) ?? /\b(?:t|reset)=(\d+)/.exec(combined)?.[1];
  return { remaining: Math.floor(Number(remaining)), resetInMs: msUntil(reset, headers) };
}

export function isRateLimit({ status, headers, body }: ApiResponse): boolean {
  if (status !== 403) return status === 429;
  if (headers["retry-after"] !== undefined || readQuota(headers)?.remaining === 0) return true;
  return RATE_LIMIT_WORDS.test(body.toString("utf8", 0, 2048));
}

export function isTransient(response: ApiResponse): boolean {
  const { status } = response;
  return status >= 500 || status === 408 || status === 425 || isRateLimit(response);
}

/** The fault for a response that is to be retried, with any wait that it asks for. */
export function faultOf(response: ApiResponse, reason: string): TransientFault {
  const { status, headers } = response;
  const rateLimited = isRateLimit(response);
  // While requests remain, the reset time belongs to a limit other than the one that was hit.
  const resetApplies = rateLimited && !readQuota(headers)?.remaining;
  const resetInMs = readQuota(headers)?.resetInMs ?? msUntil(firstOf(headers, RESET_HEADERS), headers);
  const waitMs = msUntil(headers["retry-after"], headers) ?? (resetApplies ? resetInMs : undefined);
  return new TransientFault(reason, { status, rateLimited, waitMs });
}
