// Some servers fill their last page up to its size with the rows that ended the one before. Those displace no row.
import { placeAfter } from "../pages/paginator.ts";
import type { Trace } from "../pages/page.ts";

/** How many rows at the head of a page are the ones that ended the page before, in their order. */
export function echoLength(before: Trace, after: Trace): number {
  const from = Array.prototype.lastIndexOf.call(before.marks, after.marks[0]);
  const tail = from < 0 ? [] : Array.from(before.marks).slice(from);
  return tail.every((mark, index) => mark === after.marks[index]) ? tail.length : 0;
}

/** For the last page with rows. One row alone can also come twice because a tie of two has changed places. */
export function isPadded(before: Trace, last: Trace): boolean {
  const length = echoLength(before, last);
  const uncounted = placeAfter(last).offset - last.total!;
  return (
    length > 0 &&
    length < last.count &&
    (uncounted === length || (length > 1 && last.count === before.count && uncounted !== 0))
  );
}
