// A token that holds the key of a page's last row marks that row rather than a position, so no write can shift it.
import { parametersOf } from "../config/query.ts";
import { spellingsOf, spellsPosition } from "../pages/guess.ts";
import type { Page, Trace } from "../pages/page.ts";
import { fullSize, isUsualSize } from "../pages/page-size.ts";
import { placeAfter } from "../pages/paginator.ts";
import type { Source } from "../pages/source.ts";
import { jsonToText } from "../records/values.ts";

const LONGEST_KEY = 200;
const TIME = /\d{4}-\d\d-\d\d[\dTZA:.%+ -]*/g;

/** The key must stand apart, since a short number can turn up in any random token. */
function holds(token: string | undefined, key: string): boolean {
  if (token === undefined) return false;
  if (/^[a-z]{1,4}$/i.test(token.slice(0, -key.length)) && token.endsWith(key)) return true;
  const spelt = [key, encodeURIComponent(key)].map((text) => text.replace(/\W/g, "\\$&")).join("|");
  const pattern = new RegExp(`(^|[^a-z0-9]|%[0-9a-f]{2})(${spelt})($|[^a-z0-9])`, "i");
  return spellingsOf(token).some(({ text }) => pattern.test(text));
}

/** As in `since_id=200` or `{"id":200}`. */
function namesAsId(token: string, key: string): boolean {
  return /^\d+$/.test(key) && spellingsOf(token).some(({ text }) => new RegExp(`id\\W{1,3}${key}\\b`, "i").test(text));
}

/** Where ids have no gaps, a row's id can equal an offset or a page number. */
function mayBePosition(source: Source, page: Page, key: string): boolean {
  const { index, offset } = placeAfter(page);
  const number = Number(key);
  const isPageSize = (size: number): boolean => isUsualSize(size) || size === fullSize(source);
  const isOffset = [number, number - 1, number + 1].some((value) => value === offset || isPageSize(value / index));
  return isOffset || number <= index + 1;
}

/** A token that holds its position beside the key may go by either. */
function holdsPosition(page: Page, key: string): boolean {
  const next = placeAfter(page);
  const offset = String(next.offset);
  const timesIn = (token = ""): number =>
    spellingsOf(token)
      .flatMap(({ text }) => text.replaceAll(TIME, "").split(/%[0-9a-f]{2}|[^a-z0-9]/i))
      .filter((word) => word === offset).length;
  // The page size may stand in every link.
  const others = timesIn(page.place.via?.text ?? page.url) + Number(key.split(/\W/).includes(offset));
  return spellsPosition(next) || timesIn(next.via?.text) > others;
}

/** Whether the way to the next page is known to start right after this page's last row. */
export function leadsOnByKey(source: Source, page: Page): boolean {
  const { pagination, incremental } = source.stream;
  const last = page.rows.at(-1);
  if (!page.next) return false;
  // The tokens of a feed of changes mark a place in its log.
  if (incremental.type === "token" || (pagination.type === "token" && pagination.from.startsWith("last:"))) return true;
  const key = last && jsonToText(source.identity.key(last)?.split("\t").at(-1));
  if (!key || key.length > LONGEST_KEY || holdsPosition(page, key)) return false;
  const { text: token } = page.next;
  const isHeld = (text: string | undefined): boolean =>
    text !== undefined &&
    (!mayBePosition(source, page, text) || namesAsId(token, text)) &&
    holds(token, text) &&
    !holds(page.place.via?.text ?? page.url, text);
  // A token may hold only the number of a key such as `gid://shop/Order/100`.
  return isHeld(key) || isHeld(/[/_:](\d+)$/.exec(key)?.[1]);
}

/** Whether the link to a page was the stream's own filter, from the cursor of the last row before it. */
export function cameByFilter({ stream, scale }: Source, previous: Trace, { place }: Trace): boolean {
  const cursor = previous.cursors.at(-1);
  if (!scale || cursor === undefined || !place.via || spellsPosition(place)) return false;
  const filter = parametersOf(stream.url).find(({ value }) => value === "{{cursor}}");
  const { text } = scale.render(cursor);
  return parametersOf(place.via.text).some(({ name, value }) => name === filter?.name && value === text);
}
