import { hashRow } from "../records/hash.ts";
import type { Row } from "../records/types.ts";
import type { Cursors } from "./frontier.ts";
import type { Cursor } from "./scale.ts";

const MOST_TIED_ROWS = 200_000;

interface DatedRows {
  rows: readonly Row[];
  cursors: Cursors;
}

/** Where one ascending query takes over from another, drops the rows that both returned. */
export class Seam {
  /** The highest cursor passed. */
  position: Cursor | undefined;
  /** The hashes of the rows passed at `position`. */
  #tied = new Set<number>();
  #isJoining = false;

  /** The next rows come from a query that starts at or before `position`. */
  join(): void {
    this.#isJoining = true;
  }

  pass<T extends DatedRows>(batch: T): T {
    const fresh = this.#isJoining ? this.#withoutPassed(batch) : batch;
    const { rows, cursors } = fresh;
    const last = cursors.findLast((cursor) => cursor !== undefined);
    if (last === undefined || (this.position !== undefined && last < this.position)) return fresh;
    if (last !== this.position) [this.position, this.#tied, this.#isJoining] = [last, new Set(), false];
    for (let index = cursors.lastIndexOf(last); cursors[index] === last && this.#tied.size < MOST_TIED_ROWS; index--) {
      this.#tied.add(hashRow(rows[index]!));
    }
    return fresh;
  }

  #withoutPassed<T extends DatedRows>(batch: T): T {
    const { position = -Infinity } = this;
    const isFresh = batch.cursors.map(
      (cursor, index) =>
        cursor === undefined ||
        cursor > position ||
        (cursor === position && !this.#tied.has(hashRow(batch.rows[index]!))),
    );
    const fresh = (_: unknown, index: number): boolean => isFresh[index]!;
    return { ...batch, rows: batch.rows.filter(fresh), cursors: batch.cursors.filter(fresh) };
  }
}
