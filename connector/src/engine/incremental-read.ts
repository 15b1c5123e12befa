// One incremental read: a pass from the saved positions, the looks that settle deletes, and the last checkpoint.
import { ConnectorError } from "../errors.ts";
import type { Source } from "../pages/source.ts";
import { CLOCK_RESOLUTION_MS } from "../progress/clock.ts";
import { higher } from "../progress/cursor.ts";
import { lookOutOfSight, type Sight } from "./out-of-sight.ts";
import { unpackBookmark } from "./bookmark.ts";
import { coversAll, Deletes, type Sweep } from "./deletes.ts";
import { CHECKPOINT_ROWS, Delivery, OrderRefuted, TokenExpired } from "./delivery.ts";
import type { ReadEvent, ReadRequest } from "./events.ts";
import { Ledger } from "./ledger.ts";
import type { Partition } from "./parents.ts";
import type { PartitionPlan } from "./pass.ts";
import type { StreamState } from "./state.ts";

const TOMBSTONES_A_BATCH = 5000;
const MOST_PAGES_TO_CATCH_UP = 3;
/** Parents are read side by side, and a checkpoint would find each of them in its first stretch if that were as long. */
const CHILD_STRETCH_ROWS = CHECKPOINT_ROWS / 5;

export class IncrementalRead {
  readonly #source: Source;
  readonly #request: ReadRequest;
  readonly #ledger: Ledger;
  readonly #delivery: Delivery;
  readonly #signal: AbortSignal;

  constructor(source: Source, request: ReadRequest, state: StreamState, signal: AbortSignal) {
    this.#source = source;
    this.#request = request;
    this.#signal = signal;
    this.#ledger = new Ledger(source, state, request);
    this.#delivery = new Delivery(source, this.#ledger, request, signal);
  }

  /** Returns a state if another read must follow at once from it. */
  async *events(): AsyncGenerator<ReadEvent, StreamState | undefined> {
    const source = this.#source;
    const ledger = this.#ledger;
    const { saved, seen } = ledger;
    const { deletes: settings, parent } = source.stream;
    const deletes =
      settings.type === "reconcile" && ledger.isScan ? new Deletes(source, settings, seen, saved) : undefined;
    let failure: unknown;
    try {
      yield* this.#lookForLateRows();
      const scan = yield* this.#delivery.pass({
        plan: (partition) => this.#plan(partition, deletes),
        isOneByOne: saved.resume?.stretchPages !== undefined,
      });
      if (ledger.isScan) yield* this.#lookUnderFilter();
      if (deletes) failure = yield* this.#tombstones(deletes, scan);
      else if (settings.type !== "reconcile") ledger.forgetMissingKeys();
      if (!failure) await this.#delivery.nameFlicker();
    } catch (error) {
      if (error instanceof OrderRefuted) return ledger.withoutOrder();
      if (error instanceof TokenExpired) return ledger.withoutTokens();
      yield* this.#keepProgress(error);
      throw error;
    }
    const isScanned = ledger.isScan && !deletes?.refusal;
    const state = ledger.final(
      isScanned
        ? { suspects: deletes?.suspects ?? [], suspectedMs: deletes?.suspectedMs, lastKeys: deletes?.listEnds.save() }
        : undefined,
    );
    yield this.#delivery.save(state, parent && ledger.positions.coveredParentIds);
    if (failure ?? deletes?.refusal) throw failure ?? deletes?.refusal;
    // What was written behind the bookmark since the interruption arrives now if that takes only a few requests.
    const { bookmark, stretchPages } = saved.resume ?? {};
    const readsFromFloor = source.order === "descending" || (source.canSeek && source.order !== "ascending");
    const isCheap =
      readsFromFloor &&
      !seen.table &&
      !ledger.positions.isOverflowing &&
      seen.window.savedCount <= MOST_PAGES_TO_CATCH_UP * source.facts.pageSize;
    return bookmark !== undefined && stretchPages === undefined && isCheap && !source.facts.flickers
      ? state
      : undefined;
  }

  *#keepProgress(error: unknown): Generator<ReadEvent> {
    const source = this.#source;
    const ledger = this.#ledger;
    const { isRationed } = source.connection.client;
    // After a config error the read starts over, so that a mended config leaves no row behind.
    if (error instanceof ConnectorError && error.failureType === "config_error") {
      const isWorthSaving =
        this.#delivery.hasProgress && ledger.positions.tracks.some(({ covered }) => covered !== undefined);
      if (isWorthSaving || ledger.saved.resume || this.#delivery.hasSaved) yield this.#delivery.save(ledger.afresh());
      return;
    }
    const { hasProgress, hasUnsavedRows, count } = this.#delivery;
    // The next sync must know of a quota even if this one got nowhere, so that it takes smaller steps.
    const mayBeStuck = source.stream.parent !== undefined || ledger.saved.resume !== undefined;
    const hasMetQuota = isRationed && mayBeStuck && (source.identity.isKeyed || !hasUnsavedRows);
    if (hasMetQuota || (hasProgress && (count > 0 || isRationed || !source.stream.parent)))
      yield this.#delivery.save(ledger.partial({ marksDone: isRationed, isCutByQuota: isRationed }));
  }

  #plan(partition: Partition, deletes: Deletes | undefined): PartitionPlan | undefined {
    const source = this.#source;
    const { positions, memos, isScan, isScanDue, saved, seen } = this.#ledger;
    if (positions.passesOver(partition, !isScanDue)) return undefined;
    const track = positions.trackOf(partition);
    const { stretchPages } = saved.resume ?? {};
    const bookmark = track.resume?.bookmark;
    const sharesCheckpoints = source.stream.parent !== undefined && source.order === "ascending";
    const isAtStake = (): boolean => {
      if (!track.frontier) return track.pendingToken !== track.token;
      return track.finalFloor !== undefined && !(track.finalFloor <= track.floor!);
    };
    return {
      floor: isScan ? source.scale?.start : track.floor,
      token: isScan ? undefined : track.token,
      stopsAtFloor: source.order === "descending" && !isScan && track.floor !== undefined,
      until: source.scale?.end,
      // A 304 shows none of the ids that a digest must meet.
      memos: track.digest ? undefined : memos,
      bookmark: bookmark === undefined ? undefined : unpackBookmark(source, bookmark),
      holdsKeys: seen.table !== undefined,
      keepsPlace: !source.stream.parent || stretchPages !== undefined,
      stretchRows: this.#request.checkpointEveryRows ?? (sharesCheckpoints ? CHILD_STRETCH_ROWS : CHECKPOINT_ROWS),
      stretchPages,
      hasNews: () => track.hasNews,
      owesProof: (isLonePage) => {
        if (this.#ledger.meetsEveryRow && partition.parentId === undefined && seen.table!.missing().length > 0)
          return true;
        if (deletes?.hasSuspectsIn(partition)) return true;
        // Proving the lone pages of new parents would cost half as many requests again, and the next sync does it for nothing.
        if (isLonePage)
          return (
            track.hasNews &&
            (partition.parentId === undefined ||
              (isAtStake() && (track.floor !== source.scale?.start || !this.#ledger.postpone(track))) ||
              source.stream.incremental.type === "token")
          );
        return track.hasNews || isAtStake();
      },
    };
  }

  /** An ascending read that goes on from its bookmark would pass the rows that have appeared just behind it. */
  async *#lookForLateRows(): AsyncGenerator<ReadEvent> {
    const { scale } = this.#source;
    const { saved } = this.#ledger;
    const { lateFrom, bookmark, stretchPages } = saved.resume ?? {};
    if (!scale || lateFrom === undefined || bookmark === undefined || saved.cursor === undefined) return;

    const floor = higher(
      scale.fromText(lateFrom),
      saved.position === undefined ? scale.start : scale.fromText(saved.position),
    );
    const until = scale.fromText(saved.cursor);
    yield* this.#delivery.pass({
      isLook: true,
      floor,
      until,
      plan: () => ({ floor, until, mostPages: stretchPages, hasNews: () => false, isSample: true, isLook: true }),
    });
    this.#ledger.seen.window.startOver();
  }

  /** Without its filter, a list may leave out old or cancelled rows. No floor moves until their changes are read too. */
  async *#lookUnderFilter(): AsyncGenerator<ReadEvent> {
    const { canSeek, scale, order } = this.#source;
    const { saved, positions } = this.#ledger;
    const floors = new Map(
      positions.tracks.filter(({ floor }) => floor !== undefined).map((track) => [track, track.covered]),
    );
    if (!canSeek || scale!.start !== undefined || floors.size === 0) return;
    for (const track of floors.keys()) track.covered = undefined;
    // Under a quota that is smaller than the list, the next sync reads them instead.
    if (saved.resume?.stretchPages !== undefined) return;
    const floorOf = new Map([...floors.keys()].map(({ partition, floor }) => [partition.id, floor]));
    const plan = ({ id }: Partition): PartitionPlan | undefined =>
      floorOf.has(id)
        ? {
            floor: floorOf.get(id),
            until: scale!.end,
            stopsAtFloor: order === "descending",
            isLook: true,
            isSample: true,
            hasNews: () => false,
          }
        : undefined;
    const { isCutOff } = yield* this.#delivery.pass({ isLook: true, plan });
    if (!isCutOff) for (const [track, covered] of floors) track.covered = covered;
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
      const parents = deletes.parentsOf(deletes.missing(sweeps));
      // A row that is edited while the request is on its way must not fall past the end.
      clock.endMs = Math.max(clock.endMs, clock.nowMs + CLOCK_RESOLUTION_MS + 2 * latencyMs);
      const plan = (partition: Partition): PartitionPlan | undefined => {
        if (partition.parentId !== undefined && !parents.has(partition.parentId)) return undefined;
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

  /** Returns the failure of a look, if one fails. The scan is complete all the same, and is saved with its suspects. */
  async *#tombstones(deletes: Deletes, scan: Sweep): AsyncGenerator<ReadEvent, unknown> {
    const { saved, seen, maker } = this.#ledger;
    const sweeps = [scan];
    deletes.listEnds.compare(scan.ends);
    let isSettled = scan.isAtomic && !this.#source.sendsEnd;
    let failure: unknown;
    const putOff = (error: unknown): void => {
      if (!(error instanceof ConnectorError) || error.failureType !== "transient_error") throw error;
      failure = error;
    };
    // Under a quota that is smaller than the list, the next scan is the only further look that can be had.
    if (!isSettled && deletes.needsLook(sweeps) && saved.resume?.stretchPages === undefined) {
      try {
        isSettled = yield* this.#settle(deletes, sweeps);
      } catch (error) {
        putOff(error);
      }
    }
    const missing = deletes.missing(sweeps);
    const parents = deletes.parentsOf(missing);
    const wants = ({ parentId }: Partition): boolean => parentId === undefined || parents.has(parentId);
    const sight: Sight | void =
      missing.length > 0
        ? await lookOutOfSight(this.#source, seen, wants, this.#signal).catch(putOff)
        : { keys: new Set<string>() };
    seen.table!.forget(missing.filter((key) => sight?.keys.has(key)));
    const gone = deletes.confirm(sweeps, isSettled && !scan.isShortOfTotal, sight ? sight.endsAtMs : -Infinity);
    for (let from = 0; from < gone.length; from += TOMBSTONES_A_BATCH)
      yield { kind: "records", records: maker.tombstones(gone.slice(from, from + TOMBSTONES_A_BATCH)) };
    seen.table!.forget(gone);
    return failure;
  }
}
