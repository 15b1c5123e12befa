// A key table as a checkpoint holds it. It becomes text only when it is written, and a target writes it a part at a
// time, since the text of millions of keys and its copies would take several times the memory of the table itself.
import { grown, KeyIndex } from "./key-index.ts";

/** The stored form of the keys, or of some of them. */
export interface KeyText {
  /** One key a line, its parts as JSON and separated by tabs. */
  keys: string;
  hashes: string;
  /** Each row's cursor, kept only if some rows may be out of a scan's sight. */
  times?: string;
}

/** The hash of a row whose key is known, but not what the destination holds of it. */
export const NO_VERSION = 0;

/** Gives a list that has the packed numbers from `first` up to `end`, and NaN for any that are lacking. */
function unpackInto(list: Float64Array, packed: string, first: number, end: number): Float64Array {
  const bytes = Buffer.from(packed, "base64");
  const numbers = grown(list, end).fill(NaN, first, end);
  for (let at = 0; at + 8 <= bytes.length; at += 8) numbers[first + at / 8] = bytes.readDoubleLE(at);
  return numbers;
}

export class SavedKeys {
  /** The lists go by a key's number in `index`. A key is in the table if `isKnown` has 1 for it. */
  constructor(
    readonly index = new KeyIndex(),
    public size = 0,
    public isKnown: Uint8Array = new Uint8Array(),
    public hashes: Float64Array = new Float64Array(),
    public times?: Float64Array,
  ) {}

  static from(saved: SavedKeys | KeyText | undefined): SavedKeys {
    if (saved instanceof SavedKeys) return saved;
    const keys = new SavedKeys();
    if (saved) keys.addPart(saved);
    return keys;
  }

  static isWhole(saved: SavedKeys | KeyText): boolean {
    if (saved instanceof SavedKeys) return true;
    const { keys, hashes } = saved;
    let count = keys === "" ? 0 : 1;
    for (let at = keys.indexOf("\n"); at >= 0; at = keys.indexOf("\n", at + 1)) count++;
    return Buffer.byteLength(hashes, "base64") === count * 8;
  }

  /** Reads back what `parts` gave, in the same order. */
  addPart({ keys, hashes, times }: KeyText): void {
    const first = this.size;
    if (keys !== "") this.index.add(keys);
    const end = (this.size = this.index.count);
    this.isKnown = grown(this.isKnown, end).fill(1, first, end);
    this.hashes = unpackInto(this.hashes, hashes, first, end);
    if (times !== undefined) this.times = unpackInto(this.times ?? new Float64Array(), times, first, end);
  }

  withoutVersions(): SavedKeys {
    const hashes = new Float64Array(this.hashes.length).fill(NO_VERSION);
    return new SavedKeys(this.index, this.size, this.isKnown, hashes, this.times);
  }

  /** Gives at least one part. */
  *parts(keysAPart: number): Generator<KeyText> {
    const { index, isKnown, hashes, times } = this;
    let [number, left] = [0, this.size];
    do {
      const count = Math.min(keysAPart, left);
      const runs: [first: number, end: number][] = [];
      for (let taken = 0; taken < count; number++) {
        if (!isKnown[number]) continue;
        taken++;
        if (runs.at(-1)?.[1] === number) runs.at(-1)![1]++;
        else runs.push([number, number + 1]);
      }
      const pack = (values: Float64Array): string => {
        const bytes = Buffer.allocUnsafe(count * 8);
        let at = 0;
        for (const [first, end] of runs) for (let n = first; n < end; n++) at = bytes.writeDoubleLE(values[n]!, at);
        return bytes.toString("base64");
      };
      const keys = runs.map(([first, end]) => index.lines(first, end)).join("\n");
      yield { keys, hashes: pack(hashes), times: times && pack(times) };
      left -= count;
    } while (left > 0);
  }

  toJSON(): KeyText {
    const [whole] = this.parts(Infinity);
    return whole!;
  }
}
