// The config as the engine sees it: validated, with references resolved and defaults filled in.
import type { Config } from "../../../spec/generated/config.ts";

export type StreamConfig = Config["streams"][number];

export type Auth = NonNullable<Config["auth"]>;
export type FieldConfig = NonNullable<StreamConfig["fields"]>[number];
export type Format = NonNullable<StreamConfig["format"]>;
export type RuleAction = NonNullable<StreamConfig["response_rules"]>[number]["action"];
export type Order = "unknown" | "ascending" | "descending";

export interface PinnedField {
  name: string;
  type: NonNullable<FieldConfig["type"]>;
}

/** One entry of `fields`. */
export interface Column {
  /** A location in the row. With `from` or `value`, a top-level name. */
  name: string;
  type?: PinnedField["type"];
  /** As written, with any `parent:` or `outer:`. */
  from?: string;
  /** Text may hold templates. */
  value?: string | number | boolean;
  action: NonNullable<FieldConfig["action"]>;
}

/** Never empty: a condition with no parts is `undefined`. */
export interface Condition {
  status?: number[];
  field?: string;
  exists?: boolean;
  equals?: string;
  contains?: string;
}

export interface IdSettings {
  type: "id";
  field: string;
  /** An integer, in digits. */
  start?: string;
  /** The highest id to read, in digits. */
  end?: string;
  lookback: number;
  rescanMs?: number;
  order: Order;
}

export interface TimestampSettings {
  type: "timestamp";
  field?: string;
  startMs?: number;
  /** The latest time to read, itself included. */
  endMs?: number;
  /** As written, such as `-30d`, if `startMs` moves with the clock. */
  relativeStart?: string;
  relativeEnd?: string;
  windowMs?: number;
  rescanMs?: number;
  lookbackMs: number;
  format: string;
  timezone: string;
  fieldFormat?: string;
  fieldTimezone: string;
  order: Order;
}

interface TokenSettings {
  type: "token";
  from: string;
  start?: string;
}

export type Incremental = { type: "none" } | { type: "snapshot" } | IdSettings | TimestampSettings | TokenSettings;

export type Pagination = {
  in: "query" | "header" | "body";
  sizeParam?: string;
  /** Always set when `sizeParam` is. */
  size?: number;
  more?: string;
  total?: string;
  done?: Condition;
} & (
  | { type: "auto" | "none" }
  // There is no `param` if only `{{page}}` carries the position.
  | { type: "page" | "offset"; param?: string; first: number }
  | { type: "token"; from: string; param?: string; firstToken?: string }
  | { type: "link"; from?: string }
);

export interface ReconcileSettings {
  type: "reconcile";
  everyMs: number;
  withinMs?: number;
  allowMassDelete: boolean;
}

export type Deletes = { type: "none" } | { type: "marker"; when: Condition } | ReconcileSettings;

/** The stream is read for each combination of a row of `stream` and a value of each list. One of them is set. */
export interface Parent {
  stream?: Stream;
  onlyChanged: boolean;
  /** A list's value is `{{parent.NAME}}`. A lone `values` is the list named `id`. */
  lists: { name: string; values: string[] }[];
}

export interface Stream {
  name: string;
  /** `base_url` joined with `path`, templates still in place. */
  url: string;
  /** The template that opens `path`, such as `parent.url`. Its value may be a URL, which replaces `base_url`. */
  linkTemplate?: string;
  method: "GET" | "POST";
  /** JSON text, templates still in place. For a form, an object of its fields. */
  body?: string;
  bodyFormat: "json" | "form";
  format: Format;
  /** Overrides what the server declares. */
  charset?: string;
  /** For rows that come as lists: their columns' names, or the location of those in a response. */
  columnNames?: string[];
  columnNamesFrom?: string;
  /** The config's headers, then the stream's, by lower-case name, templates still in place. */
  headers: Record<string, string>;
  /** Absent for the root. */
  records?: string;
  primaryKey: string[];
  /** The delivered columns whose type is pinned. */
  fields: PinnedField[];
  columns: Column[];
  /** The locations whose action is `ignore_changes`. */
  ignoredChanges: string[];
  /** Set if a column is hashed. */
  hashKey?: string;
  where?: Condition;
  incremental: Incremental;
  pagination: Pagination;
  deletes: Deletes;
  parent?: Parent;
  rules: { when: Condition; action: RuleAction }[];
  maxResults?: number;
  /** The values that are kept secret, and yet may choose the rows. */
  viewpoint?: string;
  conditionalRequests: boolean;
}

export interface Limits {
  concurrency: number;
  /** The config names no `concurrency`, so the pacer finds its own level below that cap. */
  adapts: boolean;
  requestsPerSecond?: number;
  timeoutMs: number;
  /** Absent for the default, which allows more retries after a wait that the server names. */
  maxRetries?: number;
  maxWaitMs: number;
}

export interface Settings {
  baseUrl: string;
  auth: Auth;
  secretHeader?: { name: string; value: string };
  /** PEM text. A certificate and its key come together. */
  tls?: { certificate?: string; key?: string; authority?: string };
  /** For `quotable`: the names of the fields that any stream drops or hashes. */
  hiddenNames: string[];
  limits: Limits;
  streams: Stream[];
}
