// The key table: every known row's key and hash, for `snapshot`, `reconcile` and `rescan`.
import { deflateRawSync, inflateRawSync } from "node:zlib";
import { streamError } from "../errors.ts";
import { grown, type KeyIndex } from "./key-index.ts";
import { SavedKeys, type KeyText } from "./saved-keys.ts";

/** Long keys count for more against the limit, which is there to bound the state's size. */
const CHARACTERS_A_KEY = 48;
const PACKED_HASH_CHARACTERS = 11;
/** What the table knows of a key in the index. `UNCHANGED` is for a row on a page that the server says is unchanged. */
const [ABSENT, UNSEEN, SEEN, UNCHANGED] = [0, 1, 2, 3];

function includes(sorted: Float64Array, value: number): boolean {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle]! < value) low = middle + 1;
    else high = middle;
  }
  return sorted[low] === value;
}

export class KeyTable {
  /** A row changed while it was being read, so some page held a version that is no longer known. */
  hasSeenTwoVersions = false;
  readonly knownAtStart: number;
  size: number;
  readonly #stream: string;
  readonly #limit: number;
  readonly #keys: KeyIndex;
  readonly #countAtStart: number;
  #hashes: Float64Array;
  #times: Float64Array | undefined;
  #marks: Uint8Array;
  /** The hashes of rows on unchanged pages, whose keys are not marked yet. A Set would take eight times the room. */
  #unchanged = new Float64Array();
  #unchangedCount = 0;

  /** `met` is what `saveMet` gave when a scan was interrupted. */
  constructor(
    stream: string,
    given: SavedKeys | KeyText | undefined,
    limit: number,
    keepsTimes: boolean,
    met?: string,
  ) {
    const { index, size, isKnown, hashes, times } = SavedKeys.from(given);
    this.#stream = stream;
    this.#limit = limit;
    this.#keys = index;
    this.#countAtStart = index.count;
    this.size = this.knownAtStart = size;
    this.#hashes = hashes.slice(0, index.count);
    this.#times = times?.slice(0, index.count);
    const wasMet = met === undefined ? new Uint8Array() : inflateRawSync(Buffer.from(met, "base64"));
    let place = 0;
    this.#marks = isKnown.subarray(0, index.count).map((known) => (known ? (wasMet[place++] ? SEEN : UNSEEN) : ABSENT));
    if (keepsTimes) this.#keepTimes();
  }

  /** Records a row as present, and returns the hash that it had. The time of an undated row is Infinity. */
  note(key: string, hash: number, time: number | undefined): number | undefined {
    const found = this.#keys.find(key);
    const index = found < 0 ? this.#add(key) : found;
    const before = this.#marks[index] ? this.#hashes[index] : undefined;
    if (before !== hash && this.#marks[index] === SEEN) this.hasSeenTwoVersions = true;
    if (before === undefined) this.#admit(index);
    this.#hashes[index] = hash;
    this.#marks[index] = SEEN;
    if (time === Infinity || this.#times) this.#keepTimes()[index] = time ?? NaN;
    return before;
  }

  /** Records a known row as present, whatever its content. */
  touch(key: string): void {
    const index = this.#keys.find(key);
    if (this.#marks[index]) this.#marks[index] = SEEN;
  }

  /** Records the rows that have these hashes as present. */
  keep(hashes: readonly number[]): void {
    this.#unchanged = grown(this.#unchanged, this.#unchangedCount + hashes.length);
    this.#unchanged.set(hashes, this.#unchangedCount);
    this.#unchangedCount += hashes.length;
  }

  /** The known keys that this sync has not met. */
  missing(): string[] {
    const marks = this.#allMarks();
    const missing: string[] = [];
    for (let index = marks.indexOf(UNSEEN); index >= 0; index = marks.indexOf(UNSEEN, index + 1))
      missing.push(this.#keys.lines(index));
    return missing;
  }

  isMissing(key: string): boolean {
    return this.#allMarks()[this.#keys.find(key)] === UNSEEN;
  }

  /** Whether this sync has met the key. */
  isPresent(key: string): boolean {
    return this.#marks[this.#keys.find(key)] === SEEN;
  }

  has(key: string): boolean {
    return Boolean(this.#marks[this.#keys.find(key)]);
  }

  /** Whether an earlier sync has met the key. */
  wasKnown(key: string): boolean {
    return this.has(key) && this.#keys.find(key) < this.#countAtStart;
  }

  /** Infinity for an undated row, and NaN if its time was not kept. */
  timeOf(key: string): number {
    return this.#times?.[this.#keys.find(key)] ?? NaN;
  }

  forget(keys: readonly string[]): void {
    for (const key of keys) {
      const index = this.#keys.find(key);
      if (!this.#marks[index]) continue;
      this.#marks[index] = ABSENT;
      this.size -= 1;
    }
  }

  /** Which keys this scan has met so far, in the order in which they are saved. */
  saveMet(): string {
    const known = this.#allMarks().filter((mark) => mark !== ABSENT);
    return deflateRawSync(known.map((mark) => Number(mark !== UNSEEN))).toString("base64");
  }

  save(): SavedKeys {
    const { count } = this.#keys;
    const isKnown = this.#marks.subarray(0, count).map((mark) => Number(mark !== ABSENT));
    return new SavedKeys(this.#keys, this.size, isKnown, this.#hashes.slice(0, count), this.#times?.slice(0, count));
  }

  /** The marks, once those of the rows on unchanged pages are set. */
  #allMarks(): Uint8Array {
    const marks = this.#marks.subarray(0, this.#keys.count);
    if (this.#unchangedCount === 0) return marks;
    const unchanged = this.#unchanged.subarray(0, this.#unchangedCount).sort();
    for (let index = 0; index < marks.length; index++)
      if (marks[index] === UNSEEN && includes(unchanged, this.#hashes[index]!)) marks[index] = UNCHANGED;
    this.#unchangedCount = 0;
    return marks;
  }

  #keepTimes(): Float64Array {
    return (this.#times ??= new Float64Array(this.#hashes.length).fill(NaN, 0, this.#keys.count));
  }

  #admit(index: number): void {
    this.size += 1;
    this.#marks = grown(this.#marks, index + 1);
    this.#hashes = grown(this.#hashes, index + 1);
    this.#times &&= grown(this.#times, index + 1);
  }

  #add(key: string): number {
    const { count, byteLength } = this.#keys;
    const characters =
      byteLength + key.length + 1 + (this.#times ? PACKED_HASH_CHARACTERS * (count + 1 - this.knownAtStart) : 0);
    if (count >= this.#limit || characters > this.#limit * CHARACTERS_A_KEY) {
      const limit = `${this.#limit.toLocaleString("en-US")} keys of ${CHARACTERS_A_KEY} characters`;
      const remedy = 'Use an "id" or "timestamp" cursor without "reconcile", or split the stream by its path.';
      throw streamError(
        "config_error",
        this.#stream,
        `"snapshot" and "reconcile" hold at most ${limit} here. ${remedy}`,
      );
    }
    this.#keys.add(key);
    return count;
  }
}
