// How names and values are kept in PostgreSQL.
import { isAscii } from "node:buffer";
import { quoteName, quoteText, shortHash } from "../sql.ts";
import { BIGINT_DIGITS } from "../typing/numbers.ts";
import { DATE_LENGTH, offsetMinutes } from "../typing/times.ts";
import {
  DATE,
  INSTANT,
  isBigint,
  isNested,
  isTimestamp,
  JSON_TEXT,
  LOCAL_TIME,
  numberType,
  sqlType,
  TEXT,
  type ValueType,
} from "../typing/types.ts";

const MAX_NAME_BYTES = 63;
const SYSTEM_COLUMNS = new Set(["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"]);

/** PostgreSQL would cut a long name short, and two names might then be one. */
export function shortName(name: string): string {
  if (Buffer.byteLength(name) <= MAX_NAME_BYTES) return name;
  const suffix = `_${shortHash(name)}`;
  const { read } = new TextEncoder().encodeInto(name, new Uint8Array(MAX_NAME_BYTES - suffix.length));
  return name.slice(0, read) + suffix;
}

export function columnName(name: string): string {
  return SYSTEM_COLUMNS.has(name) ? `${name}_${shortHash(name)}` : shortName(name);
}

export function quoteColumn({ name }: { name: string }): string {
  return quoteName(columnName(name));
}

/** By the names that `format_type` gives. Where several stand for one type, the first is the one written. */
const PLAIN_TYPES: [name: string, type: ValueType][] = [
  ["boolean", { kind: "boolean" }],
  ["double precision", { kind: "float" }],
  ["real", { kind: "float" }],
  ["timestamp with time zone", INSTANT],
  ["timestamp without time zone", LOCAL_TIME],
  ["date", DATE],
  ...["bigint", "integer", "smallint"].map((name): [string, ValueType] => [name, numberType(BIGINT_DIGITS, 0)]),
];

/** A `numeric` has no fixed scale, so one more decimal changes no table. */
export function postgresType(type: ValueType): string {
  if (isNested(type)) return "jsonb";
  if (type.kind === "number" && !isBigint(type)) return "numeric";
  return PLAIN_TYPES.find(([, plain]) => sqlType(plain) === sqlType(type))?.[0] ?? "text";
}

/** For a column made by someone else. A `numeric` has to be measured instead. */
export function typeFromPostgres(declared: string): ValueType {
  if (/^jsonb?$|\[\]$/.test(declared)) return JSON_TEXT;
  return PLAIN_TYPES.find(([name]) => name === declared.replace(/\(\d+\)/, ""))?.[1] ?? TEXT;
}

// Neither text nor jsonb can hold a NUL, so it is stored as its picture. Where the picture itself is meant, it
// follows an escape, which is a code point that Unicode sets aside for such inner uses.
const [PICTURE, ESCAPE] = ["\u2400", "\ufdd0"];

/** Whether text holds one of those two signs, other than as an escape. */
export function holdsNulSigns(text: Buffer): boolean {
  return !isAscii(text) && (text.includes(PICTURE) || text.includes(ESCAPE));
}

/** The text to store. If it `isJson`, a NUL or a sign may be spelled as an escape. */
export function withoutNuls(text: string, isJson: boolean): string {
  const unescaped = isJson
    ? text.replaceAll(/\\(?:u(0000|2400|fdd0)|\\)/gi, (escape, code?: string) =>
        code ? String.fromCharCode(parseInt(code, 16)) : escape,
      )
    : text;
  return unescaped.replaceAll(/[\u2400\ufdd0]/g, `${ESCAPE}$&`).replaceAll("\0", PICTURE);
}

/** Undoes that, in lines of JSON. */
export function withNuls(lines: Buffer): Buffer {
  if (!holdsNulSigns(lines)) return lines;
  return Buffer.from(
    lines.toString().replaceAll(/\ufdd0([\ufdd0\u2400])|\u2400/g, (_, sign?: string) => sign ?? "\\u0000"),
  );
}

/** PostgreSQL's SQL for a value that `row_to_json` can write as `type`, whatever its column is declared as. */
export function fromPostgres(value: string, type: ValueType): string {
  return isNested(type) ? `to_jsonb(${value})` : type.kind === "text" ? `${value}::text` : value;
}

function asText(value: string, type: ValueType): string {
  if (type.kind === "number") return `trim_scale(${value}::numeric)::text`;
  if (!isTimestamp(type)) return `${value}::text`;
  const { spelling } = type;
  if (!spelling) return `replace(replace(${value}::text, ' ', 'T'), '+00', 'Z')`;
  const pattern = `YYYY-MM-DD"${spelling.clock[0]}"HH24:MI:SS.US"000"`;
  const longest = `to_char(${value} + interval '${offsetMinutes(spelling)} minutes', ${quoteText(pattern)})`;
  return `(left(${longest}, ${DATE_LENGTH + spelling.clock.length}) || ${quoteText(spelling.zone)})`;
}

/** PostgreSQL's SQL that carries a stored value over to a wider type, as `convert` does in DuckDB's. */
export function widened(value: string, from: ValueType, to: ValueType): string {
  if (from.kind === "null") return "NULL";
  if (isNested(to)) return `to_jsonb(${isTimestamp(from) ? asText(value, from) : value})`;
  return to.kind === "text" ? asText(value, from) : value;
}
