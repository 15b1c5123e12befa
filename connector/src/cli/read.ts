import type { CommandModule } from "yargs";
import { configOption, fileOption, verboseOption } from "./protocol-options.ts";

interface ReadArguments {
  config: string;
  catalog: string | undefined;
  state: string | undefined;
  verbose: boolean | undefined;
}

export const read: CommandModule<object, ReadArguments> = {
  command: "read",
  describe: "Print new and changed rows as Airbyte messages",
  builder: (yargs) =>
    yargs
      .options({
        config: configOption,
        catalog: fileOption("A configured catalog. Without one, every stream is read, with all its fields"),
        state: fileOption("A list of each stream's last STATE, to continue from"),
        verbose: verboseOption,
      })
      .example("$0 read --config highwater.json", "Read everything")
      .example("$0 read --config highwater.json --state state.json", "Read what changed since"),
  async handler({ config, catalog, state, verbose }) {
    const { runProtocolCommand } = await import("./protocol.ts");
    const { readStreams } = await import("../airbyte/read.ts");
    await runProtocolCommand({ config, verbose, run: (session) => readStreams(session, { catalog, state }) });
  },
};
