// The one place that drops rows (rule 2). A row is dropped only if that version of it has been delivered, or a newer one
// has, or the config does not want it, or it lies below the saved floor.
import type { Rows } from "../cover/coverage.ts";
import type { Source } from "../pages/source.ts";
import { higher, plus, type Cursor } from "../progress/cursor.ts";
import type { Digest } from "../progress/digest.ts";
import { KeyTable } from "../progress/key-table.ts";
import { Newest } from "../progress/newest.ts";
import { NO_VERSION } from "../progress/saved-keys.ts";
import { Window, type WindowPart } from "../progress/window.ts";
import { hashRow, hashText, salted, unpackHashes } from "../records/hash.ts";
import type { Row } from "../records/types.ts";
import { holdsKeys } from "./columns.ts";
import { Markers } from "./markers.ts";
import { idRowHash, isKeyedById } from "./id-rows.ts";
import type { StreamState } from "./state.ts";

/** With the page memos and the newest rows, this many hashes keep a state under 256 KB. */
export const WINDOW_ROWS = 16_000;
const NEWEST_ROWS = 800;
/** About the rows between two checkpoints, at 800 bytes each. */
const BACKLOG_BYTES = 8 << 20;

/** The rows of one parent, or of the whole stream if it has none. */
export interface Part extends WindowPart {
  readonly parentId?: string;
  /** Sets its row hashes apart from other parents'. */
  readonly salt: number;
  readonly digest?: Digest;
}

export function saltOf(parentId: string | undefined): number {
  return parentId === undefined ? 0 : hashText(`parent ${parentId}`);
}

interface Sifting {
  floor: Cursor | undefined;
  until?: Cursor;
  /** A further look is only for the rows that the scan has not met. */
  isLook?: boolean;
  /** The rows that an earlier read has delivered are wanted again. */
  keepsKnown?: boolean;
  /** The indexes of the rows to sift, the last not included. */
  from: number;
  to: number;
}

export interface Sifted {
  rows: readonly Row[];
  /** The hashes of the page's rows that are remembered, and their highest cursor: a 304 must carry these over. The
   * hashes may be filled in as late as `catchUp`. */
  hashes: number[];
  cursor?: Cursor;
  /** The indexes of the delivered rows that have changed although their cursors have not moved. */
  rewritten: number[];
}

/** A row that the server sends from below its bound has changed in some way that its cursor does not show. */
function isBelow(floor: Cursor | undefined, { page, bound }: Rows, index: number): boolean {
  const cursor = page.cursors[index];
  return cursor !== undefined && floor !== undefined && cursor < floor && (bound === undefined || cursor >= bound);
}

function isWanted({ scale }: Source, batch: Rows, index: number): boolean {
  const { rows, cursors, leftOut } = batch.page;
  return (
    !isBelow(scale?.start, batch, index) && !(cursors[index]! > (scale?.end ?? Infinity)) && !leftOut?.has(rows[index]!)
  );
}

/** For a read that remembers nothing: the rows that it has not yielded yet. */
export function wantedRows(source: Source, batch: Rows): readonly Row[] {
  const { page, repeats } = batch;
  const isAllWanted = !repeats && !page.leftOut && source.scale?.start === undefined && source.scale?.end === undefined;
  return isAllWanted
    ? page.rows
    : page.rows.filter((_, index) => !repeats?.has(index) && isWanted(source, batch, index));
}

export class Seen {
  readonly window: Window;
  /** Takes the window's place where every row is remembered. */
  readonly table: KeyTable | undefined;
  readonly newest: Newest | undefined;
  readonly markers: Markers | undefined;
  readonly #source: Source;
  readonly #knownHighest: Cursor | undefined;
  readonly #priorHighest: Cursor | undefined;
  #highest: Cursor | undefined;
  /** Delivered pages that are not hashed yet. In an ascending list, the floor passes most of them before a checkpoint. */
  #backlog: { part: Part; batch: Rows; sifting: Sifting; hashes: number[] }[] = [];

  constructor(source: Source, state: StreamState, limits: { keys: number; windowRows: number }) {
    const { stream, scale, identity, clock } = source;
    const { name, deletes, incremental } = stream;
    const hasMovingStart = incremental.type === "timestamp" && incremental.relativeStart !== undefined;
    const keepsTimes =
      deletes.type === "reconcile" && (deletes.withinMs !== undefined || hasMovingStart || scale?.end !== undefined);
    this.#source = source;
    this.#knownHighest = state.cursor === undefined ? undefined : scale?.fromText(state.cursor);
    this.#priorHighest = state.priorCursor === undefined ? undefined : scale?.fromText(state.priorCursor);
    this.window = new Window(unpackHashes(state.hashes ?? ""), limits.windowRows);
    this.table = holdsKeys(stream)
      ? new KeyTable(name, state.table, limits.keys, keepsTimes, state.resume?.met)
      : undefined;
    if (incremental.type === "timestamp" && identity.isDated && identity.isKeyed)
      this.newest = new Newest(state.newest, clock, incremental.lookbackMs, this.table ? limits.keys : NEWEST_ROWS);
    if (Markers.areWatched(source)) this.markers = new Markers(source, state.marked, limits.windowRows);
  }

  /** The highest cursor that this read has met, be it in the future. */
  get highest(): Cursor | undefined {
    return this.#highest;
  }

  /** Whether the row of a known key may be too new for a replica: it is among the newest, and this read has ended below it. */
  mayBeAhead(key: string): boolean {
    const { stream, scale } = this.#source;
    if (this.#priorHighest === undefined) return false;
    const highest = higher(this.#highest, this.#priorHighest)!;
    if (!(highest < this.#knownHighest!)) return false;
    return (
      stream.parent !== undefined || !isKeyedById(stream) || !(scale!.fromText(key.replaceAll('"', ""))! <= highest)
    );
  }

  /** The rows of a page that the destination does not hold yet. */
  unseen(part: Part, batch: Rows, sifting: Sifting): Sifted {
    const { page, repeats } = batch;
    const isAllNew = this.#isAllNew(part, batch, sifting);
    this.#highest =
      page.highest === undefined ? page.cursors.reduce(higher, this.#highest) : higher(this.#highest, page.highest);
    if (!isAllNew) {
      this.catchUp();
      return page.memo ? this.#keep(part, batch) : this.#sift(part, batch, sifting, []);
    }
    const lowestKept = this.#lowestKept(part, batch);
    const hashes: number[] = [];
    this.#backlog = [...this.#backlog, { part, batch, sifting, hashes }].filter(
      (it) => it.batch.page.highest! >= lowestKept,
    );
    if (this.#backlog.reduce((bytes, it) => bytes + it.batch.page.bytes, 0) > BACKLOG_BYTES) this.catchUp();
    const rows = repeats ? page.rows.filter((_, index) => !repeats.has(index)) : page.rows;
    return { rows, hashes, cursor: page.highest, rewritten: [] };
  }

  /** For a backfill: the rows that are not stale. Known keys take their versions, and so do those that `isNoted` picks. */
  readAgain(part: Pick<Part, "parentId" | "salt">, rows: readonly Row[], isNoted: (row: Row) => boolean): Row[] {
    const { identity } = this.#source;
    return rows.filter((row) => {
      const [key, cursor] = [this.keyOf(part, row)!, identity.cursor(row)];
      if (cursor !== undefined && this.newest?.isStale(key, cursor as number)) return false;
      if (this.table && (this.table.has(key) || isNoted(row)))
        this.#inTable(part, row, key, salted(identity.version(row), part.salt), cursor);
      return true;
    });
  }

  /** Remembers the rows of the backlog that the floor has not passed. Call it before the state is saved. */
  catchUp(): void {
    for (const { part, batch, sifting, hashes } of this.#backlog.splice(0)) this.#sift(part, batch, sifting, hashes);
  }

  /** In a first read, a page that is wanted whole and lies above all before it holds no row to drop but its repeats. */
  #isAllNew({ parentId }: Part, { page }: Rows, { floor, isLook, from, to }: Sifting): boolean {
    const { lowest, highest, leftOut, rows } = page;
    if (lowest === undefined || !this.#isFirstRead || parentId !== undefined || isLook || leftOut) return false;
    if (this.markers) return false;
    const { start, end = Infinity } = this.#source.scale!;
    const least = [start, floor, this.#highest].reduce(higher) ?? -Infinity;
    return lowest >= least && highest! <= end && to - from === rows.length;
  }

  get #isFirstRead(): boolean {
    return !this.table && this.window.savedCount === 0;
  }

  #sift(part: Part, batch: Rows, { floor, until, isLook, keepsKnown, from, to }: Sifting, hashes: number[]): Sifted {
    const { page, repeats } = batch;
    const { stream, scale } = this.#source;
    const rows: Row[] = [];
    const sifted: Sifted = { rows, hashes, rewritten: [] };
    // A feed without keys may hold the same event twice, and nothing tells that from a replay.
    const remembersNothing = !scale && !this.table && stream.primaryKey.length === 0;
    const lowestKept = this.#lowestKept(part, batch);
    // A row that the server sends from far below its bound will come again, whatever the floor.
    const lowestExpected = batch.bound === undefined ? -Infinity : plus(batch.bound, -scale!.slack);
    const isFirstRead = this.#isFirstRead;
    let hasUndated = false;
    for (let index = from; index < to; index++) {
      if (!isWanted(this.#source, batch, index) || page.cursors[index]! > until!) continue;
      const row = page.rows[index]!;
      const seen = page.cursors[index];
      const cursor = seen !== undefined && seen < lowestExpected ? undefined : seen;
      const isKept = !remembersNothing && (cursor ?? Number.MAX_VALUE) >= lowestKept;
      const isRepeat = repeats?.has(index) === true;
      const hasFlipped = !isRepeat && this.markers?.hasFlipped(page, index, part.salt);
      const isOld = !this.table && !hasFlipped && isBelow(floor, batch, index);
      // A look's floor may lie above rows that were never delivered, so it must not remember those.
      if (isOld ? !isKept || isLook : part.digest?.meets(seen) && !hasFlipped) continue;
      if (isRepeat && !page.validator) continue;
      // Most rows of a first read are neither known nor worth remembering, and need no key or hash.
      if ((isFirstRead || remembersNothing) && !isKept && !this.newest?.mayHold(page.keyHashes[index]!)) {
        if (!isRepeat) rows.push(row);
        continue;
      }
      const key = this.keyOf(part, row);
      const version = this.#versionOf(part, row, key, seen);
      if (isKept || this.table) sifted.hashes.push(version);
      if (isKept) [sifted.cursor, hasUndated] = [higher(sifted.cursor, cursor), hasUndated || cursor === undefined];
      if (isRepeat || (isLook && this.table?.isPresent(key!))) continue;
      if (key !== undefined && seen !== undefined && this.newest?.isStale(key, seen as number)) {
        this.table?.touch(key);
        continue;
      }
      const status = this.table
        ? this.#inTable(part, row, key!, version, seen)
        : this.#inWindow(part, row, key, version, seen, isKept, cursor);
      if ((status === "known" && !keepsKnown && !hasFlipped) || isOld) continue;
      rows.push(row);
      if (status === "changed" && !hasFlipped && !(seen! > this.#knownHighest!)) sifted.rewritten.push(index);
      if (isKept && key !== undefined)
        this.newest?.note(key, page.keyHashes[index]!, seen as number | undefined, version);
    }
    return hasUndated ? { ...sifted, cursor: undefined } : sifted;
  }

  /** Rows that show no time are worth remembering only in the windows that the next sync will read again. */
  #lowestKept(part: Part, { query: { range } }: Rows): Cursor {
    const lowest = part.lowestKept() ?? -Infinity;
    return !this.#source.identity.isDated && range.to !== undefined && range.to < lowest
      ? Infinity
      : this.#source.identity.isDated
        ? lowest
        : -Infinity;
  }

  #keep(part: Part, { page: { memo } }: Rows): Sifted {
    const hashes = unpackHashes(memo!.hashes ?? "");
    const cursor = memo!.cursor === undefined ? undefined : this.#source.scale?.fromText(memo!.cursor);
    if (this.table) this.table.keep(hashes);
    else this.window.keep(part, hashes, cursor, this.#source.stream.primaryKey.length > 0);
    return { rows: [], hashes, cursor, rewritten: [] };
  }

  keyOf({ parentId }: Pick<Part, "parentId">, row: Row): string | undefined {
    const key = this.#source.identity.key(row);
    if (parentId === undefined || this.#source.stream.primaryKey.length === 0) return key;
    return key === undefined ? parentId : `${parentId}\t${key}`;
  }

  /** An id cursor sees no edits, so without a key table a row's id stands for all of its versions. */
  get #isById(): boolean {
    return !this.table && this.#source.stream.incremental.type === "id";
  }

  #versionOf(part: Part, row: Row, key: string | undefined, cursor: Cursor | undefined): number {
    const { stream, identity } = this.#source;
    return salted(
      this.#isById && cursor !== undefined ? idRowHash(stream, cursor, key) : identity.version(row),
      part.salt,
    );
  }

  // The first state format held the hashes of rows' bytes, so those count as a match too.
  #inTable(
    part: Pick<Part, "salt">,
    row: Row,
    key: string,
    version: number,
    cursor: Cursor | undefined,
  ): "new" | "changed" | "known" {
    const time = this.#source.identity.isDated ? Number(cursor ?? Infinity) : undefined;
    const before = this.table!.note(key, version, time);
    if (before === undefined || before === NO_VERSION) return "new";
    return before === version || before === salted(hashRow(row), part.salt) ? "known" : "changed";
  }

  #inWindow(
    part: Part,
    row: Row,
    ownKey: string | undefined,
    version: number,
    seen: Cursor | undefined,
    isKept: boolean,
    cursor: Cursor | undefined,
  ): "new" | "changed" | "known" {
    const { window } = this;
    const key = this.#isById && ownKey !== undefined ? `${seen}\t${ownKey}` : ownKey;
    const isKnown =
      window.knows(key, version) || (window.savedCount > 0 && window.knows(key, salted(hashRow(row), part.salt)));
    if (isKept) window.remember(part, key, version, cursor);
    return isKnown ? "known" : window.savedCount > 0 && !this.#isById && this.#source.scale ? "changed" : "new";
  }
}
