import type { CommandModule } from "yargs";

export const spec: CommandModule = {
  command: "spec",
  describe: "Print the config's schema, as an Airbyte SPEC message",
  builder: (yargs) => yargs.example("$0 spec", "Print the schema"),
  async handler() {
    const { Output } = await import("../airbyte/output.ts");
    const { default: schema } = await import("../../../spec/generated/airbyte.schema.json");
    new Output().spec(schema);
  },
};
