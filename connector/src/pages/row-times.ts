// When a page's rows were written. A stream whose cursor is no time often has rows that show one all the same.
import { parseInstant } from "../config/time.ts";
import type { Cursors } from "../progress/cursor.ts";
import type { Row } from "../records/types.ts";
import type { Page } from "./page.ts";
import type { Source } from "./source.ts";

const WRITE_TIME = /^(last_?)?(updated|modified|changed|created)(_?(at|on|time|date))?$|^timestamp$/i;

export function isWriteTime(name: string): boolean {
  return WRITE_TIME.test(name);
}

function guessedTime({ body, start, end, shape }: Row): number | undefined {
  const names = shape.names.filter(isWriteTime);
  if (names.length === 0) return undefined;
  const fields = JSON.parse(body.toString("utf8", start, end)) as Record<string, unknown>;
  return Math.max(...names.map((name) => parseInstant(String(fields[name]), { zone: "UTC" }) ?? -Infinity));
}

/** The cursors if they are times. Otherwise it is a guess from the first and last row, by the usual names. */
export function writtenTimes({ isTimed }: Source, { cursors, rows }: Page): Cursors {
  return isTimed ? cursors : rows.length === 0 ? [] : [rows[0]!, rows.at(-1)!].map(guessedTime);
}
