// What a response says about the pages after it. A sync's own signs tell whether there are any, and these suggest
// where the way to them may stand. None of it is believed until tested.
import { snakeCase } from "../authoring/words.ts";
import { isAboutResponse } from "../formats/envelope.ts";
import { nextLink } from "../http/link.ts";
import { isUsualSize } from "../pages/page-size.ts";
import { saysMore, signOfPaging, signOfTotal, totalIn } from "../pages/signs.ts";
import { jsonToText } from "../records/values.ts";
import { leafOf, ranked, RECORD_LISTS } from "./names.ts";
import type { Page } from "./page.ts";
import { Query } from "./query.ts";

export const LINK_HEADER = "header:link";

const FORWARD = /(^|_)(next|after|continu[a-z]*|forward|older)/;
const TOKEN = /cursor|token|marker|bookmark|scroll|offset|page_info|last_([a-z]+_)?(id|key|name|evaluated)|resume/;
const NOT_FORWARD = /prev|before|back|first|self|sync|delta|csrf|xsrf|access|refresh|rate_?limit|retry|(^|_)has_/;
const TOTAL_WORD = /^(total[a-z]*|count|size|num|found|nb|odata|hydra|response|body|d)$/;
/** Page sizes that suit a grid on a web page. */
const GRID_SIZES = [12, 16, 24, 32, 48, 64, 75];
const LINK = /^(https?:\/\/|\/[^+]*\?|\/[\w.-]+\/[\w./-]*$|[\w./-]*\?[^=]+=)/;

function named(page: Page, accepts: (name: string, json: string, location: string) => boolean): string[] {
  return [...page.values]
    .filter(([at, json]) => accepts(snakeCase(at.replace("header:", "")), json, at))
    .map(([at]) => at);
}

export function linkAt(page: Page, from: string): string | undefined {
  const text = jsonToText(page.values.get(from));
  return from === LINK_HEADER ? nextLink(text) : text || undefined;
}

export function linksOf(page: Page): { from: string; link: string }[] {
  const { pathname } = new URL(page.url);
  const inValues = named(page, (name, json, at) => {
    const text = jsonToText(json) ?? "";
    const isToSameList =
      !at.startsWith("header:") && text.includes(`${pathname}?`) && !/last|current|^(url|href)$/.test(name);
    return (FORWARD.test(name) || isToSameList) && !NOT_FORWARD.test(name) && LINK.test(text);
  });
  return [LINK_HEADER, ...inValues].flatMap((from) => {
    const link = linkAt(page, from);
    return link ? [{ from, link }] : [];
  });
}

/** The parameters in a page's links. */
export function linkedParams(page: Page): [name: string, value: string][] {
  return linksOf(page).flatMap(({ link }) => Query.of(link).entries);
}

export function tokensOf(page: Page): string[] {
  const tokens = named(page, (name, json) => {
    const isUsable = !/^(true|false|null|""|0)$/.test(json) && !/^"https?:/.test(json);
    // An `end` that is a number or a date tells a count or a range.
    const isEndMark = /(^|_)end$/.test(name) && /^"[a-z]/i.test(json);
    return isUsable && (FORWARD.test(name) || TOKEN.test(name) || isEndMark) && !NOT_FORWARD.test(name);
  });
  return ranked(tokens, (at) => Number(/next|after|end/.test(snakeCase(at))));
}

/** Single words beside the rows, any of which might be a token under a name that says nothing. */
export function loneWordsOf(page: Page): string[] {
  return named(
    page,
    (name, json, at) =>
      !at.startsWith("header:") && /^"[^\s"/:]{6,}"$/.test(json) && !/status|request|object|kind|type/.test(name),
  );
}

/** The locations of the flags that say that a page follows, or else of those that say that none does. */
export function flagsSaying(hasMore: boolean, { around }: Page): string[] {
  return around.filter((entry) => saysMore(entry) === hasMore).map(({ location }) => location);
}

export function integerAt(page: Page, location: string | undefined): number | undefined {
  return totalIn(jsonToText(page.values.get(location ?? "")));
}

/** The number of rows that a page says its list has. */
export function totalOf(page: Page): number | undefined {
  return integerAt(page, signOfTotal(page.around));
}

/**
 * The location of a total that says that rows are missing. One such as `stats.total` or `download_total` may count
 * something else, so it is heeded only beside as many rows as a page would hold.
 */
function unmetTotalOf(page: Page): string | undefined {
  const location = signOfTotal(page.around);
  if (location === undefined || totalOf(page)! <= page.rows.length) return undefined;
  const isOwn = (word: string): boolean =>
    TOTAL_WORD.test(word) ||
    isAboutResponse(word) ||
    RECORD_LISTS.includes(word) ||
    page.url.toLowerCase().includes(word);
  return isRoundCount(page.rows.length) || location.startsWith("header:") || snakeCase(location).split("_").every(isOwn)
    ? location
    : undefined;
}

/** Whether a limit of the server's would explain a number of rows. */
export function isRoundCount(count: number): boolean {
  return isUsualSize(count) || count % 50 === 0 || GRID_SIZES.includes(count);
}

/** Whether a page says that it is not the last. */
export function promisesMore(page: Page): boolean {
  return (
    (linkAt(page, LINK_HEADER) ?? signOfPaging(page.around, page.rows.length, true) ?? unmetTotalOf(page)) !== undefined
  );
}

/** Names that stand beside a number, in the response or in its links: a server often echoes its own parameters. */
export function numberedNames(page: Page): string[] {
  const echoed = named(
    page,
    (name, json, at) =>
      !at.startsWith("header:") && /^"?\d+"?$/.test(json) && !/total|status|code|next|prev|_count$/.test(name),
  );
  const linked = linkedParams(page).filter(([, value]) => /^\d+$/.test(value));
  return [...linked.map(([name]) => name), ...echoed.map(leafOf)];
}

export function saysWhole(page: Page): boolean {
  return wholeTotalOf(page) !== undefined || flagsSaying(false, page).length > 0;
}

/** The location of a total that says that the page holds every row. */
export function wholeTotalOf(page: Page): string | undefined {
  const location = signOfTotal(page.around);
  return /total/i.test(location ?? "") && totalOf(page) === page.rows.length ? location : undefined;
}
