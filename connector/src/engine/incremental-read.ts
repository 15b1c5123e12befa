// One incremental read of a stream: delivers what changed, and says when and what to save.
import { PageMemos } from "../pagination/memos.ts";
import { packHashes } from "../records/hash.ts";
import type { ReadEvent, ReadRequest } from "./events.ts";
import { RecordMaker } from "./output.ts";
import { PageNotes } from "./page-notes.ts";
import { OrderRefuted, type Partition, type PartitionBatch, type ReadPlan } from "./partition.ts";
import { readPass, type PassOptions } from "./pass.ts";
import { Progress } from "./progress.ts";
import type { Reader } from "./reader.ts";
import { isReconcileDue, Reconciliation } from "./reconcile.ts";
import { Sifter, WINDOW_ROWS } from "./sifter.ts";
import { emptyState, sealed, type StreamState } from "./state.ts";
import type { Track } from "./track.ts";

const CHECKPOINT_ROWS = 10_000;
/** Half the promised ten seconds, since a checkpoint can only follow a response. */
const CHECKPOINT_MS = 5000;
const FEWEST_WINDOW_ROWS = 4000;

export class IncrementalRead {
  readonly #reader: Reader;
  readonly #request: ReadRequest;
  readonly #saved: StreamState;
  readonly #sifter: Sifter;
  readonly #progress: Progress;
  readonly #maker: RecordMaker;
  readonly #notes: PageNotes;
  readonly #memos: PageMemos | undefined;
  readonly #reconciliation: Reconciliation | undefined;
  #delivered = 0;
  #rowsSinceCheckpoint = 0;
  #checkpointedAtMs = Date.now();
  #hasCheckpointed = false;
  /** Whether a checkpoint now would spare a later sync some work. */
  #hasProgress = false;

  constructor(reader: Reader, request: ReadRequest, saved: StreamState) {
    const { stream, scale } = reader;
    const { pageSize, lastRow, verifiedOrder, pages = [] } = saved.hints ?? {};
    this.#reader = reader;
    this.#request = request;
    this.#saved = saved;
    this.#sifter = new Sifter(reader, saved, request.keyLimit);
    this.#progress = new Progress(reader, saved);
    this.#maker = new RecordMaker(reader, saved.sequence);
    this.#notes = new PageNotes(reader, this.#sifter.table !== undefined);
    const { table } = this.#sifter;
    const { deletes } = stream;
    const isDue = table && deletes.type === "reconcile" && isReconcileDue(deletes, saved);
    this.#reconciliation = isDue ? new Reconciliation(reader, deletes, table, this.#maker) : undefined;
    // Last-Modified often comes from the newest row, and so misses a deletion.
    const usable = isDue ? pages.filter(({ validator }) => "etag" in validator) : pages;
    this.#memos = this.#notes.isEnabled ? new PageMemos(usable) : undefined;
    reader.isOrderRefuted = scale !== undefined && saved.refutedOrder === scale.order;
    reader.isOrderVerified = scale !== undefined && verifiedOrder === scale.order;
    reader.traits.pageSize = Math.min(Number(pageSize) || 0, stream.pagination.size ?? Infinity);
    if (!stream.parent && !isDue) reader.traits.lastRow = lastRow;
  }

  async *events(): AsyncGenerator<ReadEvent> {
    const reconciliation = this.#reconciliation;
    try {
      yield* this.#pass({ plan: (partition) => this.#plan(partition), onIncomplete: () => reconciliation?.abandon() });
      if (reconciliation) yield* reconciliation.tombstones((options) => this.#pass(options, true), this.#progress);
      else this.#forgetMissingKeys();
    } catch (error) {
      if (error instanceof OrderRefuted) yield this.#checkpoint(this.#stateWithoutOrder());
      else if (this.#hasProgress) yield this.#checkpoint(this.#state(false));
      throw error;
    }
    yield this.#checkpoint(this.#state(true));
    reconciliation?.throwIfRefused();
  }

  #plan(partition: Partition): ReadPlan | undefined {
    const { stream, scale } = this.#reader;
    const isScan = this.#reconciliation !== undefined;
    if (!isScan && this.#progress.passOverIfUnchanged(partition)) return undefined;
    const { floor, token } = this.#progress.open(partition);
    const memos = this.#memos;
    if (isScan) return { floor: scale?.start, isExhaustive: true, memos };
    const isIdle = (): boolean => !stream.parent && this.#delivered === 0 && !this.#sifter.table;
    return { floor, token, memos, isIdle, isResumed: this.#saved.isPartial, splitFromMs: this.#request.splitFromMs };
  }

  /** A later pass only looks for rows that the first one missed, and moves no position. */
  async *#pass(options: PassOptions, isLater = false): AsyncGenerator<ReadEvent> {
    for await (const event of readPass(this.#reader, options)) {
      this.#reader.context.signal.throwIfAborted();
      const opened = this.#progress.trackOf(event.partition);
      const track = opened ?? this.#progress.open(event.partition);
      if (event.kind === "batch") {
        this.#reconciliation?.countPage(event.batch.page);
        yield* this.#deliver(track, event.batch, isLater);
      } else if (event.kind === "skipped") {
        this.#reconciliation?.exempt(event.partition);
        this.#progress.drop(track);
      } else if (!isLater) {
        this.#progress.complete(track);
        this.#hasProgress ||= this.#mayCheckpoint() && this.#rowsSinceCheckpoint > 0 && !!this.#reader.stream.parent;
      }
    }
  }

  async *#deliver(track: Track, batch: PartitionBatch, isLater: boolean): AsyncGenerator<ReadEvent> {
    const { checkpointEveryRows = CHECKPOINT_ROWS } = this.#request;
    const { rows, cursors, isInOrder } = batch;
    this.#maker.requireKeys(rows);
    // A checkpoint of many parents is large, so it must be worth its size.
    const spacing = Math.max(checkpointEveryRows, checkpointEveryRows < CHECKPOINT_ROWS ? 0 : this.#progress.size);
    const sliceRows = isInOrder && rows.length > spacing ? spacing : Math.max(rows.length, 1);
    if (this.#reader.scale && !isLater) track.isInOrder = isInOrder;
    for (let from = 0; from === 0 || from < rows.length; from += sliceRows) {
      const isWhole = sliceRows >= rows.length;
      const slice = isWhole
        ? batch
        : {
            ...batch,
            isPart: true,
            rows: rows.slice(from, from + sliceRows),
            cursors: cursors.slice(from, from + sliceRows),
          };
      const canSave = this.#mayCheckpoint() && (this.#hasProgress || track.isInOrder) && this.#rowsSinceCheckpoint > 0;
      if (canSave && this.#rowsSinceCheckpoint + slice.rows.length > spacing)
        yield this.#checkpoint(this.#state(false));
      const sifted = this.#sifter.sift(track, slice);
      if (sifted.rows.length > 0) this.#warnOfFutureRows(slice);
      if (!isLater && isWhole) this.#notes.add(batch, sifted.hashes, sifted.cursor);
      if (sifted.rows.length === 0) continue;
      this.#delivered += sifted.rows.length;
      this.#rowsSinceCheckpoint += sifted.rows.length;
      yield { kind: "records", records: this.#maker.records(sifted.rows, track.partition) };
    }
    if (isLater) return;
    this.#progress.advance(track, batch);
    this.#hasProgress ||= this.#mayCheckpoint() && track.isInOrder && this.#rowsSinceCheckpoint > 0;
    const isOverdue = Date.now() - this.#checkpointedAtMs >= CHECKPOINT_MS;
    if (this.#hasProgress && isOverdue) yield this.#checkpoint(this.#state(false));
  }

  #warnOfFutureRows({ rows, cursors }: PartitionBatch): void {
    const { scale, startedMs, keyOf } = this.#reader;
    const soonMs = Math.max(startedMs(), Date.now()) + 3_600_000;
    const index =
      scale?.settings.type === "timestamp"
        ? cursors.findIndex((cursor) => cursor !== undefined && cursor > soonMs)
        : -1;
    if (index < 0) return;
    this.#reader.warnOnce("future row", () => {
      const row = `the row ${keyOf(rows[index]!) ?? "at hand"} is dated in the future (${scale!.toText(cursors[index]!)})`;
      return `${row}. It is delivered, and does not move the cursor. If its zone is wrong, set "incremental.field_timezone".`;
    });
  }

  /** A state with every key is too large to write more than once. */
  #mayCheckpoint(): boolean {
    return this.#sifter.table === undefined;
  }

  /** Without deletes, a row that is gone need not be remembered. One that was only missed arrives once more. */
  #forgetMissingKeys(): void {
    const { table } = this.#sifter;
    const isWhole =
      !this.#progress.hasUnvisited && !this.#reader.stream.parent && !this.#sifter.table?.hasSeenTwoVersions;
    if (table && isWhole && this.#reader.stream.deletes.type !== "reconcile") table.forget(table.missing());
  }

  #state(isFinal: boolean): StreamState {
    const { stream, scale, traits, isOrderRefuted, isOrderVerified } = this.#reader;
    const { window, table } = this.#sifter;
    const progress = this.#progress;
    const capacity = Math.max(FEWEST_WINDOW_ROWS, WINDOW_ROWS - Math.max(0, progress.size - 38_000));
    const keepsSaved = (!isFinal || progress.hasUnvisited) && scale?.settings.field !== undefined;
    const hashes = table ? undefined : window.hashes(capacity, keepsSaved);
    const positions = progress.save(isFinal);
    if (isFinal && positions.overflow) {
      this.#reader.warnOnce(
        "overflow",
        () =>
          `over ${capacity} rows lie within "lookback" of the newest, so some will repeat until a sync starts that much later.`,
      );
    } else if (isFinal && scale?.settings.field !== undefined && window.isFullOfUndated) {
      this.#reader.warnOnce(
        "overflow",
        () => `over ${capacity} rows have no usable cursor, so some will repeat. Use the type "snapshot".`,
      );
    }
    const isSteady = isFinal && !window.hasSeenTwoVersions && !table?.hasSeenTwoVersions && !progress.hasFutureFloor;
    const pages = isSteady ? this.#notes.save(hashes) : undefined;
    return sealed({
      ...emptyState(stream),
      ...positions,
      hashes: hashes?.length && !progress.hasFutureFloor ? packHashes(hashes) : undefined,
      table: table?.save(),
      reconciledMs: this.#reconciliation ? this.#reconciliation.reconciledMs(this.#saved) : this.#saved.reconciledMs,
      sequence: this.#maker.sequence,
      refutedOrder: isOrderRefuted ? scale?.order : undefined,
      hints: isFinal
        ? {
            pageSize: traits.pageSize,
            lastRow: stream.parent ? undefined : traits.lastRow,
            verifiedOrder: isOrderVerified ? scale?.order : undefined,
            pages,
          }
        : undefined,
    });
  }

  /** Undoes every position that rested on the declared order, an earlier sync's included. */
  #stateWithoutOrder(): StreamState {
    const { stream, scale } = this.#reader;
    const base = this.#saved.isPartial ? emptyState(stream) : this.#saved;
    const table = this.#sifter.table?.save();
    return sealed({
      ...base,
      hints: undefined,
      table,
      sequence: this.#maker.sequence,
      refutedOrder: scale?.order,
    });
  }

  #checkpoint(state: StreamState): ReadEvent {
    const saved = this.#saved;
    // Idle floors only creep with the clock, but a token may expire and an overflow must age.
    const essence = ({
      position,
      parents,
      overflow,
      reconciledMs,
      isPartial,
      refutedOrder,
      table,
    }: StreamState): unknown[] => [
      ...(this.#reader.scale && !overflow && !saved.overflow && !this.#progress.hasFutureFloor
        ? []
        : [position, parents]),
      overflow?.sinceMs,
      reconciledMs,
      isPartial,
      refutedOrder,
      table?.keys,
    ];
    const before = essence(saved);
    const isIdle = this.#delivered === 0 && !this.#hasCheckpointed && saved.hints !== undefined;
    const isRedundant = isIdle && essence(state).every((value, index) => value === before[index]);
    [this.#rowsSinceCheckpoint, this.#checkpointedAtMs, this.#hasProgress, this.#hasCheckpointed] = [
      0,
      Date.now(),
      false,
      true,
    ];
    return { kind: "checkpoint", state, isRedundant };
  }
}
