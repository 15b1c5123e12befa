// The errors of a list that cannot be read to its end. Each names the setting that would mend it.
import { legsOf } from "../config/location.ts";
import type { Stream } from "../config/settings.ts";
import { ConnectorError, streamError } from "../errors.ts";
import { HttpStatusError } from "../http/errors.ts";

const NARROWING =
  "Highwater can ask for the rest if the request filters by {{cursor}}, and either sorts by it in ascending order " +
  "or filters by {{cursor_end}} too, as long as fewer rows than the cap share one cursor value.";

export const HIDING_FILTER = "asked from a row's own cursor, the server leaves that row out";
export const HIDING_REMEDY =
  'Check "incremental.format" and "timezone", and that the filter applies to "incremental.field".';

export function hidingFilter({ name }: Stream): ConnectorError {
  return streamError("config_error", name, `${HIDING_FILTER}, so rows would be missed. ${HIDING_REMEDY}`);
}

export function capReached({ name, maxResults }: Stream): ConnectorError {
  return streamError("config_error", name, `the query reached "max_results" (${maxResults}). ${NARROWING}`);
}

/** `evidence` completes "the pages ran out after so many rows, but ...". */
export function capFound({ name }: Stream, rowCount: number, evidence: string): ConnectorError {
  const remedy = 'If the API caps a query, set "max_results" to that cap; if not, set it above the number of rows.';
  return streamError(
    "config_error",
    name,
    `the pages ran out after ${rowCount} rows, but ${evidence}. ${remedy} ${NARROWING}`,
  );
}

export class RestartAsked extends ConnectorError {}

export function restartAsked({ name }: Stream): RestartAsked {
  const problem = 'a response rule asks to "restart", and restarting gets no further.';
  return new RestartAsked("transient_error", `Stream "${name}": ${problem} ${NARROWING}`);
}

export function lostScrollPage({ name }: Stream): ConnectorError {
  return streamError(
    "transient_error",
    name,
    "a page of a scroll was lost on its way, and a scroll gives no page twice.",
  );
}

export function refusedPage({ failureType, message, status }: HttpStatusError): HttpStatusError {
  const rule = JSON.stringify({ when: { status: [status] }, action: "end" });
  return new HttpStatusError(
    failureType,
    `${message} If that is how the API ends a list, add the response rule ${rule}.`,
    status,
  );
}

export function repeatsPages({ name, pagination }: Stream): ConnectorError {
  const setting =
    "param" in pagination ? `"pagination.param" ("${pagination.param ?? "{{page}}"}")` : '"pagination.from"';
  const remedy = `Check ${setting}, or set "pagination.done", "more" or "total" to what marks the last page.`;
  return streamError("config_error", name, `the API repeats pages, so paging would never end. ${remedy}`);
}

export function neverEnds({ name, records }: Stream): ConnectorError {
  const done = JSON.stringify({ field: `${legsOf(records ?? null).location ?? ""}[0]`, exists: false });
  const remedy = `Set "pagination.more" or "done" to what marks the last page. If that is an empty one, "done" is ${done}.`;
  return streamError("config_error", name, `one empty page leads to another, so paging would never end. ${remedy}`);
}

export function unstableOrder({ name }: Stream): ConnectorError {
  const problem = "rows that tie in the API's sort come in another order for each page, so some never come.";
  return streamError("config_error", name, `${problem} In "path" or "body", sort by a unique field too.`);
}

export function tooBusy({ name }: Stream): ConnectorError {
  const problem =
    "the list kept changing, so it could not be proven that no row slipped between two pages. The next sync reads that part again.";
  const remedy =
    'If this recurs, raise "pagination.size", or sort by a unique field that does not change, oldest first.';
  return streamError("transient_error", name, `${problem} ${remedy}`);
}
