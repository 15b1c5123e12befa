// How a plain client pages: with the configured size, counting pages by one and offsets by the rows received, and taking
// tokens and links exactly as they are given, unless links are known to lose the query. It keeps no state.
import { withParametersOf } from "../config/query.ts";
import { renderRequest, withParameter } from "../config/request.ts";
import type { Pagination } from "../config/settings.ts";
import type { TemplateValue } from "../config/template.ts";
import type { ApiRequest } from "../http/types.ts";
import { askedSize } from "./page-size.ts";
import type { Place, Trace } from "./page.ts";
import type { Query } from "./query.ts";

/** Whether the client counts its way through the list, rather than following what the server gives. */
export function isCounted({ type }: Pagination): boolean {
  return type === "page" || type === "offset";
}

/** How many pages or rows lie before a place, whichever the client counts. */
export function countedTo({ type }: Pagination, { index, offset }: Place): number {
  return type === "page" ? index : offset;
}

function positionOf(pagination: Pagination, { index, offset, via, overlaps }: Place): TemplateValue | undefined {
  if (!("first" in pagination)) return via;
  const passed = pagination.type === "page" ? index : offset - (overlaps ? 1 : 0);
  return { text: String(pagination.first + passed), unquoted: true };
}

export function requestAt({ source, values, token, mendsLinks }: Query, place: Place): ApiRequest {
  const { stream, sendsCursor } = source;
  const { pagination } = stream;
  const { sizeParam, size } = pagination;
  const followsLinks = pagination.type === "auto" || pagination.type === "link";
  const position = positionOf(pagination, place);
  const rendered = renderRequest(stream, { ...values, page: followsLinks ? undefined : position });
  // A saved delta link takes the place of the first request, and holds its own page size.
  const deltaLink = sendsCursor ? undefined : token;
  const base = deltaLink === undefined ? rendered : { ...rendered, url: deltaLink };
  const placed =
    "param" in pagination && position ? withParameter(base, pagination.in, pagination.param, position) : base;
  const sized = size && deltaLink === undefined ? withParameter(placed, pagination.in, sizeParam, size) : placed;
  if (!followsLinks || !position) return sized;
  return { ...sized, url: mendsLinks ? withParametersOf(sized.url, position.text) : position.text };
}

/** The same request with another page size, if the stream asks for one. Only a test of the server sends it. */
export function resizedRequestAt(query: Query, place: Place, size: number): ApiRequest {
  const { stream } = query.source;
  const where = stream.pagination.sizeParam ? stream.pagination.in : "query";
  return withParameter(requestAt(query, place), where, askedSize(stream)?.name, size);
}

export function placeAfter({ place, count, next }: Trace): Place {
  const repeated = place.overlaps ? Math.min(count, 1) : 0;
  return { index: place.index + 1, offset: place.offset + count - repeated, via: next };
}
