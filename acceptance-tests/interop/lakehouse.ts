import { join } from "node:path";
import { pythonEnv, runTool } from "./tools.ts";

/** Runs Python that has pyarrow and delta-rs, with `path` set and `show` to hand back a value. */
export async function python(script: string, path: string): Promise<any> {
  const bin = await pythonEnv("lakehouse", ["pyarrow==27.0.0", "deltalake==1.8.0"]);
  const prelude = "import json, sys\npath = sys.argv[1]\nshow = lambda value: print(json.dumps(value, default=str))\n";
  return JSON.parse((await runTool(join(bin, "python"), ["-c", prelude + script, path])) || "null");
}
