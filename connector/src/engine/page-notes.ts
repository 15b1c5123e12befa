// Collects the page memos that let the next sync send conditional requests.
import type { Cursor } from "../cursors/scale.ts";
import { trustedForMs, type PageMemo } from "../pagination/memos.ts";
import { requestId } from "../pagination/request.ts";
import { headOf, tailOf } from "../pagination/trail.ts";
import type { Listing } from "../pagination/types.ts";
import { packHashes } from "../records/hash.ts";
import type { PartitionBatch } from "./partition.ts";
import type { Reader } from "./reader.ts";

/** What is left of a cursor stream's 256 KB beside its row hashes. */
const MOST_CHARACTERS = 70_000;
const MOST_PAGES = 400;
const MOST_PAGES_WITH_KEYS = 5000;

interface Note {
  memo: PageMemo;
  hashes: readonly number[];
}

export class PageNotes {
  readonly isEnabled: boolean;
  readonly #reader: Reader;
  readonly #listing: Listing;
  readonly #holdsKeys: boolean;
  readonly #notes = new Map<number, Note>();
  #hashCount = 0;

  constructor(reader: Reader, holdsKeys: boolean) {
    const { conditionalRequests, method, incremental } = reader.stream;
    // A request with a moving end or a token is never sent twice, and a 304 shows no cursor to ask again from.
    const isRepeatable = method === "GET" && !reader.sendsEnd && incremental.type !== "token";
    this.isEnabled = conditionalRequests && isRepeatable && !reader.expectsCap;
    this.#reader = reader;
    this.#listing = reader.listing(reader.context.signal);
    this.#holdsKeys = holdsKeys;
  }

  add(batch: PartitionBatch, hashes: readonly number[], cursor: Cursor | undefined): void {
    const { page, anchor, isOnlyPage, reachedFloor } = batch;
    const { stream, traits, scale, context } = this.#reader;
    const { validator, next, count } = page;
    const isFull = this.#holdsKeys
      ? this.#notes.size >= MOST_PAGES_WITH_KEYS
      : this.#notes.size >= MOST_PAGES || this.#hashCount > 200_000;
    if (!this.isEnabled || !validator || isFull || (next && context.client.holdsSecret(next.text))) return;
    const lifeMs = page.memo ? Infinity : trustedForMs(stream, traits, page, isOnlyPage);
    // Under a filter, a page that may be full must show its cursors, to be continued from the last.
    if (lifeMs === 0 || (lifeMs < Infinity && this.#reader.sendsCursor)) return;
    const request = requestId(page.request);
    const memo: PageMemo = page.memo ?? {
      request,
      validator,
      count,
      marks: [headOf(this.#listing, page), anchor, tailOf(this.#listing, page)].filter((mark) => mark !== undefined),
      next,
      end: page.end === undefined ? undefined : true,
      expiresMs: lifeMs === Infinity ? undefined : Date.now() + lifeMs,
      cursor: cursor === undefined ? undefined : scale?.toText(cursor),
      reachedFloor: reachedFloor || undefined,
    };
    // A page that was read twice is not one that holds still.
    if (this.#notes.delete(request)) return;
    this.#notes.set(request, { memo, hashes });
    this.#hashCount += hashes.length;
  }

  /** `remembered` are the hashes that the state keeps; without it, all are. */
  save(remembered: readonly number[] | undefined): PageMemo[] | undefined {
    const kept = remembered && new Set(remembered);
    const memos: PageMemo[] = [];
    let characters = 0;
    for (const { memo, hashes } of this.#notes.values()) {
      const packed = {
        ...memo,
        hashes: packHashes(kept ? hashes.filter((hash) => kept.has(hash)) : hashes) || undefined,
      };
      const size = JSON.stringify(packed).length;
      if (kept && characters + size > MOST_CHARACTERS) continue;
      characters += size;
      memos.push(packed);
    }
    return memos.length > 0 ? memos.sort((a, b) => a.request - b.request) : undefined;
  }
}
