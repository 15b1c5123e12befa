import type { Settings, Stream } from "../config/settings.ts";
import type { ApiClient } from "../http/types.ts";
import type { OutputRecord } from "../records/types.ts";
import type { Reporter } from "../reporter.ts";

/** Opaque outside the engine, and stored as JSON. It is the same text whenever nothing changed. */
export type SavedState = { version: number } & Record<string, unknown>;

/**
 * A later record replaces an earlier one of the same key. A checkpoint vouches for every record before it, and a
 * read that succeeds ends with one.
 */
export type ReadEvent =
  /** `total` is the number of rows that this read expects to walk, if the server shows it. */
  | { kind: "records"; records: readonly OutputRecord[]; total?: number }
  /** The last checkpoint of a child stream names the parents that it covers. */
  | { kind: "checkpoint"; state: SavedState; parentIds?: ReadonlySet<string> }
  /**
   * The saved state was of no use, so every row follows again, or every row of one parent. If it is because a sync
   * token has died, a stored row that does not follow was deleted in the gap.
   */
  | { kind: "reread"; parentId?: string };

export interface ReadContext {
  settings: Settings;
  client: ApiClient;
  reporter: Reporter;
  /** Once aborted, a read yields its last good checkpoint, if it has a new one, and throws the signal's reason. */
  signal: AbortSignal;
}

export interface ReadRequest {
  stream: Stream;
  /** What an earlier checkpoint held; `undefined`, `null` and `{}` all mean none. */
  state: unknown;
  /** The most keys that `snapshot` and `reconcile` may hold. */
  keyLimit: number;
  /** Whether a state that holds every key may come more than once: each time that their number has doubled. */
  checkpointsKeys?: boolean;
  /** A feed that is read from its start delivers the rows that are known too, since any other is taken for deleted. */
  findsStrays?: boolean;
  /** Deliver every live row and remember nothing: `state` is ignored. */
  fullRefresh?: boolean;
  /** 10,000 by default. */
  checkpointEveryRows?: number;
  /** The most row hashes in a cursor stream's state; 16,000 by default. */
  windowRows?: number;
  /** Delivers every live row whose cursor lies between these, both included. It moves no cursor and deletes nothing. */
  range?: { since?: string; until?: string };
}
