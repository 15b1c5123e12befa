import type { ApiRequest } from "../http/types.ts";
import { fetchPosition } from "./fetch-page.ts";
import { requestId } from "./request.ts";
import type { Listing, Page } from "./types.ts";

const MOST_BYTES_AHEAD = 32 << 20;
const PAGES_TO_HOLD_STILL = 5;
/** Other parents keep the connections busy, and a wrong guess for each would add up. */
const CHILD_PAGES_BEFORE_GUESSING = 8;

/** How many requests may rest on guesses after some pages. A higher concurrency asks for a steeper start. */
export function rampedUp(concurrency: number, pages: number): number {
  return Math.min(concurrency, Math.ceil((pages * Math.max(concurrency, 4)) / 4));
}

/** Fetches the pages that a walk expects to need. A failure counts only if its page is taken. */
export class Prefetch {
  readonly #listing: Listing;
  #pending = new Map<number, Promise<Page>>();
  #taken = 0;
  #pausedUntil = 0;
  #pageBytes = 0;

  constructor(listing: Listing) {
    this.#listing = listing;
  }

  /** Guessing starts slowly, so that a short list costs no spare requests. Pages known to exist cost none anyway. */
  depth(pagesExist: boolean): number {
    if (this.#taken < this.#pausedUntil) return 0;
    const { concurrency, stream } = this.#listing;
    const pages = this.#taken - (stream.parent ? CHILD_PAGES_BEFORE_GUESSING : 0);
    const wanted = pagesExist && concurrency > 1 ? concurrency + 1 : rampedUp(concurrency, pages) - 1;
    return Math.max(0, Math.min(wanted, Math.floor(MOST_BYTES_AHEAD / (this.#pageBytes + 1))));
  }

  async take(request: ApiRequest, upcoming: readonly ApiRequest[]): Promise<Page> {
    const [first, ...others] = [request, ...upcoming].map((wanted) => {
      const id = requestId(wanted);
      const page = this.#pending.get(id) ?? fetchPosition(this.#listing, wanted);
      page.catch(() => undefined);
      return [id, page] as const;
    });
    this.#pending = new Map(others);
    const page = await first![1];
    this.#taken += 1;
    this.#pageBytes = page.bytes;
    return page;
  }

  /** Pages fetched before a shift say nothing of the list after it. */
  forget(): void {
    this.#pending.clear();
  }

  /** While a list shifts, guesses are mostly wasted, so they wait until it has held still for a few pages. */
  pause(): void {
    this.forget();
    this.#pausedUntil = this.#taken + PAGES_TO_HOLD_STILL;
  }
}
