#!/usr/bin/env node
import yargs from "yargs";
import { hideBin } from "yargs/helpers";

await yargs(hideBin(process.argv)).scriptName("highwater").demandCommand(1).strict().parseAsync();
