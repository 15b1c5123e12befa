// A state belongs to the settings that decide which rows exist, and what they hold.
import { columnsIdentity } from "../columns/identity.ts";
import { parametersOf, withParameters } from "../config/query.ts";
import { isCredentialHeader, isCredentialParameter } from "../config/secrets.ts";
import type { Stream } from "../config/settings.ts";
import { isSizeParameter } from "../pages/page-size.ts";
import { hashText } from "../records/hash.ts";
import { cursorField } from "./columns.ts";

/** Names for a page size that may as well be a column to filter by. */
const MAY_FILTER = /^(size|count|top|take|rows)$/i;

/** Secrets and page sizes are left out, so that editing them keeps the state. */
function identityOf(stream: Stream): unknown[] {
  const { url, method, body, headers, records, primaryKey, incremental, deletes, parent, pagination } = stream;
  const matters = (name: string, value: string): boolean =>
    name !== pagination.sizeParam &&
    !(isSizeParameter(name) && !MAY_FILTER.test(name) && /^\d+$/.test(value)) &&
    !isCredentialParameter({ name, value });
  const parameters = parametersOf(url).filter(({ name, value }) => matters(name, value));
  const compactBody = body
    ?.replace(/"(?:[^"\\]|\\.)*"|\s+/g, (token) => (token.startsWith('"') ? token : ""))
    .replace(/"([\w-]+)":("(?:[^"\\]|\\.)*"|\d+)/g, (member, name: string, value: string) =>
      matters(name, value.replaceAll('"', "")) ? member : name,
    );
  return [
    withParameters(
      url,
      parameters.toSorted((a, b) => (a.name < b.name ? -1 : Number(a.name > b.name))),
    ),
    method,
    compactBody,
    Object.entries(headers)
      .filter(([name]) => !isCredentialHeader(name) && name !== "user-agent")
      .sort(([a], [b]) => (a < b ? -1 : 1)),
    records,
    primaryKey,
    // Paging that was wrong has missed rows below the floor.
    [
      pagination.type,
      "param" in pagination && pagination.param,
      "first" in pagination && pagination.first,
      "from" in pagination && pagination.from,
    ],
    incremental.type === "id" && [incremental.field, incremental.start],
    incremental.type === "timestamp" && [
      incremental.field,
      incremental.relativeStart ?? incremental.startMs,
      incremental.format,
      incremental.timezone,
      incremental.fieldFormat,
      incremental.fieldTimezone,
    ],
    incremental.type === "token" && [incremental.from, incremental.start],
    deletes.type === "reconcile" ? [deletes.withinMs !== undefined] : deletes.type === "marker" && deletes.when,
    parent && (parent.stream ? parent.stream.primaryKey : true),
  ];
}

/** Settings that the first state format did not know count only where they are set, so that its states still match. */
function additionsOf(stream: Stream): object[] {
  const { format, bodyFormat, columnNames, columnNamesFrom, parent, charset, pagination } = stream;
  const lists = parent?.lists.map(({ name }) => name).join();
  const additions = {
    format: format === "json" ? undefined : format,
    bodyFormat: bodyFormat === "json" ? undefined : bodyFormat,
    charset,
    firstToken: pagination.type === "token" ? pagination.firstToken : undefined,
    columnNames: columnNames ?? columnNamesFrom,
    columns: columnsIdentity(stream),
    lists: lists && lists !== "id" ? lists : undefined,
  };
  return Object.values(additions).some((value) => value !== undefined) ? [additions] : [];
}

export function fingerprintOf(stream: Stream): string {
  return hashText(JSON.stringify([...identityOf(stream), ...additionsOf(stream)])).toString(36);
}

/** The entries of `fields` that may give some of these locations their values. */
export function columnsBehind({ columns }: Stream, locations: (string | undefined)[]): Stream["columns"] {
  return columns.filter(({ name, action }) =>
    locations.some((it) => it?.startsWith(name) || (it && action === "flatten")),
  );
}

/** Stays as it is when an edit leaves the same keys in sight, as a new column does. */
export function keysFingerprintOf(stream: Stream): string {
  const { deletes } = stream;
  return fingerprintOf({
    ...stream,
    columns: columnsBehind(stream, [...stream.primaryKey, cursorField(stream), stream.where?.field]),
    deletes: deletes.type === "reconcile" && deletes.withinMs !== undefined ? deletes : { type: "none" },
  });
}

/** So short that no secret could be worked out from it. */
export function viewpointHashOf({ viewpoint }: Stream): string | undefined {
  return viewpoint && (hashText(viewpoint) % 36 ** 4).toString(36);
}

/** A state or table from before a viewpoint was set or recorded does not say whose rows it holds. */
export function isOtherViewpoint(before: string | undefined, now: string | undefined): boolean {
  return before !== undefined && now !== undefined && before !== now;
}

/** Changes whenever the config may list other parents. */
export function parentsFingerprintOf({ parent }: Stream): string | undefined {
  const listed = parent?.stream && [
    fingerprintOf(parent.stream),
    parentsFingerprintOf(parent.stream),
    viewpointHashOf(parent.stream),
  ];
  return parent && hashText(JSON.stringify([listed, parent.lists])).toString(36);
}
