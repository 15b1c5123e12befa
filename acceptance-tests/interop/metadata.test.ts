import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { airbytePython } from "./pyairbyte-tools.ts";
import { runTool } from "./tools.ts";

const VALIDATE = `
import importlib.resources, json, sys, jsonschema, yaml
schema = importlib.resources.files("airbyte_connector_models") / "metadata/v0/ConnectorMetadataDefinitionV0.json"
metadata = yaml.safe_load(sys.argv[1])
# jsonschema.validate() would first reject the schema itself, for a type in a part that only Airbyte fills in.
jsonschema.Draft7Validator(json.loads(schema.read_text()), format_checker=jsonschema.FormatChecker()).validate(metadata)
print(json.dumps(metadata["data"]))`;

const metadata = readFileSync("metadata.yaml", "utf8");
const validated = async (text: string) => JSON.parse(await runTool(await airbytePython(), ["-c", VALIDATE, text]));

test("metadata.yaml fits Airbyte's schema, and names this package and version", async () => {
  expect(await validated(metadata)).toMatchObject({
    dockerRepository: manifest.name,
    dockerImageTag: manifest.version,
  });
  await expect(validated(`${metadata}  unknownKey: 1\n`)).rejects.toThrow("'unknownKey' was unexpected");
});
