// Conditional requests. A 304 brings no rows, so a memo keeps what paging and change tracking need of its page.
import { DAY_MS } from "../config/duration.ts";
import { contentTimeMs, parseDate } from "../http/clock.ts";
import type { ApiResponse } from "../http/types.ts";
import { packHashes } from "../records/hash.ts";
import { tailOf, type Page, type PageMemo, type Validator } from "./page.ts";
import { askedSize } from "./page-size.ts";
import { isInHeader } from "./response.ts";
import type { Source } from "./source.ts";

/** What is left of a cursor stream's 256 KB beside its row hashes. */
const MOST_CHARACTERS = 45_000;
const MOST_PAGES = 400;
const MOST_PAGES_WITH_KEYS = 5000;
/** Bounds the memory that notes take while a huge list is read. */
const MOST_HASHES = 200_000;

export function validatorOf(response: ApiResponse): Validator | undefined {
  // It would be sent to the URL that was asked for, and speaks for another.
  if (response.isRedirected) return undefined;
  const { etag, "last-modified": modified } = response.headers;
  if (etag) return { etag };
  // A change later in the same second would leave Last-Modified as it is.
  return modified && contentTimeMs(response) - parseDate(modified) >= 1000 ? { modified } : undefined;
}

export function conditionalHeaders(validator: Validator): Record<string, string> {
  return "etag" in validator ? { "if-none-match": validator.etag } : { "if-modified-since": validator.modified };
}

/**
 * How long a 304 can be believed for a page. A validator speaks for the body, so where only a header says that the page
 * is the last, a 304 may hide that a page now follows. That risk is taken only where the page is short, and no hidden row can be why.
 */
function trustedForMs({ stream, facts }: Source, page: Page): number {
  const { end, count, place, total, hasPagingHeaders, validator } = page;
  const { type, more, done } = stream.pagination;
  const from = "from" in stream.pagination ? stream.pagination.from : undefined;
  const isByLinkHeader = type === "auto" || (type === "link" && from === undefined);
  const endsByHeader = isByLinkHeader || [from, more, done?.field].some(isInHeader);
  if (!end || type === "none") return Infinity;
  if (!endsByHeader) {
    // A weak validator may speak for the rows alone, and a full page keeps its rows when another comes to follow it.
    const isWeak = !("etag" in validator!) || validator.etag.startsWith("W/");
    const isFull = count >= (facts.pagingWorks ? facts.pageSize : (askedSize(stream)?.size ?? Infinity));
    return isWeak && isFull ? 0 : Infinity;
  }
  if (facts.linksOn304 && isByLinkHeader) return Infinity;
  if (facts.hidesRows || (total ?? (place.index > 0 ? NaN : count)) !== place.offset + count) return 0;
  const looksUnpaged = type === "auto" && !hasPagingHeaders && !facts.pagingWorks;
  const isShort = count < facts.pageSize || (looksUnpaged && count < (askedSize(stream)?.size ?? Infinity));
  return isShort ? DAY_MS : 0;
}

/** A Last-Modified that is only the newest row's time stays as it is when a row arrives late. */
function dateTrustedForMs({ isTimed, settledMs }: Source, { validator, highest }: Page): number {
  if (!isTimed || !("modified" in validator!) || !(Math.abs(parseDate(validator.modified) - Number(highest)) < 1000))
    return Infinity;
  return highest! < settledMs ? DAY_MS : 0;
}

/** What a 304 must carry over of a page's rows. */
export type RowNotes = Pick<PageMemo, "cursor" | "last"> & { hashes: readonly number[] };

/** The memos of the last sync, and those that this one collects for the next. */
export class PageMemos {
  readonly #source: Source;
  readonly #holdsKeys: boolean;
  readonly #saved: Map<number, PageMemo>;
  readonly #notes = new Map<number, { memo: PageMemo; hashes: readonly number[] }>();
  #hashCount = 0;

  constructor(source: Source, saved: readonly PageMemo[], holdsKeys: boolean) {
    const live = saved.filter(({ expiresMs = Infinity }) => expiresMs > Date.now());
    this.#source = source;
    this.#holdsKeys = holdsKeys;
    this.#saved = new Map(live.map((memo) => [memo.request, memo]));
  }

  find(request: number): PageMemo | undefined {
    return this.#saved.get(request);
  }

  clear(): void {
    this.#saved.clear();
  }

  note(page: Page, { hashes, cursor, last }: RowNotes): void {
    const { request, validator, count, signature, next, end, marks } = page;
    const isFull = this.#holdsKeys
      ? this.#notes.size >= MOST_PAGES_WITH_KEYS
      : this.#notes.size >= MOST_PAGES || this.#hashCount > MOST_HASHES;
    if (!validator || isFull || (next && this.#source.connection.client.holdsSecret(next.text))) return;
    const lifeMs = page.memo
      ? Infinity
      : Math.min(trustedForMs(this.#source, page), dateTrustedForMs(this.#source, page));
    if (lifeMs === 0) return;
    const edges = marks.length === 0 ? [] : [marks[0]!, tailOf(page)!];
    const expiresMs = lifeMs === Infinity ? undefined : Date.now() + lifeMs;
    const memo = page.memo ?? { request, validator, count, edges, signature, next, end, expiresMs, cursor, last };
    this.#notes.set(request, { memo, hashes });
    this.#hashCount += hashes.length;
  }

  /** `remembered` are the hashes that the state keeps; without it, all are. */
  save(remembered: readonly number[] | undefined): PageMemo[] | undefined {
    const kept = remembered && new Set(remembered);
    const memos: PageMemo[] = [];
    let characters = 0;
    for (const { memo, hashes } of this.#notes.values()) {
      const packed = packHashes(kept ? hashes.filter((hash) => kept.has(hash)) : hashes);
      const saved = { ...memo, hashes: packed || undefined };
      const size = JSON.stringify(saved).length;
      if (kept && characters + size > MOST_CHARACTERS) continue;
      characters += size;
      memos.push(saved);
    }
    return memos.length > 0 ? memos.sort((a, b) => a.request - b.request) : undefined;
  }
}
