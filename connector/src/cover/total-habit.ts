// A total that changes from one page to the next shows a write. But some totals count only a page's own rows, or the
// rows that are left. Such a total does so on most pages, which tells it from a write of just one page's worth.
import type { Trace } from "../pages/page.ts";

export class TotalHabit {
  #holds = 0;
  #countdowns = 0;

  /** Whether the total has changed between two neighbouring pages, other than by habit. */
  changes(before: Trace, { total, count }: Trace): boolean {
    if (total === undefined || before.total === undefined || before.total <= before.count || total <= count)
      return false;
    if (total === before.total) return ++this.#holds <= this.#countdowns;
    return total !== before.total - before.count || ++this.#countdowns <= this.#holds;
  }
}
