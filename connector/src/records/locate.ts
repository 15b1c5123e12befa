import { OPEN_ARRAY, OPEN_OBJECT } from "./bytes.ts";
import { checkDepth, eachEntry, skipColon, skipName, skipValue } from "./syntax.ts";
import { decodeString, textAt } from "./values.ts";

export interface Span {
  start: number;
  end: number;
}

export interface Search<Found extends Span> {
  body: Buffer;
  view: DataView;
  /** Reads a value that stands at the location. */
  read(at: number, depth: number): Found;
  /** A value that is already checked, and need not be passed over again. */
  known?: Span;
}

/** What is left of a location inside the member `name`: `null` if it ends there, `undefined` if it leads elsewhere. */
export function remainder(location: string, name: string): string | null | undefined {
  if (location === name) return null;
  return location[name.length] === "." && location.startsWith(name) ? location.slice(name.length + 1) : undefined;
}

/**
 * Checks the value at `start`, and finds a location in it (`null` for the value itself). The longest name that leads
 * to a value wins, and the last of several equal names. It calls itself only along the location's own segments.
 */
export function locate<Found extends Span>(
  search: Search<Found>,
  start: number,
  location: string | null,
  depth: number,
): { end: number; found: Found | undefined } {
  const { body, view, known } = search;
  if (location === null) {
    const found = search.read(start, depth);
    return { end: found.end, found };
  }
  const skip = (at: number, atDepth: number): number =>
    at === known?.start ? known.end : skipValue(body, view, at, atDepth);
  const isObject = body[start] === OPEN_OBJECT;
  const isIndexed = body[start] === OPEN_ARRAY && /^\d+(\.|$)/.test(location);
  if (!isObject && !isIndexed) return { end: skip(start, depth), found: undefined };

  checkDepth(depth);
  const byNameLength: (Found | undefined)[] = [];
  const enter = (name: string, at: number): number => {
    const rest = remainder(location, name);
    if (rest === undefined) return skip(at, depth + 1);
    const { end, found } = locate(search, at, rest, depth + 1);
    byNameLength[name.length] = found;
    return end;
  };
  let index = 0;
  const end = eachEntry(body, start, (at) => {
    if (isIndexed) return enter(String(index++), at);
    const nameEnd = skipName(body, view, at);
    return enter(decodeString(textAt(body, at, nameEnd)), skipColon(body, nameEnd));
  });
  return { end, found: byNameLength.findLast((found) => found !== undefined) };
}

/** The span at a location inside a value that is already checked. */
export function findSpan(body: Buffer, view: DataView, at: number, location: string, known?: Span): Span | undefined {
  const read = (start: number): Span =>
    start === known?.start ? known : { start, end: skipValue(body, view, start, 0) };
  return locate({ body, view, read, known }, at, location, 0).found;
}
