import { isUtf8 } from "node:buffer";
import { LETTER_N, OPEN_ARRAY, OPEN_OBJECT } from "./bytes.ts";
import { findSpan, locate, type Span } from "./locate.ts";
import { Page } from "./page.ts";
import { RowReader } from "./row-reader.ts";
import { checkDepth, eachEntry, InvalidJson, skipSpace, skipValue, unexpected } from "./syntax.ts";
import type { Row, Scanned, Scanner, ScanPlan } from "./types.ts";
import { textAt } from "./values.ts";

export { InvalidJson };

const VALUE_OPENING = Buffer.from('{"value":');
const VALUE_CLOSING = Buffer.from("}");

interface Records extends Span {
  found: Scanned["found"];
  rows: Row[];
}

function readRecords(reader: RowReader, page: Page, start: number, depth: number): Records {
  const { body, view } = page;
  if (body[start] === OPEN_OBJECT) {
    const row = reader.read(page, start, depth);
    return { start, end: row.end, found: "object", rows: [row] };
  }
  if (body[start] !== OPEN_ARRAY) {
    const end = skipValue(body, view, start, depth);
    return { start, end, found: body[start] === LETTER_N ? "null" : "scalar", rows: [] };
  }
  checkDepth(depth);
  const rows: Row[] = [];
  const end = eachEntry(body, start, (at) => {
    if (body[at] === OPEN_OBJECT) {
      const row = reader.read(page, at, depth + 1);
      rows.push(row);
      return row.end;
    }
    const itemEnd = skipValue(body, view, at, depth + 1);
    const wrapped = Buffer.concat([VALUE_OPENING, body.subarray(at, itemEnd), VALUE_CLOSING]);
    rows.push(reader.read(new Page(wrapped), 0, 0));
    return itemEnd;
  });
  return { start, end, found: "array", rows };
}

function hasByteOrderMark(body: Buffer): boolean {
  return body[0] === 0xef && body[1] === 0xbb && body[2] === 0xbf;
}

export function createScanner(plan: ScanPlan): Scanner {
  const reader = new RowReader(plan.rowFields);
  return (body) => {
    if (!isUtf8(body)) throw new InvalidJson("it is not valid UTF-8, the only encoding that JSON allows");
    const page = new Page(body);
    const { view } = page;
    const root = skipSpace(body, hasByteOrderMark(body) ? 3 : 0);
    const read = (at: number, depth: number): Records => readRecords(reader, page, at, depth);
    const { end, found: records } = locate({ body, view, read }, root, plan.records ?? null, 0);
    const trailing = skipSpace(body, end);
    if (trailing < body.length) throw unexpected(body, trailing);
    return {
      found: records?.found ?? "nothing",
      rows: records?.rows ?? [],
      json(location) {
        const span = findSpan(body, view, root, location, records);
        return span && textAt(body, span.start, span.end);
      },
      envelope(): unknown {
        if (records?.found !== "array") return JSON.parse(textAt(body, root, end));
        return JSON.parse(`${textAt(body, root, records.start)}[]${textAt(body, records.end, end)}`);
      },
    };
  };
}
