import { parseTree, type Node } from "jsonc-parser";
import type { Schema } from "../../../spec/fields.ts";

interface AirbyteExport {
  json: string;
  /** The paths of the values that the user must fill in. */
  blanks: string[];
}

function propertiesOf(schema: Schema | undefined, members: [string, Node][]): Record<string, Schema> {
  const type: unknown = members.find(([name]) => name === "type")?.[1].value;
  const branch = schema?.oneOf?.find(({ properties }) => properties?.type?.const === type);
  return (branch ?? schema)?.properties ?? {};
}

/** Makes a valid config file fit Airbyte's spec: strict JSON, text where the form wants text, and no secret. */
export function exportForAirbyte(text: string, airbyteSchema: Schema): AirbyteExport {
  const blanks: string[] = [];

  function convert(node: Node, schema: Schema | undefined, path: string[]): unknown {
    const children = node.children ?? [];
    if (node.type === "array") return children.map((item, at) => convert(item, schema?.items, [...path, String(at)]));
    if (node.type === "object") {
      const members = children.map(({ children: pair }): [string, Node] => [String(pair![0]!.value), pair![1]!]);
      const properties = propertiesOf(schema, members);
      const known = members.filter(([name, value]) => Object.hasOwn(properties, name) && value.type !== "null");
      return Object.fromEntries(
        known.map(([name, value]) => [name, convert(value, properties[name], [...path, name])]),
      );
    }
    if (schema?.type !== "string") return node.value;
    // The digits as written, which the parsed number may have lost.
    const written = node.type === "string" ? String(node.value) : text.slice(node.offset, node.offset + node.length);
    const isReference = written.includes("${HIGHWATER_");
    if (!isReference && !(schema.airbyte_secret && written !== "")) return written;
    blanks.push(path.join("."));
    return isReference ? written : `\${HIGHWATER_${path.join("_").toUpperCase()}}`;
  }

  const config = convert(parseTree(text, [], { allowTrailingComma: true })!, airbyteSchema, []);
  return { json: `${JSON.stringify(config, null, 2)}\n`, blanks };
}
