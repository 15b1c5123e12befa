// A server may stop a list after so many results, and give no sign of it. New rows then push old ones off its end. Those
// are not deleted, so each scan remembers the last row of each list, and the next one looks at what has become of it.
import type { Source } from "../pages/source.ts";
import type { KeyTable } from "../progress/key-table.ts";

/** A parent with fewer children is far from any cap, and not worth the room in the state. */
const FEWEST_CHILDREN = 20;

/** How a scan has found a list to end. */
export interface ListEnd {
  rowCount: number;
  lastKey?: string;
  mayBeCapped?: boolean;
}

export function parentIdOf(key: string): string {
  return key.split("\t", 1)[0]!;
}

export class ListEnds {
  readonly #source: Source;
  readonly #table: KeyTable;
  /** By `_parent_id`. */
  readonly #lastKeys: Map<string | undefined, string>;
  readonly #pushed = new Set<string | undefined>();

  /** `saved` is what `save` gave after the last scan. */
  constructor(source: Source, table: KeyTable, saved: string | undefined) {
    this.#source = source;
    this.#table = table;
    this.#lastKeys = new Map(saved?.split("\n").map((key) => [this.#listOf(key), key]));
  }

  /** Call it once, with the ends of all lists that a scan has read. */
  compare(ends: ReadonlyMap<string | undefined, ListEnd>): void {
    const table = this.#table;
    for (const [parentId, { rowCount, lastKey, mayBeCapped }] of ends) {
      const formerKey = this.#lastKeys.get(parentId);
      // The row that was last stays on record while it is missing, so that later scans hold back as well.
      if (mayBeCapped && formerKey !== undefined && table.isMissing(formerKey) && (!lastKey || table.wasKnown(lastKey)))
        this.#holdBack(parentId);
      else if (parentId !== undefined && rowCount < FEWEST_CHILDREN) this.#lastKeys.delete(parentId);
      else if (lastKey !== undefined) this.#lastKeys.set(parentId, lastKey);
    }
  }

  /** Whether a missing row may only have been pushed past a cap. */
  mayHide(key: string): boolean {
    return this.#pushed.has(this.#listOf(key));
  }

  save(): string | undefined {
    return [...this.#lastKeys.values()].filter((key) => this.#table.has(key)).join("\n") || undefined;
  }

  #holdBack(parentId: string | undefined): void {
    this.#pushed.add(parentId);
    const problem = "new rows have pushed old ones off a list that ends on a round number, as they do past a cap.";
    const remedy = 'None is taken for deleted. If the API has no cap, set "max_results" above the number of rows.';
    this.#source.warnOnce("pushed", `${problem} ${remedy}`);
  }

  #listOf(key: string): string | undefined {
    return this.#source.stream.parent ? parentIdOf(key) : undefined;
  }
}
