// What the extension and the results page say to each other. Rows stay in the extension and travel a window at a time.
import type { RequestReport } from "../../../connector/src/reporter.ts";

export type Action = "check" | "discover" | "preview" | "previewChanges" | "read";
export type Outcome = "succeeded" | "failed" | "cancelled";

export interface Notice {
  level: "error" | "warning" | "info";
  text: string;
  cause?: "denied" | "stopped" | "waiting";
}

export interface Column {
  name: string;
  /** The length of a typical value, in characters. */
  width: number;
  numeric: boolean;
}

export interface Cell {
  kind: "string" | "number" | "boolean" | "null" | "nested" | "absent";
  text: string;
}

export interface GridRow {
  /** The row's place in the order of arrival. */
  index: number;
  deleted: boolean;
  cells: Cell[];
}

export interface RowQuery {
  filter: string;
  sort?: { column: string; descending: boolean };
}

export interface SchemaField {
  name: string;
  type: string;
  roles: string[];
  note?: string;
}

export interface StateText {
  cursor?: string;
  json?: string;
}

export interface PastRead {
  startedAt: string;
  durationMs: number;
  records: number;
  outcome: Outcome;
}

/** One stream of one run, or what is remembered of a stream when `action` is absent. */
export interface Results {
  /** Changes with the run and with the stream. */
  id: string;
  action?: Action;
  status: Outcome | "running" | "idle";
  stream: string;
  streams: string[];
  summary: string;
  notices: Notice[];
  records: { count: number; kept: number; columns: Column[] };
  schema: SchemaField[];
  requests: { count: number; latest: RequestReport[]; stops: string[] };
  state: { before?: StateText; after?: StateText; isUnchanged?: boolean; isUnused?: boolean };
  reads: PastRead[];
}

export type ToPage =
  | { type: "results"; results: Results | undefined }
  | { type: "rows"; ticket: number; from: number; matches: number; rows: GridRow[] }
  | { type: "record"; index: number; json: string };

export type FromPage =
  | { type: "ready" }
  | { type: "rows"; ticket: number; query: RowQuery; from: number; count: number }
  | { type: "record"; index: number }
  | { type: "copy"; index: number; column?: string }
  | { type: "stream"; name: string }
  | { type: "run"; action: Action }
  | { type: "setSecret" }
  | { type: "cancel" };
