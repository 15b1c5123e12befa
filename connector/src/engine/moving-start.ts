// A relative `start` moves on with the clock, and must not pass over what was written since the last sync.
import type { Stream } from "../config/settings.ts";
import { ConnectorError } from "../errors.ts";
import type { ReadContext, ReadEvent, ReadRequest } from "./events.ts";
import { IncrementalRead } from "./incremental-read.ts";
import { openSource } from "./open-source.ts";
import type { StreamState } from "./state.ts";

/** One incremental read, from as far back as the state is owed rows. Returns a state if another must follow at once. */
export async function* readSinceLast(
  context: ReadContext,
  request: ReadRequest,
  state: StreamState,
): AsyncGenerator<ReadEvent, StreamState | undefined> {
  const { stream } = request;
  const { incremental } = stream;
  const readOf = async (variant: Stream): Promise<IncrementalRead> =>
    new IncrementalRead(await openSource(context, variant), request, state, context.signal);
  if (incremental.type !== "timestamp" || !(state.owedFromMs! < incremental.startMs!))
    return yield* (await readOf(stream)).events();
  let [hasRows, last] = [false, state];
  const events = (await readOf({ ...stream, incremental: { ...incremental, startMs: state.owedFromMs } })).events();
  try {
    for (let next = await events.next(); ; next = await events.next()) {
      // Some servers answer a time that is too old with no rows at all, so the usual read then follows.
      if (next.done) return next.value ?? (hasRows || last.owedFromMs! < incremental.startMs! ? undefined : last);
      hasRows ||= next.value.kind === "records";
      if (next.value.kind === "checkpoint") last = next.value.state as StreamState;
      yield next.value;
    }
  } catch (error) {
    if (hasRows || !(error instanceof ConnectorError) || error.failureType === "transient_error") throw error;
  } finally {
    await events.return(undefined);
  }
  // A start is often relative because the API keeps no older rows, and a sync must then be able to go on without them.
  const next = yield* (await readOf(stream)).events();
  const problem = 'the last sync lies before "incremental.start", and the server refuses to go back that far.';
  context.reporter.log("WARN", `Stream "${stream.name}": ${problem} The rows in between are missing.`);
  return next;
}
