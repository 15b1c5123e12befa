// Some servers mark a row as deleted, or restore it, without moving its cursor. A list without a filter shows that row all
// the same, so its marker is compared with what the destination was last told.
import type { Page } from "../pages/page.ts";
import type { Source } from "../pages/source.ts";
import { packHashes, salted, unpackHashes } from "../records/hash.ts";
import { holdsKeys } from "./columns.ts";
import { isMarkedDeleted } from "./records.ts";

export class Markers {
  readonly #source: Source;
  readonly #capacity: number;
  /** The marks of the rows that are marked. A key is not enough, since one that is made anew may be listed twice. */
  readonly #marked: Set<number>;
  /** If the last sync kept no markers, this one only learns them. */
  readonly #canCompare: boolean;

  static areWatched({ stream, scale, sendsCursor }: Source): boolean {
    return stream.deletes.type === "marker" && scale !== undefined && !sendsCursor && !holdsKeys(stream);
  }

  constructor(source: Source, saved: string | undefined, capacity: number) {
    this.#source = source;
    this.#capacity = capacity;
    this.#marked = new Set(unpackHashes(saved ?? ""));
    this.#canCompare = saved !== undefined;
  }

  /** Notes a row's marker, and returns whether it has changed. `salt` is that of its parent. */
  hasFlipped({ rows, marks }: Page, index: number, salt: number): boolean {
    if (this.#marked.size > this.#capacity) return false;
    const mark = salted(marks[index]!, salt);
    const isMarked = isMarkedDeleted(this.#source, rows[index]!);
    if (isMarked === this.#marked.has(mark)) return false;
    if (isMarked) this.#marked.add(mark);
    else this.#marked.delete(mark);
    return this.#canCompare;
  }

  /** `undefined` if the state has no room for them. */
  save(room: number): string | undefined {
    if (this.#marked.size <= room) return packHashes([...this.#marked].sort((a, b) => a - b));
    const problem =
      "the state has no room for the marked rows, so a marker that is set without a new cursor is missed.";
    this.#source.warnOnce("markers", `${problem} If the API does that, set "incremental.rescan".`);
    return undefined;
  }
}
