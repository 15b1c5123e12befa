// While new rows keep pushing a list back, two pages that reach the server out of turn leave a gap between them. Pages
// that are asked for one at a time overlap instead, which proves their seams for nothing.
import { tryPage } from "../pages/fetch.ts";
import { guessFrom } from "../pages/guess.ts";
import type { Page, Trace } from "../pages/page.ts";
import type { Query } from "../pages/query.ts";

/** After steady inserts, it takes five quiet pages before they are fetched side by side again. */
const SHARE_KEPT = 0.75;

export class Pressure {
  readonly #query: Query;
  /** Rises by one with each page that was pushed back, and fades with each other. */
  #level = 0;
  /** Whether the list moves at all. Some servers just begin each page with the end of the one before. */
  #doesMove: boolean | undefined;

  constructor(query: Query) {
    this.#query = query;
  }

  get isHigh(): boolean {
    return this.#level >= 1;
  }

  /** For each page of the walk. `beginsBehind` says that it starts with rows which the walk had passed. */
  async note(page: Page, previous: Trace | undefined, beginsBehind: boolean): Promise<void> {
    // A read that goes on from a bookmark has yet to see whether the list is being pushed.
    const isPushed = previous ? beginsBehind && (await this.#moves(page, previous)) : page.place.index > 0;
    this.#level = this.#level * SHARE_KEPT + Number(isPushed);
  }

  async #moves(page: Page, previous: Trace): Promise<boolean> {
    const { stream, facts } = this.#query.source;
    if (page.total! > previous.total!) return true;
    // Where no page is fetched ahead, the answer is not worth a request.
    if (page.end || page.count < facts.pageSize || !guessFrom(stream.pagination, page)) return false;
    return (this.#doesMove ??= (await tryPage(this.#query, previous.place))?.signature !== previous.signature);
  }
}
