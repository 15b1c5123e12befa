// Follows the token of a `token` cursor through a read.
import { streamError } from "../errors.ts";
import { tryPage } from "../pages/fetch.ts";
import { FIRST, type Page } from "../pages/page.ts";
import { requestAt } from "../pages/paginator.ts";
import { queryFor, type Query } from "../pages/query.ts";
import type { Source } from "../pages/source.ts";
import type { Track } from "./positions.ts";

/** Whether an answer is a page over again, be it cut at another size. Rows without a key may flicker, so they only count. */
function repeats({ identity }: Source, answer: Page, page: Page): boolean {
  const keys = new Set(answer.rows.map((row) => identity.key(row)));
  const shared = Math.min(answer.rows.length, page.rows.filter((row) => keys.has(identity.key(row))).length);
  return shared > Math.min(page.rows.length, answer.next ? answer.rows.length : Infinity) / 2;
}

/**
 * A token on every page may stand for the rows so far, or for the moment of the response. In the second case a later
 * one passes over what was written to the pages before it, so the earlier must stay. Asking from it tells which it is.
 */
async function mayMoveOn(query: Query, held: string, page: Page): Promise<boolean> {
  const { source } = query;
  if (source.pagesBySyncToken || source.facts.syncTokenMarksRows) return true;
  if (source.facts.syncTokenMarksTime) return false;
  const answer = await tryPage(queryFor({ ...query, token: held }, query.range), FIRST);
  if (!answer) return true;
  // A moment that has passed does not come again, but a time that many rows share does.
  const marksRows = repeats(source, answer, page) || (answer.count > 0 && answer.syncToken === held);
  source.learn({ syncTokenMarksRows: marksRows && !page.end, syncTokenMarksTime: !marksRows && page.count > 0 });
  return marksRows || answer.count === 0;
}

export async function noteToken(query: Query, track: Track, page: Page, isCovered: boolean): Promise<void> {
  const { syncToken, count, place } = page;
  const { stream, sendsCursor, connection } = query.source;
  const { incremental } = stream;
  if (incremental.type !== "token") return;
  if (syncToken === undefined) {
    // Rows without a token leave the earlier one standing only if a later page brings none either.
    if (count > 0) track.pendingToken ??= "";
    return;
  }
  if (!sendsCursor && !/^(https?:\/\/|\/)/.test(syncToken)) {
    const problem = `"${incremental.from}" holds a token, not a link. Put {{cursor}} where the API wants it back.`;
    throw streamError("config_error", stream.name, problem);
  }
  const token = sendsCursor ? syncToken : connection.client.withoutCredentials(syncToken, requestAt(query, place).url);
  const held = place.index > 0 && track.pendingToken !== query.token ? track.pendingToken : undefined;
  if (held && held !== token && !(await mayMoveOn(query, held, page))) return;
  track.pendingToken = token;
  if (isCovered && query.source.pagesBySyncToken) track.token = track.pendingToken;
}

/** Call it once the read is proven to its end. */
export function acceptToken({ stream: { name, incremental } }: Source, track: Track): void {
  if (track.pendingToken === "" && incremental.type === "token") {
    const problem = `no response held a value at "incremental.from" ("${incremental.from}"). Check that location.`;
    throw streamError("config_error", name, problem);
  }
  track.token = track.pendingToken ?? track.token;
}
