import { mixHash, type Key } from "./keys.ts";
import type { Shape } from "./types.ts";

const CACHED_SHAPES = 512;

class NamedShape implements Shape {
  private distinctNames: readonly string[] | undefined = undefined;

  constructor(readonly allNames: readonly string[]) {}

  get names(): readonly string[] {
    this.distinctNames ??= [...new Set(this.allNames)];
    return this.distinctNames;
  }
}

/** Gives rows with the same keys the same shape, in bounded memory. */
export class ShapeCache {
  private readonly shapes = Array.from<NamedShape | undefined>({ length: CACHED_SHAPES });

  /** The shape of the first `count` keys. */
  shapeOf(keys: readonly Key[], count: number): Shape {
    let hash = count;
    for (let index = 0; index < count; index++) hash = mixHash(hash, keys[index]!.hash);
    const known = this.shapes[hash % CACHED_SHAPES];
    if (known?.allNames.length === count && known.allNames.every((name, index) => name === keys[index]!.name))
      return known;

    const shape = new NamedShape(keys.slice(0, count).map((key) => key.name));
    this.shapes[hash % CACHED_SHAPES] = shape;
    return shape;
  }
}
