// A backfill reads a range again. It moves no cursor, but the state must learn which versions it has stored.
import type { Stream } from "../config/settings.ts";
import type { Source } from "../pages/source.ts";
import { scaleOf } from "../progress/cursor.ts";
import type { Row } from "../records/types.ts";
import type { ReadEvent, ReadRequest, SavedState } from "./events.ts";
import type { Partition } from "./parents.ts";
import { saltOf, Seen, WINDOW_ROWS } from "./seen.ts";
import { emptyState, openState, type StreamState } from "./state.ts";

/** A test for the rows that the stream's own scans would meet. Any other would be taken for deleted once its key is held. */
function isScannedBy({ incremental }: Stream, { identity, sendsCursor }: Source): (row: Row) => boolean {
  const { start, end = Infinity } = scaleOf(incremental)!;
  // Without a `start`, a scan sends no filter, and some APIs then leave out old rows.
  if (start === undefined && sendsCursor) return () => false;
  return (row) => identity.cursor(row)! >= (start ?? -Infinity) && identity.cursor(row)! <= end;
}

export class Backfill {
  readonly #given: unknown;
  readonly #saved: StreamState;
  readonly #seen: Seen;
  readonly #isScanned: (row: Row) => boolean;
  #unsavedRows = 0;

  /** `source` has the range as its bounds, and the request has the stream's own. */
  constructor(source: Source, { stream, state, keyLimit }: ReadRequest) {
    this.#given = state;
    const { state: opened, fault } = openState(stream, state);
    this.#saved = fault ? emptyState(stream) : opened;
    this.#seen = new Seen(source, this.#saved, { keys: keyLimit, windowRows: WINDOW_ROWS });
    this.#isScanned = isScannedBy(stream, source);
  }

  /** The rows to store. */
  take({ parentId }: Partition, rows: readonly Row[]): Row[] {
    this.#unsavedRows += rows.length;
    return this.#seen.readAgain({ parentId, salt: saltOf(parentId) }, rows, this.#isScanned);
  }

  /** A state with every key is large, so until the read ends it must be worth its size. */
  *checkpoint(isLast: boolean): Generator<ReadEvent> {
    const table = this.#saved.table && this.#seen.table;
    if (this.#unsavedRows === 0 || (!isLast && table && this.#unsavedRows * 2 < table.size)) return;
    this.#unsavedRows = 0;
    // A 304 would vouch for the versions that the backfill has replaced.
    const state = table && { ...this.#saved, table: table.save(), hints: { ...this.#saved.hints, pages: undefined } };
    yield { kind: "checkpoint", state: (state ?? this.#given ?? {}) as SavedState };
  }
}
