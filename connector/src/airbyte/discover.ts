import type { Stream } from "../config/settings.ts";
import { streamColumns } from "../engine/columns.ts";
import { sampleStream } from "../engine/sample.ts";
import { inferSchema } from "../engine/schema.ts";
import type { OutputRecord } from "../records/types.ts";
import type { AirbyteStream } from "./messages.ts";
import type { Session } from "./session.ts";
import { sideBySide } from "../engine/side-by-side.ts";

const SAMPLE = { maxRecords: 1000, maxPages: 5 };

function describeStream(stream: Stream, sample: readonly OutputRecord[]): AirbyteStream {
  const { key, cursor } = streamColumns(stream);
  return {
    name: stream.name,
    json_schema: inferSchema(stream, sample),
    supported_sync_modes: cursor === undefined ? ["full_refresh"] : ["full_refresh", "incremental"],
    source_defined_cursor: cursor !== undefined,
    ...(cursor !== undefined && { default_cursor_field: [cursor] }),
    ...(key.length > 0 && { source_defined_primary_key: key.map((column) => [column]) }),
    // This speaks of full refreshes, which always start over.
    is_resumable: false,
  };
}

/** Writes a catalog only if every stream answered: Airbyte would take a missing stream for a removed one. */
export async function discoverStreams(session: Session): Promise<void> {
  const { context, output } = session;
  const { streams, limits } = context.settings;
  const described = await sideBySide(streams, limits.concurrency, async (stream) => {
    try {
      return describeStream(stream, await sampleStream(context, stream, SAMPLE));
    } catch (error) {
      if (!context.signal.aborted) output.error(session.describe(error, stream.name), stream.name);
      return undefined;
    }
  });
  context.signal.throwIfAborted();
  if (described.every((stream) => stream !== undefined)) output.catalog(described);
}
