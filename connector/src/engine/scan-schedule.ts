// Decides whether a read is a scan, and when the next one is due.
import type { Source } from "../pages/source.ts";
import type { StreamState } from "./state.ts";

function intervalOf({ stream: { deletes, incremental } }: Source): number | undefined {
  const rescanMs = "rescanMs" in incremental ? incremental.rescanMs : undefined;
  return deletes.type === "reconcile" ? Math.min(deletes.everyMs, rescanMs ?? Infinity) : rescanMs;
}

function readsWholeList({ sendsCursor, order, stream }: Source): boolean {
  return !sendsCursor && order !== "descending" && stream.incremental.type !== "token" && !stream.parent?.onlyChanged;
}

export class ScanSchedule {
  /** The time for a scan has come, so no parent is passed over, and no 304 by date is believed. */
  readonly isDue: boolean;
  /** This read meets every row, because a scan is due or because it must read the whole list anyway. */
  readonly isScan: boolean;
  /** A scan is due, but the changes that the last one had no room for are read first. */
  readonly isPutOff: boolean;
  readonly #saved: StreamState;
  readonly #intervalMs: number | undefined;
  readonly #beganMs = Date.now();

  constructor(source: Source, saved: StreamState) {
    const { resume, owesChanges, reconciledMs = -Infinity } = saved;
    const intervalMs = (this.#intervalMs = intervalOf(source));
    const sinceMs = this.#beganMs - reconciledMs;
    this.#saved = saved;
    const isTime = intervalMs !== undefined && (resume?.isScan ?? (sinceMs >= intervalMs || sinceMs < 0));
    this.isPutOff = isTime && owesChanges === true;
    this.isDue = isTime && !this.isPutOff;
    this.isScan =
      this.isDue || (intervalMs !== undefined && (resume ? resume.met !== undefined : readsWholeList(source)));
  }

  /** After a complete scan: the time from which the next is counted. */
  reconciledMs(hasSuspects: boolean): number | undefined {
    if (this.#intervalMs === 0) return undefined;
    // Keys that are newly in doubt bring the next scan forward, but only once, since a busy list always has some.
    const isDone = this.isDue && (!hasSuspects || this.#saved.suspects !== undefined);
    return isDone ? this.#beganMs : this.#saved.reconciledMs;
  }
}
