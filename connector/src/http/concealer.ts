import { unescape } from "node:querystring";
import type { Secrets } from "../config/secrets.ts";
import type { Stream } from "../config/settings.ts";

const BLANK = "****";

/** Changes each path segment and parameter value. Its place is the segment's number or the parameter's name. */
function mapParts(url: string, change: (place: string, text: string) => string): string {
  const [, origin = "", path = "", query = ""] = /^(\w+:\/\/[^/?]*)([^?]*)(.*)/s.exec(url) ?? [];
  const segments = path.split("/").map((segment, index) => change(`/${index}`, segment));
  const parameters = query.replace(
    /(?<=[?&])([^&=]*)=([^&]*)/g,
    (_, name: string, value: string) => `${name}=${change(unescape(name), value)}`,
  );
  return origin + segments.join("/") + parameters;
}

/** A delta link is stored, and echoes its stream's URL. This blanks that URL's secret parts, and fills them in again. */
export class Concealer {
  readonly #parts: { stream: string; place: string; text: string }[] = [];

  constructor(streams: readonly Stream[], secrets: Secrets) {
    for (const { name, url } of streams.filter(({ incremental }) => incremental.type === "token")) {
      mapParts(url, (place, text) => {
        if (!text.includes("{{") && secrets.occurIn(text)) this.#parts.push({ stream: name, place, text });
        return text;
      });
    }
  }

  conceal(url: string): string {
    if (this.#parts.length === 0) return url;
    return mapParts(url, (place, text) => {
      const index = this.#parts.findIndex((part) => part.place === place && unescape(part.text) === unescape(text));
      return index < 0 ? text : `${BLANK}${index}`;
    });
  }

  reveal(url: string, stream: string): string {
    if (!url.includes(BLANK)) return url;
    return mapParts(url, (place, text) => {
      if (!text.startsWith(BLANK)) return text;
      // The numbers change when streams are added or moved, so a stream's only part in that place comes first.
      const own = this.#parts.filter((part) => part.stream === stream && part.place === place);
      const part = own.length === 1 ? own[0] : this.#parts[Number(text.slice(BLANK.length))];
      return part?.place === place ? part.text : text;
    });
  }
}
