// The ledger: everything that one incremental read remembers, and the states that it can save.
import { MINUTE_MS } from "../config/duration.ts";
import type { PageMemos } from "../pages/conditional.ts";
import type { Source } from "../pages/source.ts";
import { packHashes } from "../records/hash.ts";
import type { ReadRequest } from "./events.ts";
import { parentsFingerprintOf } from "./fingerprint.ts";
import { hintsOf, memosFor, recall } from "./hints.ts";
import { Positions, type Track } from "./positions.ts";
import { RecordMaker } from "./records.ts";
import { placeIn, stretchPagesAfter } from "./resume.ts";
import { ScanSchedule } from "./scan-schedule.ts";
import { Seen, WINDOW_ROWS } from "./seen.ts";
import { emptyState, lastScanOf, sealed, type Resume, type ScanFindings, type StreamState } from "./state.ts";

/** Past this many parents, each takes the room of a row hash, to stay under 1 MB. */
const PARENTS_WITH_ROOM = 33_000;
const FEWEST_WINDOW_ROWS = 3000;
/** The rest of the window is for the newest rows of the parents that are proven. */
const DEFERRED_SHARE = 0.75;

interface Interruption {
  /** Requests are scarce, so the next sync passes over the parents that this one has covered. */
  marksDone?: boolean;
  isCutByQuota?: boolean;
}

export class Ledger {
  readonly saved: StreamState;
  readonly seen: Seen;
  readonly positions: Positions;
  readonly maker: RecordMaker;
  readonly memos: PageMemos | undefined;
  readonly schedule: ScanSchedule;

  readonly #source: Source;
  readonly #windowRows: number;
  #deferredRows = 0;

  constructor(source: Source, saved: StreamState, { keyLimit, windowRows = WINDOW_ROWS }: ReadRequest) {
    const { clock } = source;
    recall(source, saved);
    clock.endMs = saved.resume?.bookmark !== undefined ? saved.resume.endMs : clock.endMs;
    this.#source = source;
    this.#windowRows = windowRows;
    this.saved = saved;
    this.seen = new Seen(source, saved, { keys: keyLimit, windowRows });
    this.positions = new Positions(source, saved);
    this.maker = new RecordMaker(source, saved.sequence);
    this.schedule = new ScanSchedule(source, saved);
    this.memos = memosFor(source, saved, this.schedule.isDue);
  }

  /** Whether a known key that this read does not meet is missing from the list. */
  get meetsEveryRow(): boolean {
    return this.schedule.isScan || this.#source.stream.incremental.type === "snapshot";
  }

  /** Leaves the proof of a parent's lone page to the next sync, if the state has room for its rows until then. */
  deferProof(track: Track): boolean {
    if (this.seen.table || track.isDeferred) return true;
    track.isDeferred = this.#deferredRows + track.rowCount <= this.#windowRows * DEFERRED_SHARE;
    if (track.isDeferred) this.#deferredRows += track.rowCount;
    return track.isDeferred;
  }

  /** Without deletes, a row that is gone need not be remembered. One that was only missed arrives once more. */
  forgetMissingKeys(): void {
    const { table, newest } = this.seen;
    if (!table || table.hasSeenTwoVersions || this.#source.stream.parent || !this.meetsEveryRow) return;
    const missing = table.missing().filter((key) => newest?.timeOf(key) === undefined);
    // A list that has lost most of its rows is more likely a passing fault.
    if (missing.length <= table.knownAtStart / 2) table.forget(missing);
  }

  /** The state of a read that is not finished. */
  partial(interruption: Interruption = {}): StreamState {
    const state = this.#state(false, interruption.marksDone === true || this.saved.resume !== undefined);
    return sealed({
      ...state,
      isPartial: this.#restsOnOrder,
      resume: this.#resume(interruption),
    });
  }

  /** The same, but the next sync starts over from the floors. */
  afresh(): StreamState {
    return sealed({ ...this.#state(false, false), isPartial: this.#restsOnOrder });
  }

  get #restsOnOrder(): true | undefined {
    const isMidway = this.positions.tracks.some(({ covered, isComplete }) => covered !== undefined && !isComplete);
    return (
      this.saved.isPartial || this.#isLeftAtHorizon || (this.#source.order === "ascending" && isMidway) || undefined
    );
  }

  get #isLeftAtHorizon(): boolean {
    return this.positions.tracks.some(({ isLeftAtHorizon, covered }) => isLeftAtHorizon && covered !== undefined);
  }

  /** `findings` are set if this read has been a whole scan. */
  final(findings: ScanFindings | undefined): StreamState {
    const state = {
      ...this.#state(true, false),
      isPartial: this.#isLeftAtHorizon || undefined,
      owedFromMs: this.#owedFromMs,
    };
    this.#warnOfRisks();
    if (!findings) return sealed(state);
    return sealed({
      ...state,
      ...findings,
      reconciledMs: this.schedule.reconciledMs(findings.suspects !== undefined),
      parentQuery: this.seen.table && parentsFingerprintOf(this.#source.stream),
    });
  }

  /** For a feed whose sync token has died. Its keys stay, so that a scan can tell which rows were deleted since. */
  withoutTokens(): StreamState {
    const forgotten = { position: undefined, parents: undefined, hashes: undefined, reconciledMs: undefined };
    return sealed({ ...this.afresh(), ...forgotten });
  }

  /** Undoes every position that rested on an order, an earlier sync's included. */
  withoutOrder(): StreamState {
    const { stream, scale } = this.#source;
    const { table, hashes, marked, newest, sequence } = this.#state(false, false);
    const base = this.saved.isPartial ? emptyState(stream) : this.saved;
    return sealed({
      ...base,
      ...lastScanOf(this.saved),
      table,
      hashes,
      marked,
      newest,
      sequence,
      hints: undefined,
      resume: undefined,
      refutedOrder: this.#source.facts.order === "refuted" ? scale?.order : undefined,
    });
  }

  #state(isFinal: boolean, marksDone: boolean): StreamState {
    const { stream, scale, facts, identity } = this.#source;
    const { positions, saved } = this;
    const { window, table, newest, markers } = this.seen;
    this.seen.catchUp();
    const capacity = Math.min(
      this.#windowRows,
      Math.max(FEWEST_WINDOW_ROWS + this.#deferredRows, WINDOW_ROWS - (positions.size - PARENTS_WITH_ROOM)),
    );
    // A read is not proven if it had no news or was left early, so it may have missed a row whose hash must stay.
    const hasNews = positions.tracks.some((track) => track.hasNews);
    const isUnproven = !hasNews || (!stream.parent && positions.tracks.some(({ isProven }) => !isProven));
    const hasUnread = !isFinal || isUnproven || positions.hasUnvisited || window.isEmpty || saved.resume !== undefined;
    // Without a cursor in it, a row can return to an earlier version, which an old hash would then hide.
    const keepsSaved =
      hasUnread && (identity.isDated || (scale !== undefined && (saved.resume !== undefined || !hasNews)));
    const own = table ? [] : window.hashes(capacity, keepsSaved);
    const known = new Set(own);
    const hashes = table
      ? undefined
      : [...own, ...(newest?.versions().filter((version) => !known.has(version)) ?? [])].slice(0, capacity);
    const isSteady = !window.hasSeenTwoVersions && !table?.hasSeenTwoVersions && !newest?.hasSeenStale;
    const places = positions.save({ isFinal, marksDone, isSteady });
    const hasMemos = isFinal && isSteady && !positions.hasFutureFloor && !facts.hasUnstableTies && facts.cap === 0;
    const priorCursor = places.cursor === saved.cursor ? saved.priorCursor : saved.cursor;
    return {
      ...emptyState(stream),
      ...places,
      priorCursor: stream.incremental.type === "id" && stream.deletes.type === "reconcile" ? priorCursor : undefined,
      hashes: hashes?.length && !positions.hasFutureFloor ? packHashes(hashes.sort((a, b) => a - b)) : undefined,
      marked: markers?.save(capacity - hashes!.length),
      newest: newest?.save(),
      table: table?.save(),
      owedFromMs: saved.owedFromMs,
      ...lastScanOf(saved),
      sequence: this.maker.sequence,
      refutedOrder: facts.order === "refuted" ? scale?.order : undefined,
      hints: {
        ...hintsOf(this.#source, positions.tracks, saved),
        pages: hasMemos ? this.memos?.save(hashes) : undefined,
      },
    };
  }

  /**
   * A time up to which this read has seen every write, or the same time of the read that it finishes, if that is earlier.
   * It is in whole minutes, so that an idle sync mostly saves the same state.
   */
  settledBy(ownMs: number, lookbackMs: number): number {
    const settledMs = Math.min(ownMs, (this.saved.resume?.endMs ?? Infinity) - lookbackMs);
    return settledMs - (settledMs % MINUTE_MS);
  }

  /** For a read that has ended. It owes no row from before its own start. */
  get #owedFromMs(): number | undefined {
    const { incremental } = this.#source.stream;
    if (incremental.type !== "timestamp" || incremental.relativeStart === undefined) return undefined;
    const { lookbackMs, startMs } = incremental;
    return Math.max(this.settledBy(this.#source.settledMs, lookbackMs), this.saved.owedFromMs ?? startMs!);
  }

  #resume({ marksDone, isCutByQuota = false }: Interruption): Resume | undefined {
    const source = this.#source;
    const earlier = this.saved.resume;
    if (source.stream.parent && !marksDone && !earlier) return undefined;
    const track = this.positions.tracks.find(({ isComplete, bookmark, resume }) => !isComplete && (bookmark ?? resume));
    return {
      isScan: this.schedule.isDue,
      endMs: source.clock.endMs,
      met: this.meetsEveryRow ? this.seen.table?.saveMet() : undefined,
      stretchPages: isCutByQuota ? stretchPagesAfter(source, track) : earlier?.stretchPages,
      ...(track && placeIn(source, track, isCutByQuota)),
    };
  }

  #warnOfRisks(): void {
    const source = this.#source;
    if (source.facts.hasUnstableTies) {
      const problem =
        "rows that tie in the API's sort change places between pages, so a write during a sync can hide one.";
      source.warnOnce("ties", `${problem} In "path" or "body", sort by a unique field too.`);
    }
    const many = `over ${this.#windowRows} rows`;
    if (this.positions.isOverflowing)
      source.warnOnce(
        "overflow",
        `${many} lie within "lookback" of the newest, so some repeat until a sync starts that much later.`,
      );
    else if (source.identity.isDated && this.seen.window.isFullOfUndated)
      source.warnOnce("overflow", `${many} have no usable cursor, so some repeat. Use the type "snapshot".`);
  }
}
