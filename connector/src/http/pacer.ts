import { formatDuration } from "../config/duration.ts";
import type { Limits } from "../config/settings.ts";
import { streamError, type ConnectorError } from "../errors.ts";
import type { Reporter } from "../reporter.ts";
import { Allowance } from "./allowance.ts";
import { Crowding } from "./crowding.ts";
import { LatencyLimit } from "./latency-limit.ts";
import { LearnedRate } from "./learned-rate.ts";
import { isRateLimit, readQuota } from "./rate-limit.ts";
import type { ApiResponse } from "./types.ts";
import { LONGEST_TIMER_MS } from "./wait.ts";

/** After a rate limit, one more request may be in flight for every so many rounds without another. */
const ROUNDS_PER_RECOVERY = 5;
/** Timers fire late; the next start may make up for this much of it. */
const TIMER_SLACK_MS = 2;
/** Requests do not arrive as evenly as they leave, so the rate stays this little below the limit. */
const SPACING_MARGIN = 1.02;

/** Keeps the queue still until the refused request has worked out its wait. */
const MOMENT_MS = 10;

/** An urgent request goes before those that are waiting. A lone one also has none beside it. */
export type Priority = "normal" | "urgent" | "alone";

/** A request's leave to start. */
interface Turn {
  startedAt: number;
  /** How many requests were then under way, this one included. */
  inFlight: number;
}

interface Waiter {
  stream: string;
  isAlone: boolean;
  start(turn: Turn): void;
  fail(error: unknown): void;
}

export function waitTooLong(waitMs: number, { maxWaitMs }: Limits): string {
  return (
    `The API asks for a wait of ${formatDuration(waitMs)}, and the longest allowed is ${formatDuration(maxWaitMs)}. ` +
    "Try again later. A sync can wait longer if you raise limits.max_wait."
  );
}

/** Decides when each request of a run may start. Urgent ones aside, first come is first served. */
export class Pacer {
  readonly crowding = new Crowding();
  readonly #limits: Limits;
  readonly #reporter: Reporter;
  readonly #queue = new Set<Waiter>();
  /** These go first. At the back of the queue, a retry could meet the limit again and again, or a page token expire. */
  readonly #urgent = new Set<Waiter>();
  readonly #toldOfPause = new Set<string>();
  readonly #allowance = new Allowance();
  readonly #learned = new LearnedRate();
  /** Absent if the user has set the concurrency. */
  readonly #latency: LatencyLimit | undefined;
  #timer: NodeJS.Timeout | undefined;
  #inFlight = 0;
  /** The most requests in flight that refusals have left us. */
  #window: number;
  #isAlone = false;
  #lastStartedAt = -Infinity;
  #narrowedAt = -Infinity;
  #hasJustFailed = false;
  #lastDurationMs = 0;
  #lastSlotAt = -Infinity;
  #pausedUntil = 0;

  constructor(limits: Limits, reporter: Reporter) {
    this.#limits = limits;
    this.#reporter = reporter;
    this.#window = limits.concurrency;
    this.#latency = limits.adapts ? new LatencyLimit(limits.concurrency) : undefined;
  }

  get inFlightLimit(): number {
    if (this.#learned.isProbing) return 1;
    return Math.max(1, Math.min(this.#unrationedLimit, this.#allowance.remaining));
  }

  get isRationed(): boolean {
    const isPaced = this.#rate < (1000 * this.#unrationedLimit) / this.#lastDurationMs;
    return isPaced || this.#allowance.isScarce || this.#learned.isProbing;
  }

  get #unrationedLimit(): number {
    return Math.min(Math.floor(this.#window), this.#latency?.limit ?? Infinity, this.crowding.mostAtOnce);
  }

  get #rate(): number {
    return Math.min(this.#limits.requestsPerSecond ?? Infinity, this.#learned.rate) / SPACING_MARGIN;
  }

  /** Resolves when the request may start. The caller must then call `release`. */
  acquire(stream: string, signal: AbortSignal, priority: Priority): Promise<Turn> {
    const queue = priority === "normal" ? this.#queue : this.#urgent;
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const leave = (): void => {
        queue.delete(waiter);
        signal.removeEventListener("abort", abort);
      };
      const abort = (): void => {
        waiter.fail(signal.reason);
        if (this.#isIdle) clearTimeout(this.#timer);
        else if (waiter.isAlone) this.#admit();
      };
      const waiter: Waiter = {
        stream,
        isAlone: priority === "alone",
        start(turn) {
          leave();
          resolve(turn);
        },
        fail(error) {
          leave();
          reject(error);
        },
      };
      signal.addEventListener("abort", abort);
      queue.add(waiter);
      this.#admit();
    });
  }

  release(): void {
    this.#inFlight -= 1;
    this.#isAlone = false;
    this.#admit();
  }

  answered(turn: Turn, response: ApiResponse): void {
    const quota = readQuota(response.headers);
    if (isRateLimit(response)) return this.#refused(turn, quota?.remaining === 0 && quota.resetInMs !== undefined);
    this.pause(this.#allowance.note(quota, turn.startedAt));
    const wasPaced = this.#learned.rate < Infinity;
    this.#learned.accepted(turn.startedAt);
    // A rate that has been found takes over from the narrower window, which would keep a slow API below it.
    if (!wasPaced && this.#learned.rate < Infinity) this.#window = this.#limits.concurrency;
    if (response.status >= 500) return this.failed(turn);
    this.#hasJustFailed = false;
    this.#lastDurationMs = response.durationMs;
    this.#latency?.answered(turn.startedAt, turn.inFlight, response.durationMs);
    const recovery = 1 / (ROUNDS_PER_RECOVERY * Math.floor(this.#window));
    this.#window = Math.min(this.#window + recovery, this.#limits.concurrency);
  }

  /** The most requests that are known to have been under way along with one, itself included. */
  crowdOf(turn: Turn): number {
    return Math.max(turn.inFlight, this.#inFlight, this.#lastStartedAt > turn.startedAt ? 2 : 1);
  }

  /** Takes note of a 5xx, a timeout or a broken connection. One may be chance, but two in a row suggest overload. */
  failed(turn: Turn): void {
    if (!this.#latency) return;
    if (this.#hasJustFailed) this.#narrow(turn);
    this.#hasJustFailed = true;
    this.#latency.stepDown(turn.startedAt);
  }

  /** `isAnnounced` means that the response names the quota which ran out, so there is no rate to find. */
  #refused(turn: Turn, isAnnounced: boolean): void {
    if (isAnnounced) this.#allowance.refused();
    else this.#learned.refused();
    if (this.#learned.rate === Infinity) this.#narrow(turn);
    this.pause(MOMENT_MS);
  }

  #narrow({ startedAt }: Turn): void {
    // Requests that were in flight together are refused together, which is one signal and not several.
    if (startedAt <= this.#narrowedAt) return;
    this.#narrowedAt = performance.now();
    this.#window = Math.max(1, Math.floor(this.#unrationedLimit / 2));
  }

  /** Holds back every stream. */
  pause(ms: number): void {
    const now = performance.now();
    if (now >= this.#pausedUntil) this.#toldOfPause.clear();
    this.#pausedUntil = Math.max(this.#pausedUntil, now + ms);
  }

  get #nextStartAt(): number {
    return this.#lastSlotAt + 1000 / this.#rate;
  }

  get #isIdle(): boolean {
    return this.#urgent.size + this.#queue.size === 0;
  }

  *#waiters(): Iterable<Waiter> {
    yield* this.#urgent;
    yield* this.#queue;
  }

  #admit(): void {
    clearTimeout(this.#timer);
    for (const waiter of this.#waiters()) {
      const now = performance.now();
      const pauseMs = this.#pausedUntil - now;
      if (pauseMs > 0) {
        this.#hold(waiter, pauseMs);
        continue;
      }
      if (this.#inFlight >= (waiter.isAlone || this.#isAlone ? 1 : this.inFlightLimit)) return;
      if (now < this.#nextStartAt) break;
      this.#lastSlotAt = Math.max(this.#nextStartAt, now - TIMER_SLACK_MS);
      this.#inFlight += 1;
      [this.#isAlone, this.#lastStartedAt] = [waiter.isAlone, now];
      waiter.start({ startedAt: now, inFlight: this.#inFlight });
    }
    if (this.#isIdle) return;
    const delayMs = Math.max(this.#pausedUntil, this.#nextStartAt) - performance.now();
    this.#timer = setTimeout(() => this.#admit(), Math.min(Math.max(delayMs, 1), LONGEST_TIMER_MS));
  }

  #hold(waiter: Waiter, pauseMs: number): void {
    if (pauseMs <= MOMENT_MS) return;
    if (pauseMs > this.#limits.maxWaitMs) return waiter.fail(this.#usedUp(waiter.stream, pauseMs));
    if (this.#toldOfPause.has(waiter.stream)) return;
    this.#toldOfPause.add(waiter.stream);
    this.#reporter.waiting(waiter.stream, Math.ceil(Date.now() + pauseMs), "rate_limit");
  }

  #usedUp(stream: string, pauseMs: number): ConnectorError {
    return streamError("transient_error", stream, `the rate limit is used up. ${waitTooLong(pauseMs, this.#limits)}`);
  }
}
