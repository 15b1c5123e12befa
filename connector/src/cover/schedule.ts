// Covers one list, that of a stream or of one parent, with as many queries as it takes: one for each window, and a
// narrower one wherever a query gives out.
import { queryFor, type Range, type Scope } from "../pages/query.ts";
import { ENDS, OmittedList } from "../pages/page.ts";
import { higher, type Cursor } from "../progress/cursor.ts";
import { coverQuery } from "./cover.ts";
import type { Bookmark, Coverage, Plan, Rows, Verdict } from "./coverage.ts";
import { HIDING_FILTER, HIDING_REMEDY, hidingFilter } from "./failures.ts";
import { widestStart } from "./filter.ts";
import { inOrder } from "./in-order.ts";
import { CHANGED, SAME, Sightings } from "./sightings.ts";
import { coverInParts } from "./split.ts";
import { hasWindows, middleOf, spanOf, windowsOf } from "./windows.ts";

const MOST_RESTARTS_IN_PLACE = 2;

/** For a query that gave out. What it had walked is proven before another takes over. */
const NARROWED: Verdict = {
  isProven: true,
  isStill: false,
  isLonePage: false,
  isAtomic: false,
  isNarrowed: true,
  end: "bound",
};
const NO_QUERY: Verdict = { ...NARROWED, isStill: true, isLonePage: true };

function both(a: Verdict | undefined, b: Verdict): Verdict {
  if (!a) return b;
  const [isProven, isStill] = [a.isProven && b.isProven, a.isStill && b.isStill];
  return { isProven, isStill, isLonePage: false, isAtomic: false, isNarrowed: true, end: b.end };
}

/** A filter that hides rows is left as wide as it goes. */
function asked(scope: Scope, range: Range): Range {
  const { source } = scope;
  if (source.facts.filter !== "hiding") return range;
  if (source.expectsCap || hasWindows(source)) throw hidingFilter(source.stream);
  source.warnOnce("filter", `${HIDING_FILTER}, so every row is fetched, and filtered here. ${HIDING_REMEDY}`);
  return { from: widestStart(scope) };
}

async function* coverRange(scope: Scope, whole: Range, plan: Plan, mark?: Bookmark): AsyncGenerator<Coverage, Verdict> {
  const { source } = scope;
  const { scale } = source;
  let verdict: Verdict | undefined;
  /** Stands if a query that took over shows that the rows were not in order after all. */
  let jumped: Error | undefined;
  for (let range = whole, bookmark = mark, restarts = 0; ; bookmark = undefined) {
    const outcome = yield* coverQuery(queryFor(scope, asked(scope, range)), plan, bookmark);
    const { stop, trend } = outcome;
    const { highest, cursors } = trend;
    if (jumped && cursors.hasFallen) throw jumped;
    if (!stop) return both(verdict, outcome.verdict);
    if (stop.why === "stale") {
      range = { ...range, from: higher(range.from, plan.floor) };
      if (!hasWindows(source) || range.to !== undefined) continue;
      // The present has moved on, so the last window may have become several.
      for (const window of windowsOf(source, range)) verdict = both(verdict, yield* coverRange(scope, window, plan));
      return verdict!;
    }
    const isFurther = (cursor: Cursor | undefined): boolean =>
      cursor !== undefined && (range.from === undefined || scale!.below(cursor) > scale!.below(range.from));
    // If the rows only looked sorted, the others that lie between the last few will show it.
    const from = [...trend.latest.slice(-Math.ceil(trend.rowCount / 2)), highest].find(isFurther);
    const middle = middleOf(source, range, trend);
    // Rows that were written during the read make the cursors rise in any order.
    const hasRisen = cursors.hasRisen && (!source.isTimed || source.clock.isOld(highest));
    if (source.canSeek && !cursors.hasFallen && from !== undefined && (hasRisen || source.order === "ascending")) {
      [range, verdict, restarts, jumped] = [{ ...range, from }, NARROWED, 0, stop.failure];
    } else if (middle !== undefined) {
      source.requests.plain += 1;
      if (highest === undefined && spanOf(source, range) < source.refusedSpanMs)
        source.refusedSpanMs = spanOf(source, range);
      verdict = both(verdict ?? NARROWED, yield* coverHalf(scope, { from: range.from, to: middle }, plan));
      range = { from: middle, to: range.to };
      if (spanOf(source, range) >= source.refusedSpanMs) return both(verdict, yield* coverHalf(scope, range, plan));
      restarts = 0;
    } else if (stop.mayPass && scope.token === undefined && ++restarts <= MOST_RESTARTS_IN_PLACE) continue;
    else throw stop.failure;
    const where = scale!.toText(range.from!);
    source.connection.reporter.log("DEBUG", `${stop.message.split(". ")[0]}. Asking again from ${where}.`);
  }
}

/** A span as long as one that the server has refused outright is halved again without asking. */
async function* coverHalf(scope: Scope, range: Range, plan: Plan): AsyncGenerator<Coverage, Verdict> {
  const { source } = scope;
  const middle = spanOf(source, range) >= source.refusedSpanMs ? middleOf(source, range) : undefined;
  if (middle === undefined) return yield* coverRange(scope, range, plan);
  const lower = yield* coverHalf(scope, { from: range.from, to: middle }, plan);
  return both(lower, yield* coverHalf(scope, { from: middle, to: range.to }, plan));
}

function* rangesOf(
  { source }: Scope,
  { floor, until, bookmark }: Plan,
  to: Range["to"],
): Generator<[Range, Bookmark?]> {
  const begun = bookmark?.proven || bookmark?.reached ? bookmark : undefined;
  if (begun) yield [begun.range, begun];
  if (begun && begun.range.to === undefined) return;
  const from = begun ? begun.range.to : higher(bookmark?.range.from, floor);
  for (const range of windowsOf(source, { from, to })) {
    yield [range];
    if (range.to! > until!) return;
  }
}

async function* coverWindows(scope: Scope, plan: Plan, to: Range["to"]): AsyncGenerator<Coverage, Verdict | undefined> {
  const { source } = scope;
  const ranges = rangesOf(scope, plan, to);
  let verdict: Verdict | undefined;
  if (!hasWindows(source)) {
    const maySplit =
      plan.owesProof !== undefined && !plan.isLook && !source.stream.parent && source.order === "ascending";
    for (const [range, bookmark] of ranges)
      verdict = both(
        verdict,
        yield* maySplit && !bookmark
          ? coverInParts(scope, range, plan, coverRange)
          : coverRange(scope, range, plan, bookmark),
      );
    return verdict;
  }
  // A window runs ahead of the rows that are delivered, so it cannot know whether its proof will matter.
  const ahead = { ...plan, hasNews: () => true, owesProof: plan.owesProof && (() => true) };
  // The first window shows the server's clock and tests its filter. Under a quota, rows fetched ahead could be wasted.
  const width = (): number => (!verdict || plan.isSample || plan.stretchPages !== undefined ? 1 : Infinity);
  const windows = inOrder(
    ranges,
    ([range, bookmark], signal) => coverRange({ ...scope, signal }, range, ahead, bookmark),
    scope,
    width,
  );
  for await (const [[range], events] of windows) {
    verdict = both(verdict, yield* events);
    if (range.to !== undefined && verdict.isProven)
      yield { kind: "progress", isCovered: true, bookmark: { range: { from: range.to } } };
  }
  return verdict;
}

/** Queries that take over from one another overlap a little. Returns the rows with that overlap marked as repeats. */
function withOverlap(rows: Rows, earlier: Sightings): Rows {
  const { identity } = rows.query.source;
  const likeness = identity.isKeyed || identity.isDated ? earlier.compare(rows.page, false) : undefined;
  if (!likeness) return rows;
  const least = identity.isDated || rows.query.source.facts.flickers ? CHANGED : SAME;
  return {
    ...rows,
    repeats: new Set([...(rows.repeats ?? []), ...[...likeness.keys()].filter((index) => likeness[index]! >= least)]),
  };
}

/** Yields the rows from the plan's floor to the present, or to `to`, and ends with a verdict on all of them. */
export async function* coverList(scope: Scope, plan: Plan, to?: Range["to"]): AsyncGenerator<Coverage> {
  const { source } = scope;
  const events = coverWindows(scope, plan, to);
  let current: Sightings | undefined;
  let earlier: Sightings | undefined;
  try {
    for (let next = await events.next(); ; next = await events.next()) {
      if (next.done) {
        if (source.unmatched && !source.facts.hasMatched)
          throw new OmittedList("config_error", `Stream "${source.stream.name}": ${source.unmatched}.`);
        const verdict = next.value ?? NO_QUERY;
        source.connection.reporter.pagingStopped(source.stream.name, ENDS[verdict.end]);
        return yield { kind: "end", ...verdict };
      }
      const event = next.value;
      if (event.kind === "rows" && event.sightings !== current) {
        if (current) (earlier ??= new Sightings()).absorb(current);
        current = event.sightings;
      }
      yield event.kind === "rows" && earlier ? withOverlap(event, earlier) : event;
    }
  } finally {
    await events.return(undefined);
  }
}
