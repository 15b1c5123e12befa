// Keeps each partition's position through a sync, and turns the positions into state.
import type { Bookmark } from "../cover/coverage.ts";
import type { Source } from "../pages/source.ts";
import { higher, lower, plus, type Cursor } from "../progress/cursor.ts";
import { Digest, packDigest } from "../progress/digest.ts";
import { createFrontier, isInFuture, nextFloor, type Frontier } from "../progress/floor.ts";
import type { Partition } from "./parents.ts";
import { saltOf, type Part } from "./seen.ts";
import { packParents, savedParents, type Resume, type SavedParent, type StreamState } from "./state.ts";

/** One partition's progress in this sync. */
export class Track implements Part {
  readonly partition: Partition;
  readonly parentId: string | undefined;
  readonly salt: number;
  /** Where the read began. */
  readonly floor: Cursor | undefined;
  readonly frontier: Frontier | undefined;
  readonly digest: Digest | undefined;
  /** Set if an earlier sync was interrupted in this partition. */
  readonly resume: Resume | undefined;
  /** Where a later sync could go on. */
  bookmark: Bookmark | undefined;
  /** What the rows that are proven so far allow the floor to rise to. */
  covered: Cursor | undefined;
  forgottenThrough: Cursor | undefined;
  /** The token to start from, and the one that a checkpoint may save. */
  token: string | undefined;
  /** The token to go on from, which counts only once the read is complete. Empty if rows have come without one. */
  pendingToken: string | undefined;
  pagesWithRows = 0;
  rowCount = 0;
  hasNews = false;
  /** Its lone page is left for the next sync to prove. */
  isDeferred = false;
  isComplete = false;
  isProven = false;
  /** The walk was left where new rows began, on the strength of the order that the others came in. */
  isLeftAtHorizon = false;
  /** A read that only finishes an earlier one may not save a floor above this. */
  readonly #ceiling: Cursor | undefined;
  readonly #slack: number;
  /** A read that loses its bookmark starts from what is covered, and a row without a key would then be stored twice. */
  readonly #keepsUnproven: boolean;

  constructor(source: Source, partition: Partition, saved: SavedParent | undefined, state: StreamState) {
    const { scale, clock } = source;
    const cursorOf = (text: string | undefined): Cursor | undefined =>
      text === undefined ? undefined : scale?.fromText(text);
    const resume = state.resume?.partition === partition.id ? state.resume : undefined;
    const knownHighest = cursorOf(partition.id === "" ? state.cursor : resume?.highest);
    const ceiling = resume?.ceiling;
    this.resume = resume;
    this.partition = partition;
    this.parentId = partition.parentId;
    this.salt = saltOf(this.parentId);
    this.floor = higher(scale?.start, cursorOf(saved?.position));
    const showsDates = (): boolean => source.facts.showsDates;
    const resumedCeiling = ceiling ? cursorOf(ceiling) : undefined;
    this.frontier = scale && createFrontier(scale, { clock, knownHighest, resumedCeiling, showsDates });
    this.digest = scale && saved?.digest !== undefined ? new Digest(scale, saved.digest) : undefined;
    this.token = scale ? undefined : saved?.position;
    this.pendingToken = resume?.token;
    this.#ceiling = ceiling === undefined ? Infinity : cursorOf(ceiling);
    this.#slack = source.sendsCursor ? (scale?.slack ?? 0) : 0;
    this.#keepsUnproven = !source.identity.isKeyed && source.order === "ascending" && !source.stream.parent;
    // The highest rows may all have come before the interruption.
    if (ceiling !== undefined && knownHighest !== undefined) this.frontier?.inherit(knownHighest);
  }

  /** A read that only finishes an earlier one has not seen what was written behind its bookmark. */
  get hasReadAll(): boolean {
    return this.isProven && this.#ceiling === Infinity;
  }

  /** What the floor could rise to if the read were proven to its end now. */
  get finalFloor(): Cursor | undefined {
    const { frontier } = this;
    const isFixed = this.#ceiling !== Infinity && frontier?.ceiling === frontier?.finalFloor;
    return isFixed ? lower(this.#ceiling, frontier?.highest) : lower(frontier?.finalFloor, this.#ceiling);
  }

  /** A parent's lone page may be left for the next sync to prove, which must then know all of its rows. */
  lowestKept(): Cursor | undefined {
    const mayBeDeferred = this.parentId !== undefined && this.pagesWithRows <= 1 && this.covered === undefined;
    const passed = this.#keepsUnproven ? this.covered : lower(this.frontier?.partialFloor, this.#ceiling);
    const floor = mayBeDeferred ? this.floor : higher(this.floor, passed);
    return floor === undefined ? undefined : plus(floor, -this.#slack);
  }

  coverSoFar(): void {
    this.covered = higher(this.covered, lower(this.frontier?.partialFloor, this.#ceiling));
  }
}

export class Positions {
  /** Some parent's position was kept without being read, so its row hashes must be kept too. */
  hasUnvisited = false;
  /** A saved floor was ahead of the server's clock. */
  hasFutureFloor = false;
  /** Some rows at or above a floor are not remembered, and will come again. */
  isOverflowing = false;
  readonly #source: Source;
  readonly #state: StreamState;
  readonly #saved: Map<string, SavedParent>;
  readonly #tracks = new Map<string, Track>();
  readonly #passedOver = new Map<string, string | undefined>();

  constructor(source: Source, state: StreamState) {
    this.#source = source;
    this.#state = state;
    this.#saved = savedParents(state);
    if (source.stream.parent) this.#saved.delete("");
  }

  get size(): number {
    return Math.max(this.#saved.size, this.#tracks.size);
  }

  get tracks(): Track[] {
    return [...this.#tracks.values()];
  }

  /** The parents that this read has covered, or has had no need to. */
  get coveredParentIds(): Set<string> {
    const proven = this.tracks.filter(({ isProven }) => isProven).map(({ parentId }) => parentId);
    return new Set([...proven, ...this.#passedOver.values()].filter((parentId) => parentId !== undefined));
  }

  /** Whether a parent needs no request: an interrupted read has covered it, or its row is as it was at the last one. */
  passesOver({ id, parentId, version }: Partition, ifUnchanged: boolean): boolean {
    const saved = this.#saved.get(id);
    if (!saved?.isDone && !(ifUnchanged && version !== undefined && saved?.version === version)) return false;
    this.#passedOver.set(id, parentId);
    return (this.hasUnvisited = true);
  }

  trackOf(partition: Partition): Track {
    const { id } = partition;
    if (!this.#tracks.has(id))
      this.#tracks.set(id, new Track(this.#source, partition, this.#saved.get(id), this.#state));
    return this.#tracks.get(id)!;
  }

  /** The parent will be read from the start next time. */
  drop({ id }: Partition): void {
    this.#tracks.delete(id);
    this.#saved.delete(id);
  }

  /**
   * With `isFinal`, parents that are no longer listed are forgotten. With `marksDone`, the next sync goes on with those
   * that this one has not reached. Unless `isSteady`, a stale version of some child may have come last, so its parent
   * must be read again. Call it after the window has been pruned.
   */
  save(options: {
    isFinal: boolean;
    marksDone: boolean;
    isSteady: boolean;
  }): Pick<StreamState, "cursor" | "position" | "parents"> {
    const { isFinal, marksDone, isSteady } = options;
    const { scale, stream } = this.#source;
    const parents = new Map<string, SavedParent>();
    for (const [id, saved] of this.#saved)
      if (!isFinal || this.#passedOver.has(id)) parents.set(id, { ...saved, isDone: marksDone && saved.isDone });
    let highest = this.#state.cursor === undefined ? undefined : scale?.fromText(this.#state.cursor);
    this.isOverflowing = false;
    for (const track of this.#tracks.values()) {
      const { partition, isComplete, frontier } = track;
      const { floor, digest } = this.#placeOf(track);
      const position = floor === undefined || floor === scale?.start ? track.token : scale?.toText(floor);
      const version = isComplete
        ? isSteady && !track.resume && track.digest?.holds !== false
          ? partition.version
          : undefined
        : this.#saved.get(partition.id)?.version;
      const isDone = marksDone && isComplete;
      if ((position ?? version ?? digest) === undefined && !isDone) parents.delete(partition.id);
      else parents.set(partition.id, { position, version, digest, isDone });
      highest = higher(highest, frontier?.highest);
    }
    return {
      cursor: highest === undefined || this.hasFutureFloor ? undefined : scale?.toText(highest),
      position: stream.parent ? undefined : parents.get("")?.position,
      parents: stream.parent && packParents(parents),
    };
  }

  #placeOf(track: Track): { floor?: Cursor; digest?: string } {
    const { digest, frontier, forgottenThrough, partition } = track;
    const hasMetAll = track.isComplete && !track.resume;
    if (digest && !hasMetAll) return { floor: track.floor, digest: this.#saved.get(partition.id)?.digest };
    if (digest && !digest.holds) return { floor: track.floor };
    const floor = this.#floorOf(track);
    const through = higher(forgottenThrough, digest?.through);
    if (through === undefined || through < (floor ?? -Infinity)) return { floor };
    const ids = hasMetAll && partition.parentId !== undefined ? frontier?.ids : undefined;
    this.isOverflowing ||= !ids;
    return {
      floor,
      digest:
        ids &&
        packDigest(
          ids.filter((id) => id <= through && id >= (floor ?? -Infinity)),
          through,
        ),
    };
  }

  #floorOf(track: Track): Cursor | undefined {
    const { frontier, floor: began, covered, forgottenThrough } = track;
    const { scale, clock } = this.#source;
    if (!scale || !frontier) return undefined;
    if (isInFuture(scale, began, clock)) {
      this.hasFutureFloor = true;
      this.#source.warnOnce(
        "future",
        "the saved cursor is ahead of the server's clock, so the next sync reads every row again.",
      );
      return undefined;
    }
    // A later response may have shown that the read began earlier than it seemed, as a cached one does.
    const allowed = scale.settings.type === "timestamp" ? lower(covered, frontier.ceiling) : covered;
    return nextFloor(scale, {
      began,
      covered: allowed,
      frontier,
      forgottenThrough: track.hasReadAll ? forgottenThrough : undefined,
    });
  }
}
