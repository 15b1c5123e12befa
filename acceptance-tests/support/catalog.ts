import { withFiles } from "./highwater.ts";

export async function discover(config: unknown): Promise<any[]> {
  const run = await withFiles(["discover"], { config });
  if (run.code !== 0) throw new Error(`discover failed: ${run.stdout}${run.stderr}`);
  return run.ofType("CATALOG")[0].catalog.streams;
}

interface Choices {
  sync_mode?: string;
  destination_sync_mode?: string;
  deselect?: string[];
}

/** A configured catalog as Airbyte builds it: a deselected field is removed from the schema. */
export function configure(streams: any[], { deselect = [], ...modes }: Choices = {}) {
  return {
    streams: streams.map((stream) => {
      const properties = Object.entries(stream.json_schema.properties).filter(([name]) => !deselect.includes(name));
      return {
        stream: { ...stream, json_schema: { ...stream.json_schema, properties: Object.fromEntries(properties) } },
        sync_mode: stream.supported_sync_modes.at(-1),
        destination_sync_mode: "append",
        ...modes,
      };
    }),
  };
}
