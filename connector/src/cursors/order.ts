import type { Order } from "../config/settings.ts";
import type { Cursors } from "./frontier.ts";
import type { Cursor } from "./scale.ts";

/** Checks a declared order against the pages of one query. */
export class OrderWatch {
  isRefuted = false;
  readonly #direction: number;
  #pages = 0;
  #hasMoved = false;
  #hasDatedRow = false;

  constructor(order: Order) {
    this.#direction = order === "ascending" ? 1 : order === "descending" ? -1 : 0;
  }

  /** The order has held so far, in rows that were not all tied. */
  get holds(): boolean {
    return this.#hasMoved && !this.isRefuted;
  }

  /** One page can look sorted by chance, or because the server sorts within pages. */
  get isVerified(): boolean {
    return this.holds && this.#pages > 1;
  }

  /** `cursors` are those of a whole page, and `before` that of the row which directly precedes it. */
  observe(cursors: Cursors, before: Cursor | undefined): void {
    this.#pages += 1;
    if (this.#direction === 0 || this.isRefuted) return;
    let previous = before;
    for (const cursor of cursors) {
      if (cursor === undefined) {
        // Stopping early would never reach undated rows that sort last.
        if (this.#direction < 0 && this.#hasDatedRow) this.isRefuted = true;
        continue;
      }
      this.#hasDatedRow = true;
      if (previous !== undefined && cursor !== previous) {
        if (cursor > previous === this.#direction > 0) this.#hasMoved = true;
        else this.isRefuted = true;
      }
      previous = cursor;
    }
  }
}
