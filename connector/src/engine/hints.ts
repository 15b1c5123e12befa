// What a state remembers of the server. All of it can be found out again, so it only saves requests.
import { hasTestedFilter } from "../cover/filter.ts";
import { PageMemos } from "../pages/conditional.ts";
import { NO_FACTS, type ServerFacts } from "../pages/facts.ts";
import { askedSize } from "../pages/page-size.ts";
import type { Source } from "../pages/source.ts";
import { holdsKeys } from "./columns.ts";
import type { Track } from "./positions.ts";
import type { StreamState } from "./state.ts";

/** The other facts are cheap to find out again, or may have been mended since. */
const LASTING_FACTS = [
  "pageSize",
  "longestQuery",
  "cap",
  "total",
  "pagingWorks",
  "hidesRows",
  "roundsBoundDown",
  "omitsEmptyList",
  "writesEmptyList",
  "hasMatched",
  "pagesRows",
  "showsDates",
  "linksOn304",
  "syncTokenMarksRows",
] as const;

/** Tells a new source what earlier syncs have found out. */
export function recall(source: Source, { hints, refutedOrder }: StreamState): void {
  const { stream, scale, clock } = source;
  const { facts = {}, verifiedOrder, lastReadMs } = hints ?? {};
  clock.lastReadMs = lastReadMs ?? -Infinity;
  source.learn({ ...facts, pageSize: Math.min(Number(facts.pageSize) || 0, askedSize(stream)?.size ?? Infinity) });
  if (!scale) return;
  source.learn({
    order: refutedOrder === scale.order ? "refuted" : verifiedOrder === scale.order ? "verified" : "declared",
  });
}

/** `undefined` if no 304 may stand in for a page of this read. */
export function memosFor(source: Source, { hints, resume }: StreamState, isScanDue: boolean): PageMemos | undefined {
  const { stream, sendsEnd, expectsCap, facts } = source;
  // A request with a moving end or a token is never sent twice, and a 304 shows no cursor to ask again from.
  const isRepeatable = stream.method === "GET" && !sendsEnd && stream.incremental.type !== "token";
  if (!stream.conditionalRequests || !isRepeatable || expectsCap || facts.cap > 0) return undefined;
  // A read that goes on from a bookmark passes over some rows of its first page, which a later 304 would then hide.
  if (resume?.bookmark !== undefined) return undefined;
  // Last-Modified often comes from the newest row, and so misses a deletion.
  const usable = (hints?.pages ?? []).filter(({ validator }) => !isScanDue || "etag" in validator);
  return new PageMemos(source, usable, holdsKeys(stream));
}

/**
 * A filter that gives the newest row again is sound, and one that has stopped doing so must be tested anew. So the fact is
 * kept only where that row cannot be expected, and each sync would otherwise pay for the test.
 */
function keepsSoundFilter(source: Source, [track]: readonly Track[], saved: StreamState): boolean {
  if (source.stream.parent || track?.forgottenThrough !== undefined) return true;
  return !track?.hasNews && (hasTestedFilter(source) || saved.hints?.facts?.filter === "sound");
}

function lastingFacts(source: Source, tracks: readonly Track[], saved: StreamState): Partial<ServerFacts> {
  const { facts } = source;
  const showsDates = facts.showsDates || tracks.some(({ frontier }) => frontier?.isDaily);
  const known = LASTING_FACTS.map((name) => [name, { ...facts, showsDates }[name]] as const).filter(
    ([name, value]) => value !== NO_FACTS[name],
  );
  return {
    ...Object.fromEntries(known),
    // A bookmark is a place in the list that the mended links lead through.
    ...(facts.linksLoseQuery && tracks.some(({ isComplete }) => !isComplete) ? { linksLoseQuery: true } : {}),
    ...(facts.filter === "hiding" || (facts.filter === "sound" && keepsSoundFilter(source, tracks, saved))
      ? { filter: facts.filter }
      : {}),
  };
}

/** The hints for the next sync, apart from its page memos. */
export function hintsOf(source: Source, tracks: readonly Track[], saved: StreamState): StreamState["hints"] {
  const { isTimed, sendsCursor, stream, clock, facts, scale } = source;
  const hasReadAll = isTimed && sendsCursor && !stream.parent && tracks[0]?.hasNews && tracks[0].hasReadAll;
  return {
    facts: lastingFacts(source, tracks, saved),
    verifiedOrder: facts.order === "verified" ? scale?.order : undefined,
    // An idle sync leaves it as it is, since an earlier time is always safe.
    lastReadMs: hasReadAll ? clock.seenThroughMs : saved.hints?.lastReadMs,
  };
}
