import { LONGEST_TIMER_MS } from "./wait.ts";

/** A response may take this many timeouts, plus the time that its bytes need at the slowest rate. */
const PATIENCE_IN_TIMEOUTS = 20;
const SLOWEST_BYTES_PER_MS = 10;

/** Notices a response that has gone silent, or that trickles without end. */
export class Watchdog {
  readonly #timer: NodeJS.Timeout;
  readonly #onFault: (fault: string) => void;
  #secondLook: NodeJS.Immediate | undefined;
  #deadline: number;

  constructor(timeoutMs: number, onFault: (fault: string) => void) {
    this.#onFault = onFault;
    this.#deadline = performance.now() + timeoutMs * PATIENCE_IN_TIMEOUTS;
    this.#timer = setTimeout(
      () => {
        // If it was this process that stalled, on a full stdout say, the bytes are waiting and get read first.
        this.#secondLook = setImmediate(onFault, "the request timed out");
      },
      Math.min(timeoutMs, LONGEST_TIMER_MS),
    );
  }

  feed(bytes: number): void {
    clearImmediate(this.#secondLook);
    this.#timer.refresh();
    this.#deadline += bytes / SLOWEST_BYTES_PER_MS;
    if (performance.now() > this.#deadline) this.#onFault("the request timed out: the response only trickles");
  }

  stop(): void {
    clearImmediate(this.#secondLook);
    clearTimeout(this.#timer);
  }
}
