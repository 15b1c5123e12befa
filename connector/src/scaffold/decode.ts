// Probing knows only JSON, so the other formats are turned into it by the readers that a sync uses.
import type { Format, Stream } from "../config/settings.ts";
import { ConnectorError } from "../errors.ts";
import { utf8Body } from "../formats/bytes-to-text.ts";
import { createPageReader, loadFormat } from "../formats/page-reader.ts";
import { likelyFormat } from "../formats/sniff.ts";
import type { ApiResponse } from "../http/types.ts";
import { InvalidJson } from "../records/syntax.ts";

/** Leaves a response as it is if it cannot be read. */
export type JsonDecoder = (response: ApiResponse) => ApiResponse;

export function formatOfResponse({ body, headers }: ApiResponse): Format {
  const contentType = headers["content-type"] ?? "";
  const likely = /ndjson|jsonl/i.test(contentType) ? "jsonl" : (likelyFormat(body, contentType) ?? "json");
  if (likely !== "html") return likely;
  const remedy = `Give the URL of an API's list. If this is one, try --header "Accept: application/json".`;
  throw new ConnectorError("config_error", `The URL answers with HTML. ${remedy}`);
}

export async function jsonDecoder(stream: Stream): Promise<JsonDecoder> {
  await loadFormat(stream);
  const read = createPageReader(stream, []);
  const decoded = new WeakMap<Buffer, Buffer>();

  function jsonOf(response: ApiResponse): Buffer {
    if (stream.format === "json") return utf8Body(stream, response);
    const scanned = read(response);
    if (stream.format === "xml") return Buffer.from(JSON.stringify(scanned.whole() ?? scanned.envelope()));
    const rows = scanned.rows.map(({ body, start, end }) => body.toString("utf8", start, end));
    return scanned.found === "array" ? Buffer.from(`[${rows.join()}]`) : response.body;
  }

  return (response) => {
    try {
      const body = decoded.get(response.body) ?? jsonOf(response);
      decoded.set(response.body, body);
      return { ...response, body };
    } catch (error) {
      if (error instanceof InvalidJson || error instanceof ConnectorError) return response;
      throw error;
    }
  };
}
