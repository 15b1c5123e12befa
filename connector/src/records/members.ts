import { eachEntry, skipColon, skipString, skipValue, viewOf } from "./syntax.ts";
import type { Row } from "./types.ts";
import { decodeString, textAt } from "./values.ts";

export interface Member {
  name: string;
  /** Where its name starts. */
  start: number;
  valueStart: number;
  end: number;
}

/** A row's members in the order of its shape. Of several with one name the last counts, as in `JSON.parse`. */
export function memberSpans({ body, start, shape }: Row, view: DataView = viewOf(body)): Member[] {
  const { names } = shape;
  const members: Member[] = [];
  eachEntry(body, start, (at) => {
    const valueStart = skipColon(body, skipString(body, view, at));
    const end = skipValue(body, view, valueStart, 0);
    members.push({ name: names[members.length] ?? "", start: at, valueStart, end });
    return end;
  });
  if (members.length === names.length) return members;
  for (const member of members) {
    member.name = decodeString(textAt(body, member.start, skipString(body, view, member.start)));
  }
  return [...new Map(members.map((member) => [member.name, member])).values()];
}

/** Each top-level name with its value's JSON text, which may hold line breaks between tokens. */
export function topLevelMembers(row: Row): [name: string, json: string][] {
  return memberSpans(row).map(({ name, valueStart, end }) => [name, textAt(row.body, valueStart, end)]);
}
