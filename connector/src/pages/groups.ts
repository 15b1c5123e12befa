// Under a wildcard, a server pages either the outer items, which are called groups here, or the rows in them.
import { hashText } from "../records/hash.ts";
import type { Scanned } from "../records/types.ts";
import { askedSize } from "./page-size.ts";
import type { Page } from "./page.ts";
import type { Source } from "./source.ts";

/** A server that pages groups hardly gives fewer than this in a full page. */
const SMALLEST_PAGE = 10;

/** How many positions a response takes up. Until the server has shown which it counts, the smaller step skips neither. */
export function countOf(
  { stream, facts, legs: { branch } }: Source,
  { rows, items }: Pick<Scanned, "rows" | "items">,
): number {
  if (facts.pagesRows) return rows.length;
  const isPickedFromPage = branch?.pick !== undefined && branch.next.location === null && !branch.next.branch;
  return rows.length === 0 || isPickedFromPage || items === askedSize(stream)?.size
    ? items
    : Math.min(items, rows.length);
}

/** A hash of a few groups without rows. If the next page has the same, they are fixed headings. */
export function headingsOf(
  { stream, facts, legs: { location } }: Source,
  scanned: Scanned | undefined,
): number | undefined {
  if (
    facts.pagesRows ||
    !scanned?.items ||
    scanned.rows.length > 0 ||
    scanned.items >= (askedSize(stream)?.size ?? SMALLEST_PAGE)
  )
    return undefined;
  return hashText((location === null ? JSON.stringify(scanned.whole()) : scanned.json(location)) ?? "");
}

/** Whether a step of so many groups has passed just that many rows. No few inserts could repeat over half of a page. */
export function offsetCountsRows({ stream, facts }: Source, before: Page, after: Page): boolean {
  const { rows, count } = before;
  const mayCountRows = rows.length >= 2 * count && rows.length <= (askedSize(stream)?.size ?? Infinity);
  if (stream.pagination.type !== "offset" || facts.pagesRows || !mayCountRows) return false;
  const marks = new Set(Array.from(after.marks));
  return (
    rows.length > count && Array.from(before.marks).filter((mark) => marks.has(mark)).length === rows.length - count
  );
}
