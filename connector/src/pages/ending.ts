// Reads from one response whether a page follows it, and refuses an end that only a mistake in the config explains.
import { holds, isTruthy } from "../config/condition.ts";
import type { Stream } from "../config/settings.ts";
import type { TemplateValue } from "../config/template.ts";
import { streamError, type ConnectorError } from "../errors.ts";
import { reportsError } from "../formats/envelope.ts";
import { nextLink } from "../http/link.ts";
import { jsonToText } from "../records/values.ts";
import type { Page, Place } from "./page.ts";
import { askedSize, isUsualSize } from "./page-size.ts";
import { isCounted } from "./paginator.ts";
import { lowerBound, type Query } from "./query.ts";
import type { Judged, ResponseView } from "./response.ts";
import { signOfPaging, valuesAround } from "./signs.ts";
import type { Source } from "./source.ts";

const PARTIAL_CONTENT = 206;
/** A server that is asked for more rows than this hardly gives fewer in a full page. */
const SMALLEST_CAP = 10;
const USUAL_MORE_FLAGS = ["has_more", "hasMore", "has_next", "meta.has_more"];

export function missingNextPage({ name, pagination }: Stream, sign: string): ConnectorError {
  const problem = `"${sign}" in the response shows that more pages exist, but no next page was found.`;
  const remedy =
    pagination.type === "auto"
      ? 'Set "pagination" to the way that the API pages, or to {"type": "none"} if it does not.'
      : 'Check "pagination.from".';
  return streamError("config_error", name, `${problem} ${remedy}`);
}

/** The next page's token or link. */
export function nextIn({ stream: { pagination }, connection }: Source, view: ResponseView): TemplateValue | undefined {
  if (pagination.type === "token") {
    const json = view.json(pagination.from);
    const text = jsonToText(json);
    return text && json !== "false" ? { text, unquoted: !json?.startsWith('"') } : undefined;
  }
  if (pagination.type !== "link" && pagination.type !== "auto") return undefined;
  const from = pagination.type === "link" ? pagination.from : undefined;
  const link =
    from === undefined || /^header:link$/i.test(from) ? nextLink(view.response.headers.link) : view.text(from);
  return link && link !== "false" ? { text: connection.client.withoutCredentials(link, view.response.url) } : undefined;
}

/** The response seems to be the last, since it has no token or link. Any sign to the contrary is an error. */
function refuseFalseEnd({ source, range }: Query, { view, scanned }: Judged, place: Place, count: number): void {
  const { stream, connection } = source;
  const { pagination, incremental } = stream;
  const { headers, status } = view.response;
  if (scanned?.found !== "array") return;
  const envelope = scanned.envelope();
  if (reportsError(envelope)) {
    const problem = `the last page reports an error, so rows may be missing: ${connection.client.describe(view.response)}.`;
    throw streamError("transient_error", stream.name, `${problem} If that is harmless, set "pagination.done".`);
  }
  const from = "from" in pagination ? pagination.from : undefined;
  if (place.index > 0 || (from !== undefined && view.json(from) !== undefined)) return;
  if (nextLink(headers.link)) throw missingNextPage(stream, "header:Link");
  if (status === PARTIAL_CONTENT && pagination.type === "auto" && headers["content-range"]?.endsWith("/*"))
    throw missingNextPage(stream, "header:Content-Range");
  const isFeed = incremental.type === "token";
  const values = valuesAround(envelope, headers).filter(({ location }) => !isFeed || location !== incremental.from);
  const mayBeFull =
    (pagination.type === "auto" && !isFeed) ||
    (isUsualSize(count) && count >= Math.min(askedSize(stream)?.size ?? 0, SMALLEST_CAP));
  const sign = signOfPaging(values, count, mayBeFull && lowerBound(source, range) === undefined);
  if (sign !== undefined) throw missingNextPage(stream, sign);
}

export function endByFlag({ pagination: { more, done } }: Stream, view: ResponseView): "done" | "more" | undefined {
  if (done && holds(done, view)) return "done";
  return more !== undefined && view.json(more) !== undefined && !isTruthy(view.text(more)) ? "more" : undefined;
}

/** Only the server ends a list: by a rule, a flag, a missing token or link, or an empty page. */
export function endingOf(
  query: Query,
  judged: Judged,
  place: Place,
  count: number,
  total: number | undefined,
): Pick<Page, "next" | "end" | "promisesMore"> {
  const { stream } = query.source;
  const { type, more } = stream.pagination;
  const { view, scanned, action } = judged;
  if (action === "restart") return {};
  if (action === "end") return { end: "rule" };
  if (type === "none") return { end: "unpaged" };
  const end = endByFlag(stream, view);
  if (end) return { end };
  const said = (more !== undefined && view.json(more) !== undefined) || undefined;
  const next = scanned && nextIn(query.source, view);
  if (isCounted(stream.pagination) ? count > 0 : next) return { next, promisesMore: said };
  // A flag that the config does not name is heeded only where the page would otherwise be the last.
  const flag = said ? more : USUAL_MORE_FLAGS.find((name) => more === undefined && view.json(name) === "true");
  if (isCounted(stream.pagination)) {
    const hasLink = place.index > 0 && nextLink(view.response.headers.link) !== undefined;
    return flag !== undefined || hasLink ? { promisesMore: true } : { end: "empty" };
  }
  const from = "from" in stream.pagination ? stream.pagination.from : undefined;
  const isSaid = from !== undefined && view.json(from) !== undefined;
  // A flag can be stuck, or only say that the page is full. An empty token outweighs it if the total agrees.
  const isOutweighed = isSaid && total === place.offset + count;
  if (flag !== undefined && scanned?.found !== "object" && !isOutweighed) throw missingNextPage(stream, flag);
  refuseFalseEnd(query, judged, place, Math.max(count, scanned?.rows.length ?? 0));
  return { end: isSaid ? "said" : "last" };
}
