// The config that a user would write for a simulated API.
import { EPOCH_MS } from "./clock.ts";
import { DAY, HOUR, MINUTE, type Scenario } from "./history.ts";
import { declaresCap, has, hasField, hasParentStream, limitsSpan } from "./quirks.ts";

export const STREAM = "items";
export const FLICKERING_FIELD = "signed_url";
export const LOOKBACK_MS = 5 * MINUTE;

/** What a user may change after an error. */
export interface Setup {
  scenario: Scenario;
  allowsMassDelete: boolean;
}

export function idBase(s: Scenario): bigint {
  return has(s, "huge-ids") ? 2n ** 63n : 0n;
}

export function localSkewMs(s: Scenario): number {
  return has(s, "clock-ahead", "dated-behind") ? 3 * HOUR : has(s, "clock-behind") ? -3 * HOUR : 0;
}

/** The most rows that one query gives. */
export function resultCap(s: Scenario): number {
  if (!declaresCap(s) && !has(s, "silent-cap")) return Infinity;
  return s.paginator === "none" ? 50 : 5 * s.pageSize;
}

/** The configured page size, if there is one. */
export function askedSize(s: Scenario): number | undefined {
  if (s.paginator === "none" || !s.sized) return undefined;
  const asksTooMuch = has(s, "size-capped", "size-ignored") || (has(s, "size-from-list") && s.salt % 3 === 0);
  return asksTooMuch ? 2 * s.pageSize + 1 : s.pageSize;
}

/** The time at which the oldest row was made. */
export function oldestMs(s: Scenario): number {
  return EPOCH_MS - s.rows * s.spacingMs - (has(s, "huge-tie") ? 60 * DAY : 0);
}

/** The configured `start`, which lies just below every row. */
export function startOf(s: Scenario): number | undefined {
  if (!s.start) return undefined;
  const unitMs = has(s, "date-cursor") ? DAY : HOUR;
  return s.cursor === "id" ? 1 : (Math.floor(oldestMs(s) / unitMs) - 1) * unitMs;
}

/** The longest span of one request: whole days, so that the first rows take about three. */
export function windowMs(s: Scenario): number {
  return limitsSpan(s)
    ? Math.max(has(s, "date-cursor") ? 4 : 1, Math.ceil((EPOCH_MS - oldestMs(s)) / 3 / DAY)) * DAY
    : Infinity;
}

export function declaredOrder(s: Scenario): string {
  if (!has(s, "wrong-order"))
    return !s.declaresOrder ? "unknown" : s.order === "cursor-asc" ? "ascending" : "descending";
  // Newest-created-first is never passed off as newest-edited-first: no reader that stops early could tell them apart.
  if (s.order === "cursor-desc" || s.order === "id-desc") return "ascending";
  return s.order === "cursor-asc" || s.salt % 2 === 0 ? "descending" : "ascending";
}

function incremental(s: Scenario): object {
  if (s.cursor === "snapshot" || s.cursor === "none") return { type: s.cursor };
  if (s.cursor === "token") return { type: "token", from: "sync_token" };
  const order = declaredOrder(s);
  if (s.cursor === "id") {
    return { type: "id", field: "id", order, lookback: s.idLookback, ...(s.start && { start: `${idBase(s) + 1n}` }) };
  }
  return {
    type: "timestamp",
    format: has(s, "date-cursor") ? "yyyy-MM-dd" : s.format === "minutes" ? "yyyy-MM-dd HH:mm" : s.format,
    ...(hasField(s) && { field: "updated_at", order }),
    ...(s.start && { start: new Date(startOf(s)!).toISOString() }),
    ...(limitsSpan(s) && { window: `${windowMs(s) / DAY}d` }),
  };
}

function pagination(s: Scenario): object {
  const size = askedSize(s);
  const sizing = size !== undefined && { size_param: "limit", size };
  if (has(s, "auto-paging")) return { type: "auto", ...sizing };
  return {
    type: s.paginator.endsWith("-link") ? "link" : s.paginator,
    ...(s.paginator.endsWith("token") && { type: "token", from: "next", param: "cursor" }),
    ...sizing,
    ...(s.total && { total: s.envelope ? "total" : "header:X-Total-Count" }),
    ...(s.more && { more: "has_more" }),
  };
}

function parents(s: Scenario): object {
  return {
    name: "parents",
    path: "/parents",
    primary_key: ["id"],
    incremental: { type: "timestamp", field: "updated_at" },
    ...(has(s, "expiring-parent-token") && { pagination: { type: "token", from: "header:X-Next", param: "cursor" } }),
  };
}

export function configFor({ scenario: s, allowsMassDelete }: Setup, baseUrl: string): object {
  const query = s.filter === "none" ? "" : `?since={{cursor}}${s.cursorEnd ? "&until={{cursor_end}}" : ""}`;
  const deletes = {
    none: { type: "none" },
    marker: { type: "marker", when: { field: "deleted", equals: "true" } },
    reconcile: { type: "reconcile", every: s.reconcileEvery, allow_mass_delete: allowsMassDelete },
  }[s.deletes];
  const items = {
    name: STREAM,
    path: `${s.parent === "none" ? "" : "/parents/{{parent.id}}"}/items${query}`,
    ...(!has(s, "keyless") && { primary_key: ["id"] }),
    incremental: incremental(s),
    pagination: pagination(s),
    deletes,
    ...(s.envelope && { records: has(s, "edges") ? "data.*.node" : has(s, "groups") ? "data.*.members" : "data" }),
    ...(declaresCap(s) && { max_results: resultCap(s) }),
    ...(has(s, "ignore-changes") && { fields: [{ name: FLICKERING_FIELD, action: "ignore_changes" }] }),
    ...(s.parent !== "none" && {
      parent: hasParentStream(s)
        ? { stream: "parents", only_changed: s.parent === "changed" }
        : { values: ["1", "2", "3"] },
      response_rules: [{ when: { status: [404] }, action: "skip_parent" }],
    }),
  };
  return {
    base_url: baseUrl,
    limits: { concurrency: s.concurrency, ...(has(s, "quota-interrupts") && { max_wait: "1m" }) },
    streams: hasParentStream(s) ? [parents(s), items] : [items],
  };
}
