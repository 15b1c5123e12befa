// Some servers build a link from the position alone, as Laravel does by default. It then leads into another list than the
// first page came from: one without the filter, the sort or the page size.
import { parametersOf, type Parameter } from "../config/query.ts";
import { tryPage } from "../pages/fetch.ts";
import { positionsIn, spellingsOf, spellsPosition } from "../pages/guess.ts";
import { holds, type Page, type Place, type Trace } from "../pages/page.ts";
import { askedSize } from "../pages/page-size.ts";
import { placeAfter, requestAt } from "../pages/paginator.ts";
import { lowerBound, type Query } from "../pages/query.ts";
import { plus } from "../progress/cursor.ts";
import { jsonToText } from "../records/values.ts";
import { CutShort } from "./coverage.ts";
import { tooBusy } from "./failures.ts";

/** The names of the parameters that mending would add to a link. A delta link has none of the stream's own. */
function lackingIn(query: Query, place: Place): string[] {
  const { incremental, pagination } = query.source.stream;
  if (!place.via || query.mendsLinks || incremental.type === "token" || pagination.type === "token") return [];
  const mended = parametersOf(requestAt({ ...query, mendsLinks: true }, place).url);
  return mended.slice(0, mended.length - parametersOf(place.via.text).length).map(({ name }) => name);
}

function fetchMended(query: Query, place: Place): Promise<Page | undefined> {
  return tryPage({ ...query, mendsLinks: true }, place);
}

/** A server that does not understand the mixture refuses it, gives no rows, or starts over. */
function goesOn(first: Trace | undefined, mended: Page | undefined): boolean {
  const marks = Array.from(mended?.marks ?? []);
  return marks.filter((mark) => first && holds(first, mark)).length < marks.length / 2;
}

/** Whether a first link adds nothing to the request but how far the walk has come, or the key of its last row. */
function isBare({ source }: Query, first: Page): boolean {
  const { text: link } = first.next!;
  const last = first.rows.at(-1);
  const key = last && jsonToText(source.identity.key(last)?.split("\t").at(-1));
  const holdsKey = (value: string): boolean =>
    Boolean(key) && spellingsOf(value).some(({ text }) => text === key || text.split(/[^\w-]/).includes(key!));
  const sent = parametersOf(first.url!);
  const added = parametersOf(link).filter(
    ({ name, value }) => !sent.some((it) => it.name === name && it.value === value),
  );
  // Any other position counts rows that the filter has passed over, and must not meet that filter again.
  const isPlaced =
    positionsIn(link).length > 0 ? spellsPosition(placeAfter(first)) : added.some(({ value }) => holdsKey(value));
  const saysNoMore = ({ value, text }: Parameter): boolean =>
    ["", String(first.count)].includes(value) || holdsKey(value) || positionsIn(text).length > 0;
  return isPlaced && added.every(saysNoMore);
}

/** Before the first link is followed. A bare one shows by itself what it has lost. */
export async function mendBareLinks(query: Query, first: Page): Promise<void> {
  const { source } = query;
  const place = placeAfter(first);
  const lacking = lackingIn(query, place);
  query.mendsLinks ||= source.facts.linksLoseQuery;
  if (lacking.length === 0 || query.mendsLinks || !isBare(query, first)) return;
  const text = spellingsOf(place.via!.text.replace(/^[^?]*/, ""))
    .map((spelling) => spelling.text)
    .join();
  const hasLostMore = lacking.some((name) => name !== askedSize(source.stream)?.name && !text.includes(name));
  // The size matters only to a page number, and then shows at once.
  if (!hasLostMore && !/page\W{1,3}\d/i.test(text)) return;
  const test = async (): Promise<boolean> => {
    const mended = await fetchMended(query, place);
    return goesOn(first, mended) && (hasLostMore || mended!.signature !== (await tryPage(query, place))?.signature);
  };
  query.mendsLinks = await source.once(`bare link ${hasLostMore}`, test);
  source.learn({ linksLoseQuery: query.mendsLinks });
}

/** Any other link may hold the whole query, so it is doubted only once it has led to rows that the filter excludes. */
export async function refuseLossyLink(query: Query, page: Page, first?: Trace, previous?: Trace): Promise<void> {
  const { source, range } = query;
  const bound = lowerBound(source, range);
  if (bound === undefined || lackingIn(query, page.place).length === 0) return;
  const isOld = ({ cursors }: Page): boolean => cursors.some((cursor) => cursor! < plus(bound, -source.scale!.slack));
  const test = async (): Promise<boolean> => {
    const mended = await fetchMended(query, page.place);
    if (!mended || isOld(mended)) return false;
    return goesOn(first, mended.count === 0 && previous?.place.via ? await fetchMended(query, previous.place) : mended);
  };
  if (!isOld(page) || !(await source.once("link below the bound", test))) return;
  source.learn({ linksLoseQuery: true });
  throw new CutShort("stale", tooBusy(source.stream));
}
