// The window: the hashes of the rows at or above the floor, so that reading them again repeats none.
import { compare, higher, type Cursor } from "./cursor.ts";

const FEWEST_TO_PRUNE = 1000;

/** The rows of one parent, or of the whole stream if it has none. */
export interface WindowPart {
  /** Rows from here up may be read again by the next sync. */
  lowestKept(): Cursor | undefined;
  /** The highest cursor whose hash was given up for lack of room. */
  forgottenThrough?: Cursor;
  /** Its floor cannot pass rows that are forgotten, so those of the others go first. */
  readonly isDeferred?: boolean;
}

interface Entry {
  hash: number;
  cursor: Cursor;
  part: WindowPart;
}

export class Window {
  /** A row changed while it was being read, so some page held a version that is no longer known. */
  hasSeenTwoVersions = false;
  readonly #capacity: number;
  /** How often each hash was saved: rows without a key can be twins. */
  readonly #saved = new Map<number, number>();
  /** By key. Rows without one are numbered. */
  #dated = new Map<string | number, Entry>();
  readonly #undated = new Map<string | number, number>();
  #numbered = 0;
  /** Twice what the last pruning left, so that its cost for each row stays constant. */
  #pruneAt = FEWEST_TO_PRUNE;

  constructor(savedHashes: readonly number[], capacity: number) {
    for (const hash of savedHashes) this.#saved.set(hash, (this.#saved.get(hash) ?? 0) + 1);
    this.#capacity = capacity;
  }

  get savedCount(): number {
    return this.#saved.size;
  }

  get isEmpty(): boolean {
    return this.#dated.size + this.#undated.size === 0;
  }

  get isFullOfUndated(): boolean {
    return this.#undated.size >= this.#capacity;
  }

  /** Whether the destination already holds this version of the row. */
  knows(key: string | undefined, hash: number): boolean {
    if (key === undefined) return this.#spend(hash);
    const latest = this.#dated.get(key)?.hash ?? this.#undated.get(key);
    if (latest !== undefined && latest !== hash) this.hasSeenTwoVersions = true;
    return latest === undefined ? this.#saved.has(hash) : latest === hash;
  }

  remember(part: WindowPart, key: string | undefined, hash: number, cursor: Cursor | undefined): void {
    const name = key ?? this.#numbered++;
    if (cursor === undefined) {
      this.#dated.delete(name);
      if (this.#undated.size < this.#capacity || this.#undated.has(name)) this.#undated.set(name, hash);
      return;
    }
    if (this.#undated.size > 0) this.#undated.delete(name);
    this.#dated.set(name, { hash, cursor, part });
    if (this.#dated.size > this.#pruneAt) this.#prune(this.#capacity);
  }

  /** Carries over the hashes of a page that the server says is unchanged. */
  keep(part: WindowPart, hashes: readonly number[], cursor: Cursor | undefined, hasKeys: boolean): void {
    for (const hash of hashes) {
      if (!hasKeys) this.#spend(hash);
      this.remember(part, undefined, hash, cursor);
    }
  }

  /** Call it between two passes over the same rows, or one without a key would count as its own twin. */
  startOver(): void {
    for (const [name, { hash }] of this.#dated) if (typeof name === "number") this.#putBack(this.#dated, name, hash);
    for (const [name, hash] of this.#undated) if (typeof name === "number") this.#putBack(this.#undated, name, hash);
  }

  /** What to save. `withSaved` adds the earlier hashes, for rows that this sync has not reached. */
  hashes(capacity: number, withSaved: boolean): number[] {
    this.#prune(capacity);
    const hashes = [...Array.from(this.#dated.values(), ({ hash }) => hash), ...this.#undated.values()];
    const current = new Set(withSaved ? hashes : []);
    for (const [hash, count] of withSaved ? this.#saved : []) {
      for (let copy = current.has(hash) ? 1 : 0; copy < count; copy++) hashes.push(hash);
    }
    return hashes.slice(0, capacity).sort((a, b) => a - b);
  }

  #putBack(entries: Map<string | number, unknown>, name: number, hash: number): void {
    entries.delete(name);
    this.#saved.set(hash, (this.#saved.get(hash) ?? 0) + 1);
  }

  #spend(hash: number): boolean {
    const count = this.#saved.get(hash) ?? 0;
    if (count > 0) this.#saved.set(hash, count - 1);
    return count > 0;
  }

  #prune(capacity: number): void {
    let part: WindowPart | undefined;
    let lowest: Cursor | undefined;
    const kept = [...this.#dated].filter(([, entry]) => {
      if (entry.part !== part) [part, lowest] = [entry.part, entry.part.lowestKept()];
      return lowest === undefined || entry.cursor >= lowest;
    });
    if (kept.length > capacity) {
      kept.sort(
        ([, a], [, b]) =>
          Number(a.part.isDeferred === true) - Number(b.part.isDeferred === true) || compare(a.cursor, b.cursor),
      );
      for (const [, entry] of kept.splice(0, kept.length - capacity)) {
        entry.part.forgottenThrough = higher(entry.part.forgottenThrough, entry.cursor);
      }
    }
    this.#dated = new Map(kept);
    this.#pruneAt = Math.max(FEWEST_TO_PRUNE, kept.length * 2);
  }
}
