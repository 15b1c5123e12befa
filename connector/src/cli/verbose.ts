// What `--verbose` tells programs about waits and failures, so that none has to read it from a message's wording.
import type { Output } from "../airbyte/output.ts";
import { ProtocolReporter } from "../airbyte/reporter.ts";

export type Incident =
  | { kind: "waiting"; stream: string; untilMs: number }
  | { kind: "failure"; stream?: string; message: string; cause?: "denied" | "stopped" };

/** A failure's message must already be masked. */
export function reportIncident(output: Output, incident: Incident): void {
  const message = incident.kind === "failure" ? incident.message : `Stream "${incident.stream}": rate limited.`;
  void output.write(`${JSON.stringify({ type: "LOG", log: { level: "DEBUG", message }, highwater: incident })}\n`);
}

export class VerboseReporter extends ProtocolReporter {
  readonly #output: Output;

  constructor(output: Output) {
    super(output, true);
    this.#output = output;
  }

  override waiting(stream: string, untilMs: number, cause: "rate_limit" | "retry"): void {
    super.waiting(stream, untilMs, cause);
    if (cause === "rate_limit") reportIncident(this.#output, { kind: "waiting", stream, untilMs });
  }
}
