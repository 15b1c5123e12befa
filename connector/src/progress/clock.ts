// The server's time, as its responses show it.
import type { Incremental } from "../config/settings.ts";

/** The Date header is rounded down to a second. */
export const CLOCK_RESOLUTION_MS = 1000;

export class ServerClock {
  /** The time that `{{cursor_end}}` and `{{now}}` stand for. */
  endMs: number;
  /** The newest row of a finished scan. To a further look, only later rows are signs of a write. */
  scannedThroughMs = -Infinity;
  /** An earlier sync has delivered all that the server showed at this time. */
  lastReadMs = -Infinity;
  readonly #sendsEnd: boolean;
  /** The configured `end`, past which nothing is read. */
  readonly #latestMs: number;
  #first: { serverMs: number; localMs: number } | undefined;
  #oldestContentMs = Infinity;

  constructor(incremental: Incremental, sendsEnd: boolean) {
    this.#sendsEnd = sendsEnd;
    this.#latestMs = (incremental.type === "timestamp" ? incremental.endMs : undefined) ?? Infinity;
    this.endMs = Date.now();
  }

  /** The content of a response dates from between the two times. They differ if it was slow, or came from a cache. */
  note(contentMs: number, answeredMs: number): void {
    this.#first ??= { serverMs: answeredMs, localMs: Date.now() };
    this.#oldestContentMs = Math.min(this.#oldestContentMs, contentMs);
  }

  /** Until a response has come, the local clock stands in. */
  get isSet(): boolean {
    return this.#first !== undefined;
  }

  get nowMs(): number {
    return this.#first ? this.#first.serverMs + Date.now() - this.#first.localMs : Date.now();
  }

  /** The read owes every row that was written before this time. */
  get startedMs(): number {
    return Math.min(this.#first?.serverMs ?? Date.now(), this.#sendsEnd ? this.endMs : Infinity, this.#latestMs);
  }

  /** When the read began, whatever its `end`. */
  get beganMs(): number {
    return Math.min(this.#first?.serverMs ?? Date.now(), this.#oldestContentMs);
  }

  /** The start, or an earlier time if a cache may have hidden the rows written since. */
  get seenThroughMs(): number {
    return Math.min(this.startedMs, this.#oldestContentMs);
  }

  /** Whether a row is dated before the second in which the read began. */
  isOld(cursor: unknown): boolean {
    const { serverMs } = this.#first!;
    return (cursor as number) < serverMs - (serverMs % CLOCK_RESOLUTION_MS);
  }

  /** Whether a row may have been written during the read. One that is dated after its own response is only in the future. */
  mayBeNew(cursor: unknown, answeredMs: number): boolean {
    return !this.isOld(cursor) && (cursor as number) <= answeredMs + CLOCK_RESOLUTION_MS;
  }

  /** The same, but not for a row of the very second in which the read began, which may be older than the read. */
  isNew(cursor: unknown, answeredMs: number): boolean {
    const { serverMs, localMs } = this.#first!;
    // Our own clock is finer than the Date header, so it serves where the two agree. The header is rounded down, and the
    // next second may have begun while the response was on its way.
    const beganMs = Math.abs(localMs - serverMs) < 2 * CLOCK_RESOLUTION_MS ? Math.max(localMs, serverMs) : serverMs;
    return (cursor as number) > Math.max(beganMs, this.scannedThroughMs) && this.mayBeNew(cursor, answeredMs);
  }
}
