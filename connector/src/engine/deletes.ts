// Compares a scan with the known keys, and finds the rows that are really gone (rule 3).
import type { ReconcileSettings, Stream } from "../config/settings.ts";
import type { Rows, Verdict } from "../cover/coverage.ts";
import { streamError, type ConnectorError } from "../errors.ts";
import type { Source } from "../pages/source.ts";
import { invariant } from "../progress/invariant.ts";
import type { KeyTable } from "../progress/key-table.ts";
import { parentsFingerprintOf } from "./fingerprint.ts";
import { ListEnds, parentIdOf, type ListEnd } from "./list-ends.ts";
import type { Partition } from "./parents.ts";
import type { Seen } from "./seen.ts";
import type { StreamState } from "./state.ts";

function withOtherQuoting(key: string): string {
  return key.replace(/(?<=^|\t)("?)(-?\d+)\1$/, (_, quote: string, digits: string) => (quote ? digits : `"${digits}"`));
}

/** Whether a stream's rows can leave its list just by growing old, or by an edit that takes them past its `end`. */
function losesSightOfRows(stream: Stream | undefined): boolean {
  if (!stream) return false;
  const { incremental, deletes, parent } = stream;
  const isBounded =
    incremental.type === "timestamp" && (incremental.relativeStart !== undefined || incremental.endMs !== undefined);
  return (
    isBounded || (deletes.type === "reconcile" && deletes.withinMs !== undefined) || losesSightOfRows(parent?.stream)
  );
}

/** What one pass over a stream has shown, across all of its partitions. */
export class Sweep {
  isProven = true;
  isStill = true;
  isAtomic = true;
  isNarrowed = false;
  /** The walk of some list was left before its end. */
  isCutOff = false;
  /** Some list has ended far short of its total. */
  isShortOfTotal = false;
  /** Some parents may be missing from the list. */
  hasGap = false;
  /** By `_parent_id`. */
  readonly listed = new Set<string | undefined>();
  readonly skipped = new Set<string | undefined>();
  readonly covered = new Set<string | undefined>();
  readonly ends = new Map<string | undefined, ListEnd>();

  /** `lastKey` is that of the page's last row, if the page is the walk's. */
  count(partition: Partition, { page, repeats, isWalked }: Rows, lastKey: string | undefined): void {
    const end = this.ends.get(partition.parentId) ?? { rowCount: 0 };
    end.rowCount += page.rows.length - (repeats?.size ?? 0);
    if (isWalked && page.count > 0) end.lastKey = lastKey;
    this.ends.set(partition.parentId, end);
  }

  rowCountOf({ parentId }: Pick<Partition, "parentId">): number {
    return this.ends.get(parentId)?.rowCount ?? 0;
  }

  /** Whether some list has come shorter than in an earlier pass. */
  lacksRowsOf(earlier: Sweep): boolean {
    return [...this.ends].some(([parentId, { rowCount }]) => rowCount < earlier.rowCountOf({ parentId }));
  }

  add({ parentId }: Partition, verdict: Verdict, isEditAtEnd: boolean): void {
    this.listed.add(parentId);
    this.isProven &&= verdict.isProven;
    this.isStill &&= verdict.isStill;
    this.isAtomic &&= verdict.isAtomic && parentId === undefined;
    this.isNarrowed ||= verdict.isNarrowed;
    this.isShortOfTotal ||= verdict.isShortOfTotal === true;
    if (verdict.mayBeCapped) this.ends.set(parentId, { rowCount: 0, ...this.ends.get(parentId), mayBeCapped: true });
    // Beyond the horizon lie only new rows, and those that an edit has moved there.
    const isCutOff = verdict.end === "spent" || (isEditAtEnd && (verdict.end === "horizon" || verdict.end === "grown"));
    this.isCutOff ||= isCutOff;
    if (verdict.isProven && !isCutOff) this.covered.add(parentId);
  }
}

export function coversAll(sweeps: readonly Sweep[]): boolean {
  return sweeps.some(({ isProven, isCutOff }) => isProven && !isCutOff);
}

/** Whether some sweep has covered the list in which a key would stand. */
function covers(sweeps: readonly Sweep[], key: string): boolean {
  return coversAll(sweeps) || sweeps.some(({ covered }) => covered.has(parentIdOf(key)));
}

/** A test for the partitions in whose lists some of these keys would stand. */
export function holdsAnyOf(keys: readonly string[]): (partition: Partition) => boolean {
  const parentIds = new Set(keys.map(parentIdOf));
  return ({ parentId }) => parentId === undefined || parentIds.has(parentId);
}

export class Deletes {
  /** Set if the scan lacked too many rows to be believed. */
  refusal: ConnectorError | undefined;
  /** The keys that are left for the next scan to confirm. */
  suspects: string[] = [];
  /** When the suspects were first all missing. */
  suspectedMs: number | undefined;
  readonly listEnds: ListEnds;
  readonly #source: Source;
  readonly #settings: ReconcileSettings;
  readonly #table: KeyTable;
  readonly #seen: Seen;
  readonly #earlierSuspects: Set<string>;
  readonly #parentsWithSuspects: Set<string>;
  /** A parent that is no longer listed may well exist. */
  readonly #mayLackParents: boolean;
  readonly #isResumed: boolean;
  #hasKnownChildren: ((partition: Partition) => boolean) | undefined;

  constructor(source: Source, settings: ReconcileSettings, seen: Seen, saved: StreamState) {
    this.#source = source;
    this.#settings = settings;
    this.#table = seen.table!;
    this.listEnds = new ListEnds(source, this.#table, saved.lastKeys);
    this.#earlierSuspects = new Set(saved.suspects?.split("\n"));
    this.#parentsWithSuspects = new Set(Array.from(this.#earlierSuspects, parentIdOf));
    this.#mayLackParents =
      (saved.parentQuery !== undefined && saved.parentQuery !== parentsFingerprintOf(source.stream)) ||
      losesSightOfRows(source.stream.parent?.stream);
    this.suspectedMs = saved.suspectedMs;
    this.#seen = seen;
    this.#isResumed = saved.resume !== undefined;
  }

  /**
   * The known rows that every sweep has looked for and none has met. Those that the config no longer asks for are
   * forgotten instead, as are the children of parents that a changed config or a moving bound no longer lists.
   */
  missing(sweeps: readonly Sweep[]): string[] {
    const table = this.#table;
    const [scan] = sweeps;
    const isUnlisted = (key: string): boolean =>
      this.#source.stream.parent !== undefined && !scan!.listed.has(parentIdOf(key));
    const wasLookedFor = (key: string): boolean =>
      sweeps.every(
        ({ skipped, hasGap, listed }) => !skipped.has(parentIdOf(key)) && (!hasGap || listed.has(parentIdOf(key))),
      );
    const missing = table.missing().filter(wasLookedFor);
    // To a destination, 3 and "3" are one key.
    const isRespelt = (key: string): boolean => withOtherQuoting(key) !== key && table.isPresent(withOtherQuoting(key));
    const isMoot = (key: string): boolean =>
      this.#isOutOfSight(key, scan!) || isRespelt(key) || (this.#mayLackParents && isUnlisted(key));
    const moot = new Set(missing.filter(isMoot));
    table.forget([...moot]);
    return missing.filter((key) => !moot.has(key) && !this.#mayLag(key) && !this.listEnds.mayHide(key));
  }

  /** Whether some missing row could not be deleted on the strength of these sweeps alone. */
  needsLook(sweeps: readonly Sweep[]): boolean {
    // A row may have come back behind the bookmark of a scan that was interrupted.
    return this.missing(sweeps).some((key) => this.#isResumed || !this.#isConfirmed(sweeps, key));
  }

  /** A scan can settle such a parent's suspects only if it proves that parent's list. */
  hasSuspectsIn({ parentId }: Partition): boolean {
    return parentId !== undefined && this.#parentsWithSuspects.has(parentId);
  }

  /** For a parent whose list has shown no row so far. */
  knowsChildrenOf(partition: Partition): boolean {
    this.#hasKnownChildren ??= holdsAnyOf(this.#table.missing());
    return partition.parentId !== undefined && this.#hasKnownChildren(partition);
  }

  /**
   * A row that is edited during a scan can jump into the part already read. So a missing row is gone only if the list was
   * seen at one moment, or a further look has settled it, or the last scan lacked it too. Where
   * rows from `sightEndsMs` on cannot be seen, it is gone only once that time has passed the scan which first lacked it.
   */
  confirm(sweeps: readonly Sweep[], isSettled: boolean, sightEndsMs: number | undefined): string[] {
    const missing = this.missing(sweeps);
    const isTooEarly = sightEndsMs !== undefined && !(this.suspectedMs! < sightEndsMs);
    const known = this.#table.knownAtStart;
    const isMassDelete = missing.length > known / 2;
    // A mass delete is refused unless the user has allowed it, and that may be for this sync only.
    const isSettledFor = (key: string): boolean =>
      isSettled && sightEndsMs === undefined && (isMassDelete || !this.#seen.mayBeAhead(key));
    const isGone = (key: string): boolean => !isTooEarly && (isSettledFor(key) || this.#isConfirmed(sweeps, key));
    // A scan that was cut off lacks all the rows that it did not come to.
    const wasPassed = (key: string): boolean => !sweeps[0]!.isCutOff || covers(sweeps, key);
    const gone = missing.filter(isGone);
    const earlier = missing.filter((key) => !isGone(key) && this.#earlierSuspects.has(key));
    // Suspects share one time, so while some wait for it to be passed, new ones wait their turn.
    const areWaiting = isTooEarly && earlier.length > 0 && this.suspectedMs !== undefined;
    this.suspects = areWaiting
      ? earlier
      : missing.filter((key) => !isGone(key) && (wasPassed(key) || this.#earlierSuspects.has(key)));
    if (!areWaiting) this.suspectedMs = this.suspects.length > 0 ? Math.ceil(this.#source.clock.nowMs) : undefined;
    invariant(
      3,
      gone.every((key) => covers(sweeps, key)),
      "a row would be deleted after an unproven scan",
    );
    if (isMassDelete && !this.#settings.allowMassDelete) {
      const problem = `the full scan lacks ${missing.length} of the ${known} known rows, so none was deleted.`;
      const remedy =
        'Check the request and its permissions. If they are really gone, set "deletes.allow_mass_delete" to true for one sync.';
      this.refusal = streamError("config_error", this.#source.stream.name, `${problem} ${remedy}`);
      return [];
    }
    return gone;
  }

  #isConfirmed(sweeps: readonly Sweep[], key: string): boolean {
    return this.#earlierSuspects.has(key) && covers(sweeps, key);
  }

  /** A query that was asked again from a cursor cannot show undated rows, so their absence proves nothing. */
  #isOutOfSight(key: string, scan: Sweep): boolean {
    const { scale, clock } = this.#source;
    const time = this.#table.timeOf(key);
    if (time === Infinity) return scan.isNarrowed;
    const oldest = Math.max(clock.nowMs - (this.#settings.withinMs ?? Infinity), Number(scale?.start ?? -Infinity));
    return time < oldest || (scale?.end !== undefined && !(time <= scale.end));
  }

  /** A replica may not have a row that is younger than `lookback`, nor any of the newest if it is seen to lag. */
  #mayLag(key: string): boolean {
    const { newest } = this.#seen;
    const timeMs = newest?.timeOf(key);
    return timeMs !== undefined && (newest!.hasSeenStale || timeMs > this.#source.settledMs);
  }
}
