import type { Options } from "yargs";

export const targetOption = {
  type: "string",
  default: "highwater.duckdb",
  requiresArg: true,
  describe: "NAME.duckdb, NAME.sqlite, parquet:FOLDER or delta:FOLDER",
} as const satisfies Options;
