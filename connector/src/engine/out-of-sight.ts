// A scan does not see every row that exists. An edit may have dated one past its end, and without a filter many servers
// list only recent rows. Such a row is out of sight, but not deleted.
import { isRefusal } from "../pages/fetch.ts";
import type { Source } from "../pages/source.ts";
import { aheadMsOf, openBeyond } from "./open-source.ts";
import type { Partition } from "./parents.ts";
import { readPass, type PartitionPlan } from "./pass.ts";
import type { Seen } from "./seen.ts";

const MOST_REQUESTS_FOR_OLD_TIMES = 8;

export interface Sight {
  /** The keys that other queries than the scan's have shown. */
  keys?: ReadonlySet<string | undefined>;
  /** Set if the server refuses to show the rows from this time on. */
  endsAtMs?: number;
}

interface Look {
  wants: (partition: Partition) => boolean;
  /** The missing rows were still in sight at this time, so an edit has dated them later. */
  editedSinceMs: number | undefined;
  signal: AbortSignal;
}

/** Where the scan's own end has hidden the present from it, if it has. */
function clampedEndOf({ facts, scale, clock }: Source, seen: Seen): number | undefined {
  if (!facts.refusesFutureEnd) return undefined;
  const tickMs = Number(scale!.above(scale!.below(Math.min(clock.endMs, clock.nowMs))));
  // A later row shows that the server includes the whole of the last day.
  return seen.highest! > tickMs ? undefined : tickMs;
}

/** Reads the ranges that the scan could not show, for the parents that it `wants`. */
export async function lookOutOfSight(
  source: Source,
  seen: Seen,
  { wants, editedSinceMs = -Infinity, signal }: Look,
): Promise<Sight> {
  const { stream, clock, canSeek } = source;
  const { incremental, deletes } = stream;
  const keys = new Set<string | undefined>();
  if (incremental.type !== "timestamp") return { keys };
  const { endMs } = incremental;
  /** Resolves to whether the server has taken the query. */
  const read = async (startMs: number, aheadMs: number, mostRequests = Infinity): Promise<boolean> => {
    const other = await openBeyond(source, startMs, aheadMs);
    const plan: PartitionPlan = { floor: startMs, isSample: true, hasNews: () => false };
    try {
      const pass = readPass(
        other,
        { plan: (it) => (wants(it) ? plan : undefined), isOneByOne: mostRequests < Infinity },
        signal,
      );
      for await (const { partition, event } of pass) {
        if (event.kind === "rows") for (const row of event.page.rows) keys.add(seen.keyOf(partition, row));
        if (other.requests.all >= mostRequests) break;
      }
      return true;
    } catch (error) {
      if (!isRefusal(error)) throw error;
      return false;
    }
  };
  if (canSeek && incremental.startMs === undefined && deletes.type === "reconcile" && deletes.withinMs !== undefined)
    await read(clock.nowMs - deletes.withinMs, 0);
  const scanEndMs = Math.min(endMs ?? Infinity, clock.endMs);
  const fromMs = Math.max(scanEndMs, editedSinceMs);
  // An edit may also give a row an older time than its own, but the span since an old end can be far longer than the scan.
  if (endMs !== undefined && fromMs > scanEndMs) await read(scanEndMs, 0, MOST_REQUESTS_FOR_OLD_TIMES);
  const aheadMs = aheadMsOf(source);
  const hasSeenAhead = aheadMs !== undefined && (await read(fromMs, aheadMs));
  const hasSeenPresent = hasSeenAhead || endMs === undefined || (await read(fromMs, 0));
  return { keys, endsAtMs: hasSeenPresent ? clampedEndOf(source, seen) : scanEndMs };
}
