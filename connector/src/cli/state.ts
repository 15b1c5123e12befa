import type { CommandModule } from "yargs";
import { targetOption } from "./target-option.ts";

export const state: CommandModule<object, { from: string }> = {
  command: "state",
  describe: "Show the cursor and row count of each stream that sync loaded",
  builder: (yargs) =>
    yargs.option("from", targetOption).example("$0 state --from parquet:data", "Show a folder's streams"),
  async handler({ from }) {
    const [{ streamStates }, { parseLocation }, { textTable }] = await Promise.all([
      import("../load/query.ts"),
      import("../load/targets/open.ts"),
      import("./text-table.ts"),
    ]);
    const states = await streamStates(parseLocation(from));
    const columns = [{ title: "stream" }, { title: "table" }, { title: "rows", alignRight: true }, { title: "cursor" }];
    const rows = states.map(({ stream, table, rows: count, cursor }) => [stream, table, String(count), cursor ?? "-"]);
    process.stdout.write(textTable(columns, rows));
  },
};
