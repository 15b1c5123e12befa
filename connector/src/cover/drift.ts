// Offsets that overlap drift away from a plain client's. A server that refuses any page which reaches past some position
// can then refuse ours, although the list ends before that position and a plain client gets all of it.
import { tryPage } from "../pages/fetch.ts";
import { askedSize } from "../pages/page-size.ts";
import type { Page } from "../pages/page.ts";
import { placeAfter, resizedRequestAt } from "../pages/paginator.ts";
import type { Query } from "../pages/query.ts";

/** The rows after a page, up to where a plain client's page would end, if the list ends among them. */
export async function lastRowsAfter(query: Query, page: Page): Promise<Page | undefined> {
  const { stream, facts } = query.source;
  const place = placeAfter(page);
  const size = facts.pageSize - (place.offset % facts.pageSize);
  if (facts.overlap !== "honoured" || page.count < facts.pageSize || size === facts.pageSize || !askedSize(stream))
    return undefined;
  const rest = await tryPage(query, place, { request: resizedRequestAt(query, place, size) });
  const isLast = rest?.count && (rest.end || rest.count < size || rest.total === place.offset + rest.count);
  return isLast ? rest : undefined;
}
