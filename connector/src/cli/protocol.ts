import { Output } from "../airbyte/output.ts";
import { ProtocolReporter } from "../airbyte/reporter.ts";
import type { Session } from "../airbyte/session.ts";
import { loadConfig } from "../config/load.ts";
import { streamError } from "../errors.ts";
import type { OnTokens } from "../http/types.ts";
import { openContext } from "./context.ts";
import { describeFailure, type Failure } from "./failure.ts";

interface ProtocolCommand {
  config: string;
  verbose?: boolean;
  run(session: Session): Promise<void>;
  /** Reports a failure of the whole command. The default is an error trace. */
  fail?(output: Output, failure: Failure): void;
}

/** Loads the config and runs a command, so that every failure becomes a protocol message. */
export async function runProtocolCommand(command: ProtocolCommand): Promise<void> {
  const output = new Output();
  try {
    const loaded = loadConfig(command.config);
    const { document, secrets } = loaded;
    output.secrets = secrets;
    const reporter = new ProtocolReporter(output, command.verbose ?? false);
    const onTokens: OnTokens = (tokens) => output.config({ ...document, auth: { ...document.auth, ...tokens } });
    const describe = (error: unknown, stream: string): Failure => {
      const failure = describeFailure(error, secrets);
      if (failure.message.includes(`"${stream}"`)) return failure;
      return describeFailure(streamError(failure.failureType, stream, failure.message));
    };
    const context = openContext(loaded, { reporter, onTokens });
    await command.run({ context, output, reporter, describe }).finally(() => context.client.close());
  } catch (error) {
    const failure = describeFailure(error, output.secrets);
    if (command.fail) command.fail(output, failure);
    else output.error(failure);
  }
}
