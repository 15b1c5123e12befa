// Spools the rows of one read, and commits them at the engine's checkpoints while the read goes on.
import { setImmediate } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { Stream } from "../config/settings.ts";
import { DELETED_AT, streamColumns } from "../engine/columns.ts";
import type { ReadContext, SavedState } from "../engine/events.ts";
import { isWorthSaving } from "../engine/state.ts";
import { topLevelMembers } from "../records/members.ts";
import { LineBuffer } from "../records/line-buffer.ts";
import { RecordRenderer } from "../records/render.ts";
import type { OutputRecord } from "../records/types.ts";
import type { Batch } from "./change.ts";
import { RowDigest } from "./digest.ts";
import { loadDuckdb } from "./native.ts";
import type { Source } from "./source.ts";
import { discard, Spool } from "./spool.ts";
import type { StrayScope } from "./strays.ts";
import type { Others, TableWriter } from "./table-writer.ts";
import { checkWidth } from "./typing/columns.ts";
import type { Pins } from "./typing/pins.ts";

/** Small enough to stay in the CPU's cache, and large enough that a write costs little. */
const SLICE_BYTES = 2 ** 20;
/** The first rows show soon. Later commits grow rarer, up to the usual interval, which bounds what a kill loses. */
const FIRST_COMMIT_MS = 500;
const USUAL_COMMIT_INTERVAL_MS = 10_000;

export interface LoadJob {
  context: ReadContext;
  stream: Stream;
  writer: TableWriter;
  full: boolean;
  /** Runs work on the target when no other is running, and explains its failures. */
  useTarget<T>(work: () => Promise<T>): Promise<T>;
  explain(error: unknown): Error;
  warn(message: string): void;
  onRecords(count: number, total: number | undefined): void;
}

export class Load {
  /** Whether the source must be saved even if no row comes. */
  hasNewSource = false;
  hasStrays = false;
  strayScope: StrayScope = {};
  /** The context's signal, which a failed commit also aborts. */
  readonly signal: AbortSignal;
  private readonly failed = new AbortController();
  private readonly digest: RowDigest | undefined;
  private readonly pins: Pins;
  private readonly key: string[];
  private readonly spool: Spool;
  private readonly lines = new LineBuffer(0);
  private readonly renderer = new RecordRenderer(this.lines);
  private readonly startedMs = performance.now();
  private open = { recordCount: 0, hasTombstones: false };
  private covered: Batch = { segments: [], recordCount: 0, hasTombstones: false };
  /** Those since the last checkpoint, which still holds their tokens. */
  private readonly parentsStartedOver: string[] = [];
  private state: SavedState | undefined;
  private dueMs = this.startedMs + FIRST_COMMIT_MS;
  private timer: NodeJS.Timeout | undefined;
  private committing: Promise<void> | undefined;
  private failure: Error | undefined;
  private isFinishing = false;

  constructor(
    private readonly job: LoadJob,
    private readonly source: Source,
    private others: Others,
  ) {
    const { key, cursor } = streamColumns(job.stream);
    this.key = key;
    this.spool = new Spool(job.writer.workFolder, key.length > 0 ? [...key, DELETED_AT] : []);
    this.pins = job.writer.pins(others === "replace");
    this.digest = cursor === undefined ? new RowDigest(job.stream) : undefined;
    this.signal = AbortSignal.any([job.context.signal, this.failed.signal]);
  }

  private get replaces(): boolean {
    return this.others.startsWith("replace");
  }

  /** Only a whole read can tell what is to become of the rows that it lacks. */
  private get isAllOrNothing(): boolean {
    return this.others !== "keep";
  }

  /** Every row follows again, so those that wait are dropped. */
  async startOver(others: Others): Promise<void> {
    await this.stopCommitting();
    discard([...this.covered.segments, ...this.spool.take()]);
    this.open = { recordCount: 0, hasTombstones: false };
    this.covered = { segments: [], ...this.open };
    [this.state, this.strayScope, this.others] = [undefined, {}, others];
  }

  /** Every row of one parent's feed follows again, so those of its stored rows that do not are to be deleted. */
  async startParentOver(parentId: string): Promise<void> {
    await this.stopCommitting();
    if (this.others === "keep")
      [this.others, this.strayScope] = ["delete", { among: { keys: new Set(), parentIds: new Set() } }];
    this.parentsStartedOver.push(parentId);
  }

  /** A commit that is under way must not take its few rows for the whole. */
  private async stopCommitting(): Promise<void> {
    await this.committing;
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  /** A slice at a time, so that a huge response is not copied whole, nor handed to DuckDB as one file. */
  add(records: readonly OutputRecord[], total: number | undefined): void {
    this.job.onRecords(records.length, total);
    // A commit is now certain, so DuckDB loads while the next page is awaited. The commit reports it if that fails.
    if (!this.isAllOrNothing && this.lines.room.length === 0) loadDuckdb().catch(() => undefined);
    for (let start = 0, end = 0; start < records.length; start = end) {
      for (let bytes = 0; end < records.length && bytes < SLICE_BYTES; end++) {
        bytes += records[end]!.row.end - records[end]!.row.start;
      }
      this.addSlice(records.slice(start, end));
    }
  }

  private addSlice(records: readonly OutputRecord[]): void {
    for (const record of records) {
      if (record.deleted) {
        this.lines.appendText(this.tombstoneLine(record));
        this.open.hasTombstones = true;
      } else this.renderer.append(record);
      this.lines.endLine();
    }
    const lines = this.lines.take();
    this.digest?.add(lines);
    try {
      checkWidth(this.job.stream, this.spool.add(this.pins.apply(lines)).seen.fields.size);
    } catch (error) {
      throw this.job.explain(error);
    }
    this.open.recordCount += records.length;
  }

  /** A commit takes many short steps, and each would wait for all the pages that have arrived meanwhile. */
  async giveWay(): Promise<void> {
    if (this.committing) await setImmediate();
  }

  /** Only the key is kept, lest the remains of a deleted row add columns or widen them. */
  private tombstoneLine({ row, added }: OutputRecord): string {
    const members = new Map([...topLevelMembers(row), ...added]);
    const key = this.key.map((name) => `${JSON.stringify(name)}:${members.get(name) ?? "null"}`);
    return `{${key.join(",")},"${DELETED_AT}":""}`;
  }

  checkpoint(state: SavedState): void {
    const { covered, open } = this;
    covered.segments.push(...this.spool.take());
    covered.recordCount += open.recordCount;
    covered.hasTombstones ||= open.hasTombstones;
    this.open = { recordCount: 0, hasTombstones: false };
    for (const parentId of this.parentsStartedOver.splice(0)) this.strayScope.among?.parentIds.add(parentId);
    this.state = state;
    this.schedule();
  }

  /** By the clock and not at the next checkpoint, which a slow server may hold back for long. */
  private schedule(): void {
    if (this.isAllOrNothing || this.isFinishing || this.timer || this.committing || this.covered.recordCount === 0)
      return;
    const start = (): void => {
      this.timer = undefined;
      this.committing = this.commit().then(
        () => {
          this.committing = undefined;
          this.schedule();
        },
        (error: Error) => this.failed.abort((this.failure = error)),
      );
    };
    this.timer = setTimeout(start, Math.max(0, this.dueMs - performance.now()));
  }

  private commit(isComplete = false, digest?: string): Promise<void> {
    return this.job.useTarget(async () => {
      const { covered, others, strayScope, source, pins } = this;
      this.covered = { segments: [], recordCount: 0, hasTombstones: false };
      const startMs = performance.now();
      this.hasStrays = await this.job.writer.commit({
        ...covered,
        state: this.state!,
        others,
        isComplete,
        ...strayScope,
        digest,
        source,
        pins,
      });
      discard(covered.segments);
      // A commit's cost grows with the table, but so does the next one's batch, which keeps a backfill linear.
      this.dueMs = startMs + Math.min(USUAL_COMMIT_INTERVAL_MS, (startMs - this.startedMs) / 2);
    });
  }

  /** Commits what the last checkpoint covers. Resolves to whether that replaced the table. */
  async finish(isComplete: boolean): Promise<boolean> {
    this.isFinishing = true;
    await this.stopCommitting();
    if (this.failure) throw this.failure;
    for (const warning of this.pins.warnings) this.job.warn(warning);
    // A read that a quota cuts off would never be whole, so it keeps its place, and its strays wait in the state.
    const mayStop = !this.isAllOrNothing || (!this.replaces && this.job.context.client.isRationed);
    if (this.state === undefined || (!isComplete && !mayStop)) return false;
    const digest = this.digest?.finish();
    if (!this.hasNews(digest, isComplete)) return false;
    await this.commit(isComplete, digest);
    return this.replaces;
  }

  private hasNews(digest: string | undefined, isComplete: boolean): boolean {
    const { writer, full } = this.job;
    if (isComplete && this.hasNewSource && writer.manifest === writer.found?.manifest) return true;
    if (this.replaces) {
      const content = writer.manifest?.content;
      const isSame = digest !== undefined && content?.digest === digest && content.rowCount === writer.tally.total;
      return full || !isSame || !writer.isCurrent;
    }
    if (this.covered.recordCount > 0 || this.others === "delete") return true;
    // The stored state is this read's last, with keys added.
    if (this.hasStrays) return false;
    if (isComplete && (!writer.isCurrent || writer.manifest?.content || writer.state === undefined)) return true;
    // Without it, the next run would meet the quota at the same place.
    if (!isComplete && this.job.context.client.isRationed && writer.state === undefined) return true;
    // After a commit in this run the table has changed anyway, and the last state spares the next run some reading.
    if (writer.manifest !== writer.found?.manifest) return !isDeepStrictEqual(this.state, writer.state);
    return writer.isCurrent && Boolean(writer.state) && isWorthSaving(this.job.stream, writer.state!, this.state);
  }
}
