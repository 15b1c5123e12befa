// Reads the rows of one parent, or of a stream that has none, from its saved position.
import type { TemplateValues } from "../config/template.ts";
import { plus, type Cursor } from "../cursors/scale.ts";
import { ConnectorError } from "../errors.ts";
import type { Listing, Page } from "../pagination/types.ts";
import { ignoresFilter, refuseSkippedFirstPage, refuseUnlinkedPages } from "./probes.ts";
import { canJump, createScope, readFrom, type Batch, type Batches, type Scope } from "./query.ts";
import { RangeReader } from "./ranges.ts";
import type { Reader } from "./reader.ts";
import { readFromToken } from "./token-feed.ts";

const CLOCK_SKEW_MS = 60_000;
const LONG_PAGE_ROWS = 5000;

export interface Partition {
  /** Names it in state. Empty for a stream without a parent. */
  id: string;
  values: TemplateValues;
  /** `_parent_id`, as JSON. */
  parentId?: string;
  /** Changes whenever the parent's row does. */
  version?: string;
}

export interface ReadPlan extends Partial<Pick<Listing, "memos" | "isIdle" | "concurrency">> {
  floor?: Cursor;
  token?: string;
  /** Every row must be met, undated ones included: nothing is skipped on the strength of the declared order. */
  isExhaustive?: boolean;
  /** The floor comes from a checkpoint that trusted the declared order. */
  isResumed?: boolean;
  splitFromMs?: number;
}

export interface PartitionBatch extends Batch {
  /** The bound that the server filtered by. A row below it has changed in some way that its cursor does not show. */
  bound?: Cursor;
  /** Every row that sorts before this batch has been read. */
  isInOrder: boolean;
  isOnlyPage: boolean;
  /** A slice of a page too long to go without a checkpoint. */
  isPart?: boolean;
  reachedFloor: boolean;
}

/** The declared order proved false after rows were skipped on its strength. */
export class OrderRefuted extends ConnectorError {}

/** The bound if the server heeds it, whatever field it applies it to. */
async function effectiveBound(scope: Scope, bound: Cursor, { cursors, page }: Batch): Promise<Cursor | undefined> {
  const { reader } = scope;
  const hasRowBelow = (limit: Cursor): boolean => cursors.some((cursor) => cursor !== undefined && cursor < limit);
  if (!hasRowBelow(bound)) return bound;
  if (await (reader.isFilterIgnored ??= ignoresFilter(scope, page))) {
    const remedy = 'Check the parameter\'s name in "path" or "body".';
    reader.warnOnce("filter", `the server ignores {{cursor}}, so rows are filtered here. ${remedy}`);
    return undefined;
  }
  if (hasRowBelow(plus(bound, -reader.scale!.slack))) {
    const guess = 'so it may filter on another field than "incremental.field"';
    reader.warnOnce("filter", `the server returned rows from before {{cursor}}, ${guess}. They are delivered.`);
  }
  return bound;
}

/** A total that the config does not name may count other rows, so falling short of it is only a suspicion. */
async function explainShortfall(scope: Scope, first: Page, rowsRead: number): Promise<void> {
  const { likelyTotal = 0, count } = first;
  if (likelyTotal < rowsRead + Math.max(count, rowsRead / 100, 1)) return;
  await refuseSkippedFirstPage(scope, first);
  const remedy = 'If the API caps a query, set "max_results". Set "pagination.total" to make this an error.';
  scope.reader.warnOnce(
    "total",
    `the response speaks of ${likelyTotal} rows, but its pages held ${rowsRead}. ${remedy}`,
  );
}

function noteRefutedOrder(scope: Scope, plan: ReadPlan): void {
  const { reader } = scope;
  const problem = `the rows are not in the "${reader.scale?.order}" order that "incremental.order" declares.`;
  const remedy = 'Sort them by the cursor field in "path", or remove "order".';
  reader.isOrderRefuted = true;
  if (scope.hasJumped || plan.isResumed) {
    const message = `Stream "${reader.stream.name}": ${problem} The next sync reads without relying on it. ${remedy}`;
    throw new OrderRefuted("transient_error", message);
  }
  reader.warnOnce("order", `${problem} They are read without relying on it. ${remedy}`);
}

function openBatches(scope: Scope, plan: ReadPlan): Batches {
  const { floor, token, isExhaustive, splitFromMs = 10 } = plan;
  if (scope.reader.stream.incremental.type === "token") return readFromToken(scope, token);
  const maySplit = !isExhaustive && canJump(scope) && scope.listing.concurrency > 1;
  return maySplit ? new RangeReader(scope, floor, splitFromMs).batches() : readFrom(scope, floor);
}

export async function* readPartition(
  reader: Reader,
  { values }: Partition,
  plan: ReadPlan,
  signal: AbortSignal,
): AsyncGenerator<PartitionBatch> {
  const { scale, stream, traits } = reader;
  const { floor } = plan;
  const scope = createScope(reader, values, reader.listing(signal, plan));
  const { order } = scope;
  const sentEndMs = reader.endMs;
  const batches = openBatches(scope, plan);
  const stop = (reason: string): void => reader.context.reporter.pagingStopped(stream.name, reason);
  let bound = reader.sendsCursor && floor !== undefined ? scale?.below(floor) : undefined;
  let first: Page | undefined;
  let rowsRead = 0;
  let batchCount = 0;
  try {
    for (let next = await batches.next(); ; next = await batches.next()) {
      if (order.isRefuted) noteRefutedOrder(scope, plan);
      if (next.done) {
        if (first && batchCount === 1) await refuseUnlinkedPages(scope, first);
        if (first && !(reader.sendsCursor && floor !== undefined)) await explainShortfall(scope, first, rowsRead);
        return stop(next.value);
      }
      const batch = next.value;
      const { page, last } = batch;
      if (!first && reader.sendsEnd && traits.startedMs! > sentEndMs + CLOCK_SKEW_MS) {
        // The server's clock is ahead of ours, so the end that was sent hides its newest rows.
        reader.endMs = traits.startedMs!;
        return yield* readPartition(reader, { id: "", values }, plan, signal);
      }
      first ??= page;
      batchCount += 1;
      rowsRead += page.memo ? page.count : batch.rows.length;
      if (bound !== undefined) bound = await effectiveBound(scope, bound, batch);
      reader.isOrderVerified ||= order.isVerified;
      const isTrusted =
        !reader.isOrderRefuted && order.holds && (reader.isOrderVerified || page.count > LONG_PAGE_ROWS);
      const isPastFloor = page.memo
        ? page.memo.reachedFloor
        : isTrusted && last !== undefined && floor !== undefined && last < floor;
      const mayStop =
        scale?.order === "descending" && bound === undefined && !plan.isExhaustive && !reader.isOrderRefuted;
      const reachedFloor = mayStop && isPastFloor === true;
      const isInOrder = isTrusted && scale?.order === "ascending";
      yield { ...batch, bound, isInOrder, isOnlyPage: page === first, reachedFloor };
      if (reachedFloor) return stop("the rows are newest first, and have passed the saved cursor");
    }
  } finally {
    await batches.return("");
  }
}
