import { hiddenColumns } from "../config/hidden-values.ts";
import type { Stream } from "../config/settings.ts";
import { legsOf, WILDCARD } from "../config/location.ts";
import { InvalidJson } from "../records/syntax.ts";
import type { Row, Scanned } from "../records/types.ts";
import {
  entriesOf,
  holdsError,
  isFilled,
  isObject,
  isPlainError,
  listLocations,
  reportsError,
  type Entry,
} from "./envelope.ts";
import { isKeyedRows, remedyForNoRows } from "./missing-rows.ts";
import { unreadable } from "./page-reader.ts";

/** Why a response with a good status is no page. `problem` is the rest of a sentence that begins with "the response". */
interface Fault {
  /** What is `cut_short` is never the config's fault. */
  kind: "cut_short" | "unreadable" | "error" | "no_rows";
  problem: string;
}

const REPORTS_ERROR: Fault = { kind: "error", problem: "reports an error" };
export const NO_HEADER: Fault = {
  kind: "no_rows",
  problem: 'is empty, without even a header. If this is how the API says "no rows", list the columns in "column_names"',
};
const MESSAGE_NAME = /^(message|detail|code|status)$/i;
const ERROR_NAME = /^(error.*|err_?(code|no|msg)|ok|success|type|title|reason|status_?code|request_?id)$/i;
/** An error has few members, so a response with more entries need not be parsed to rule it out. */
const MOST_MEMBERS_OF_ERROR = 8;

/** XML has a root element around its members, spells their names in more ways, and has only text for values. */
function saysError({ format }: Stream, value: unknown): boolean {
  if (format !== "xml" || !isObject(value)) return reportsError(value);
  return [value, ...Object.values(value)].filter(isObject).some((element) => {
    const members = Object.entries(element).map(([name, inner]) => [
      name.replace(/^@/, "").toLowerCase(),
      inner === "false" ? false : typeof inner === "string" && /^\d+$/.test(inner) ? Number(inner) : inner,
    ]);
    return reportsError(Object.fromEntries(members));
  });
}

function isBareError(value: unknown): boolean {
  return (
    reportsError(value) &&
    Object.keys(value as object).every((name) => MESSAGE_NAME.test(name) || ERROR_NAME.test(name))
  );
}

/** An error that would otherwise pass for rows, or that stands beside some of them. */
function hidesError(stream: Stream, scanned: Scanned, hasKey: (row: Row) => boolean): boolean {
  const { format, records = "", body, url } = stream;
  if (format === "jsonl") {
    // A server that fails after it has begun can only say so in a last line.
    const last = scanned.rows.at(-1);
    const isRow = records === "" && last !== undefined && stream.primaryKey.length > 0 && hasKey(last);
    return !isRow && isBareError(scanned.whole());
  }
  if (records.startsWith(WILDCARD)) return scanned.items <= MOST_MEMBERS_OF_ERROR && isBareError(scanned.whole());
  const isGraphQl =
    records.startsWith("data.") && /"(query|operationName)"\s*:|[?&]query=|graphql/i.test(`${url} ${body}`);
  return isGraphQl && isFilled(JSON.parse(scanned.json("errors") ?? "null"));
}

/** An object is a row only if it cannot be an envelope or an error. */
function isLoneRow(stream: Stream, row: Row, hasKey: (row: Row) => boolean): boolean {
  const { primaryKey, records, pagination } = stream;
  const isPaged = pagination.type !== "auto" && pagination.type !== "none";
  const isKeyed = primaryKey.length > 0;
  if (isKeyed && !hasKey(row)) return false;
  if (isKeyed && (!isPaged || records !== undefined)) return true;
  const value: unknown = JSON.parse(row.body.toString("utf8", row.start, row.end));
  if (row.shape.names.every((name) => MESSAGE_NAME.test(name))) return false;
  if (isPlainError(value) || isBareError(value)) return false;
  const holdsLists = listLocations(value).length > 0;
  // Hidden fields would lie a level too deep to be found, if these are rows.
  if (hiddenColumns(stream).length > 0 && isKeyedRows(value)) return false;
  if (!isPaged) return records !== undefined || !holdsLists;
  return (isKeyed || records !== undefined) && !holdsLists && !isKeyedRows(value);
}

/** Whether the list of rows is null or left out, with nothing beside it that could be rows or a complaint. */
export function omitsList({ records, incremental }: Stream, scanned: Scanned): boolean {
  const { location } = legsOf(records ?? null);
  const whole = scanned.whole();
  if (location === null || !isObject(whole) || (scanned.json(location) ?? "null") !== "null") return false;
  const isMessage = ({ name, value }: Entry): boolean => /^(message|detail|msg)$/i.test(name) && holdsError(value);
  // A feed has a list for each kind of change, and may leave out some and not others.
  const mayBeRows = (other: string): boolean =>
    incremental.type !== "token" || !/^\[\s*\]$/.test(scanned.json(other) ?? "");
  return !listLocations(whole).some(mayBeRows) && !entriesOf(whole).some(isMessage);
}

export function lacksHeader({ format, columnNames }: Stream, body: Buffer): boolean {
  return format === "csv" && columnNames === undefined && body.length === 0;
}

export function faultIn(
  stream: Stream,
  result: Scanned | InvalidJson,
  hasKey: (row: Row) => boolean,
): Fault | undefined {
  if (result instanceof InvalidJson) {
    const problem = unreadable(stream, result);
    return result.nature === "cut_short"
      ? { kind: "cut_short", problem }
      : { kind: "unreadable", problem: `${problem}. Check the URL` };
  }
  const { found, rows } = result;
  if (hidesError(stream, result, hasKey)) return REPORTS_ERROR;
  if (found === "array") return rows.length === 0 && saysError(stream, result.envelope()) ? REPORTS_ERROR : undefined;
  // Go writes an empty list as null, and a body that is nothing else has no room for an error.
  if (found === "null" && stream.records === undefined) return undefined;
  if (found === "object" && isLoneRow(stream, rows[0]!, hasKey)) return undefined;
  if (saysError(stream, result.whole())) return REPORTS_ERROR;
  const { records, format } = stream;
  if (format === "csv") return { kind: "unreadable", problem: 'is JSON, not CSV. Check "format"' };
  const place = records === undefined ? "its root" : `"${records}"`;
  return { kind: "no_rows", problem: `has no list of rows at ${place}. ${remedyForNoRows(stream, result)}` };
}
