import { findNodeAtLocation, parseTree, type JSONPath, type Node } from "jsonc-parser";

interface OutlinedStream {
  name: string;
  /** Where the stream's object starts in the text. */
  offset: number;
  /** The type of its `incremental` setting. */
  incremental: string;
}

/** What the editor needs of a config. It is read leniently, since the text may be half typed. */
interface Outline {
  streams: OutlinedStream[];
  /** Every origin that the config can send a secret to. */
  origins: string[];
  /** As written: usually a reference. */
  refreshToken?: string;
}

function textAt(node: Node | undefined, ...path: JSONPath): string | undefined {
  const value: unknown = node && findNodeAtLocation(node, path)?.value;
  return typeof value === "string" ? value : undefined;
}

/** A URL that is itself a reference has no origin yet, so it stands for its own. */
function originOf(url: string): string {
  return URL.canParse(url) ? new URL(url).origin : url;
}

export function outline(text: string): Outline {
  const root = parseTree(text, [], { allowTrailingComma: true });
  const streams = (root && findNodeAtLocation(root, ["streams"])?.children) ?? [];
  const urls = [textAt(root, "base_url"), textAt(root, "auth", "token_url")];
  return {
    streams: streams.flatMap((node) => {
      const name = textAt(node, "name");
      return name ? [{ name, offset: node.offset, incremental: textAt(node, "incremental", "type") ?? "none" }] : [];
    }),
    origins: [...new Set(urls.flatMap((url) => (url ? [originOf(url)] : [])))],
    refreshToken: textAt(root, "auth", "refresh_token"),
  };
}
