// Keeps a dropped or hashed value out of logs and state when the server repeats it in a token or a link.
import { hiddenValuesOf, spells } from "../columns/echo.ts";
import { hiddenColumns } from "../config/hidden-values.ts";
import { streamError } from "../errors.ts";
import type { Row } from "../records/types.ts";
import { nextIn } from "./ending.ts";
import { spellingsOf } from "./guess.ts";
import type { ResponseView } from "./response.ts";
import type { Source } from "./source.ts";

/** A match in a sync token fails the stream, so it must be too long to occur by chance. */
const SHORTEST_IN_SYNC_TOKEN = 8;

function echoes({ stream, columns }: Source, token: string, row: Row, shortest = 0): boolean {
  return (
    hiddenValuesOf(row, columns!.apply([row], {}).rows[0]!)
      // A value such as "order" may stand in every link, because the config's own URL holds it.
      .filter((value) => value.length >= shortest && !spells(stream.url, value))
      .some((value) => spellingsOf(token).some(({ text }) => spells(text, value)))
  );
}

/**
 * A page token names the last row of its own page, or else the first of the next, which shows only in hindsight. Once
 * one has, all later ones are taken to.
 */
function concealPageToken(source: Source, view: ResponseView, [first, last]: [Row, Row]): void {
  const next = nextIn(source, view);
  if (!next) return;
  const { tokensHoldHiddenValues: isKnown } = source.facts;
  if (!isKnown && !echoes(source, next.text, last) && !echoes(source, view.response.url, first)) return;
  source.learn({ tokensHoldHiddenValues: true });
  source.connection.client.keepSecret(next.text);
}

/** A sync token cannot be left out of the state, since it is all that the next sync goes on from. */
function refuseSyncToken(source: Source, view: ResponseView, ends: Row[]): void {
  const { name, incremental } = source.stream;
  const token = incremental.type === "token" && view.text(incremental.from);
  if (!token || !ends.some((row) => echoes(source, token, row, SHORTEST_IN_SYNC_TOKEN))) return;
  const problem = 'its sync token repeats a value that "fields" drops or hashes, and the state would hold that token.';
  throw streamError("config_error", name, `${problem} Stop hiding that field, or use another "incremental.type".`);
}

export function guardHiddenValues(source: Source, view: ResponseView): void {
  const rows = view.scanned?.rows ?? [];
  if (!source.columns || rows.length === 0 || hiddenColumns(source.stream).length === 0) return;
  const ends: [Row, Row] = [rows[0]!, rows.at(-1)!];
  refuseSyncToken(source, view, ends);
  concealPageToken(source, view, ends);
}
