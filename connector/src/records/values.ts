const LONGEST_SHORT_TEXT = 12;

/** The text of a span. Short ASCII spans are decoded here, since a native call costs more than the loop. */
export function textAt(body: Buffer, start: number, end: number): string {
  if (end - start > LONGEST_SHORT_TEXT) return body.toString(undefined, start, end);
  let text = "";
  for (let at = start; at < end; at++) {
    const byte = body[at]!;
    if (byte > 0x7f) return body.toString(undefined, start, end);
    text += String.fromCharCode(byte);
  }
  return text;
}

export function decodeString(json: string): string {
  return json.includes("\\") ? (JSON.parse(json) as string) : json.slice(1, -1);
}

/** A string decoded, any other value as its JSON text, and `undefined` for one that is missing or null. */
export function jsonToText(json: string | undefined): string | undefined {
  if (json === undefined || json === "null") return undefined;
  return json.startsWith('"') ? decodeString(json) : json;
}
