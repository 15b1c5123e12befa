import { createScanner } from "jsonc-parser";
import { element } from "./dom.ts";

const MAX_COLOURED_LENGTH = 50_000;

function tokenClass(token: string, next: string | undefined): string | undefined {
  if (token.startsWith('"')) return next === ":" ? "key" : "string";
  if (/^[-\d]/.test(token)) return "number";
  return /^[tfn]/.test(token) ? "boolean" : undefined;
}

/** Colours JSON text without parsing it, so that every digit stays as it is. */
export function jsonView(json: string): HTMLElement {
  const view = element("pre", { class: "json" });
  const scanner = createScanner(json);
  while (scanner.getPosition() < Math.min(json.length, MAX_COLOURED_LENGTH)) {
    scanner.scan();
    const token = json.slice(scanner.getTokenOffset(), scanner.getPosition());
    const name = tokenClass(token, json[scanner.getPosition()]);
    view.append(name ? element("span", { class: name }, token) : token);
  }
  view.append(json.slice(scanner.getPosition()));
  return view;
}
