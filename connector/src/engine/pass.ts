// One pass over all partitions of a stream, side by side.
import type { Coverage, Plan } from "../cover/coverage.ts";
import { RestartAsked } from "../cover/failures.ts";
import { coverList } from "../cover/schedule.ts";
import { ConnectorError } from "../errors.ts";
import { HttpStatusError } from "../http/errors.ts";
import { OmittedList, SkipParent } from "../pages/page.ts";
import type { Scope } from "../pages/query.ts";
import type { Source } from "../pages/source.ts";
import { interleave } from "./interleave.ts";
import { firstListed, isMissingParent, listPartitions, type ListOptions, type Partition } from "./parents.ts";

/** More parents than this are not plausibly deleted between the list and their children. */
const MOST_VANISHED_PARENTS = 200;
const MOST_POSTPONED_PARENTS = 200;
const GONE = 410;

/** The server no longer accepts the saved sync token, so the partition follows from its start. */
type Expired = { kind: "expired" };

export type PassEvent = { partition: Partition; event: Coverage | { kind: "skipped" } | Expired };

export type PartitionPlan = Plan & Pick<Scope, "token" | "memos" | "hasRowsAtStake">;

export interface PassOptions extends ListOptions {
  /** `undefined` leaves a partition out. */
  plan(partition: Partition): PartitionPlan | undefined;
  /** Under a quota, reading many parents at once could leave all of them unfinished. */
  isOneByOne?: boolean;
}

async function* cover(
  source: Source,
  partition: Partition,
  plan: PartitionPlan,
  signal: AbortSignal,
): AsyncGenerator<Coverage | Expired> {
  const { token, memos, hasRowsAtStake } = plan;
  const scope = { source, parent: partition.values, signal, token, memos, hasRowsAtStake };
  try {
    return yield* coverList(scope, plan);
  } catch (error) {
    const hasExpired = error instanceof RestartAsked || (error instanceof HttpStatusError && error.status === GONE);
    if (!hasExpired || plan.token === undefined) throw error;
  }
  source.warnOnce("expired", "the server no longer accepts the saved token, so every row is read again.");
  yield { kind: "expired" };
  // A 304 would not show which rows are left.
  yield* coverList({ ...scope, token: undefined, memos: undefined }, { ...plan, bookmark: undefined });
}

export async function* readPass(source: Source, options: PassOptions, outer: AbortSignal): AsyncGenerator<PassEvent> {
  const { connection, stream } = source;
  const vanished = new Map<Partition, ConnectorError>();
  /** Parents that were answered without a list before any had shown rows. */
  const postponed: Partition[] = [];
  let mayPostpone = true;

  async function* read(partition: Partition, signal: AbortSignal): AsyncGenerator<PassEvent> {
    const plan = options.plan(partition);
    if (!plan) return;
    try {
      for await (const event of cover(source, partition, plan, signal)) yield { partition, event };
    } catch (error) {
      if (!stream.parent || !(error instanceof ConnectorError)) throw error;
      if (error instanceof OmittedList && mayPostpone && postponed.push(partition) < MOST_POSTPONED_PARENTS) return;
      if (error instanceof SkipParent)
        source.warnOnce(
          "skipped",
          `a response rule skips the parent ${partition.parentId}, and maybe others, until the next sync.`,
        );
      else if (isMissingParent(error) && vanished.size < MOST_VANISHED_PARENTS) vanished.set(partition, error);
      else throw error;
      yield { partition, event: { kind: "skipped" } };
    }
  }

  if (!stream.parent) return yield* read({ id: "", values: {} }, outer);
  const list = (signal: AbortSignal): AsyncGenerator<Partition> => listPartitions(connection, stream, signal, options);
  // More parents than requests in flight, so that the client's queue never runs dry while rows are handed on.
  const { concurrency } = connection.settings.limits;
  const width = options.isSample
    ? Math.min(concurrency, 4)
    : concurrency === 1 || options.isOneByOne
      ? 1
      : concurrency + 2;
  yield* interleave(list, read, width, outer);
  mayPostpone = false;
  const listAgain = async function* (): AsyncGenerator<Partition> {
    yield* postponed;
  };
  if (postponed.length > 0) yield* interleave(listAgain, read, width, outer);
  const stillListed = vanished.size > 0 && (await firstListed(connection, stream, [...vanished.keys()], outer));
  if (!stillListed) return;
  const { failureType, message } = vanished.get(stillListed)!;
  const rule = JSON.stringify({ when: { status: [404] }, action: "skip_parent" });
  throw new ConnectorError(failureType, `${message} If some parents have no such list, add the response rule ${rule}.`);
}

/** A pass for the first few rows, which makes no request that a plain client would not. */
export function samplePass(source: Source, signal: AbortSignal): AsyncGenerator<PassEvent> {
  const plan = { floor: source.scale?.start, isSample: true, hasNews: () => false };
  return readPass(source, { isSample: true, plan: () => plan }, signal);
}
