// Child streams that are read in the same run share one listing of their parents.
import { linkedController } from "../pages/prefetch.ts";

/**
 * Runs a generator ahead of its readers, so that a page token cannot expire while slow children are read. It stops when
 * its last reader leaves, and only then.
 */
export class SharedListing<Item> {
  readonly #items: Item[] = [];
  readonly #controller = linkedController(new AbortController().signal);
  /** Each stream gets a listing once. Asking again means that it wants a newer one. */
  readonly #streams = new Set<string>();
  #readers = 0;
  #outcome: { error?: unknown; isFailure: boolean } | undefined;
  #wakers: (() => void)[] = [];

  constructor(list: (signal: AbortSignal) => AsyncIterable<Item[]>) {
    void this.#fill(list(this.#controller.signal));
  }

  mayServe(stream: string): boolean {
    return !this.#streams.has(stream) && !this.#outcome?.isFailure && !this.#controller.signal.aborted;
  }

  async *read(stream: string, signal: AbortSignal): AsyncGenerator<Item> {
    const wake = (): void => this.#wake();
    this.#streams.add(stream);
    this.#readers += 1;
    signal.addEventListener("abort", wake);
    try {
      for (let index = 0; index < this.#items.length || !this.#outcome;) {
        signal.throwIfAborted();
        if (index < this.#items.length) yield this.#items[index++]!;
        else await new Promise<void>((resolve) => this.#wakers.push(resolve));
      }
      if (this.#outcome.isFailure) throw this.#outcome.error;
    } finally {
      signal.removeEventListener("abort", wake);
      if (--this.#readers === 0 && !this.#outcome) this.#controller.abort("no reader is left");
    }
  }

  async #fill(batches: AsyncIterable<Item[]>): Promise<void> {
    try {
      for await (const batch of batches) {
        for (const item of batch) this.#items.push(item);
        this.#wake();
      }
      this.#outcome = { isFailure: false };
    } catch (error) {
      this.#outcome = { error, isFailure: true };
    }
    this.#wake();
  }

  #wake(): void {
    for (const wake of this.#wakers.splice(0)) wake();
  }
}
