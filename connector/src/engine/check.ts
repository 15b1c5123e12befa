// Tries a stream with real requests, for the mistakes that a sync would only warn about or could not notice.
import type { Stream } from "../config/settings.ts";
import { suggestion } from "../config/suggest.ts";
import { streamError } from "../errors.ts";
import { HttpStatusError } from "../http/errors.ts";
import { fetchPage } from "../pagination/fetch-page.ts";
import { withParameter } from "../pagination/request.ts";
import { isSamePage } from "../pagination/trail.ts";
import type { Page } from "../pagination/types.ts";
import { cursorField } from "./columns.ts";
import type { ReadContext } from "./events.ts";
import { RecordMaker } from "./output.ts";
import { ignoresFilter, type Partition, type PartitionBatch, type ReadPlan } from "./partition.ts";
import { readPass } from "./pass.ts";
import { createScope } from "./query.ts";
import { Reader } from "./reader.ts";

const MOST_PARENTS_TRIED = 10;
const PAGES_TRIED = 2;

function refuse({ stream }: Reader, problem: string): never {
  throw streamError("config_error", stream.name, problem);
}

function checkRows(reader: Reader, { rows, cursors }: PartitionBatch): void {
  const { primaryKey } = reader.stream;
  const field = cursorField(reader.stream);
  new RecordMaker(reader).requireKeys(rows);
  const absent = primaryKey.find(
    (location) => reader.slotOf(location) >= 0 && rows.every((row) => row.json(reader.slotOf(location)) === undefined),
  );
  if (absent !== undefined)
    refuse(reader, `no row has "${absent}", a part of "primary_key". ${suggestion(absent, [...rows[0]!.shape.names])}`);
  const firstByKey = new Map(rows.map((row) => [reader.keyOf(row), row]));
  if (
    reader.hasKey(rows[0]!) &&
    reader.stream.incremental.type !== "token" &&
    firstByKey.size <= rows.length / 2 &&
    rows.length > 3
  ) {
    refuse(
      reader,
      `${rows.length} rows share ${firstByKey.size} values of "primary_key" (${primaryKey.join(", ")}), so most would be lost. Choose a unique key.`,
    );
  }
  if (field === undefined || cursors.some((cursor) => cursor !== undefined)) return;
  const values = rows.map((row) => row.json(reader.slotOf(field)));
  const unreadable = rows[values.findIndex((json) => json !== undefined && json !== "null")];
  if (unreadable) refuse(reader, reader.cursorFault(unreadable));
  if (!values.includes("null"))
    refuse(reader, `${reader.cursorFault(rows[0]!)} ${suggestion(field, [...rows[0]!.shape.names])}`);
}

/** An API that counts from 0 would silently lose its first page to a config that counts from 1. */
async function checkFirstPage(reader: Reader, first: Page): Promise<void> {
  const { pagination } = reader.stream;
  if (pagination.type !== "page" || pagination.first !== 1) return;
  const listing = reader.listing(reader.context.signal);
  const zeroth = await fetchPage(listing, withParameter(first.request, pagination.in, pagination.param, 0)).catch(
    (error: unknown) => {
      if (!(error instanceof HttpStatusError)) throw error;
    },
  );
  const keys = new Set(first.rows.map(reader.keyOf));
  const isOther = zeroth && zeroth.count > 0 && !isSamePage(listing, zeroth, first) && zeroth.count >= first.count;
  if (isOther && !zeroth.rows.some((row) => reader.hasKey(row) && keys.has(reader.keyOf(row)))) {
    refuse(reader, 'page 0 holds other rows than page 1, so they would be missed. Set "pagination.first" to 0.');
  }
}

async function checkFilter(reader: Reader, { values }: Partition, first: Page): Promise<void> {
  if (!reader.sendsCursor || !reader.scale) return;
  if (await ignoresFilter(createScope(reader, values, reader.listing(reader.context.signal)), first)) {
    refuse(
      reader,
      'the server ignores the filter that {{cursor}} fills in. Check the parameter\'s name in "path" or "body", or remove it to filter locally.',
    );
  }
}

export async function checkStream(context: ReadContext, stream: Stream): Promise<void> {
  const reader = new Reader(context, stream);
  const plan = (): ReadPlan => ({ floor: reader.scale?.start, isExhaustive: true, concurrency: 1 });
  let found: { partition: Partition; batch: PartitionBatch } | undefined;
  let emptyPage: Page | undefined;
  let pages = 0;
  let parents = 0;
  let hasToken = false;
  let isFinished = false;
  for await (const event of readPass(reader, { plan })) {
    if (event.kind === "batch") {
      hasToken ||= event.batch.page.syncToken !== undefined;
      if (event.batch.rows.length > 0) found ??= event;
      else emptyPage ??= event.batch.page;
      if (event.partition === found?.partition && ++pages >= PAGES_TRIED) break;
    } else if (
      (isFinished = event.partition === found?.partition) ||
      (++parents >= MOST_PARENTS_TRIED && reader.traits.hasAnswered)
    )
      break;
  }
  const firstPage = found?.batch.page ?? emptyPage;
  if (found) checkRows(reader, found.batch);
  if (stream.incremental.type === "token" && isFinished && !hasToken) {
    refuse(
      reader,
      `no response held a value at "incremental.from" ("${stream.incremental.from}"). Check that location.`,
    );
  }
  await Promise.all([
    firstPage && checkFirstPage(reader, firstPage),
    found && checkFilter(reader, found.partition, found.batch.page),
  ]);
}
