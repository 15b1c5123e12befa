// One pass over all partitions of a stream, side by side.
import { ConnectorError } from "../errors.ts";
import { SkipParent } from "../pagination/types.ts";
import { interleave } from "./interleave.ts";
import { firstListed, isMissingParent, listPartitions } from "./parents.ts";
import { readPartition, type Partition, type PartitionBatch, type ReadPlan } from "./partition.ts";
import type { Reader } from "./reader.ts";

/** More parents than this are not plausibly deleted between the list and their children. */
const MOST_VANISHED_PARENTS = 200;

export type PassEvent =
  { kind: "batch"; partition: Partition; batch: PartitionBatch } | { kind: "done" | "skipped"; partition: Partition };

export interface PassOptions {
  /** `undefined` leaves a partition out. */
  plan(partition: Partition): ReadPlan | undefined;
  /** A skipped ancestor hides some partitions. */
  onIncomplete?: () => void;
}

export async function* readPass(reader: Reader, options: PassOptions): AsyncGenerator<PassEvent> {
  const { context, stream } = reader;
  const vanished = new Map<Partition, unknown>();

  async function* read(partition: Partition, signal: AbortSignal): AsyncGenerator<PassEvent> {
    const plan = options.plan(partition);
    if (!plan) return;
    try {
      for await (const batch of readPartition(reader, partition, plan, signal))
        yield { kind: "batch", partition, batch };
      yield { kind: "done", partition };
    } catch (error) {
      if (!stream.parent || !(error instanceof ConnectorError)) throw error;
      if (error instanceof SkipParent) {
        reader.warnOnce(
          "skipped",
          `a response rule skips the parent ${partition.parentId}, and maybe others, until the next sync.`,
        );
      } else if (isMissingParent(error) && vanished.size < MOST_VANISHED_PARENTS) vanished.set(partition, error);
      else throw error;
      yield { kind: "skipped", partition };
    }
  }

  if (!stream.parent) return yield* read({ id: "", values: {} }, context.signal);
  const list = (signal: AbortSignal): AsyncGenerator<Partition> =>
    listPartitions(context, stream, signal, options.onIncomplete);
  // Twice the requests in flight, so that the client's queue never runs dry while rows are handed on.
  const { concurrency } = context.settings.limits;
  yield* interleave(list, read, concurrency === 1 ? 1 : concurrency * 2, context.signal);
  const stillListed = vanished.size > 0 && (await firstListed(context, stream, [...vanished.keys()], context.signal));
  if (!stillListed) return;
  const { failureType, message } = vanished.get(stillListed) as ConnectorError;
  const rule = JSON.stringify({ when: { status: [404] }, action: "skip_parent" });
  throw new ConnectorError(failureType, `${message} If some parents have no such list, add the response rule ${rule}.`);
}
