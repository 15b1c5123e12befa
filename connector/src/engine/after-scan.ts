// The further looks that follow a scan, and the tombstones that they settle.
import { MOST_LOOSENESS_MS } from "../cover/loose-filter.ts";
import { ConnectorError } from "../errors.ts";
import { isRefusal } from "../pages/fetch.ts";
import type { Source } from "../pages/source.ts";
import { CLOCK_RESOLUTION_MS } from "../progress/clock.ts";
import { plus, type Cursor } from "../progress/cursor.ts";
import { coversAll, holdsAnyOf, type Deletes, type Sweep } from "./deletes.ts";
import type { Delivery } from "./delivery.ts";
import type { ReadEvent } from "./events.ts";
import type { Ledger } from "./ledger.ts";
import { lookOutOfSight, type Sight } from "./out-of-sight.ts";
import type { Partition } from "./parents.ts";
import type { PartitionPlan } from "./pass.ts";
import type { ScanFindings } from "./state.ts";

const TOMBSTONES_A_BATCH = 5000;

function isPassingFault(error: unknown): error is ConnectorError {
  return error instanceof ConnectorError && error.failureType === "transient_error";
}

export class AfterScan {
  /** That of a look. The scan is complete all the same, and is saved with its suspects. */
  failure: ConnectorError | undefined;
  /** The changes under the filter are unread, so the next sync must read from the floor rather than scan. */
  #owesChanges: true | undefined;
  /** Under an `end`: no known row had been edited past it by this time. */
  #sightedMs: number | undefined;
  readonly #source: Source;
  readonly #ledger: Ledger;
  readonly #delivery: Delivery;
  readonly #signal: AbortSignal;

  constructor(source: Source, ledger: Ledger, delivery: Delivery, signal: AbortSignal) {
    this.#source = source;
    this.#ledger = ledger;
    this.#delivery = delivery;
    this.#signal = signal;
    this.#sightedMs = ledger.saved.sightedMs;
  }

  /** Without its filter, a list may leave out old or cancelled rows. No floor moves until their changes are read too. */
  async *lookUnderFilter(): AsyncGenerator<ReadEvent> {
    const { canSeek, scale, order } = this.#source;
    const { positions } = this.#ledger;
    const tracks = positions.tracks.filter(({ floor }) => floor !== undefined);
    if (!canSeek || scale!.start !== undefined || tracks.length === 0) return;
    const covered = tracks.map((track) => track.covered);
    for (const track of tracks) track.covered = undefined;
    this.#owesChanges = true;
    if (this.#source.requestsLeft <= 1) return;
    const looseness = scale!.settings.type === "id" ? 1 : MOST_LOOSENESS_MS;
    const planOf = (floor: Cursor): PartitionPlan => ({
      floor,
      until: scale!.end,
      stopsAtFloor: order === "descending",
      // A server that ignores the filter has shown all of its rows to the scan.
      leavesOff: ({ lowest }) => lowest! < plus(floor, -looseness),
      isLook: true,
      isSample: true,
      hasNews: () => false,
    });
    const plans = new Map(tracks.map(({ partition, floor }) => [partition.id, planOf(floor!)]));
    try {
      const { isCutOff } = yield* this.#delivery.pass({ isLook: true, plan: ({ id }) => plans.get(id) });
      if (isCutOff) return;
      for (const [index, track] of tracks.entries()) track.covered = covered[index];
    } catch (error) {
      // A filter that the server refuses would fail that next sync.
      if (!isRefusal(error)) return this.#doWithout(error);
    }
    this.#owesChanges = undefined;
  }

  /** A plain client makes no such look, so a passing fault or a spent quota fails no sync. */
  #doWithout(error: unknown): void {
    if (!isPassingFault(error)) throw error;
    if (this.#signal.aborted) this.failure ??= error;
  }

  findings(deletes: Deletes | undefined): ScanFindings {
    return {
      suspects: deletes?.suspects.join("\n") || undefined,
      suspectedMs: deletes?.suspectedMs,
      sightedMs: this.#sightedMs,
      owesChanges: this.#owesChanges,
      lastKeys: deletes?.listEnds.save(),
    };
  }

  /** Looks again for the missing rows, until they are known to be gone. Returns whether they are. */
  async *#settle(deletes: Deletes, sweeps: Sweep[]): AsyncGenerator<ReadEvent, boolean> {
    const source = this.#source;
    const delivery = this.#delivery;
    const { scale, stream, clock } = source;
    const scan = sweeps[0]!;
    for (const { frontier } of this.#ledger.positions.tracks)
      clock.scannedThroughMs = Math.max(clock.scannedThroughMs, Number(frontier?.highest ?? -Infinity));
    // Some servers renew their Date header only once a second, so a row from before the scan can seem newer than its start.
    const newestMs = Number(this.#ledger.seen.highest);
    if (newestMs <= clock.nowMs + 2 * CLOCK_RESOLUTION_MS)
      clock.scannedThroughMs = Math.max(clock.scannedThroughMs, newestMs);
    const latencyMs = source.quickestMs < Infinity ? Math.ceil(source.quickestMs) : 0;
    const look = (isFiltered: boolean, isOwed: boolean): AsyncGenerator<ReadEvent, Sweep> => {
      const wants = holdsAnyOf(deletes.missing(sweeps));
      // A row that is edited while the request is on its way must not fall past the end.
      clock.endMs = Math.max(clock.endMs, clock.nowMs + CLOCK_RESOLUTION_MS + 2 * latencyMs);
      const plan = (partition: Partition): PartitionPlan | undefined => {
        if (!wants(partition)) return undefined;
        const floor = isFiltered ? this.#ledger.positions.trackOf(partition).finalFloor : undefined;
        return {
          floor: floor ?? scale?.start,
          expectedRows: isFiltered || scan.isNarrowed ? undefined : scan.rowCountOf(partition),
          isLook: true,
          hasNews: () => false,
          owesProof: isOwed ? () => true : undefined,
        };
      };
      return delivery.pass({ isLook: true, isProven: true, plan });
    };
    // A row can move without its cursor changing, so the first look is a whole one.
    if (stream.parent || source.requestsLeft > source.requests.plain) {
      const before = delivery.count;
      const wasStill = coversAll(sweeps) && scan.isStill && !this.#ledger.saved.resume;
      const whole = yield* look(false, !wasStill || stream.parent !== undefined);
      sweeps.push(whole);
      // Such a look has only seemed still, as it does when a replica answers some of its pages.
      if (whole.isStill && whole.lacksRowsOf(scan)) return false;
      if (whole.isStill && delivery.count === before && !whole.isCutOff && (whole.isProven || wasStill)) return true;
    }
    // Rows that were edited meanwhile are few, and a filter finds them wherever they have moved.
    const findsEdits = source.canSeek && scale?.settings.type === "timestamp" && coversAll(sweeps);
    if (!findsEdits || source.requestsLeft <= 1 || deletes.missing(sweeps).length === 0) return false;
    const edits = yield* look(true, true);
    return edits.isProven && !edits.isCutOff && (edits.isStill || edits.isAtomic);
  }

  async *tombstones(deletes: Deletes, scan: Sweep): AsyncGenerator<ReadEvent> {
    const source = this.#source;
    const { saved, seen, maker } = this.#ledger;
    const sweeps = [scan];
    deletes.listEnds.compare(scan.ends);
    let isSettled = scan.isAtomic && !source.sendsEnd;
    // Under a quota that is smaller than the list, the next scan is the only further look that can be had.
    if (!isSettled && !this.#owesChanges && deletes.needsLook(sweeps) && saved.resume?.stretchPages === undefined) {
      try {
        isSettled = yield* this.#settle(deletes, sweeps);
      } catch (error) {
        if (!isPassingFault(error)) throw error;
        this.failure ??= error;
      }
    }
    const missing = deletes.missing(sweeps);
    const look = { wants: holdsAnyOf(missing), editedSinceMs: saved.sightedMs, signal: this.#signal };
    const unseen = (error: unknown): Sight => {
      this.#doWithout(error);
      return { endsAtMs: Math.min(Number(source.scale?.end ?? Infinity), source.clock.endMs) };
    };
    const { keys, endsAtMs: sightEndsMs } =
      missing.length > 0 ? await lookOutOfSight(source, seen, look).catch(unseen) : {};
    seen.table!.forget(missing.filter((key) => keys?.has(key)));
    const gone = deletes.confirm(sweeps, isSettled && !scan.isShortOfTotal, sightEndsMs);
    const { incremental } = source.stream;
    if (incremental.type === "timestamp" && incremental.endMs !== undefined && sightEndsMs === undefined)
      this.#sightedMs = this.#ledger.settledBy(source.clock.beganMs - incremental.lookbackMs, incremental.lookbackMs);
    for (let from = 0; from < gone.length; from += TOMBSTONES_A_BATCH)
      yield { kind: "records", records: maker.tombstones(gone.slice(from, from + TOMBSTONES_A_BATCH)) };
    seen.table!.forget(gone);
  }
}
