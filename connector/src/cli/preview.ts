import type { CommandModule } from "yargs";
import { configOption, fileOption, verboseOption } from "./protocol-options.ts";

interface PreviewArguments {
  config: string;
  stream: string;
  state: string | undefined;
  "max-records": number;
  verbose: boolean | undefined;
}

export const preview: CommandModule<object, PreviewArguments> = {
  command: "preview",
  describe: "Print the first rows that a read of one stream would give, and save nothing",
  builder: (yargs) =>
    yargs
      .options({
        config: configOption,
        stream: { type: "string", demandOption: true, requiresArg: true, describe: "The stream's name" },
        state: fileOption("A state as read takes it, to preview only what changed since"),
        "max-records": { type: "number", default: 100, requiresArg: true, describe: "The most rows to print" },
        verbose: verboseOption,
      })
      .check(({ "max-records": cap }) => (Number.isInteger(cap) && cap > 0) || "--max-records must be 1 or more")
      .example("$0 preview --config highwater.json --stream orders", "Show the first 100 orders"),
  async handler({ config, stream, state, maxRecords, verbose }) {
    const { runProtocolCommand } = await import("./protocol.ts");
    const { previewStream } = await import("../airbyte/preview.ts");
    const request = { name: stream, stateFile: state, maxRecords };
    await runProtocolCommand({ config, verbose, run: (session) => previewStream(session, request) });
  },
};
