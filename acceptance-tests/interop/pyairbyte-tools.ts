import { join } from "node:path";
import { pythonEnv } from "./tools.ts";

/** A Python with Airbyte's own client, and the schema of metadata.yaml. */
export async function airbytePython(): Promise<string> {
  const packages = ["airbyte==0.71.3", "airbyte-cdk==7.39.1", "airbyte-connector-models==0.1.12"];
  return join(await pythonEnv("pyairbyte", packages), "python");
}
