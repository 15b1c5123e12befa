// A made-up API over the shared table, assembled from the habits that real ones have.
import type { Reply, SeenRequest } from "../support/server.ts";
import { iso, pack, sorted, titleOf, unpack, urlWith, type Entry, type Table } from "./table.ts";

interface Listed {
  rows: object[];
  total: number;
  more: boolean;
  /** What to send to get the next page, and the URL that holds it. Null on the last page. */
  next: string | number | null;
  nextUrl: string | null;
}

export interface Shape {
  row?: (entry: Entry) => object;
  /** A bare array by default. */
  reply?: (listed: Listed) => Reply;
  /** `page0` counts pages from 0, `offset1` rows from 1, and `after` takes the id of the last row seen. */
  paging?: [kind: "page" | "page0" | "offset" | "offset1" | "token" | "header" | "after", param: string];
  sizeParam?: string;
  usualSize?: number;
  cap?: number;
  overCap?: "refuse" | "default";
  pastEnd?: Reply | "last page";
  order?: [by: "n" | "updatedMs", isAscending: boolean];
  /** Tells from a request how it wants the rows sorted. */
  sort?: (query: Record<string, string>) => Shape["order"];
  filter?: [param: string, keeps: (entry: Entry, value: string) => boolean];
  /** What a parameter that it does not know leads to. It is ignored by default. */
  unknown?: "refuse" | "no rows" | Reply;
  /** Other parameters that it knows. */
  knows?: string[];
  requires?: string[];
}

export const plainRow = (it: Entry) => ({
  id: it.n,
  title: titleOf(it),
  created_at: iso(it.createdMs),
  updated_at: iso(it.updatedMs),
});

const refusal = (message: string): Reply => ({ status: 400, json: { error: message } });

export function answerAs(shape: Shape, { url, query, headers }: SeenRequest, table: Table): Reply {
  const { row = plainRow, reply = ({ rows }) => ({ json: rows }), paging, sizeParam, filter, cap = 100 } = shape;
  const [kind, param = ""] = paging ?? [];
  const known = [param, sizeParam, filter?.[0], ...(shape.knows ?? [])];
  const stranger = Object.keys(query).find((name) => !known.includes(name));
  if (stranger && shape.unknown === "refuse") return refusal(`Unknown parameter ${stranger}`);
  if (stranger && typeof shape.unknown === "object") return shape.unknown;
  if (shape.requires?.some((name) => !(name in query))) return refusal("A parameter is missing");

  const bound = filter && query[filter[0]];
  const matching =
    stranger && shape.unknown ? [] : table.live.filter((it) => bound === undefined || filter![1](it, bound));
  const entries = sorted(matching, ...(shape.sort?.(query) ?? shape.order ?? ["n", true]));

  const usual = shape.usualSize ?? (paging ? 20 : Infinity);
  const asked = Number(query[sizeParam ?? ""]);
  if (asked > cap && shape.overCap === "refuse") return refusal("The page is too large");
  const size = !(asked >= 1) || (asked > cap && shape.overCap) ? usual : Math.min(asked, cap);

  const given = kind === "header" ? (headers[param] as string | undefined) : query[param];
  const idOf = (it: Entry) => String((row(it) as any).id);
  const starts = {
    page: () => (Math.max(1, Number(given)) - 1) * size,
    page0: () => Number(given) * size,
    offset: () => Number(given),
    offset1: () => Number(given) - 1,
    token: () => unpack(given!)?.at,
    header: () => unpack(given!)?.at,
    after: () => entries.findIndex((it) => idOf(it) === given) + 1 || NaN,
  };
  let start = kind && given !== undefined ? starts[kind]() : 0;
  if (!(start >= 0)) return refusal(`Bad ${param}`);
  if (start > 0 && start >= entries.length && shape.pastEnd) {
    if (shape.pastEnd !== "last page") return shape.pastEnd;
    start = Math.max(0, Math.ceil(entries.length / size) - 1) * size;
  }

  const page = entries.slice(start, start + size);
  const end = start + page.length;
  const more = end < entries.length;
  const nexts = {
    page: end / size + 1,
    page0: end / size,
    offset: end,
    offset1: end + 1,
    token: pack({ at: end }),
    header: pack({ at: end }),
  };
  const next = !more || !kind ? null : kind === "after" ? idOf(page.at(-1)!) : nexts[kind];
  return reply({
    rows: page.map(row),
    total: entries.length,
    more,
    next,
    nextUrl: next === null ? null : urlWith(url, { [param]: next }),
  });
}
