// A server may send rows from below the bound that it was given. If it ignores the filter, or rounds the bound down to a
// day, or reads it in an earlier zone, those rows are old. If it filters on another field, they have changed.
import { DAY_MS } from "../config/duration.ts";
import { looksLast } from "../pages/page-size.ts";
import type { Page } from "../pages/page.ts";
import { lowerBound, type Query } from "../pages/query.ts";
import { CLOCK_RESOLUTION_MS } from "../progress/clock.ts";
import { plus, type Cursor } from "../progress/cursor.ts";
import { firstDatedPage, ignoresFilter, MOST_ZONE_OFFSET_MS, pageBeyond } from "./filter.ts";

/** How much earlier a loose filter begins than it was asked to. */
export const MOST_LOOSENESS_MS = DAY_MS + MOST_ZONE_OFFSET_MS;

function hasRowBelow(page: Page | undefined, limit: Cursor): boolean {
  return page !== undefined && !(page.lowest! >= limit) && page.cursors.some((cursor) => cursor! < limit);
}

/** Whether the rows below the bound are known not to have changed since the last sync. */
async function isLoose(query: Query, seen: Page, bound: Cursor): Promise<boolean> {
  const { source } = query;
  const { scale, clock, stream } = source;
  if (scale?.settings.type !== "timestamp") return false;
  const sinceLastRead = clock.lastReadMs - scale.settings.lookbackMs;
  if (
    sinceLastRead > query.range.from! &&
    sinceLastRead < clock.startedMs &&
    !stream.parent &&
    query.range.to === undefined
  ) {
    const changed = await firstDatedPage(query, { from: sinceLastRead });
    if (changed && (changed.end !== undefined || looksLast(source, changed)) && !hasRowBelow(changed, bound))
      return true;
  }
  // No row has changed in the future, so a filter on any field would let none through.
  const soon = clock.nowMs + scale.slack;
  const isEarly = hasRowBelow(await firstDatedPage(query, { from: soon, to: soon }), clock.nowMs + CLOCK_RESOLUTION_MS);
  source.learn({ roundsBoundDown: isEarly && (await pageBeyond(query, seen))?.count === 0 });
  return source.facts.roundsBoundDown;
}

/** The bound that the server heeds, if it heeds one, whatever field it applies it to. */
export async function heededBound(query: Query, page: Page): Promise<Cursor | undefined> {
  const { source, range } = query;
  const sent = source.facts.filter === "ignored" ? undefined : lowerBound(source, range);
  if (sent === undefined || source.readsByTick) return sent;
  const loosest = plus(sent, -MOST_LOOSENESS_MS);
  const bound = source.facts.roundsBoundDown ? loosest : sent;
  if (!hasRowBelow(page, bound)) return bound;
  if (await source.once("ignored filter", () => ignoresFilter(query, page))) {
    source.learn({ filter: "ignored" });
    const remedy = 'Check the parameter\'s name in "path" or "body".';
    source.warnOnce("filter", `the server ignores {{cursor}}, so rows are filtered here. ${remedy}`);
    return undefined;
  }
  // The state remembers the rows that lie within this much of the floor.
  const { slack } = source.scale!;
  if (!hasRowBelow(page, plus(range.from!, -slack))) return bound;
  if (!hasRowBelow(page, loosest) && (await source.once("loose filter", () => isLoose(query, page, sent))))
    return loosest;
  if (hasRowBelow(page, plus(bound, -slack))) {
    const guess = 'so it may filter on another field than "incremental.field"';
    source.warnOnce("filter", `the server returned rows from before {{cursor}}, ${guess}. They are delivered.`);
  }
  return bound;
}
