// Lists the partitions of a stream: one for each parent, or a single one.
import { createColumnStage } from "../columns/stage.ts";
import { templatesOf } from "../config/request.ts";
import type { Stream } from "../config/settings.ts";
import { isWholeNumber, PARENT_PREFIX, type TemplateValue, type TemplateValues } from "../config/template.ts";
import { coverList } from "../cover/schedule.ts";
import { streamError } from "../errors.ts";
import { HttpStatusError } from "../http/errors.ts";
import { isUnwelcome, OK } from "../pages/fetch.ts";
import { SkipParent } from "../pages/page.ts";
import type { Connection, Source } from "../pages/source.ts";
import { hashRow, hashText } from "../records/hash.ts";
import type { Row } from "../records/types.ts";
import { jsonToText } from "../records/values.ts";
import { keyLocations, PARENT_ID } from "./columns.ts";
import { interleave } from "./interleave.ts";
import { SharedListing } from "./listing.ts";
import { aheadMsOf, openBeyond, openSource } from "./open-source.ts";
import { isMarkedDeleted } from "./records.ts";
import { wantedRows } from "./seen.ts";

const NOT_FOUND = new Set([404, 410]);

export interface Partition {
  /** Names it in state. Empty for a stream without a parent. */
  id: string;
  values: TemplateValues;
  /** `_parent_id`, as JSON. */
  parentId?: string;
  /** Changes whenever the parent's row does. */
  version?: string;
}

export interface ListOptions {
  /** Only the first few parents are wanted. */
  isSample?: boolean;
  /** A parent that is missing from the list will be taken for deleted, so the list must be proven. */
  isProven?: boolean;
  /** Some parents may be missing from the list, since a rule skipped an ancestor, or the list kept changing or may be capped. */
  onIncomplete?: () => void;
}

/** What children need of a parent's row: the JSON at some locations. A gap stands for parents that may be missing. */
type ParentRow =
  { json: Record<string, string | undefined>; names: readonly string[]; version?: string; under: Partition } | "gap";

const listings = new WeakMap<Connection["client"], Map<string, SharedListing<ParentRow>>>();

export function isMissingParent(error: unknown): boolean {
  return error instanceof HttpStatusError && NOT_FOUND.has(error.status);
}

/** The locations in a parent's row that a child puts into its request, that identify it, and that its columns copy. */
function fieldsOf(child: Stream): { sent: string[]; id: string[]; copied: string[] } {
  const { stream: parent, lists } = child.parent!;
  const isOwn = (field: string): boolean => !lists.some(({ name }) => name === field);
  const names = templatesOf(child).filter((name) => name.startsWith(PARENT_PREFIX));
  const sent = [...new Set(names.map((name) => name.slice(PARENT_PREFIX.length)))].filter(isOwn);
  const key = parent!.primaryKey.length > 0 ? keyLocations(parent!) : sent.filter((field) => field !== PARENT_ID);
  // A parent that can be reached only through its own parent is unique only there.
  const isScoped = parent!.parent && [...sent, ...parent!.primaryKey].includes(PARENT_ID);
  return {
    sent,
    id: isScoped ? [PARENT_ID, ...key] : key,
    copied: (createColumnStage(child, [])?.parentFields ?? []).filter(isOwn),
  };
}

async function* rowsUnder(
  source: Source,
  under: Partition,
  options: ListOptions,
  signal: AbortSignal,
): AsyncGenerator<ParentRow[]> {
  const { identity, stream, scale, connection } = source;
  const versionOf = stream.ignoredChanges.length > 0 ? identity.version : hashRow;
  // The children of a parent that has just changed may show late, so it counts as changed until `lookback` has passed.
  const isRecent = (row: Row): boolean =>
    scale?.settings.type === "timestamp" &&
    Math.abs(Number(identity.cursor(row)) - source.clock.startedMs) < scale.settings.lookbackMs;
  // A parent that slips by is read by the next sync, so a list costs a proof only if it shows a sign of a write.
  const plan = {
    floor: scale?.start,
    isSample: options.isSample,
    hasNews: () => true,
    owesProof: options.isProven ? () => true : undefined,
  };
  const parentOf = (row: Row): ParentRow => {
    const json = Object.fromEntries(identity.locations.map((location, slot) => [location, row.json(slot)]));
    if (under.parentId !== undefined) json[PARENT_ID] = under.parentId;
    const version = isRecent(row) ? undefined : (versionOf(row) % 36 ** 6).toString(36);
    return { json, names: row.shape.names, version, under };
  };
  // A feed of changes can list a row and then its deletion, so only its end shows which parents exist.
  const isFeed = stream.incremental.type === "token" && stream.deletes.type === "marker" && !options.isSample;
  const latest = new Map<string | undefined, ParentRow>();
  try {
    for await (const event of coverList({ source, parent: under.values, signal, isUrgent: true }, plan)) {
      if (event.kind === "end" && (event.mayBeCapped || (options.isProven && !event.isProven))) yield ["gap"];
      if (event.kind !== "rows") continue;
      const rows = wantedRows(source, event);
      if (!isFeed) yield rows.filter((row) => !isMarkedDeleted(source, row)).map(parentOf);
      for (const row of isFeed ? rows : []) {
        if (isMarkedDeleted(source, row)) latest.delete(identity.key(row));
        else latest.set(identity.key(row), parentOf(row));
      }
    }
    yield [...latest.values()];
  } catch (error) {
    if (under.parentId === undefined) throw error;
    if (error instanceof SkipParent) yield ["gap"];
    else if (!isMissingParent(error) || (await firstListed(connection, stream, [under], signal))) throw error;
  }
}

/** A parent that is dated ahead of the clock lies past `{{cursor_end}}`, but its children are not deleted. */
async function* rowsAhead(source: Source, under: Partition, signal: AbortSignal): AsyncGenerator<ParentRow[]> {
  const aheadMs = aheadMsOf(source);
  if (aheadMs === undefined || source.scale!.end !== undefined) return;
  try {
    yield* rowsUnder(await openBeyond(source, source.clock.endMs, aheadMs), under, { isSample: true }, signal);
  } catch (error) {
    // GraphQL refuses with an error in a 200.
    if (!isUnwelcome(error) && !(error instanceof HttpStatusError && error.status === OK)) throw error;
  }
}

async function* listRows(
  connection: Connection,
  parent: Stream,
  options: ListOptions,
  signal: AbortSignal,
): AsyncGenerator<ParentRow[]> {
  const children = connection.settings.streams.filter((stream) => stream.parent?.stream?.name === parent.name);
  const source = await openSource(
    connection,
    parent,
    children.flatMap((child) => Object.values(fieldsOf(child)).flat()),
  );
  let hasGap = false;
  const grandparents = (inner: AbortSignal): AsyncGenerator<Partition> =>
    listPartitions(connection, parent, inner, { ...options, onIncomplete: () => (hasGap = true) });
  async function* read(under: Partition, inner: AbortSignal): AsyncGenerator<ParentRow[]> {
    yield* rowsUnder(source, under, options, inner);
    if (options.isProven) yield* rowsAhead(source, under, inner);
  }
  yield* interleave(grandparents, read, parent.parent ? connection.settings.limits.concurrency : 1, signal);
  if (hasGap) yield ["gap"];
}

async function* parentRows(
  connection: Connection,
  child: Stream,
  options: ListOptions,
  signal: AbortSignal,
): AsyncGenerator<ParentRow> {
  const parent = child.parent!.stream!;
  const list = (inner: AbortSignal): AsyncGenerator<ParentRow[]> => listRows(connection, parent, options, inner);
  if (options.isSample) {
    for await (const rows of list(signal)) yield* rows;
    return;
  }
  const shared = listings.get(connection.client) ?? new Map<string, SharedListing<ParentRow>>();
  listings.set(connection.client, shared);
  if (options.isProven || !shared.get(parent.name)?.mayServe(child.name))
    shared.set(parent.name, new SharedListing(list));
  yield* shared.get(parent.name)!.read(child.name, signal);
}

/** A key of several parts becomes one string, `a/b`. */
function joinedId(parts: string[]): string {
  if (parts.length === 1) return parts[0]!;
  return JSON.stringify(parts.map((json) => (jsonToText(json) ?? "").replace(/[%/]/g, encodeURIComponent)).join("/"));
}

interface Combination {
  idParts: string[];
  /** Those that go into the request, and so name the partition. */
  values: Record<string, TemplateValue>;
  copies?: Record<string, TemplateValue>;
  version?: string;
}

async function* fromRows(
  connection: Connection,
  child: Stream,
  options: ListOptions,
  signal: AbortSignal,
): AsyncGenerator<Combination> {
  const { stream: parent, onlyChanged } = child.parent!;
  const { sent, id, copied } = fieldsOf(child);
  const warned = new Set<string>();
  /** The request that each `_parent_id` stands for, and the grandparent that it came from. */
  const listed = new Map<string, { request: string; under: string }>();
  for await (const row of parentRows(connection, child, options, signal)) {
    if (row === "gap") {
      options.onIncomplete?.();
      continue;
    }
    const { json, under } = row;
    const absent = sent.find((field) => json[field] === undefined);
    if (absent !== undefined) {
      const problem = `a row of "${parent!.name}" has no "${absent}" for {{parent.${absent}}}.`;
      throw streamError("config_error", child.name, `${problem} It has: ${row.names.slice(0, 20).join(", ")}.`);
    }
    const unset = sent.find((field) => json[field] === "null");
    if (unset !== undefined && warned.size < warned.add(unset).size)
      connection.reporter.log(
        "WARN",
        `Stream "${parent!.name}": rows whose "${unset}" is null have no children in "${child.name}".`,
      );
    if (unset !== undefined) continue;
    const valueOf = (field: string): TemplateValue => ({
      text: jsonToText(json[field]) ?? "",
      unquoted: !json[field]?.startsWith('"'),
      keepsSlashes: field === PARENT_ID ? under.values[`${PARENT_PREFIX}id`]?.keepsSlashes : undefined,
    });
    const values = Object.fromEntries(sent.map((field) => [PARENT_PREFIX + field, valueOf(field)]));
    const copies = Object.fromEntries(
      copied.map((field) => [PARENT_PREFIX + field, { ...valueOf(field), json: json[field] ?? "null" }]),
    );
    const idParts = id.map((field) => json[field] ?? "null");
    const [earlier, request] = [listed.get(joinedId(idParts)), JSON.stringify(values)];
    listed.set(joinedId(idParts), { request, under: under.id });
    if (earlier?.request === request) continue;
    if (earlier && earlier.under !== under.id) {
      const problem = `rows of "${parent!.name}" under different parents share the key ${joinedId(idParts)}, so their children could not be told apart.`;
      throw streamError("config_error", child.name, `${problem} Add "${PARENT_ID}" to its "primary_key".`);
    }
    yield { idParts, values, copies, version: onlyChanged ? row.version : undefined };
  }
}

function* withLists(
  base: Combination,
  [list, ...rest]: NonNullable<Stream["parent"]>["lists"],
): Generator<Combination> {
  if (!list) return yield base;
  for (const text of list.values) {
    const values = {
      ...base.values,
      [PARENT_PREFIX + list.name]: { text, keepsSlashes: true, unquoted: isWholeNumber(text) },
    };
    yield* withLists({ ...base, idParts: [...base.idParts, JSON.stringify(text)], values }, rest);
  }
}

export async function* listPartitions(
  connection: Connection,
  stream: Stream,
  signal: AbortSignal,
  options: ListOptions = {},
): AsyncGenerator<Partition> {
  const { parent } = stream;
  if (!parent) return yield { id: "", values: {} };
  for await (const base of parent.stream
    ? fromRows(connection, stream, options, signal)
    : [{ idParts: [], values: {} }]) {
    for (const { idParts, values, copies, version } of withLists(base, parent.lists)) {
      const parentId = joinedId(idParts);
      yield {
        id: hashText(JSON.stringify([parentId, values])).toString(36),
        values: { ...values, ...copies },
        parentId,
        version,
      };
    }
  }
}

/** The first of some partitions whose parent still exists. A 404 for any other only means that it was just deleted. */
export async function firstListed(
  connection: Connection,
  stream: Stream,
  wanted: readonly Partition[],
  signal: AbortSignal,
): Promise<Partition | undefined> {
  const byId = new Map(wanted.map((partition) => [partition.id, partition]));
  for await (const { id } of listPartitions(connection, stream, signal)) if (byId.has(id)) return byId.get(id);
  return undefined;
}
