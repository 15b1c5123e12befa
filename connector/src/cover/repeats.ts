// Sorts out the rows of a page that the query has shown before. What they mean depends on where they stand.
import { tryPage } from "../pages/fetch.ts";
import { isScroll, tailOf, type Page, type Trace } from "../pages/page.ts";
import type { Query } from "../pages/query.ts";
import type { Row } from "../records/types.ts";
import { areAlike, lookForFlicker } from "./flicker.ts";
import { echoLength } from "./padding.ts";
import { listedTwice } from "./pinned.ts";
import { CHANGED, REDATED, SAME, type Sightings } from "./sightings.ts";

export interface Repeats {
  /** The rows that need not be delivered again. */
  readonly indexes?: ReadonlySet<number>;
  /** The echo: how many rows at the head of the page repeat those that the walk had just passed. */
  readonly echo: number;
  /** Strays: the indexes of the other rows that earlier pages have shown. No overlap of two pages explains them. */
  readonly strays: readonly number[];
  /** The marks of the rows that have come again because the server lists them twice, as it does those that it pins. */
  readonly pinned?: readonly number[];
  /** A stray ties with its neighbours, and the tie is in no order of keys. */
  readonly isScrambled?: boolean;
  /** The page itself lists one row twice, side by side or not. */
  readonly twins?: "together" | "apart";
  /** A key has come on a second page with other content, so an edit may have moved its row. */
  readonly hasMovedRow?: boolean;
  /** A key and cursor have come with other bytes. */
  readonly hasChanged?: boolean;
}

const NONE: Repeats = { echo: 0, strays: [] };

function echoIn({ marks }: Page, isRepeat: (index: number) => boolean, passed: number | undefined): number {
  let length = 0;
  while (length < marks.length && isRepeat(length)) length++;
  return length === marks.length || (length > 0 && marks[length - 1] === passed) ? length : 0;
}

function isScrambled({ source }: Query, { rows, cursors }: Page, strays: readonly number[]): boolean {
  return [...new Set(strays.map((index) => cursors[index]))].some((tie) => {
    const keys = rows.flatMap((row, index) => (cursors[index] === tie ? (source.identity.key(row) ?? "") : []));
    // A shorter key comes first, as a smaller number does.
    const steps = keys.slice(1).map((key, at) => key.length - keys[at]!.length || (key > keys[at]! ? 1 : -1));
    return steps.some((step) => step > 0) && steps.some((step) => step < 0);
  });
}

function warnOfSharedKey({ source }: Query, page: Page, index: number): void {
  const { stream, identity } = source;
  if (!identity.hasKey(page.rows[index]!)) return;
  const problem = `two different rows have the key ${identity.key(page.rows[index]!)}, unless it was edited during the sync.`;
  const remedy = `A destination keeps only one of them, so check that "primary_key" (${stream.primaryKey.join(", ")}) is unique.`;
  source.warnOnce("shared key", `${problem} ${remedy}`);
}

function rowsByMark(page: Page | undefined): Map<number, Row[]> {
  const byMark = new Map<number, Row[]>();
  page?.rows.forEach((row, at) => byMark.get(page.marks[at]!)?.push(row) ?? byMark.set(page.marks[at]!, [row]));
  return byMark;
}

/** Whether a row with other bytes than before is the same row. Only the page before is still at hand to compare. */
function isSameRow(query: Query, row: Row, earlier: Row[] | undefined): boolean {
  return earlier?.some((other) => areAlike(query, other, row)) ?? query.source.facts.flickers;
}

/**
 * How many rows without a key head a page only because new ones have pushed them along. They could also be true twins of
 * the rows before. So the page before must be seen to have lost just those, at a time when this page is still the same.
 */
export async function pushedAlong(query: Query, previous: Trace, page: Page): Promise<number> {
  const { identity, stream, requestsLeft } = query.source;
  const length = identity.isKeyed || stream.incremental.type === "token" ? 0 : echoLength(previous, page);
  if (length === 0 || isScroll(page) || requestsLeft <= page.place.index + 2) return 0;
  const before = await tryPage(query, previous.place);
  const kept = Array.from(previous.marks).slice(0, -length);
  const hasLostThem =
    before?.count === previous.count && before.signature !== previous.signature && tailOf(before) === kept.at(-1);
  return hasLostThem && (await tryPage(query, page.place))?.signature === page.signature ? length : 0;
}

/** For the walk's next page. `passed` is the mark of the last row that the walk has passed. */
export async function repeatsInWalk(
  {
    query,
    sightings,
    firstPage,
    latestPage,
  }: { query: Query; sightings: Sightings; firstPage?: Page; latestPage?: Page },
  page: Page,
  passed?: number,
): Promise<Repeats> {
  const likeness = sightings.compare(page);
  if (!likeness) return NONE;
  const { source } = query;
  // Rows without a key may be true twins, so all are delivered.
  if (!source.identity.isKeyed)
    return { echo: page.place.index > 0 ? echoIn(page, (index) => likeness[index] === SAME, passed) : 0, strays: [] };
  const firstIndexes = new Map<number, number>();
  for (let index = likeness.length - 1; index >= 0; index--) firstIndexes.set(page.keyHashes[index]!, index);
  const twinOf = (index: number): number => firstIndexes.get(page.keyHashes[index]!)!;
  const isOverlap = (index: number): boolean => index === 0 && page.place.overlaps === true;
  // A row with other bytes than before is another one with the same key, unless some field of it flickers.
  const isDoubtful = likeness.some((found, index) => found === CHANGED && twinOf(index) === index && !isOverlap(index));
  if (isDoubtful && source.flickering.size === 0) await lookForFlicker(query, page);

  const before = rowsByMark(isDoubtful ? latestPage : undefined);
  const indexes = new Set<number>();
  const found = { hasChanged: likeness.includes(CHANGED), hasMovedRow: false, twins: undefined as Repeats["twins"] };
  likeness.forEach((like, index) => {
    const isTwin = twinOf(index) < index;
    // Two different rows with one key are told apart on any page, unless their bytes say nothing.
    if (isTwin && (like === SAME || source.facts.flickers) && found.twins !== "apart")
      found.twins = page.keyHashes[index - 1] === page.keyHashes[index] ? "together" : "apart";
    if (
      like === SAME ||
      (like === CHANGED && isTwin && areAlike(query, page.rows[twinOf(index)]!, page.rows[index]!)) ||
      (like === CHANGED &&
        !isTwin &&
        (isOverlap(index) || isSameRow(query, page.rows[index]!, before.get(page.marks[index]!))))
    )
      indexes.add(index);
    else if (like >= REDATED) {
      const isEdit = like === REDATED && !isTwin;
      // The two listings of one key may also lie on either side of a seam.
      found.hasMovedRow ||= isEdit || (!isTwin && !source.isTimed && page.marks[index] !== passed);
      if (!isEdit || !(source.isTimed && source.clock.mayBeNew(page.cursors[index], page.answeredMs)))
        warnOfSharedKey(query, page, index);
    }
  });
  const echo = echoIn(
    page,
    (index) => indexes.has(index) || (twinOf(index) < index && indexes.has(twinOf(index))),
    passed,
  );
  const others = [...indexes].filter((index) => index >= echo && twinOf(index) === index);
  const isListedTwice = listedTwice(query, page, firstPage, indexes);
  const pinned = others.filter(isListedTwice).map((index) => page.marks[index]!);
  const strays = others.filter((index) => !isListedTwice(index));
  return { ...found, indexes, echo, strays, pinned, isScrambled: isScrambled(query, page, strays) };
}
