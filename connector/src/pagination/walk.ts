import type { ApiRequest } from "../http/types.ts";
import { fetchPage } from "./fetch-page.ts";
import { followWalk } from "./follow-walk.ts";
import { canOverlap, OverlapWalk } from "./overlap-walk.ts";
import { positionsOf } from "./positions.ts";
import { firstRequest } from "./request.ts";
import { RereadWalk } from "./reread-walk.ts";
import { indexesFrom, Trail } from "./trail.ts";
import type { Listing, Walk } from "./types.ts";

/** A controller that also aborts when `signal` does. */
export function linkedController(signal: AbortSignal): AbortController {
  const controller = new AbortController();
  if (signal.aborted) controller.abort(signal.reason);
  const abort = (): void => controller.abort(signal.reason);
  signal.addEventListener("abort", abort, { signal: controller.signal });
  return controller;
}

/** Pages through one query, in the cheapest way that can show that no unchanged row was missed. */
export async function* walk(outer: Listing, query: ApiRequest): Walk {
  const first = await fetchPage(outer, firstRequest(query, outer.stream.pagination), { isFirst: true });
  const positions = first.end ? undefined : positionsOf(outer, first);
  if (positions && first.total === first.count && !first.promisesMore && !first.next)
    first.end = 'the rows reach "total"';
  yield { page: first, fresh: indexesFrom(0, first), isOpaque: positions === undefined };
  if (!positions || first.end) return yield* followWalk(outer, first);

  const controller = linkedController(outer.signal);
  const listing = { ...outer, signal: controller.signal };
  const trail = new Trail(listing);
  trail.add(first);
  try {
    if (positions !== "unreadable" && canOverlap(listing, positions, first)) {
      const overlap = new OverlapWalk(listing, positions, trail, first);
      const reason = yield* overlap.steps();
      if (reason !== undefined) return reason;
      if (overlap.keyedPage) return yield* followWalk(listing, { ...overlap.keyedPage, total: undefined });
      listing.traits.refusesOverlap = true;
    }
    return yield* new RereadWalk(listing, trail, first).steps();
  } finally {
    controller.abort("done");
  }
}
