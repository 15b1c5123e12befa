// The read loop: rows pass through `Seen` and out, and what is covered moves the floor and may be saved in a checkpoint.
import { HOUR_MS } from "../config/duration.ts";
import type { Rows, Verdict } from "../cover/coverage.ts";
import { lookForFlicker, maySignBySecond, warnOfTemporaryLinks } from "../cover/flicker.ts";
import { ConnectorError } from "../errors.ts";
import { sleep } from "../http/wait.ts";
import type { Source } from "../pages/source.ts";
import { CLOCK_RESOLUTION_MS } from "../progress/clock.ts";
import type { Cursor } from "../progress/cursor.ts";
import { feedListsAll } from "./columns.ts";
import { Sweep } from "./deletes.ts";
import type { ReadEvent, ReadRequest } from "./events.ts";
import type { Ledger } from "./ledger.ts";
import { readPass, type PassOptions } from "./pass.ts";
import type { Track } from "./positions.ts";
import type { StreamState } from "./state.ts";
import { acceptToken, noteToken } from "./sync-token.ts";

export const CHECKPOINT_ROWS = 10_000;
/** Half the promised ten seconds, since a checkpoint can only follow a response. */
const CHECKPOINT_MS = 5000;

/** An order has proved false, after an earlier sync had saved a floor on its strength. */
export class OrderRefuted extends Error {}

/** A saved sync token has died, and with it the word of any row that was deleted since. */
export class TokenExpired extends Error {}

export interface DeliveryOptions extends PassOptions {
  /** A further look only adds rows, and moves no position. */
  isLook?: boolean;
  /** Drops rows below this, in place of the saved floor. */
  floor?: Cursor;
  /** Leaves the rows above this to the pass that follows. */
  until?: Cursor;
}

export class Delivery {
  /** How many rows this read has delivered. */
  count = 0;
  /** Whether a checkpoint now would spare a later sync some work. */
  hasProgress = false;
  hasSaved = false;
  readonly #source: Source;
  readonly #ledger: Ledger;
  readonly #request: ReadRequest;
  readonly #signal: AbortSignal;
  #rowsSinceCheckpoint = 0;
  #checkpointedAtMs = Date.now();
  /** The first page with rows that changed although their cursors did not. */
  #rewritten: { batch: Rows; index: number; count: number; atMs: number } | undefined;

  constructor(source: Source, ledger: Ledger, request: ReadRequest, signal: AbortSignal) {
    this.#source = source;
    this.#ledger = ledger;
    this.#request = request;
    this.#signal = signal;
  }

  async *pass(options: DeliveryOptions): AsyncGenerator<ReadEvent, Sweep> {
    const source = this.#source;
    const ledger = this.#ledger;
    const sweep = new Sweep();
    const onIncomplete = (): void => void (sweep.hasGap = true);
    for await (const { partition, event } of readPass(source, { ...options, onIncomplete }, this.#signal)) {
      this.#signal.throwIfAborted();
      const track = ledger.positions.trackOf(partition);
      if (event.kind === "rows") {
        const last = event.isWalked && ledger.seen.table ? event.page.rows.at(-1) : undefined;
        sweep.count(partition, event, last && ledger.seen.keyOf(partition, last));
        yield* this.#deliver(track, event, options);
        if (event.isWalked && !options.isLook) await noteToken(event.query, track, event.page, event.isCovered);
      } else if (event.kind === "expired") {
        yield* this.#dropToken(track);
      } else if (event.kind === "skipped") {
        sweep.skipped.add(partition.parentId);
        ledger.positions.drop(partition);
      } else if (event.kind === "end") {
        sweep.add(partition, event, source.stream.incremental.type !== "id" && source.order !== "descending");
        if (!options.isLook) this.#complete(track, event);
      } else if (!options.isLook) {
        if (event.isCovered && this.#isInOrder) track.coverSoFar();
        track.bookmark = event.bookmark;
        this.hasProgress ||=
          event.bookmark?.proven !== undefined || event.bookmark?.reached !== undefined || event.isCovered;
      }
      if (event.kind !== "rows" && Date.now() - this.#checkpointedAtMs >= CHECKPOINT_MS) yield* this.#checkpoint();
    }
    return sweep;
  }

  /** One edited row says little where every edit looks like this, as it does in a snapshot. */
  async nameFlicker(): Promise<void> {
    const { batch, index, count = 0, atMs = 0 } = this.#rewritten ?? {};
    const isSuspect = count > 1 || (count > 0 && (this.#source.identity.isDated || batch?.page.count === 1));
    if (!batch || !isSuspect) return;
    if (maySignBySecond(batch, index!, count))
      await sleep(Math.max(0, atMs + CLOCK_RESOLUTION_MS - Date.now()), this.#signal);
    // Every row has been delivered by now, so the search for a name must not fail the read.
    await lookForFlicker({ ...batch.query, signal: this.#signal }, batch.page, index).catch((error: unknown) => {
      if (!(error instanceof ConnectorError)) throw error;
    });
    warnOfTemporaryLinks(batch, index!, count);
  }

  save(state: StreamState, parentIds?: ReadonlySet<string>): ReadEvent {
    this.hasSaved = true;
    [this.#rowsSinceCheckpoint, this.#checkpointedAtMs, this.hasProgress] = [0, Date.now(), false];
    return { kind: "checkpoint", state, parentIds };
  }

  get hasUnsavedRows(): boolean {
    return this.#rowsSinceCheckpoint > 0;
  }

  get #isInOrder(): boolean {
    return this.#source.order === "ascending" && this.#source.facts.order === "verified";
  }

  *#deliver(track: Track, batch: Rows, { isLook, until, floor = track.floor }: DeliveryOptions): Generator<ReadEvent> {
    const source = this.#source;
    const { seen, maker, memos, positions, saved } = this.#ledger;
    const { page, query } = batch;
    const isWalked = batch.isWalked && !isLook;
    if (source.facts.order === "refuted" && saved.refutedOrder !== source.scale!.order) this.#noteRefutedOrder();
    if (source.facts.growsAnywhere && saved.isPartial && source.order === "unknown") {
      source.warnOnce("order", "the last sync relied on an order that the rows do not keep, so all are read again.");
      throw new OrderRefuted();
    }
    maker.requireKeys(page.rows, page.leftOut);
    if (isWalked && page.count > 0)
      [track.pagesWithRows, track.rowCount] = [track.pagesWithRows + 1, track.rowCount + page.rows.length];
    const sifting = { floor, until, isLook, keepsKnown: this.#request.findsStrays && query.token === undefined };
    // A checkpoint of many parents is large, so it must be worth its size.
    const spacing = this.#request.checkpointEveryRows ?? Math.max(CHECKPOINT_ROWS, positions.size);
    // A response too long to go without a checkpoint is delivered in slices.
    const step = batch.isCovered && this.#isInOrder ? spacing : Infinity;
    for (let from = 0; from === 0 || from < page.rows.length; from += step) {
      const to = Math.min(from + step, page.rows.length);
      if (from > 0) track.coverSoFar();
      this.hasProgress ||= from > 0;
      // A page that a proof reads again must not bring on a checkpoint just before its stretch is covered.
      const mostNew = Math.min(to - from, page.rows.length - (batch.repeats?.size ?? 0));
      if (this.#rowsSinceCheckpoint + mostNew > spacing) yield* this.#checkpoint();
      const cursors = to - from < page.rows.length ? page.cursors.slice(from, to) : page.cursors;
      const fresh =
        batch.repeats && this.#source.identity.isDated
          ? cursors.filter((_, index) => !batch.repeats!.has(from + index))
          : cursors;
      if (isWalked) track.frontier?.observe(fresh, this.#isInOrder ? undefined : page.answeredMs);
      // If sifting fails half way, some rows are known without having been delivered, and nothing may be saved.
      const hadProgress = this.hasProgress;
      this.hasProgress = false;
      const { rows, hashes, cursor, rewritten } = seen.unseen(track, batch, { ...sifting, from, to });
      this.hasProgress = hadProgress || (rows.length > 0 && source.identity.isKeyed);
      // A digest drops rows that may prove to be new, which a 304 would then hide.
      if (isWalked && to - from === page.rows.length && !track.digest)
        memos?.note(page, { hashes, ...this.#cursorTexts(cursor, batch) });
      if (rewritten.length > 0)
        (this.#rewritten ??= { batch, index: rewritten[0]!, count: 0, atMs: Date.now() }).count += rewritten.length;
      if (rows.length === 0) continue;
      this.#warnOfFutureRows(batch);
      track.hasNews = true;
      this.count += rows.length;
      this.#rowsSinceCheckpoint += rows.length;
      yield {
        kind: "records",
        records: maker.records(rows, track.parentId),
        total: source.stream.parent ? undefined : page.total,
      };
    }
  }

  *#dropToken(track: Track): Generator<ReadEvent> {
    const { deletes, parent } = this.#source.stream;
    if (deletes.type === "marker" && feedListsAll(this.#source.stream))
      yield { kind: "reread", parentId: track.parentId };
    if (deletes.type === "reconcile" || (deletes.type === "marker" && !parent)) throw new TokenExpired();
    // A read that is interrupted from here on must go on without that token too.
    track.token = undefined;
  }

  #cursorTexts(highest: Cursor | undefined, { page }: Rows): { cursor?: string; last?: string } {
    const { scale } = this.#source;
    if (!page.validator) return {};
    const last = page.cursors.findLast((cursor) => cursor !== undefined);
    return {
      cursor: highest === undefined ? undefined : scale?.toText(highest),
      last: last === undefined ? undefined : scale?.toText(last),
    };
  }

  #complete(track: Track, { isProven, isLonePage, end }: Verdict): void {
    // A lone page that holds nothing new has read the same in two syncs, which proves it too.
    const isCovered = isProven || (isLonePage && !track.hasNews);
    [track.isComplete, track.isProven, track.isLeftAtHorizon] = [true, isCovered, end === "horizon" || end === "spent"];
    this.hasProgress ||= track.parentId !== undefined;
    if (!isCovered) return;
    track.covered = track.finalFloor;
    acceptToken(this.#source, track);
  }

  /** A state with every key is large, so it is otherwise written only when the read ends, well or badly. */
  *#checkpoint(): Generator<ReadEvent> {
    const { table } = this.#ledger.seen;
    const isWorthItsSize =
      !table || (this.#request.checkpointsKeys === true && this.#rowsSinceCheckpoint * 2 >= table.size);
    const { client } = this.#source.connection;
    if (this.hasProgress && isWorthItsSize && (this.hasUnsavedRows || client.isRationed))
      yield this.save(this.#ledger.partial({ marksDone: client.isRationed }));
  }

  #noteRefutedOrder(): void {
    const source = this.#source;
    const { order } = source.scale!;
    const undated = order === "descending" ? ", or undated ones follow them" : "";
    const problem = `the rows are not in the "${order}" order that "incremental.order" declares${undated}.`;
    const remedy = 'Sort them by the cursor field in "path", or remove "order".';
    source.warnOnce("order", `${problem} They are read without relying on it. ${remedy}`);
    if (this.#ledger.saved.isPartial) throw new OrderRefuted();
    for (const track of this.#ledger.positions.tracks) if (!track.isComplete) track.covered = undefined;
  }

  #warnOfFutureRows({ page: { rows, cursors, highest } }: Rows): void {
    const { scale, clock, identity } = this.#source;
    if (scale?.settings.type !== "timestamp") return;
    const soonMs = Math.max(clock.nowMs, Date.now()) + HOUR_MS;
    const index = highest! <= soonMs ? -1 : cursors.findIndex((cursor) => cursor !== undefined && cursor > soonMs);
    if (index < 0) return;
    const problem = `the row ${identity.key(rows[index]!) ?? "at hand"} is dated in the future (${scale.toText(cursors[index]!)}).`;
    const outcome =
      'It is delivered, and does not move the cursor. If its zone is wrong, set "incremental.field_timezone".';
    this.#source.warnOnce("future row", `${problem} ${outcome}`);
  }
}
