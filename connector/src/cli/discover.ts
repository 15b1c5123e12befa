import type { CommandModule } from "yargs";
import { configOption } from "./protocol-options.ts";

export const discover: CommandModule<object, { config: string }> = {
  command: "discover",
  describe: "Sample each stream, and print an Airbyte CATALOG",
  builder: (yargs) =>
    yargs
      .option("config", configOption)
      .example("$0 discover --config highwater.json", "List the streams with their fields and types"),
  async handler({ config }) {
    const { runProtocolCommand } = await import("./protocol.ts");
    const { discoverStreams } = await import("../airbyte/discover.ts");
    await runProtocolCommand({ config, run: discoverStreams });
  },
};
