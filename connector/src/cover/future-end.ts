// `{{cursor_end}}` lies a tick past the present, since a server may leave its end out. As a date that is tomorrow, which
// many servers refuse.
import { HttpStatusError } from "../http/errors.ts";
import { BAD_PARAMETER, fetchPage, tryPage } from "../pages/fetch.ts";
import { FIRST, type Page } from "../pages/page.ts";
import { boundsOf, type Query } from "../pages/query.ts";
import { CutShort } from "./coverage.ts";

/** The first page of a query. Throws `CutShort` if the server takes the query only once it ends at the present. */
export async function fetchFirstPage(query: Query): Promise<Page> {
  const { source, range, values } = query;
  const wasKnown = source.facts.refusesFutureEnd;
  try {
    return await fetchPage(query, FIRST, { isConditional: true });
  } catch (error) {
    if (wasKnown || !(error instanceof HttpStatusError) || !BAD_PARAMETER.has(error.status)) throw error;
    const { cursor_end } = boundsOf(source, range, true);
    const isEarlier = cursor_end?.text !== values.cursor_end?.text;
    if (!isEarlier || !(await tryPage({ ...query, values: { ...values, cursor_end } }, FIRST))) throw error;
    source.learn({ refusesFutureEnd: true });
    throw new CutShort("stale", error);
  }
}
