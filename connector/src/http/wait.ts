import { setTimeout as delay } from "node:timers/promises";

/** Node fires a longer timer at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

export async function sleep(ms: number, signal: AbortSignal): Promise<void> {
  await delay(Math.min(Math.ceil(ms), LONGEST_TIMER_MS), undefined, { signal }).catch(() => signal.throwIfAborted());
}

/** Stops waiting once the signal aborts, and leaves the work itself running. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void => reject(signal.reason);
    if (signal.aborted) giveUp();
    signal.addEventListener("abort", giveUp);
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", giveUp));
  });
}
