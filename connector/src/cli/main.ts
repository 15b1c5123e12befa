#!/usr/bin/env node
import yargs from "yargs";
import { hideBin } from "yargs/helpers";
import manifest from "../../../package.json" with { type: "json" };
import { spec } from "./spec.ts";

await yargs(hideBin(process.argv))
  .scriptName("highwater")
  .command(spec)
  .demandCommand(1, "Name a command.")
  .strict()
  .version(manifest.version)
  .parseAsync();
