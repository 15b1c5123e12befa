import { mkdir, writeFile } from "node:fs/promises";
import { Ajv } from "ajv";
import standaloneCode from "ajv/dist/standalone/index.js";
import { compile, type JSONSchema } from "json-schema-to-typescript";
import { airbyteSchema, fileSchema, typesSchema, validationSchema } from "../spec/config.ts";

const VALIDATOR_TYPES = `import type { ValidateFunction } from "ajv";
import type { Config } from "./config.ts";
export declare const validate: ValidateFunction<Config>;
`;

/** Writes everything that derives from the config schema. The validator is compiled here to keep start-up short. */
export async function generateSpec(): Promise<void> {
  const ajv = new Ajv({ strict: false, allErrors: true, discriminator: true, code: { source: true } });
  ajv.addSchema(validationSchema, "config");
  const files: Record<string, string> = {
    "config.ts": await compile(typesSchema as JSONSchema, "Config", { format: false }),
    "validate.cjs": standaloneCode(ajv, { validate: "config" }),
    "validate.d.cts": VALIDATOR_TYPES,
    "airbyte.schema.json": JSON.stringify(airbyteSchema, null, 2),
    "highwater.schema.json": JSON.stringify(fileSchema, null, 2),
  };
  await mkdir("spec/generated", { recursive: true });
  await Promise.all(Object.entries(files).map(([name, text]) => writeFile(`spec/generated/${name}`, text)));
}
