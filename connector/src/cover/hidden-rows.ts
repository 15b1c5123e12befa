// A server may hide rows after it has cut a page. An offset moves on by the rows that came, so the next page then begins
// too early. Ties that change places repeat rows just so, but they also lose some.
import { tryPage } from "../pages/fetch.ts";
import type { Page, Trace } from "../pages/page.ts";
import { askedSize } from "../pages/page-size.ts";
import { resizedRequestAt } from "../pages/paginator.ts";
import type { Query } from "../pages/query.ts";
import type { Source } from "../pages/source.ts";

/** Writes cause echoes too, and would prompt a test on every page. */
const MOST_TESTS = 2;

export function overlapsForHiddenRows({ stream, facts }: Source, before: Trace): boolean {
  return stream.pagination.type === "offset" && (facts.hidesRows || before.count < facts.pageSize);
}

/**
 * For a page that echoes one which was shorter than asked. That one is asked for again with the size that it had. If the
 * server merely limits its pages, all of its rows come again. If it hides rows, the last ones no longer fit.
 */
export async function testForHiddenRows(query: Query, before: Trace, page: Page, echo: number): Promise<void> {
  const { source } = query;
  const { stream, facts } = source;
  const isEchoed = stream.pagination.type === "offset" && echo > Number(page.place.overlaps === true);
  if (!isEchoed || facts.hidesRows || before.memo || !(before.count < (askedSize(stream)?.size ?? 0))) return;
  if (!source.mayTry("test for hidden rows", MOST_TESTS)) return;
  const request = resizedRequestAt(query, before.place, before.count);
  const head = await tryPage(query, before.place, { request, isGuess: true });
  if (!head || head.count >= before.count || head.count < before.count - echo) return;
  source.learn({ hidesRows: Array.from(head.marks).every((mark, index) => mark === before.marks[index]) });
}
