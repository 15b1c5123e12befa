// A scan reads up to `end`, or up to the present. A row that an edit has dated later is out of its sight, but not deleted.
import { DAY_MS } from "../config/duration.ts";
import type { Stream } from "../config/settings.ts";
import { isRefusal } from "../pages/fetch.ts";
import type { Source } from "../pages/source.ts";
import { openSource } from "./open-source.ts";
import type { Partition } from "./parents.ts";
import { readPass, type PartitionPlan } from "./pass.ts";
import type { Seen } from "./seen.ts";

/** A clock that runs ahead, or a time in the wrong zone, dates a row no further than this into the future. */
const MOST_AHEAD_MS = DAY_MS;

/** Those of the missing keys whose rows the server lists under a later time than the scan has asked for. */
export async function keysBeyondEnd(
  source: Source,
  seen: Seen,
  missing: readonly string[],
  wants: (partition: Partition) => boolean,
  signal: AbortSignal,
): Promise<string[]> {
  const { stream, connection, clock, sendsEnd, facts } = source;
  const { incremental } = stream;
  if (missing.length === 0 || incremental.type !== "timestamp") return [];
  const startMs = Math.min(incremental.endMs ?? Infinity, clock.endMs);
  const met = new Set<string | undefined>();
  const readAhead = async (aheadMs: number): Promise<void> => {
    const later: Stream = { ...stream, incremental: { ...incremental, startMs, endMs: undefined } };
    const other = await openSource(connection, later);
    other.learn(facts);
    other.clock.endMs = Math.floor(clock.nowMs + aheadMs);
    const plan: PartitionPlan = { floor: startMs, isSample: true, hasNews: () => false };
    for await (const { partition, event } of readPass(other, { plan: (it) => (wants(it) ? plan : undefined) }, signal))
      if (event.kind === "rows") for (const row of event.page.rows) met.add(seen.keyOf(partition, row));
  };
  const hasEnd = incremental.endMs !== undefined;
  if (sendsEnd)
    await readAhead(Math.min(MOST_AHEAD_MS, (incremental.windowMs ?? Infinity) / 2)).catch((error: unknown) => {
      // Many servers refuse a time to come.
      if (!isRefusal(error)) throw error;
      return hasEnd ? readAhead(0) : undefined;
    });
  else if (hasEnd) await readAhead(0);
  return missing.filter((key) => met.has(key));
}
