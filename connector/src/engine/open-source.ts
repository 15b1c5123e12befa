import { DAY_MS } from "../config/duration.ts";
import type { Stream } from "../config/settings.ts";
import { loadFormat } from "../formats/page-reader.ts";
import { Source, type Connection } from "../pages/source.ts";
import { cursorField, keyLocations } from "./columns.ts";

/** `extraFields` are the locations that child streams want from each row. */
export async function openSource(
  connection: Connection,
  stream: Stream,
  extraFields: readonly string[] = [],
): Promise<Source> {
  await loadFormat(stream);
  const marker = stream.deletes.type === "marker" ? stream.deletes.when.field : undefined;
  const others = marker === undefined ? extraFields : [marker, ...extraFields];
  return new Source(connection, stream, { key: keyLocations(stream), cursor: cursorField(stream), others });
}

/** A time cursor's stream with other bounds, to read what lies outside its own. It ends `aheadMs` past the present. */
export async function openBeyond(source: Source, startMs: number, aheadMs: number): Promise<Source> {
  const { connection, stream, identity, facts, clock } = source;
  const incremental = { ...stream.incremental, startMs, endMs: undefined };
  const other = await openSource(connection, { ...stream, incremental }, identity.locations);
  other.learn(facts);
  other.clock.endMs = Math.floor(clock.nowMs + aheadMs);
  return other;
}

/**
 * How far to look past `{{cursor_end}}`, if the server lets us. A clock that runs ahead, or a time in the wrong zone, dates
 * a row no further into the future than a day.
 */
export function aheadMsOf({ stream: { incremental }, sendsEnd, facts }: Source): number | undefined {
  if (incremental.type !== "timestamp" || !sendsEnd || facts.refusesFutureEnd) return undefined;
  return Math.min(DAY_MS, (incremental.windowMs ?? Infinity) / 2);
}
