// One round of `sync`: every chosen stream, side by side, into one target.
import { sideBySide } from "../engine/side-by-side.ts";
import type { Stream } from "../config/settings.ts";
import type { ReadContext } from "../engine/events.ts";
import { targetError } from "./failure.ts";
import { syncStream } from "./sync-stream.ts";
import { TableWriter, type Tally } from "./table-writer.ts";
import { openTarget, type Location } from "./targets/open.ts";

export interface SyncPlan {
  location: Location;
  streams: readonly Stream[];
  /** The names of the streams to reload. */
  full: ReadonlySet<string>;
}

export interface Outcome {
  stream: string;
  /** Absent if the table could not be opened. */
  table?: Tally & { name: string; cursor?: string };
  replaced: boolean;
  durationMs: number;
  /** Present if the stream failed or was stopped. */
  error?: unknown;
}

export interface SyncWatcher {
  started(stream: string): void;
  received(stream: string, count: number): void;
  ended(outcome: Outcome): void;
}

/** A stream that fails does not stop the others. Throws only if the target cannot be opened or closed. */
export async function sync(context: ReadContext, plan: SyncPlan, watcher: SyncWatcher): Promise<Outcome[]> {
  const explain = (error: unknown): Error => targetError(plan.location.label, error);
  let queue: Promise<unknown> = Promise.resolve();
  const useTarget = <T>(work: () => Promise<T>): Promise<T> => {
    const result = queue.then(work).catch((error) => Promise.reject(explain(error)));
    queue = result.catch(() => undefined);
    return result;
  };
  const target = await useTarget(() => openTarget(plan.location, "write", context.reporter));
  const allStreams = context.settings.streams.map(({ name }) => name);

  async function run(stream: Stream): Promise<Outcome> {
    const { name } = stream;
    const startMs = performance.now();
    const outcome: Outcome = { stream: name, replaced: false, durationMs: 0 };
    let writer: TableWriter | undefined;
    watcher.started(name);
    try {
      context.signal.throwIfAborted();
      writer = await useTarget(() => TableWriter.open(target, stream, allStreams));
      const onRecords = (count: number): void => watcher.received(name, count);
      const full = plan.full.has(name);
      outcome.replaced = await syncStream({ context, stream, writer, full, useTarget, explain, onRecords });
    } catch (error) {
      outcome.error = error;
    }
    if (writer) {
      writer.removeWorkFolder();
      outcome.table = { ...writer.tally, name: writer.tableName, cursor: writer.manifest?.cursor };
    }
    outcome.durationMs = performance.now() - startMs;
    watcher.ended(outcome);
    return outcome;
  }

  try {
    return await sideBySide(plan.streams, context.settings.limits.concurrency, run);
  } finally {
    await useTarget(() => target.close());
  }
}
