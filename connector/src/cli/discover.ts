import type { CommandModule } from "yargs";
import { configOption, verboseOption } from "./protocol-options.ts";

export const discover: CommandModule<object, { config: string; verbose: boolean | undefined }> = {
  command: "discover",
  describe: "Sample each stream, and print an Airbyte CATALOG",
  builder: (yargs) =>
    yargs
      .options({ config: configOption, verbose: verboseOption })
      .example("$0 discover --config highwater.json", "List the streams with their fields and types"),
  async handler({ config, verbose }) {
    const { runProtocolCommand } = await import("./protocol.ts");
    const { discoverStreams } = await import("../airbyte/discover.ts");
    await runProtocolCommand({ config, verbose, run: discoverStreams });
  },
};
