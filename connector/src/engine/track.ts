import type { Frontier } from "../cursors/frontier.ts";
import type { Cursor } from "../cursors/scale.ts";
import type { WindowPart } from "../cursors/window.ts";
import type { Partition } from "./partition.ts";

/** One partition's progress in this sync. */
export interface Track extends WindowPart {
  readonly partition: Partition;
  /** Sets its row hashes apart from other parents'. */
  readonly salt: number;
  /** Where the read began. */
  readonly floor?: Cursor;
  readonly frontier?: Frontier;
  /** The token to start from, and the one that a checkpoint may save. */
  token?: string;
  /** The latest token, which counts only once the read is complete. */
  pendingToken?: string;
  /** Whether the rows so far are all that sort before the last of them. */
  isInOrder: boolean;
  isComplete: boolean;
}
