import type { Reporter } from "../reporter.ts";

/** Counts requests on one line of a terminal, and announces long waits anywhere. */
export class InitProgress implements Reporter {
  #requests = 0;

  log(): void {}

  pagingStopped(): void {}

  request(): void {
    this.#requests += 1;
    this.clear();
    if (process.stderr.isTTY) process.stderr.write(`Probing: request ${this.#requests}`);
  }

  waiting(_: string, untilMs: number, cause: "rate_limit" | "retry"): void {
    const seconds = Math.ceil((untilMs - Date.now()) / 1000);
    if (seconds <= 2) return;
    this.clear();
    console.error(`Waiting ${seconds} s ${cause === "rate_limit" ? "for the rate limit" : "to try again"}.`);
  }

  clear(): void {
    if (!process.stderr.isTTY) return;
    process.stderr.cursorTo(0);
    process.stderr.clearLine(1);
  }
}
