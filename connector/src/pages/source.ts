import { createColumnStage, type ColumnStage } from "../columns/stage.ts";
import { legsOf, type Leg } from "../config/location.ts";
import { templatesOf } from "../config/request.ts";
import type { Settings, Stream } from "../config/settings.ts";
import { createPageReader, type PageReader } from "../formats/page-reader.ts";
import type { ApiClient } from "../http/types.ts";
import { ServerClock } from "../progress/clock.ts";
import { scaleOf, type Scale } from "../progress/cursor.ts";
import { DATE_SPAN_MS } from "../progress/floor.ts";
import type { Reporter } from "../reporter.ts";
import { learn, NO_FACTS, type ServerFacts } from "./facts.ts";
import { RowIdentity, type RowLocations } from "./identity.ts";

/** A sync may make three times the requests of a plain client, and twenty more. */
const BUDGET = { times: 3, plus: 20 };

export interface Connection {
  settings: Settings;
  client: ApiClient;
  reporter: Reporter;
}

/** One stream's server, for the length of one read: how to ask it, and what is known of it. */
export class Source {
  readonly connection: Connection;
  readonly stream: Stream;
  readonly scale: Scale | undefined;
  readonly identity: RowIdentity;
  readonly columns: ColumnStage | undefined;
  readonly readPage: PageReader;
  /** The way to the rows that `records` describes. */
  readonly legs: Leg;
  readonly clock: ServerClock;
  /** Whether the request holds `{{cursor}}`, and `{{cursor_end}}`. */
  readonly sendsCursor: boolean;
  readonly sendsEnd: boolean;
  /** Whether the config says that a query may give out early. */
  readonly expectsCap: boolean;
  /** Every request of this read, and those among them that a plain client would have needed too. */
  readonly requests = { all: 0, plain: 0 };
  /** How many pages a list had when it was opened, as far as a page that was read ahead bears that out. */
  pagesForeseen = 0;
  /** Where responses show their total. It is null once a response with rows has shown none. */
  totalAt: string | null | undefined;
  /** The shortest time that a response has taken. */
  quickestMs = Infinity;
  /** The shortest span of time for which the server has asked to restart before it gave any row. */
  refusedSpanMs = Infinity;
  /** What is wrong if `records` turns out to match no item of any page. */
  unmatched: string | undefined;
  /** The fields that are known to change on every request. */
  readonly flickering = new Set<string>();
  #facts = NO_FACTS;
  readonly #tries = new Map<string, number>();
  readonly #tests = new Map<string, Promise<boolean>>();

  constructor(connection: Connection, stream: Stream, locations: RowLocations) {
    const { incremental, maxResults, rules, pagination } = stream;
    const templates = templatesOf(stream);
    this.connection = connection;
    this.stream = stream;
    this.scale = scaleOf(incremental);
    this.identity = new RowIdentity(stream, this.scale, locations);
    this.columns = createColumnStage(stream, this.identity.locations);
    this.readPage = createPageReader(stream, this.columns?.rawFields ?? this.identity.locations);
    this.legs = legsOf(stream.records ?? null);
    this.sendsCursor = templates.includes("cursor");
    this.sendsEnd = templates.includes("cursor_end");
    this.clock = new ServerClock(incremental, this.sendsEnd);
    this.expectsCap = maxResults !== undefined || rules.some(({ action }) => action === "restart");
    this.totalAt = pagination.total;
  }

  get facts(): ServerFacts {
    return this.#facts;
  }

  learn(observation: Partial<ServerFacts>): void {
    this.#facts = learn(this.#facts, observation);
  }

  /** The declared order, unless rows have contradicted it. */
  get order(): Scale["order"] {
    return this.facts.order === "refuted" ? "unknown" : (this.scale?.order ?? "unknown");
  }

  /** Whether rows show the time of their last write, so that an edit changes a row's mark. */
  get isTimed(): boolean {
    return this.scale?.settings.type === "timestamp" && this.identity.isDated;
  }

  /** No write during the read, however late it commits, gives a row a cursor below this time. */
  get settledMs(): number {
    const { incremental } = this.stream;
    const lookbackMs = incremental.type === "timestamp" ? incremental.lookbackMs : 0;
    return this.clock.startedMs - lookbackMs - (this.facts.showsDates ? DATE_SPAN_MS : 0);
  }

  /** Rows without a key are known only by what they say. If that flickers, only their cursors can be compared. */
  get isNameless(): boolean {
    return !this.identity.isKeyed && this.facts.flickers;
  }

  /** Only a sync token that also turns the page is known to stand for the rows so far rather than for all. */
  get pagesBySyncToken(): boolean {
    const { incremental, pagination } = this.stream;
    return incremental.type === "token" && "from" in pagination && pagination.from === incremental.from;
  }

  /** Whether each request reads one tick of the cursor, such as a day, since it cannot say where to end. */
  get readsByTick(): boolean {
    return this.scale?.settings.type === "timestamp" && this.scale.settings.windowMs !== undefined && !this.sendsEnd;
  }

  /** Whether a query from a row's cursor can be expected to return that row and the newer ones. */
  get canSeek(): boolean {
    const { filter } = this.facts;
    return (
      this.sendsCursor && this.identity.isDated && !this.readsByTick && filter !== "ignored" && filter !== "hiding"
    );
  }

  /** How many more requests may be spent on proofs. */
  get requestsLeft(): number {
    return BUDGET.times * Math.max(this.requests.plain, this.pagesForeseen) + BUDGET.plus - this.requests.all;
  }

  /** Counts a try at something that is worth only so many in one read, and says whether it is among them. */
  mayTry(kind: string, most = 1): boolean {
    const tries = this.triesAt(kind) + 1;
    this.#tries.set(kind, tries);
    return tries <= most;
  }

  triesAt(kind: string): number {
    return this.#tries.get(kind) ?? 0;
  }

  /** Makes a test of the server once. Parents that are read side by side all wait for its answer. */
  once(kind: string, test: () => Promise<boolean>): Promise<boolean> {
    return this.#tests.get(kind) ?? this.#tests.set(kind, test()).get(kind)!;
  }

  warnOnce(kind: string, problem: string): void {
    if (this.mayTry(kind)) this.connection.reporter.log("WARN", `Stream "${this.stream.name}": ${problem}`);
  }
}
