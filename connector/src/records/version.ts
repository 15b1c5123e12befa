// A row's version is a hash of what it says, not of how it is spelt. It is part of the state format.
import { CLOSE_ARRAY, CLOSE_OBJECT, COMMA, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from "./bytes.ts";
import { entriesAt } from "./entries.ts";
import { ignoring, type Ignoring } from "./ignored.ts";
import { WILDCARD } from "../config/location.ts";
import { nextToken, skipColon, skipString, skipValue, viewOf } from "./syntax.ts";
import type { Row } from "./types.ts";
import { decodeString, textAt } from "./values.ts";

// Each mark has a top byte that UTF-8 never uses, so that no text can pass for one. The two ends leave room for the
// last bytes of a value, and for their count.
const OBJECT_MARK = 0xf5 << 24;
const LIST_MARK = 0xf6 << 24;
const LIST_END = 0xf7 << 24;
const STRING_END = 0xf8 << 24;
const LITERAL_END = 0xfc << 24;

const SEED = 0x165667b1;

/** Each method takes in the checked value at a position, and returns the position after it. */
class Hasher {
  private low = 0;
  private high = 0;
  private body: Buffer = Buffer.alloc(0);
  private view = viewOf(this.body);

  hash(body: Buffer, at: number, ignored: Ignoring): number {
    if (body !== this.body) [this.body, this.view] = [body, viewOf(body)];
    this.low = this.high = SEED;
    this.value(at, ignored);
    this.mix(0);
    return (this.high >>> 0) * 2 ** 21 + (this.low >>> 11);
  }

  private mix(word: number): void {
    const low = Math.imul(this.low ^ word, 0x9e3779b1);
    this.low = low ^ (low >>> 15);
    const high = Math.imul(this.high + this.low, 0x85ebca77);
    this.high = high ^ (high >>> 13);
  }

  private value(at: number, ignored: Ignoring): number {
    const { body, view } = this;
    const byte = body[at];
    if (byte === QUOTE) return this.string(at);
    if (byte === OPEN_OBJECT) return this.object(at, ignored);
    if (byte === OPEN_ARRAY) return this.list(at, ignored);
    const end = skipValue(body, view, at, 0);
    this.bytes(view, at, end, LITERAL_END);
    return end;
  }

  private bytes(view: DataView, start: number, end: number, mark: number): void {
    let at = start;
    for (; at + 4 <= end; at += 4) this.mix(view.getInt32(at, true));
    let last = mark | ((end - at) << 24);
    for (let shift = 0; at < end; at++, shift += 8) last |= view.getUint8(at) << shift;
    this.mix(last);
  }

  /** Gives what `bytes` would for the decoded text, which it makes only if it meets an escape. */
  private string(quote: number): number {
    const { body, view, low, high } = this;
    for (let at = quote + 1; at + 4 <= body.length; at += 4) {
      const word = view.getInt32(at, true);
      // Sets the top bit of the first byte that is a quote or a backslash.
      const stops = (((word ^ 0x22222222) - 0x01010101) | ((word ^ 0x5c5c5c5c) - 0x01010101)) & ~word & 0x80808080;
      if (stops === 0) {
        this.mix(word);
        continue;
      }
      const count = (31 - Math.clz32(stops & -stops)) >> 3;
      if (body[at + count] !== QUOTE) break;
      this.mix(STRING_END | (count << 24) | (word & ((1 << (8 * count)) - 1)));
      return at + count + 1;
    }
    this.low = low;
    this.high = high;
    const end = skipString(body, view, quote);
    const decoded = Buffer.from(decodeString(textAt(body, quote, end)));
    this.bytes(viewOf(decoded), 0, decoded.length, STRING_END);
    return end;
  }

  /** Members are hashed apart and added up, so that their order does not count. */
  private object(open: number, ignored: Ignoring): number {
    const { body, view, low, high } = this;
    let lows = 0;
    let highs = 0;
    let at = nextToken(body, open + 1);
    while (body[at] !== CLOSE_OBJECT) {
      this.low = this.high = SEED;
      const nameEnd = this.string(at);
      const inner = ignored?.inMember(body, at, nameEnd, this.low, this.high);
      at = skipColon(body, nameEnd);
      if (inner === null) at = skipValue(body, view, at, 0);
      else {
        at = this.value(at, inner);
        this.mix(0);
        lows = (lows + this.low) | 0;
        highs = (highs + this.high) | 0;
      }
      at = nextEntry(body, at);
    }
    this.low = low;
    this.high = high;
    this.mix(OBJECT_MARK);
    this.mix(lows);
    this.mix(highs);
    return at + 1;
  }

  private list(open: number, ignored: Ignoring): number {
    const { body, view } = this;
    this.mix(LIST_MARK);
    let at = nextToken(body, open + 1);
    for (let index = 0; body[at] !== CLOSE_ARRAY; index++) {
      const inner = ignored?.inItem(body, view, at, index);
      at = nextEntry(body, inner === null ? skipValue(body, view, at, 0) : this.value(at, inner));
    }
    this.mix(LIST_END);
    return at + 1;
  }
}

/** From the end of a value to the next entry, or to the closing bracket. */
function nextEntry(body: Buffer, from: number): number {
  const at = nextToken(body, from);
  return body[at] === COMMA ? nextToken(body, at + 1) : at;
}

const hasher = new Hasher();

/** A hash of 53 bits. Key order, spacing, escapes and the `ignored` locations do not count; every digit does. */
export function createVersioner(ignored: readonly string[]): (row: Row) => number {
  const parts = ignoring(ignored);
  return (row) => hasher.hash(row.body, row.start, parts);
}

/** The innermost locations at which two rows differ, with `*` for the items of a list. Ignoring them all evens the rows. */
export function changedLocations(a: Pick<Row, "body" | "start">, b: Pick<Row, "body" | "start">): string[] {
  const changed = new Set<string>();
  const [viewA, viewB] = [viewOf(a.body), viewOf(b.body)];
  const compare = (atA: number, atB: number, path: string[]): void => {
    if (hasher.hash(a.body, atA, undefined) === hasher.hash(b.body, atB, undefined)) return;
    const kind = a.body[atA] === b.body[atB] ? a.body[atA] : undefined;
    if (kind !== OPEN_OBJECT && kind !== OPEN_ARRAY) return void changed.add(path.join("."));
    const [inA, inB] = [entriesAt(a.body, viewA, atA), entriesAt(b.body, viewB, atB)];
    if (kind === OPEN_ARRAY && inA.size !== inB.size) return void changed.add(path.join("."));
    for (const name of new Set([...inA.keys(), ...inB.keys()])) {
      const [spanA, spanB] = [inA.get(name), inB.get(name)];
      const inner = [...path, kind === OPEN_ARRAY ? WILDCARD : name];
      if (spanA && spanB) compare(spanA.start, spanB.start, inner);
      else changed.add(inner.join("."));
    }
  };
  compare(a.start, b.start, []);
  return [...changed];
}
