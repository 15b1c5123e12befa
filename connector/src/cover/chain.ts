// Joins the pages of several passes over a list that moves. Rows that do not change keep their order, so two pages that
// share one have no row between them. Neither have two pages that met at the same rows in two passes.
import type { Place, Trace } from "../pages/page.ts";
import type { Source } from "../pages/source.ts";
import type { Cursor } from "../progress/cursor.ts";
import { isPadded } from "./padding.ts";
import { Seams } from "./seams.ts";
import type { Stretch } from "./stretch.ts";

/** Stand for the start of the list or the part that is already proven, and for its end. */
const ORIGIN = 0;
const END = 1;

interface Sighting {
  link: number;
  index: number;
  isLast: boolean;
  hash: number | undefined;
  pass: number;
  page: number;
}

export class Chain {
  /** Two unchanged rows have come in both orders. No write does that, but ties that change places do. */
  isShuffled = false;
  /** A row has come on the same two pages in two passes. Such ties do that too, and so do replicas that take turns. */
  repeatsAlike = false;
  readonly #source: Source;
  readonly #seams: Seams;
  readonly #mindsRepeats: boolean;
  readonly #pinned: ReadonlySet<number>;
  /** The list may end at this index or later. */
  readonly #nearEnd: number;
  /** A union-find forest of links. Each page is one link. */
  readonly #parents: number[] = [ORIGIN, END];
  readonly #sightings = new Map<number, Sighting>();
  /** The latest pass in which a row came on two given pages. */
  readonly #repeats = new Map<string, number>();
  /** `since` are the links that later passes have added at the index or beyond. */
  #aim: { links: number[]; index: number; since: number[] } | undefined;
  /** The link and place of the latest page with rows at each index. */
  readonly #places = new Map<number, { link: number; place: Place }>();
  #pass = 0;
  #previous: { link: number; page: Trace } | undefined;

  /** `mindsRepeats` is false where the server is known to repeat rows for a harmless reason. */
  constructor(source: Source, mindsRepeats: boolean, { pinned, totalHabit, last }: Stretch) {
    this.#nearEnd = last?.page.end ? last.page.place.index - 1 : Infinity;
    this.#pinned = pinned;
    this.#mindsRepeats = mindsRepeats;
    this.#source = source;
    this.#seams = new Seams(source, totalHabit);
  }

  startPass(): void {
    this.#pass += 1;
    this.#previous = undefined;
  }

  /** Whether a link is joined to the origin. */
  reaches(link: number): boolean {
    return this.#rootOf(link) === this.#rootOf(ORIGIN);
  }

  /** The place of the furthest page that is reached, from an index on. The list may have shifted since, so it is given once. */
  takeFurthest(fromIndex = 0): Place | undefined {
    const reached = [...this.#places].filter(([index, { link }]) => index >= fromIndex && this.reaches(link));
    const index = Math.max(...reached.map(([index]) => index));
    const place = this.#places.get(index)?.place;
    this.#places.delete(index);
    return place;
  }

  /** Call it after a write, which has shifted the pages so far. */
  forgetPlaces(): void {
    this.#places.clear();
  }

  /** The chain need only reach the last of these links, whose page has this index, rather than the end of the list. */
  aimAt(links: number[], index: number): void {
    this.#aim = { links, index, since: [] };
  }

  /**
   * Pages that were fetched side by side can lie on either side of a write, so the last need not hold the furthest rows.
   * If any other is not reached, the chain must also reach the page that now stands in the place of the last.
   */
  get isWhole(): boolean {
    if (this.reaches(END)) return true;
    const { links = [], since = [] } = this.#aim ?? {};
    const isReached = (link: number): boolean => this.reaches(link);
    return links.length > 0 && isReached(links.at(-1)!) && (links.every(isReached) || since.some(isReached));
  }

  /** Adds a page of another query, which joins only the pages whose rows it shares. */
  bridge(page: Trace): void {
    this.#joinByRows(this.#parents.push(this.#parents.length) - 1, page);
  }

  /** Whether an earlier pass has shown any of the page's rows. */
  knows({ marks }: Trace): boolean {
    return Array.from(marks).some((mark) => (this.#sightings.get(mark)?.pass ?? this.#pass) < this.#pass);
  }

  /** Adds the next page of this pass, and returns its link. `joins` says that its seam is proven in some other way. */
  add(page: Trace, joins?: "origin" | "previous"): number {
    const link = this.#parents.push(this.#parents.length) - 1;
    const previous = this.#previous;
    this.#seams.noteTotal(page);
    if (page.count > 0) this.#places.set(page.place.index, { link, place: page.place });
    if (joins === "origin" || page.place.index === 0) this.#join(link, ORIGIN);
    if (page.end) this.#join(link, END);
    if (this.#aim && page.place.index >= this.#aim.index) {
      this.#aim.since.push(link);
      if (this.#liesPastAim(page)) this.#join(link, END);
    }
    if (previous && (joins === "previous" || this.#seams.areClosed(previous.page, page, this.#pass)))
      this.#join(link, previous.link);
    const mayBeLast = page.end !== undefined || (!page.next && page.place.index >= this.#nearEnd);
    this.#joinByRows(link, page, mayBeLast && previous !== undefined && isPadded(previous.page, page));
    // An empty page in the middle of a list shows no row to meet at, so the pages on both sides of it must meet.
    if (page.count > 0 || !previous) this.#previous = { link, page };
    return page.count === 0 && !page.end && previous ? previous.link : link;
  }

  /** The page that is aimed at may be gone as a whole. Old rows that the walk has not met then show that it is passed. */
  #liesPastAim({ marks, cursors }: Trace): boolean {
    const { isTimed, settledMs } = this.#source;
    const isUnmet = (cursor: Cursor | undefined, at: number): boolean =>
      cursor! < settledMs && !this.#sightings.has(marks[at]!);
    return isTimed && cursors.length > 0 && cursors.every(isUnmet);
  }

  #joinByRows(link: number, { marks, hashes, place }: Trace, isPadding = false): void {
    const { isTimed, identity, facts } = this.#source;
    const lastIndexes = new Map<number, number>();
    let earlier: Sighting | undefined;
    for (let index = 0; index < marks.length; index++) {
      const [mark, hash] = [marks[index]!, hashes[index]];
      if (this.#pinned.has(mark)) continue;
      const [neighbour, isLast] = [earlier, index === marks.length - 1];
      earlier = this.#sightings.get(mark);
      this.#sightings.set(mark, { link, index, isLast, hash, pass: this.#pass, page: place.index });
      if (!earlier || earlier.link === link) continue;
      const isUnchanged = earlier.hash === hash || earlier.hash === undefined || hash === undefined;
      // Where an edit does not change a row's mark, it may still have moved the row. Its bytes tell, or else its place.
      const isInLine =
        neighbour?.link === earlier.link
          ? neighbour.index === earlier.index - 1
          : neighbour?.isLast && earlier.index === 0;
      const isInPlace = isInLine || (index === 0 && earlier.isLast) || (isLast && earlier.index === 0);
      if (!isUnchanged && !isTimed && !(facts.flickers && isInPlace)) continue;
      this.#join(link, earlier.link);
      if (!identity.isKeyed || !(earlier.hash === hash || facts.flickers)) continue;
      if (this.#mindsRepeats && earlier.pass === this.#pass && !place.overlaps && !isPadding) {
        // An edit can bring a row back to the pages that it has left.
        const repeat = `${mark} ${facts.flickers || hash} on ${earlier.page} ${place.index}`;
        this.repeatsAlike ||= (this.#repeats.get(repeat) ?? this.#pass) < this.#pass;
        this.#repeats.set(repeat, this.#pass);
      }
      if (earlier.hash !== hash && !isTimed) continue;
      this.isShuffled ||= earlier.index < (lastIndexes.get(earlier.link) ?? -1);
      lastIndexes.set(earlier.link, earlier.index);
    }
  }

  #rootOf(link: number): number {
    const parents = this.#parents;
    while (parents[link] !== link) link = parents[link] = parents[parents[link]!]!;
    return link;
  }

  #join(a: number, b: number): void {
    this.#parents[this.#rootOf(a)] = this.#rootOf(b);
  }
}
