// The proof by stillness: if nothing moved while a stretch was read, no row slipped through its seams.
import type { Trace } from "../pages/page.ts";
import { placeAfter } from "../pages/paginator.ts";
import type { Closing } from "./closing.ts";
import type { Step } from "./stretch.ts";
import type { Reading } from "./reading.ts";

/**
 * Opaque tokens cannot be watched from ahead, and reading every page again would double the cost of a long list. So its
 * first pages are all read again, and of the others a share that keeps a read within 5% or 10% of a plain client's.
 */
const SPOT_CHECKS = { withTotal: { allUpTo: 10, share: 0.03 }, without: { allUpTo: 20, share: 0.07 } };
/** A few pages are enough to tell a shift from rows that always come twice. */
const MOST_REPEATS_CHECKED = 2;

export interface Checks {
  /** The pages that must read the same as before. */
  pages: Trace[];
  /** Some seam is vouched for only by a witness or a total, which an insert that cancels a delete would fool. */
  needsClosing: boolean;
}

/** A total is evidence only if it counts the very rows that are walked, which the end of a list shows. */
function hasTellingTotal({ stretch, query }: Reading): boolean {
  const { page } = stretch.steps.findLast((step) => step.page.count > 0) ?? stretch.last!;
  if (page.total === undefined || query.source.facts.total === "unreliable") return false;
  const { offset } = placeAfter(page);
  return stretch.last!.page.end ? page.total === offset : page.total >= offset;
}

function mayMissEdits({ scout, trend }: Reading): boolean {
  return scout.mayMissEdits && trend.cursors.rises;
}

/** About so many of the items, evenly spaced, and at least the first. */
export function spread<T>(items: T[], count: number): T[] {
  const gap = items.length / Math.min(items.length, Math.max(1, Math.floor(count)));
  return items.filter((_, index) => index % gap < 1);
}

/** What it would take to show that the present stretch has held still. */
export function checksFor(reading: Reading): Checks {
  const { stretch, scout, query, trend } = reading;
  const { canSeek, scale } = query.source;
  const all = stretch.withOrigin;
  const seams = all.slice(1).map((after, index): [Step, Step] => [all[index]!, after]);
  const open = seams.filter(([, after]) => after.isOpen);
  // A page that reads the same before and after the next one was read proves the seam between them.
  const unwatched = open.filter(([before, after]) => !before.isWatched || !after.isWatched);
  const hasTotal = hasTellingTotal(reading);
  const { allUpTo, share } = hasTotal ? SPOT_CHECKS.withTotal : SPOT_CHECKS.without;
  const isUnguarded = scale !== undefined && !canSeek && !hasTotal;
  const { place, total = 0, end } = stretch.last!.page;
  const isPart = reading.plan.isPart?.() === true;
  const isLong = isPart || place.index > allUpTo || (!end && total > (allUpTo + 1) * query.source.facts.pageSize);
  const isSampled = ([before, after]: [Step, Step]): boolean =>
    !after.isPositional && !isUnguarded && isLong && before.page.count > 0;
  const sampled = unwatched.filter(isSampled);
  // Where a total has been seen to follow the filter, it shows any delete, and the closing request any other write.
  const isTotalEnough = isPart && hasTotal && scale?.settings.type === "timestamp";
  // A list of middling length gets as many checks as the longest that is read twice, but not again from a look.
  const isWholeList = end !== undefined && all[0]!.page.place.index === 0 && !reading.plan.isLook;
  const samples = isTotalEnough ? [] : spread(sampled, Math.max(sampled.length * share, isWholeList ? allUpTo : 0));
  const checked = [...unwatched.filter((seam) => !isSampled(seam)), ...samples];
  const repeating = seams
    .filter(([, after]) => after.unexplained > 0)
    .slice(0, MOST_REPEATS_CHECKED)
    .flat();
  // An empty page in the middle of a list may have been a passing fault rather than a run of hidden rows.
  const emptied = open.filter(([before, { page }]) => before.page.count > 0 && page.count === 0 && !page.end);
  const doubted = [...repeating, ...emptied.slice(0, MOST_REPEATS_CHECKED).map(([, after]) => after)];
  const pages = new Set([...checked.map(([before]) => before), ...doubted].map(({ page }) => page));
  const isWatched = unwatched.length < open.length;
  if (isWatched && scout.witnesses[0]) pages.add(scout.witnesses[0]);
  // New rows push an old one past the witness as a delete pulls one in, unless they land behind it.
  const mayCancel = isWatched && !trend.growsAtEnd && !hasTotal;
  if (mayCancel && trend.growsAtFront && reading.first) pages.add(reading.first);
  const isLast = stretch.last!.page.end !== undefined;
  const needsClosing =
    sampled.length > 0 || (isWatched && (isLast || mayMissEdits(reading) || (mayCancel && !trend.growsAtFront)));
  return { pages: [...pages], needsClosing };
}

/** The same, but every page is read again if a closing request is needed and the server has no filter to answer it. */
export function checksToProve(reading: Reading): Checks {
  const { stretch, query } = reading;
  const { canSeek, scale } = query.source;
  const checks = checksFor(reading);
  const canAsk = canSeek && (stretch.last!.page.end !== undefined || scale?.settings.type === "timestamp");
  if (!checks.needsClosing || canAsk || isClosed(reading, undefined)) return checks;
  return { pages: stretch.withOrigin.map(({ page }) => page), needsClosing: false };
}

/** Without a filter that answers, a list whose new rows could land anywhere must be read twice, unless a total held. */
export function isClosed(reading: Reading, closing: Closing | undefined): boolean {
  const { trend, query } = reading;
  // Old rows lie behind every query that stops at a cap.
  const { facts, stream } = query.source;
  const isCapped = trend.cursors.rises && reading.rowCount === (stream.maxResults ?? facts.cap);
  if (closing?.unseen.some(({ isWrite, mayBeWrite }) => isWrite || mayBeWrite || !isCapped)) return false;
  if (mayMissEdits(reading)) return closing?.isWhole === true;
  const hasNoFloor = query.source.scale === undefined;
  return closing?.isWhole === true || hasNoFloor || trend.growsAtEnd || trend.growsAtFront || hasTellingTotal(reading);
}
