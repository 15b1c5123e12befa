// The ledger: everything that one incremental read remembers, and the states that it can save.
import { MINUTE_MS } from "../config/duration.ts";
import { PageMemos } from "../pages/conditional.ts";
import { NO_FACTS, type ServerFacts } from "../pages/facts.ts";
import { askedSize } from "../pages/page-size.ts";
import type { Source } from "../pages/source.ts";
import { packHashes } from "../records/hash.ts";
import type { ReadRequest } from "./events.ts";
import { parentsFingerprintOf } from "./fingerprint.ts";
import { Positions, type Track } from "./positions.ts";
import { RecordMaker } from "./records.ts";
import { placeIn, stretchPagesAfter } from "./resume.ts";
import { Seen, WINDOW_ROWS } from "./seen.ts";
import { emptyState, sealed, type Resume, type StreamState } from "./state.ts";

/** Past this many parents, each takes the room of a row hash, to stay under 1 MB. */
const PARENTS_WITH_ROOM = 33_000;
const FEWEST_WINDOW_ROWS = 3000;
/** The rest of the window is for the newest rows of the parents that are proven. */
const POSTPONED_SHARE = 0.75;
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
] as const;

function scanIntervalOf({ stream: { deletes, incremental } }: Source): number | undefined {
  const rescanMs = "rescanMs" in incremental ? incremental.rescanMs : undefined;
  return deletes.type === "reconcile" ? Math.min(deletes.everyMs, rescanMs ?? Infinity) : rescanMs;
}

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
  /** The time for a scan has come, so no parent is passed over, and no 304 by date is believed. */
  readonly isScanDue: boolean;
  /** This read meets every row, because a scan is due or because it must read the whole list anyway. */
  readonly isScan: boolean;

  readonly #source: Source;
  readonly #windowRows: number;
  readonly #beganMs = Date.now();
  #postponedRows = 0;

  constructor(source: Source, saved: StreamState, { keyLimit, windowRows = WINDOW_ROWS }: ReadRequest) {
    const { stream, scale, clock } = source;
    const { facts = {}, verifiedOrder, lastReadMs, pages = [] } = saved.hints ?? {};
    clock.lastReadMs = lastReadMs ?? -Infinity;
    source.learn({ ...facts, pageSize: Math.min(Number(facts.pageSize) || 0, askedSize(stream)?.size ?? Infinity) });
    if (scale)
      source.learn({
        order: saved.refutedOrder === scale.order ? "refuted" : verifiedOrder === scale.order ? "verified" : "declared",
      });
    clock.endMs = saved.resume?.bookmark !== undefined ? saved.resume.endMs : clock.endMs;
    this.#source = source;
    this.#windowRows = windowRows;
    this.saved = saved;
    this.seen = new Seen(source, saved, { keys: keyLimit, windowRows });
    this.positions = new Positions(source, saved);
    this.maker = new RecordMaker(source, saved.sequence);
    const sinceMs = this.#beganMs - (saved.reconciledMs ?? -Infinity);
    const intervalMs = scanIntervalOf(source);
    const isWholeAnyway =
      !source.sendsCursor &&
      source.order !== "descending" &&
      stream.incremental.type !== "token" &&
      !stream.parent?.onlyChanged;
    this.isScanDue =
      intervalMs !== undefined &&
      (saved.resume?.isScan ?? (!saved.owesChanges && (sinceMs >= intervalMs || sinceMs < 0)));
    this.isScan =
      this.isScanDue || (intervalMs !== undefined && (saved.resume ? saved.resume.met !== undefined : isWholeAnyway));
    // A request with a moving end or a token is never sent twice, and a 304 shows no cursor to ask again from.
    const isRepeatable = stream.method === "GET" && !source.sendsEnd && stream.incremental.type !== "token";
    // Last-Modified often comes from the newest row, and so misses a deletion.
    const usable = this.isScanDue ? pages.filter(({ validator }) => "etag" in validator) : pages;
    // A read that goes on from a bookmark passes over some rows of its first page, which a later 304 would then hide.
    if (
      stream.conditionalRequests &&
      isRepeatable &&
      saved.resume?.bookmark === undefined &&
      !source.expectsCap &&
      source.facts.cap === 0
    )
      this.memos = new PageMemos(source, usable, this.seen.table !== undefined);
  }

  /** Whether a known key that this read does not meet is missing from the list. */
  get meetsEveryRow(): boolean {
    return this.isScan || this.#source.stream.incremental.type === "snapshot";
  }

  /** Leaves the proof of a parent's lone page to the next sync, if the state has room for its rows until then. */
  postpone(track: Track): boolean {
    if (this.seen.table || track.isPostponed) return true;
    track.isPostponed = this.#postponedRows + track.rowCount <= this.#windowRows * POSTPONED_SHARE;
    if (track.isPostponed) this.#postponedRows += track.rowCount;
    return track.isPostponed;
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

  /** `scan` is set if this read has been a whole scan, with the keys that it could not settle. */
  final(
    scan:
      | { suspects: string[]; suspectedMs?: number; sightedMs?: number; owesChanges?: boolean; lastKeys?: string }
      | undefined,
  ): StreamState {
    const { saved } = this;
    const state = {
      ...this.#state(true, false),
      isPartial: this.#isLeftAtHorizon || undefined,
      owedFromMs: this.#owedFromMs,
    };
    this.#warnOfRisks();
    if (!scan) return sealed(state);
    // Keys that are newly in doubt bring the next scan forward, but only once, since a busy list always has some.
    const isDone = this.isScanDue && (scan.suspects.length === 0 || saved.suspects !== undefined);
    const reconciledMs = scanIntervalOf(this.#source) === 0 ? undefined : isDone ? this.#beganMs : saved.reconciledMs;
    return sealed({
      ...state,
      reconciledMs,
      suspects: scan.suspects.join("\n") || undefined,
      suspectedMs: scan.suspectedMs,
      sightedMs: scan.sightedMs,
      owesChanges: scan.owesChanges,
      lastKeys: scan.lastKeys,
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
    const { table, hashes, newest, reconciledMs, suspects, lastKeys, parentQuery, sequence } = this.#state(
      false,
      false,
    );
    const base = this.saved.isPartial ? emptyState(stream) : this.saved;
    return sealed({
      ...base,
      table,
      hashes,
      newest,
      reconciledMs,
      suspects,
      lastKeys,
      parentQuery,
      sequence,
      hints: undefined,
      resume: undefined,
      refutedOrder: this.#source.facts.order === "refuted" ? scale?.order : undefined,
    });
  }

  #state(isFinal: boolean, marksDone: boolean): StreamState {
    const { stream, scale, facts, identity } = this.#source;
    const { positions, saved } = this;
    const { window, table, newest } = this.seen;
    this.seen.catchUp();
    const capacity = Math.min(
      this.#windowRows,
      Math.max(FEWEST_WINDOW_ROWS + this.#postponedRows, WINDOW_ROWS - (positions.size - PARENTS_WITH_ROOM)),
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
    return {
      ...emptyState(stream),
      ...places,
      hashes: hashes?.length && !positions.hasFutureFloor ? packHashes(hashes.sort((a, b) => a - b)) : undefined,
      newest: newest?.save(),
      table: table?.save(),
      owedFromMs: saved.owedFromMs,
      reconciledMs: saved.reconciledMs,
      suspects: saved.suspects,
      suspectedMs: saved.suspectedMs,
      sightedMs: saved.sightedMs,
      lastKeys: saved.lastKeys,
      parentQuery: saved.parentQuery,
      sequence: this.maker.sequence,
      refutedOrder: facts.order === "refuted" ? scale?.order : undefined,
      hints: {
        facts: this.#lastingFacts(),
        verifiedOrder: facts.order === "verified" ? scale?.order : undefined,
        lastReadMs: this.#lastReadMs,
        pages: hasMemos ? this.memos?.save(hashes) : undefined,
      },
    };
  }

  /** For a read that has ended. It owes no row from before its own start. */
  get #owedFromMs(): number | undefined {
    const {
      stream: { incremental },
      settledMs,
    } = this.#source;
    if (incremental.type !== "timestamp" || incremental.relativeStart === undefined) return undefined;
    const readMs = Math.min(settledMs, (this.saved.resume?.endMs ?? Infinity) - incremental.lookbackMs);
    // In whole minutes, so that an idle sync mostly saves the same state.
    return Math.max(readMs - (readMs % MINUTE_MS), this.saved.owedFromMs ?? incremental.startMs!);
  }

  /** An idle sync leaves it as it is, since an earlier time is always safe. */
  get #lastReadMs(): number | undefined {
    const { isTimed, sendsCursor, stream, clock } = this.#source;
    const [track] = this.positions.tracks;
    const hasReadAll = isTimed && sendsCursor && !stream.parent && track?.hasNews && track.hasReadAll;
    return hasReadAll ? clock.seenThroughMs : this.saved.hints?.lastReadMs;
  }

  #lastingFacts(): Partial<ServerFacts> {
    const { facts } = this.#source;
    const showsDates = facts.showsDates || this.positions.tracks.some(({ frontier }) => frontier?.isDaily);
    const known = LASTING_FACTS.map((name) => [name, { ...facts, showsDates }[name]] as const).filter(
      ([name, value]) => value !== NO_FACTS[name],
    );
    return {
      ...Object.fromEntries(known),
      ...((facts.filter === "sound" || facts.filter === "hiding") && { filter: facts.filter }),
    };
  }

  #resume({ marksDone, isCutByQuota = false }: Interruption): Resume | undefined {
    const source = this.#source;
    const earlier = this.saved.resume;
    if (source.stream.parent && !marksDone && !earlier) return undefined;
    const track = this.positions.tracks.find(({ isComplete, bookmark, resume }) => !isComplete && (bookmark ?? resume));
    return {
      isScan: this.isScanDue,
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
