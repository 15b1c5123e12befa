// The simulated API: which rows it gives for a query, and what it says of the rest.
import { dice } from "../support/table.ts";
import { askedSize, resultCap, windowMs } from "./config.ts";
import { DAY, HOUR, MINUTE, scramble, type Dice, type Scenario } from "./history.ts";
import { filters, has, isUnstable, pagesByKey } from "./quirks.ts";
import { comparePlaces, REPLICA_LAG_MS, type Listed, type Table } from "./table.ts";

/** The parameters that say where a page starts. */
export interface Position {
  page?: string;
  offset?: string;
  cursor?: string;
}

export interface Query extends Position {
  parent: number;
  since?: number;
  until?: number;
  limit?: number;
}

export interface Page {
  rows: Listed[];
  total: number;
  more: boolean;
  /** What the link or token to the next page holds, if there is one. */
  next?: Position;
  /** The rest is known to the oracle, and not sent. These are all the rows that the query matches. */
  matching: Listed[];
  /** How many of them lie on this page or before it. */
  passed: number;
  isRepeat?: boolean;
  isFromReplica?: boolean;
}

export class Refused extends Error {}

const encode = (text: string) => Buffer.from(text).toString("base64url");
const decode = (token: string) => Buffer.from(token, "base64url").toString();

/** The number of rows on a full page. */
export function pageSize(s: Scenario, asked: number | undefined): number {
  if (s.paginator === "none") return Number.MAX_SAFE_INTEGER;
  if (asked === undefined || has(s, "size-ignored")) return s.pageSize;
  if (has(s, "size-capped")) return Math.min(asked, s.pageSize);
  const half = Math.max(2, s.pageSize >> 1);
  if (has(s, "size-from-list")) return asked === s.pageSize || asked === 2 * s.pageSize ? asked : half;
  return has(s, "size-rounded") ? Math.max(half, asked - (asked % half)) : asked;
}

function withinSpan(s: Scenario, query: Query): Query {
  const latest = (query.since ?? Infinity) + windowMs(s);
  if (!(query.until! > latest)) return query;
  if (has(s, "span-refused")) throw new Refused("the span is too long");
  return { ...query, until: latest };
}

export class Api {
  private readonly roll: Dice;
  private readonly scrolls: { matching: Listed[]; passed: number }[] = [];
  /** The share of requests that the replica answers. */
  replicaPercent = 0;

  constructor(
    private readonly scenario: Scenario,
    private readonly table: Table,
  ) {
    this.roll = dice(scramble(scenario.salt + 1));
  }

  /** Throws `Refused` for a bad request. */
  page(asked: Query): Page {
    const s = this.scenario;
    const query = withinSpan(s, asked);
    const fullSize = pageSize(s, query.limit);
    const size = has(s, "cut-short") && this.roll(3) === 0 ? 1 + this.roll(fullSize) : fullSize;
    const isFromReplica = this.roll(100) < this.replicaPercent;
    const matching = this.matching(query, isFromReplica ? REPLICA_LAG_MS : 0);
    const total = this.total(query, matching.length);
    if (has(s, "scroll-token")) return { ...this.scroll(query, matching, size), total, isFromReplica };

    let skipped = this.skipped(query, matching, size);
    if (!(skipped >= 0 && size >= 1)) throw new Refused("no such page");
    if (has(s, "page-limit") && Number(query.page) > this.highestPage()) throw new Refused("page number is too high");
    if (has(s, "refusing-cap") && skipped >= resultCap(s)) throw new Refused("result window is too large");
    const reach = Math.min(matching.length, resultCap(s));
    const isRepeat = has(s, "repeats-last-page") && reach > 0 && skipped >= reach;
    if (isRepeat) skipped = Math.floor((reach - 1) / size) * size;

    const ordered = isUnstable(s) ? this.shuffleTies(matching, skipped + size) : matching;
    const passed = Math.min(skipped + size, reach);
    const more = passed < (has(s, "refusing-cap") ? matching.length : reach);
    const first = has(s, "pads-last-page") && skipped < reach ? Math.max(0, passed - size) : skipped;
    const rows = ordered.slice(first, passed).filter(({ row }) => !this.table.isHidden(row));
    const isLastWithToken = has(s, "token-until-empty") && !more && rows.length > 0;
    const next = more || isLastWithToken ? this.next(query, ordered, more ? skipped + size : passed) : undefined;
    return { rows, total, more, next, matching: ordered, passed, isRepeat, isFromReplica };
  }

  private matching({ parent, since, until }: Query, agoMs: number): Listed[] {
    const { scenario: s, table } = this;
    const isFiltered = filters(s) && (since !== undefined || until !== undefined);
    const read = (since ?? -Infinity) + (has(s, "filter-misread") ? 8 * HOUR : 0);
    const lowest = has(s, "filter-coarse") ? Math.floor(read / DAY) * DAY - 1 : read;
    return table.listed(agoMs).filter(({ row }) => {
      if (row.parent !== parent || (row.dead && row.version <= table.forgottenThrough)) return false;
      if (!isFiltered) return true;
      const cursor = table.cursorOf(row);
      if (cursor === null) return s.nullsPassFilter;
      return (s.filter === ">" ? cursor > lowest : cursor >= lowest) && cursor <= (until ?? Infinity);
    });
  }

  private total(query: Query, count: number): number {
    const s = this.scenario;
    if (has(s, "total-capped")) return Math.min(count, 2 * s.pageSize);
    if (has(s, "total-stale")) return this.matching(query, 10 * MINUTE).length;
    if (has(s, "total-unfiltered")) return this.matching({ parent: query.parent }, 0).length;
    return has(s, "total-too-high") ? count + 1 : count;
  }

  /** The empty page that ends a plain client's walk through every row that ever was. */
  private highestPage(): number {
    const rows = Math.max(this.table.rows.size * (has(this.scenario, "key-twice") ? 2 : 1), 1);
    return Math.ceil(rows / pageSize(this.scenario, askedSize(this.scenario))) + 1;
  }

  private shuffleTies(matching: Listed[], end: number): Listed[] {
    const seed = has(this.scenario, "ties-at-random") ? this.roll(1e6) : end;
    return matching.map((entry) => ({ ...entry, rank: scramble(scramble(seed) + 2 * entry.rank) })).sort(comparePlaces);
  }

  /** A scroll holds the rows as they were when it was opened. */
  private scroll({ cursor }: Query, matching: Listed[], size: number): Omit<Page, "total"> {
    const index = cursor ? Number(cursor.replace("scroll-", "")) : this.scrolls.push({ matching, passed: 0 }) - 1;
    const scroll = this.scrolls[index];
    if (!scroll) throw new Refused("no such scroll");
    const rows = scroll.matching.slice(scroll.passed, (scroll.passed += size));
    return { ...scroll, rows, more: scroll.passed < scroll.matching.length, next: { cursor: `scroll-${index}` } };
  }

  private skipped({ page, offset, cursor }: Query, matching: Listed[], size: number): number {
    const s = this.scenario;
    if (!cursor) return page ? (Number(page) - 1) * size : Number(offset ?? 0);
    if (has(s, "opaque-offset")) return Number.parseInt(cursor.slice(0, -4), 36) / 7919 - 1e6;
    if (!pagesByKey(s)) return Number(decode(cursor).replace("offset:", ""));
    const token = new URLSearchParams(decode(cursor));
    const after = { value: Number(token.get("p") ?? -Infinity), rank: Number(token.get("r") ?? Infinity) };
    return matching.filter((entry) => comparePlaces(entry, after) <= 0).length + Number(token.get("o") ?? 0);
  }

  private next({ page }: Query, ordered: Listed[], offset: number): Position | undefined {
    const s = this.scenario;
    if (has(s, "opaque-offset")) {
      const noise = s.salt % 2 === 0 ? 0 : this.roll(36 ** 3);
      return { cursor: ((offset + 1e6) * 7919).toString(36) + (36 ** 3 + noise).toString(36) };
    }
    if (has(s, "tie-offset-token")) {
      const tieStart = ordered.findIndex(({ value }) => value === ordered[offset]!.value);
      const before = tieStart > 0 ? `&p=${ordered[tieStart - 1]!.value}` : "";
      return { cursor: encode(`o=${offset - tieStart}${before}`) };
    }
    if (pagesByKey(s)) return { cursor: encode(`p=${ordered[offset - 1]!.value}&r=${ordered[offset - 1]!.rank}`) };
    if (s.paginator === "offset-token") return { cursor: btoa(`offset:${offset}`) };
    if (s.paginator === "offset-link") return { offset: String(offset) };
    return s.paginator === "page-link" ? { page: String(Number(page ?? 1) + 1) } : undefined;
  }
}
