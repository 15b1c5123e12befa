import { createVersioner } from "../records/version.ts";
import type { Bound, End } from "./bounds.ts";
import { conventionOf, type Convention } from "./conventions.ts";
import { likelyKey } from "./key-candidates.ts";
import { readPage, type Page, type SampleRow } from "./page.ts";
import type { Probe, Prober } from "./prober.ts";
import { textOf, type Params, type Query } from "./query.ts";
import { numberedNames } from "./signs.ts";

export interface Address {
  query: Query;
  /** The times that the request held before it was rewound, and its upper bound. */
  bounds: Bound[];
  end?: End;
  /** Parameters that are known to exist: a GraphQL query's variables, or those that an imported document pages by. */
  declared: string[];
  records: string | undefined;
  /** What the path calls its rows. */
  resource: string;
  /** The parameter that turns the page, if the user has named it. */
  pageParam?: string;
  /** Whether the user has said that the list has no pages. */
  isSaidWhole: boolean;
}

/** A name that no API knows. */
export const NONSENSE = "highwater_probe";

/** A list under test: its first page, against which the answer to every other request is judged. */
export class Endpoint {
  firstIds: string[] = [];
  readonly convention: Convention | undefined;
  /** Every answer so far, once each. */
  readonly pages: Page[] = [];
  /** The locations that differed between two answers that held the same rows. */
  unsteady: string[] = [];
  /** Parameter names that the server or the user has mentioned. They are tried first. */
  readonly hints = new Set<string>();
  /** Names that the server or the user has given a number, and that may thus set a size or a position. */
  readonly numbered: string[];
  /** Whether a parameter that the server does not know spoils a request, so that guesses cannot share one. */
  isStrict = false;
  /** Whether the server was seen to ignore every name for a size or a position. */
  ignoresPaging = false;
  /** Whether the first page's rows came again in another order, as they do where shards are merged. */
  isShuffled = false;
  /** What the server says to a parameter that it does not know. */
  complaint = "";
  /** What looks like the key on the first page. */
  identity: string | undefined;
  /** For each answer, the request's own parameters that its probe gave another value. */
  private readonly altered = new Map<Page, string[]>();
  private version = createVersioner([]);

  constructor(
    readonly prober: Prober,
    readonly address: Address,
    readonly first: Page,
  ) {
    this.convention = conventionOf(first, address.records);
    this.numbered = [...(address.pageParam ? [address.pageParam] : []), ...numberedNames(first)];
    this.pages.push(first);
    this.overlook([]);
  }

  /** Tells rows apart from now on without regard to these locations. */
  overlook(locations: string[]): void {
    this.unsteady = locations;
    this.version = createVersioner(locations);
    this.identity = likelyKey(this.first.rows, this.address.resource, locations);
    this.firstIds = this.idsOf(this.first);
  }

  versionOf({ source }: SampleRow): number {
    return this.version(source);
  }

  /** Tells rows apart before the primary key is known. */
  idsOf({ rows }: { rows: readonly SampleRow[] }): string[] {
    return rows.map((row) => (this.identity && row.json(this.identity)) ?? String(this.versionOf(row)));
  }

  async get(params: Params, headers?: Probe["headers"]): Promise<Page> {
    const { query } = this.address;
    const { url, body } = query.with(params);
    const page = await this.send({ url, body, headers });
    const changed = query.entries.filter(([name, value]) => name in params && textOf(params[name]) !== value);
    if (page !== this.first)
      this.altered.set(
        page,
        changed.map(([name]) => name),
      );
    return page;
  }

  /** The answers to probes that left the request's own parameters as they were, but for those named. */
  pagesAsAsked(free: (string | undefined)[]): Page[] {
    return this.pages.filter((page) => (this.altered.get(page) ?? []).every((name) => free.includes(name)));
  }

  async getAnew(params: Params): Promise<Page> {
    await this.prober.demand(this.address.query.with(params));
    return this.get(params);
  }

  follow(url: string, params: Params = {}): Promise<Page> {
    return this.send({ url, body: this.address.query.with(params).body });
  }

  async send(probe: Probe): Promise<Page> {
    const response = await this.prober.ask(probe);
    const known = this.pages.find((page) => page.response.headers === response.headers);
    if (known) return known;
    const read = readPage(response, this.address.records, this.first);
    const page = read.isList || !this.first.isList ? read : { ...read, refused: true, rows: [] };
    this.pages.push(page);
    return page;
  }

  /** How many of the first page's rows a page holds, in any order. */
  sharedWith(page: Page): number {
    const ids = new Set(this.idsOf(page));
    return this.firstIds.filter((id) => ids.has(id)).length;
  }

  hasSameRows(page: Page): boolean {
    return page.rows.length === this.firstIds.length && this.sharedWith(page) === page.rows.length;
  }

  /**
   * Where a page starts among the first page's rows, if it runs in step with them from there; otherwise -1.
   * Shuffled rows have no places, so any of them may open the list.
   */
  positionOf(page: Page): number {
    if (page.rows === this.first.rows && page.rows.length > 0) return 0;
    if (this.isShuffled)
      return page.rows.length > 0 && this.sharedWith(page) === Math.min(page.rows.length, this.firstIds.length)
        ? 0
        : -1;
    const ids = this.idsOf(page);
    const start = this.firstIds.indexOf(ids[0] ?? "");
    const shared = this.firstIds.slice(start, start + ids.length);
    return start >= 0 && shared.every((id, index) => id === ids[index]) ? start : -1;
  }

  /** Whether a page holds the rows from `position` on. Past the first page, any rows that are new will do. */
  startsAt(page: Page, position: number): boolean {
    if (position < this.firstIds.length) return this.positionOf(page) === position;
    const known = new Set(this.firstIds);
    const ids = this.idsOf(page);
    // A row inserted meanwhile pushes one that was seen onto the next page.
    return ids.filter((id) => !known.has(id)).length > ids.length / 2;
  }

  /** Whether a strict server's answer to a parameter differs from its answer to nonsense. */
  recognises(name: string, { complaint }: Page): boolean {
    return complaint.replaceAll(name, NONSENSE) !== this.complaint;
  }

  isUnchanged(page: Page): boolean {
    return (
      !page.refused &&
      page.rows.length === this.firstIds.length &&
      (page.rows.length === 0 || this.positionOf(page) === 0)
    );
  }

  hasField(name: string): boolean {
    return this.first.locations.includes(name);
  }
}
