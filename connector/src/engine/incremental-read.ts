// One incremental read: a pass from the saved positions, whatever a scan needs after it, and the last checkpoint.
import { ConnectorError } from "../errors.ts";
import type { Source } from "../pages/source.ts";
import { higher } from "../progress/cursor.ts";
import { AfterScan } from "./after-scan.ts";
import { unpackBookmark } from "./bookmark.ts";
import { Deletes } from "./deletes.ts";
import { CHECKPOINT_ROWS, Delivery, OrderRefuted, TokenExpired } from "./delivery.ts";
import type { ReadEvent, ReadRequest } from "./events.ts";
import { Ledger } from "./ledger.ts";
import type { Partition } from "./parents.ts";
import type { PartitionPlan } from "./pass.ts";
import type { StreamState } from "./state.ts";

const MOST_PAGES_TO_CATCH_UP = 3;
/** Parents are read side by side, and a checkpoint would find each of them in its first stretch if that were as long. */
const CHILD_STRETCH_ROWS = CHECKPOINT_ROWS / 5;

export class IncrementalRead {
  readonly #source: Source;
  readonly #request: ReadRequest;
  readonly #ledger: Ledger;
  readonly #delivery: Delivery;
  readonly #afterScan: AfterScan;

  constructor(source: Source, request: ReadRequest, state: StreamState, signal: AbortSignal) {
    this.#source = source;
    this.#request = request;
    this.#ledger = new Ledger(source, state, request);
    this.#delivery = new Delivery(source, this.#ledger, request, signal);
    this.#afterScan = new AfterScan(source, this.#ledger, this.#delivery, signal);
  }

  /** Returns a state if another read must follow at once from it. */
  async *events(): AsyncGenerator<ReadEvent, StreamState | undefined> {
    const source = this.#source;
    const ledger = this.#ledger;
    const { saved, seen, schedule } = ledger;
    const { deletes: settings, parent } = source.stream;
    const deletes =
      settings.type === "reconcile" && schedule.isScan ? new Deletes(source, settings, seen, saved) : undefined;
    try {
      yield* this.#lookForLateRows();
      const scan = yield* this.#delivery.pass({
        plan: (partition) => this.#plan(partition, deletes),
        isOneByOne: saved.resume?.stretchPages !== undefined,
      });
      if (schedule.isScan) yield* this.#afterScan.lookUnderFilter();
      if (deletes) yield* this.#afterScan.tombstones(deletes, scan);
      else if (settings.type !== "reconcile") ledger.forgetMissingKeys();
      if (!this.#afterScan.failure) await this.#delivery.nameFlicker();
    } catch (error) {
      if (error instanceof OrderRefuted) return ledger.withoutOrder();
      if (error instanceof TokenExpired) return ledger.withoutTokens();
      yield* this.#keepProgress(error);
      throw error;
    }
    const state = ledger.final(schedule.isScan && !deletes?.refusal ? this.#afterScan.findings(deletes) : undefined);
    yield this.#delivery.save(state, parent && ledger.positions.coveredParentIds);
    const failure = this.#afterScan.failure ?? deletes?.refusal;
    if (failure) throw failure;
    if (schedule.isPutOff) return state;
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
    const hasMetQuota = isRationed && mayBeStuck && (source.stream.primaryKey.length > 0 || !hasUnsavedRows);
    if (hasMetQuota || (hasProgress && (count > 0 || isRationed || !source.stream.parent)))
      yield this.#delivery.save(ledger.partial({ marksDone: isRationed, isCutByQuota: isRationed }));
  }

  #plan(partition: Partition, deletes: Deletes | undefined): PartitionPlan | undefined {
    const source = this.#source;
    const { positions, memos, schedule, saved, seen } = this.#ledger;
    const { isScan } = schedule;
    if (positions.passesOver(partition, !schedule.isDue)) return undefined;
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
      hasRowsAtStake: deletes && (() => deletes.knowsChildrenOf(partition)),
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
              (isAtStake() && (track.floor !== source.scale?.start || !this.#ledger.deferProof(track))) ||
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
}
