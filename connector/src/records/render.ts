import { topLevelMembers } from "./members.ts";
import type { OutputRecord } from "./types.ts";

/** One line of JSON. */
export function recordText({ row, added }: OutputRecord): string {
  const members = (): string[] =>
    [...new Map([...topLevelMembers(row), ...added])].map(([name, json]) => `${JSON.stringify(name)}:${json}`);
  const text = added.length === 0 ? row.body.toString("utf8", row.start, row.end) : `{${members().join(",")}}`;
  return text.replaceAll(/[\r\n]\s*/g, "");
}

/** Newline-delimited JSON. */
export function recordLines(records: readonly OutputRecord[]): Buffer {
  return Buffer.from(records.map((record) => `${recordText(record)}\n`).join(""));
}
