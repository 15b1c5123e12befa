import { mixHash, type Key } from "./keys.ts";
import type { Shape } from "./types.ts";

const MAX_CACHED_KEYS = 65_536;

class KeyedShape implements Shape {
  private distinctNames: string[] | undefined = undefined;

  constructor(readonly keys: readonly Key[]) {}

  get names(): readonly string[] {
    return (this.distinctNames ??= [...new Set(this.keys.map((key) => key.name))]);
  }
}

/** Gives rows with the same keys the same shape, in bounded memory. */
export class ShapeCache {
  private readonly shapes = new Map<number, KeyedShape>();
  private cachedKeys = 0;

  /** The shape of the first `count` keys. */
  shapeOf(keys: readonly Key[], count: number): Shape {
    let hash = count;
    for (let index = 0; index < count; index++) hash = mixHash(hash, keys[index]!.hash);
    const known = this.shapes.get(hash);
    if (known?.keys.length === count && known.keys.every((key, index) => key === keys[index])) return known;

    if (this.cachedKeys > MAX_CACHED_KEYS) {
      this.shapes.clear();
      this.cachedKeys = 0;
    }
    const shape = new KeyedShape(keys.slice(0, count));
    this.shapes.set(hash, shape);
    this.cachedKeys += count;
    return shape;
  }
}
