// Reads what surrounds the rows for signs of paging that the config does not name.
import { parse } from "jsonc-parser/lib/esm/main.js";
import { entriesOf, isFilled, isObject, type Entry } from "../formats/envelope.ts";
import { isUsualSize } from "./page-size.ts";

const NEXT =
  /(^|[._@-])(next([-_]?(page|records?))?[-_]?(url|uri|link|href|cursor|token|offset|key|marker|id)?|(after|end)[-_]?(cursor|url)|continuation[-_]?token|page[-_]?token|last_?evaluated_?key|ms-continuation(-\w+)?)$/i;
const TOKEN = /^(after|cursor|offset|marker|continuation|scroll_?id)$/i;
/** These may come with the last page too, or mean something else. */
const MAYBE_TOKEN = /^(bookmark|_scroll_id|continue)$/;
const JSON_HEADER = /^(x-)?pagination$/;
const MORE =
  /^((has|is)[-_]?(more|next|truncated)([-_]?(page|pages|results|items))?|more([-_]?(results|records|items(_in_collection)?))?|\w*load_?more)$/i;
const FINISHED = /^(done|is_?last|last|end_of_stream)$/i;
const ROW_TOTAL =
  /(^|[._@-])(total[-_]?(count|size|results|items|records|rows|elements|entries|hits|docs)?|numFound|nbHits|^count|odata\.count|rows_count|^content-range)$/i;
const PAGE_TOTAL = /^(x-(wp-)?)?((total|num|nb)[-_]?pages|(total)?page[-_]?count|pages|last[-_]?page)$/i;

type Headers = Record<string, string | undefined>;

/** Every value in a response that is not a row, headers included. */
export function valuesAround(envelope: unknown, headers: Headers): Entry[] {
  const inHeaders = Object.entries(headers).map(([name, value]) => ({ location: `header:${name}`, name, value }));
  return [...entriesOf(envelope), ...inHeaders];
}

/** Also reads a Content-Range, `0-24/3573`. */
export function totalIn(text: string | undefined): number | undefined {
  const digits = /(?:^|\/)(\d+)$/.exec(text ?? "")?.[1];
  return digits === undefined ? undefined : Number(digits);
}

/** The location of what looks like the number of matching rows. Beside it may stand a count of the page's own. */
export function signOfTotal(values: readonly Entry[]): string | undefined {
  const sizeOf = ({ value }: Entry): number => totalIn(String(value)) ?? -1;
  const totals = values.filter((entry) => ROW_TOTAL.test(entry.name) && sizeOf(entry) >= 0);
  return totals.sort((a, b) => sizeOf(b) - sizeOf(a))[0]?.location;
}

/** Whether a value says that more pages follow, if it is a flag of that kind. */
export function saysMore({ name, value }: Entry): boolean | undefined {
  return typeof value !== "boolean" ? undefined : MORE.test(name) ? value : FINISHED.test(name) ? !value : undefined;
}

/** The location of a value which shows that more pages exist. A number of pages may count those of the whole table. */
export function signOfPaging(values: readonly Entry[], rowCount: number, heedsPageTotals: boolean): string | undefined {
  if (values.some((entry) => saysMore(entry) === false)) return undefined;
  return values.find((entry) => {
    const { name, value } = entry;
    if (NEXT.test(name)) return rowCount > 0 || typeof value === "string" ? isFilled(value) : false;
    if (TOKEN.test(name)) return rowCount > 0 && typeof value === "string" && /\D/.test(value);
    if (MAYBE_TOKEN.test(name))
      return isUsualSize(rowCount) && typeof value === "string" && !/^(nil|https?:.*)?$/.test(value);
    if (PAGE_TOTAL.test(name)) return heedsPageTotals && Number(value) > 1;
    if (JSON_HEADER.test(name) && typeof value === "string")
      return signOfPaging(entriesOf(parse(value)), rowCount, heedsPageTotals) !== undefined;
    if (Array.isArray(value)) return value.some((link) => isObject(link) && link.rel === "next");
    return saysMore(entry);
  })?.location;
}
