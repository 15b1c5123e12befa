// Reads the rows of one parent, or of a stream that has none, from its saved position.
import type { TemplateValue, TemplateValues } from "../config/template.ts";
import { plus, type Cursor } from "../cursors/scale.ts";
import { ConnectorError } from "../errors.ts";
import { HttpStatusError } from "../http/errors.ts";
import type { ApiRequest } from "../http/types.ts";
import { fetchPage } from "../pagination/fetch-page.ts";
import { firstRequest } from "../pagination/request.ts";
import { isSamePage } from "../pagination/trail.ts";
import { CutShort, type Listing, type Page } from "../pagination/types.ts";
import { canJump, createScope, readFrom, type Batch, type Batches, type Scope } from "./query.ts";
import { RangeReader } from "./ranges.ts";
import type { Reader } from "./reader.ts";

const GONE = 410;
const DAY_MS = 86_400_000;
const CLOCK_SKEW_MS = 60_000;
/** Above most ids, yet within a 32-bit column. */
const HIGH_ID = 2_000_000_000;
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

export function isLink(token: string): boolean {
  return /^(https?:\/\/|\/)/.test(token);
}

function tokenValue(text: string | undefined): TemplateValue | undefined {
  return text === undefined ? undefined : { text, unquoted: /^(0|[1-9]\d*)$/.test(text) };
}

function tokenQuery({ reader, values }: Scope, token: string | undefined): ApiRequest {
  const { incremental } = reader.stream;
  const start = incremental.type === "token" ? incremental.start : undefined;
  const follows = token !== undefined && !reader.sendsCursor;
  const query = reader.query({ ...values, cursor: tokenValue(follows ? start : (token ?? start)) });
  return follows ? { ...query, url: token } : query;
}

async function* readFromToken(scope: Scope, token: string | undefined): Batches {
  const { reader, listing } = scope;
  if (token !== undefined) {
    try {
      // A saved link holds its own page size.
      const pagination = reader.sendsCursor
        ? listing.stream.pagination
        : { ...listing.stream.pagination, sizeParam: undefined };
      const linked = { ...scope, listing: { ...listing, stream: { ...listing.stream, pagination } } };
      return yield* readFrom(linked, undefined, tokenQuery(scope, token));
    } catch (error) {
      const hasExpired =
        error instanceof CutShort ? error.mayPass : error instanceof HttpStatusError && error.status === GONE;
      if (!hasExpired) throw error;
      reader.warnOnce("expired", () => "the server no longer accepts the saved token, so every row is read again.");
    }
  }
  return yield* readFrom(scope, undefined, tokenQuery(scope, undefined));
}

/** Asks from a bound above every row: a server that then gives its very first page does not filter. */
export async function ignoresFilter({ reader, values, listing }: Scope, first: Page): Promise<boolean> {
  const { scale, stream, startedMs } = reader;
  const highest = first.rows.reduce<Cursor>((most, row) => {
    const cursor = reader.cursorOf(row) ?? most;
    return cursor > most ? cursor : most;
  }, 0);
  const beyond =
    scale?.settings.type === "id"
      ? highest < HIGH_ID / 2
        ? HIGH_ID
        : plus(highest, HIGH_ID)
      : startedMs() + 2 * DAY_MS;
  const firstPage = (bounds: TemplateValues): Promise<Page> =>
    fetchPage(listing, firstRequest(reader.query({ ...values, ...bounds }), stream.pagination), {
      unconditional: true,
    });
  try {
    const page = await firstPage(reader.bounds(beyond, beyond));
    if (!page.rows.some((row) => (reader.cursorOf(row) ?? beyond) < scale!.below(beyond))) return false;
    return isSamePage(listing, page, await firstPage(reader.bounds(scale!.start)));
  } catch (error) {
    if (error instanceof HttpStatusError && error.failureType === "config_error") return false;
    throw error;
  }
}

async function effectiveBound(scope: Scope, bound: Cursor, batch: Batch, first: Page): Promise<Cursor | undefined> {
  const { reader } = scope;
  const lowest = plus(bound, -reader.scale!.slack);
  if (!batch.cursors.some((cursor) => cursor !== undefined && cursor < lowest)) return bound;
  if (await (reader.isFilterIgnored ??= ignoresFilter(scope, first.memo ? batch.page : first))) {
    reader.warnOnce(
      "filter",
      () =>
        'the server ignores {{cursor}}, so rows are filtered here. Check the parameter\'s name in "path" or "body".',
    );
    return undefined;
  }
  reader.warnOnce(
    "filter",
    () =>
      'the server returned rows from before {{cursor}}, so it may filter on another field than "incremental.field". They are delivered.',
  );
  return bound;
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
  reader.warnOnce("order", () => `${problem} They are read without relying on it. ${remedy}`);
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
  try {
    for (let next = await batches.next(); ; next = await batches.next()) {
      if (order.isRefuted) noteRefutedOrder(scope, plan);
      if (next.done) return stop(next.value);
      const batch = next.value;
      const { page, last } = batch;
      if (!first && reader.sendsEnd && traits.startedMs! > sentEndMs + CLOCK_SKEW_MS) {
        // The server's clock is ahead of ours, so the end that was sent hides its newest rows.
        reader.endMs = traits.startedMs!;
        return yield* readPartition(reader, { id: "", values }, plan, signal);
      }
      first ??= page;
      if (bound !== undefined) bound = await effectiveBound(scope, bound, batch, first);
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
