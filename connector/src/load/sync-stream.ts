// Decides where a stream's read starts and what it may do to the stored rows, and reads it into its table.
import type { Stream } from "../config/settings.ts";
import { streamColumns } from "../engine/columns.ts";
import type { ReadRequest, SavedState } from "../engine/events.ts";
import { openSource } from "../engine/open-source.ts";
import { readStream } from "../engine/read-stream.ts";
import { RecordMaker } from "../engine/records.ts";
import { streamError } from "../errors.ts";
import { Load, type LoadJob } from "./load.ts";
import { asksAnew, isBounded, sourceOf, type Source } from "./source.ts";
import { KEY_LIMIT, takeStrays } from "./strays.ts";
import type { Others } from "./table-writer.ts";

interface StreamJob extends LoadJob {
  /** The API has moved, so the table may take rows from another origin. */
  moved: boolean;
  range: ReadRequest["range"];
  /** Called once the table is known to be fit for the stream, before a read that is to bring it up to date. */
  onAccepted(source: Source): void;
}

/** For a read from the start, whose state knows nothing of the stored rows. */
function othersAfterWholeRead({ stream }: StreamJob, { isMixed }: Source): Others {
  const { deletes, incremental } = stream;
  const { key, cursor } = streamColumns(stream);
  const seesEveryRow = !isMixed && !isBounded(stream);
  if (key.length === 0 || cursor === undefined) return seesEveryRow ? "replace" : "replace if none is lost";
  if (!seesEveryRow) return "keep";
  if (deletes.type === "reconcile") return deletes.withinMs === undefined ? "scan for" : "keep";
  return deletes.type === "marker" && incremental.type === "token" ? "delete" : "keep";
}

/** Whether a range can be asked for, and its rows merged with the stored ones. */
export function takesRange({ incremental, primaryKey }: Stream): boolean {
  return (incremental.type === "id" || incremental.type === "timestamp") && primaryKey.length > 0;
}

/** Merges the rows of a range, and keeps the cursors that the table had. */
async function mergeRange(job: StreamJob, source: Source, state: unknown): Promise<void> {
  const { context, stream, range } = job;
  const load = new Load(job, source, "keep");
  const request: ReadRequest = { stream, state, keyLimit: KEY_LIMIT, range };
  try {
    for await (const event of readStream({ ...context, signal: load.signal }, request)) {
      if (event.kind === "records") load.add(event.records, event.total);
      else if (event.kind === "checkpoint") load.checkpoint(event.state);
    }
  } finally {
    await load.finish(false);
  }
}

/** For a feed that has been read anew to its end. Resolves to false, since the table is not replaced. */
async function deleteStrays(job: StreamJob, source: Source): Promise<boolean> {
  const { context, stream, writer } = job;
  const { strays = [], state } = takeStrays(stream, writer.state);
  const load = new Load({ ...job, onRecords() {} }, source, "keep");
  load.add(new RecordMaker(await openSource(context, stream)).tombstones([...strays]), undefined);
  load.checkpoint(state as SavedState);
  return load.finish(true);
}

/** Resolves to whether the table was replaced. */
export async function syncStream(job: StreamJob): Promise<boolean> {
  const { context, stream, writer, full } = job;
  const say = (level: "INFO" | "WARN", text: string): void =>
    context.reporter.log(level, `Stream "${stream.name}": ${text}`);
  const fullRefresh = streamColumns(stream).cursor === undefined;
  const exists = writer.found !== undefined;

  if (job.range && !takesRange(stream)) {
    throw streamError(
      "config_error",
      stream.name,
      '--since and --until need a "primary_key", and an "id" or "timestamp" cursor.',
    );
  }

  const source = sourceOf(context.settings, stream);
  const stored = { source: writer.manifest?.source ?? writer.status?.source, state: writer.state };
  const isOurs = !full && writer.manifest !== undefined;
  const isNewQuestion = isOurs && asksAnew(stream, source, stored, job.moved);
  source.isMixed = isNewQuestion || (isOurs && stored.source?.isMixed) || undefined;
  let state = full ? undefined : await job.useTarget(() => writer.startingState());
  if (job.range) {
    // The state stays, and so does the question that it answers.
    const { question, viewpoint, parentBounds } = stored.source ?? source;
    await mergeRange(job, { ...source, question, viewpoint, parentBounds }, state);
    return false;
  }
  job.onAccepted(source);

  // A scan would take the known keys that are now out of sight for deleted rows.
  if (isNewQuestion && stream.deletes.type === "reconcile") state = undefined;
  if (isNewQuestion && stream.deletes.type !== "none") {
    say("WARN", "its request has changed. Stored rows that it no longer gives are kept; --full drops them.");
  } else if (exists && !full && !fullRefresh && (state === undefined || !writer.isCurrent)) {
    const start = state === undefined ? "every row is read" : "it starts from the highest id";
    say("INFO", `its table has no state to go on from, so ${start}.`);
  }

  const afterWholeRead = full ? "replace" : othersAfterWholeRead(job, source);
  const isWholeRead = fullRefresh || (exists && state === undefined);
  const left = takeStrays(stream, state);
  const isMidway = left.strays !== undefined && afterWholeRead === "delete";
  const load = new Load(job, source, isWholeRead || isMidway ? afterWholeRead : "keep");
  if (left.strays) load.strayScope.among = { keys: left.strays, parentIds: new Set() };
  load.hasNewSource = isNewQuestion || (isOurs && job.moved && stored.source?.origin !== source.origin);
  const request: ReadRequest = {
    stream,
    state: left.state,
    keyLimit: KEY_LIMIT,
    checkpointsKeys: true,
    fullRefresh,
    findsStrays: afterWholeRead === "delete" && stream.parent !== undefined,
  };
  try {
    for await (const event of readStream({ ...context, signal: load.signal }, request)) {
      if (event.kind === "records") load.add(event.records, event.total);
      else if (event.kind === "checkpoint") {
        load.checkpoint(event.state);
        if (afterWholeRead === "delete") load.strayScope.covered = event.parentIds;
      } else if (exists && event.parentId === undefined) await load.startOver(afterWholeRead);
      else if (exists && afterWholeRead === "delete") await load.startParentOver(event.parentId!);
      await load.giveWay();
    }
  } catch (error) {
    await load.finish(false);
    throw error;
  }
  const replaced = (await load.finish(true)) && exists;
  if (!load.hasStrays) return replaced;
  if (afterWholeRead === "delete") return deleteStrays(job, source);
  say("INFO", "its table has rows that the scan lacks, so it scans again.");
  return syncStream(job);
}
