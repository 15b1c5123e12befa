// The floor is the cursor from which the next sync reads. This file decides how high it may rise.
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../config/duration.ts";
import { CLOCK_RESOLUTION_MS, type ServerClock } from "./clock.ts";
import { compare, higher, lower, plus, type Cursor, type Cursors, type Scale } from "./cursor.ts";
import { invariant } from "./invariant.ts";

/** Until more rows follow in order, the last few may only look sorted, so a checkpoint does not rest on them. */
const UNCONFIRMED_ROWS = 16;
/** A date stands for a whole day, in any zone. */
export const DATE_SPAN_MS = 1.5 * DAY_MS;

/** Follows the cursors of the walked rows, and says which floor they would allow if all of them were covered. */
export interface Frontier {
  /** The highest cursor seen that is not in the future. */
  readonly highest: Cursor | undefined;
  /** For an ascending read that stops here. */
  readonly partialFloor: Cursor | undefined;
  /** For a read that has reached the end of the list. */
  readonly finalFloor: Cursor | undefined;
  /** The highest floor that a later sync may save if it only finishes this read. */
  readonly ceiling: Cursor | undefined;
  /** The highest ids seen. A time cursor keeps none. */
  readonly ids?: readonly Cursor[];
  /** Whether each cursor stands for a whole day. */
  readonly isDaily: boolean;
  /** `answeredMs` is the server's time. It is left out if edited rows move ahead of the read, as in ascending order. */
  observe(cursors: Cursors, answeredMs?: number): void;
  /** Takes the highest cursor of the read that this one finishes. Its rows may be unproven, so it counts only at the end. */
  inherit(highest: Cursor): void;
}

interface FrontierOptions {
  clock: ServerClock;
  /** The highest cursor of earlier syncs. */
  knownHighest?: Cursor;
  /** The ceiling of the interrupted read that this one finishes. Rows that are newer than that read move no floor. */
  resumedCeiling?: Cursor;
  /** Whether the rows' text, or an earlier sync, has shown that cursors are dates. */
  showsDates: () => boolean;
}

class TimeFrontier implements Frontier {
  highest: number | undefined;
  readonly #options: FrontierOptions;
  readonly #lookbackMs: number;
  #walked = -Infinity;
  #confirmed: number | undefined;
  #firstAnsweredMs: number | undefined;
  /** The rows' own clock, which may lag the server's, had reached this when the read began. */
  #reachedAtStart = -Infinity;
  #smallestGapMs = Infinity;

  constructor(options: FrontierOptions, lookbackMs: number) {
    this.#options = options;
    this.#lookbackMs = lookbackMs;
  }

  get partialFloor(): Cursor | undefined {
    return this.#floorAt(this.#confirmed);
  }

  get finalFloor(): Cursor | undefined {
    return this.#floorAt(this.highest);
  }

  get ceiling(): Cursor {
    return Math.floor(this.#options.clock.seenThroughMs - this.#lookbackMs);
  }

  /** When the read began, in this sync or in the one that it finishes. */
  protected get startedMs(): number {
    const { clock, resumedCeiling = Infinity } = this.#options;
    return Math.min(clock.startedMs, Number(resumedCeiling) + this.#lookbackMs);
  }

  /** Dates may be written as midnight in some zone, and then lie a day apart, less an hour when clocks change. */
  get isDaily(): boolean {
    const isSpaced = this.#smallestGapMs >= DAY_MS - HOUR_MS && this.#smallestGapMs < Infinity;
    return (this.#options.showsDates() || isSpaced) && (this.highest ?? 0) % (HOUR_MS / 4) === 0;
  }

  observe(cursors: Cursors, answeredMs?: number): void {
    const latest = this.startedMs + CLOCK_RESOLUTION_MS;
    const firstUnconfirmed = Math.max(0, cursors.length - UNCONFIRMED_ROWS);
    let highest = this.#walked;
    for (let index = 0; index < cursors.length; index++) {
      if (index === firstUnconfirmed && highest > -Infinity) this.#confirmed = highest;
      const cursor = cursors[index] as number | undefined;
      if (cursor === undefined || cursor === highest || cursor >= latest) continue;
      this.#smallestGapMs = Math.min(this.#smallestGapMs, Math.abs(cursor - highest));
      if (cursor > highest) highest = cursor;
    }
    this.#walked = highest;
    if (highest > (this.highest ?? -Infinity)) this.highest = highest;
    this.#firstAnsweredMs ??= answeredMs;
    const elapsedMs = answeredMs === undefined ? 0 : Math.max(0, answeredMs - this.#firstAnsweredMs!);
    // In whole minutes, so that a short read saves the same floor every time.
    this.#reachedAtStart = Math.max(this.#reachedAtStart, highest - elapsedMs + (elapsedMs % MINUTE_MS));
  }

  inherit(highest: Cursor): void {
    this.observe([highest]);
    this.#walked = -Infinity;
  }

  #floorAt(cursor: number | undefined): Cursor | undefined {
    if (cursor === undefined) return undefined;
    const floor = Math.floor(
      Math.min(cursor, this.#reachedAtStart, this.#options.clock.seenThroughMs) - this.#lookbackMs,
    );
    // Just after midnight, a late row can still bear yesterday's date.
    return cursor > this.ceiling && this.isDaily ? floor - DAY_MS : floor;
  }
}

/** For a server that filters by a time which its rows do not show: they are all as new as the sync. */
class ClockFrontier extends TimeFrontier {
  override observe(cursors: Cursors): void {
    if (cursors.length > 0) super.observe([this.startedMs]);
  }
}

class IdFrontier implements Frontier {
  readonly isDaily = false;
  partialFloor: Cursor | undefined;
  readonly #lookback: number;
  readonly #end: Cursor;
  /** The highest ids seen, highest first. */
  #top: Cursor[] = [];
  /** Ids up to this were handed out before the sync began. */
  #certain: Cursor | undefined;
  #previous: Cursor | undefined;
  #isRising = true;

  constructor({ knownHighest }: FrontierOptions, lookback: number, end: Cursor = Infinity) {
    this.#certain = knownHighest;
    this.#lookback = lookback;
    this.#end = end;
  }

  get highest(): Cursor | undefined {
    return this.#top[0];
  }

  get ids(): readonly Cursor[] {
    return this.#top;
  }

  get finalFloor(): Cursor | undefined {
    return higher(this.partialFloor, this.#floorAt(0));
  }

  get ceiling(): Cursor | undefined {
    return this.finalFloor;
  }

  observe(cursors: Cursors): void {
    const kept = this.#lookback + UNCONFIRMED_ROWS + 1;
    const lowestKept = this.#top[kept - 1] ?? -Infinity;
    const isFirstPage = this.#previous === undefined;
    const candidates: Cursor[] = [];
    for (const cursor of cursors) {
      if (cursor === undefined || cursor > this.#end) continue;
      if (this.#previous !== undefined && cursor < this.#previous) this.#isRising = false;
      this.#previous = cursor;
      if (cursor > lowestKept) candidates.push(cursor);
    }
    const sorted = candidates
      .reverse()
      .concat(this.#top)
      .sort((a, b) => compare(b, a));
    this.#top = sorted.filter((cursor, index) => cursor !== sorted[index - 1]).slice(0, kept);
    if (isFirstPage) this.#certain = higher(this.#certain, this.highest);
    this.partialFloor = higher(this.partialFloor, this.#floorAt(UNCONFIRMED_ROWS));
  }

  inherit(highest: Cursor): void {
    this.observe([highest]);
  }

  #floorAt(rank: number): Cursor | undefined {
    // In any other order, rows added during the sync can land on pages already read, below ids that were seen.
    const limit = this.#isRising ? Infinity : this.#certain!;
    const top = this.#isRising ? this.#top : this.#top.filter((id) => id <= limit);
    const id = top[Math.max(0, this.#lookback - 1) + rank];
    if (id !== undefined) return this.#lookback === 0 && rank === 0 ? plus(id, 1) : id;
    return lower(this.#top[Math.max(0, this.#lookback - 1) + rank], limit);
  }
}

export function createFrontier({ settings, end }: Scale, options: FrontierOptions): Frontier {
  if (settings.type === "id") return new IdFrontier(options, settings.lookback, end);
  return new (settings.field === undefined ? ClockFrontier : TimeFrontier)(options, settings.lookbackMs);
}

export interface FloorEvidence {
  /** The floor that the read began from. */
  began: Cursor | undefined;
  /** What the covered rows allow: a frontier's floor, taken when its rows were proven. */
  covered: Cursor | undefined;
  /** Set if the whole list is covered, yet the hashes of rows up to this cursor found no room in the state. */
  forgottenThrough?: Cursor;
  frontier: Frontier;
}

/** A floor that leaves behind the rows which cannot be remembered, as far as no late row is expected among them. */
function pastForgotten(scale: Scale, forgotten: Cursor, { highest, ceiling, isDaily }: Frontier): Cursor {
  // A cursor stands for its whole span: a date for its day, and a round minute for that minute.
  const spanMs = isDaily ? DATE_SPAN_MS : Number(forgotten) % MINUTE_MS === 0 ? MINUTE_MS : CLOCK_RESOLUTION_MS;
  // The request starts a tick below the floor, so leaving the newest rows behind takes two.
  const wanted = forgotten >= highest! ? scale.above(scale.above(forgotten)) : plus(forgotten, 1);
  return lower(wanted, Number(ceiling) - spanMs)!;
}

/** The floor to save. It never falls, and by rule 1 it never passes what is covered, nor the start less `lookback`. */
export function nextFloor(
  scale: Scale,
  { began, covered, forgottenThrough, frontier }: FloorEvidence,
): Cursor | undefined {
  // Time closes the gap in which a late row can show, but an id may be filled in at any time.
  const mayPass = forgottenThrough !== undefined && scale.settings.type === "timestamp";
  const forced = mayPass ? pastForgotten(scale, forgottenThrough, frontier) : undefined;
  const risen = higher(covered, forced);
  const limit = scale.settings.type === "timestamp" ? frontier.ceiling! : plus(frontier.highest ?? 0, 1);
  invariant(1, risen === undefined || risen <= limit, `the floor ${risen} would pass ${limit}`);
  return higher(began, risen);
}

/** No sync saves a floor ahead of the server's clock, so such a state was edited, or the clock was wrong. */
export function isInFuture({ settings, start }: Scale, floor: Cursor | undefined, clock: ServerClock): boolean {
  return settings.type === "timestamp" && clock.isSet && floor !== start && floor! > clock.nowMs + MINUTE_MS;
}
