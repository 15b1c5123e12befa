import type { CommandModule } from "yargs";

export const spec: CommandModule = {
  command: "spec",
  describe: "Print the config's schema, as an Airbyte SPEC message",
  builder: (yargs) => yargs.example("$0 spec", "Print the schema"),
  async handler() {
    const { default: connectionSpecification } = await import("../../../spec/generated/airbyte.schema.json");
    console.log(JSON.stringify({ type: "SPEC", spec: { connectionSpecification } }));
  },
};
