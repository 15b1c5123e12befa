import type { ReadContext } from "../engine/events.ts";
import type { Failure, Output } from "./output.ts";
import type { ProtocolReporter } from "./reporter.ts";

/** What a protocol command works with once the config is loaded. */
export interface Session {
  context: ReadContext;
  output: Output;
  reporter: ProtocolReporter;
  /** Words an error for the user, naming the stream. */
  describe(error: unknown, stream: string): Failure;
}
