import { parametersOf, type Parameter } from "./query.ts";

const MASK = "****";
/** Anything shorter occurs by chance in every message. */
const SHORTEST_SECRET = 3;
/** A shorter secret is masked only where it stands as a word of its own. */
const SHORTEST_INSIDE_WORDS = 6;
const WORD_START = String.raw`(?:(?<![A-Za-z0-9])|(?<=%[0-9A-Fa-f]{2}|\\[nrt]))`;
const WORD_END = "(?![A-Za-z0-9])";

const NAMED_ESCAPES: Record<string, string> = {
  " ": String.raw`\+`,
  "\n": String.raw`\\n`,
  "\r": String.raw`\\r`,
  "\t": String.raw`\\t`,
  "&": "&amp;",
  "<": "&lt;",
  ">": "&gt;",
  '"': "&quot;",
};

const CREDENTIAL_PARAMETER =
  /^((x[-_])?(api|app|access|auth|private|secret|subscription|client|consumer|hapi|wsk?)[-_]?(key|token|secret)|key|token|secret|password|passwd|appid|auth|sig|signature)$/i;
const CREDENTIAL_HEADER = /authorization|cookie|token|secret|password|signature|(?<!idempotency-)key$|(^|-)auth$/i;

/** `key=name` is more likely a sort order than a credential, and `token={{cursor}}` is a position. */
export function isCredentialParameter({ name, value }: Parameter): boolean {
  return (
    CREDENTIAL_PARAMETER.test(name) &&
    !value.includes("{{") &&
    !/^(key=[a-z_.]{0,15}|.*=(true|false|.{0,2}))$/.test(`${name}=${value}`)
  );
}

export function isCredentialHeader(name: string): boolean {
  return CREDENTIAL_HEADER.test(name);
}

function hexPattern(code: number, digits: number): string {
  const hex = code.toString(16).padStart(digits, "0");
  return hex.replace(/[a-f]/g, (letter) => `[${letter}${letter.toUpperCase()}]`);
}

/** Encoders disagree on which characters they escape, so each character may take any of its forms. */
function characterPattern(character: string): string {
  if (/[A-Za-z0-9]/.test(character)) return character;
  const units = character.split("").map((unit) => unit.charCodeAt(0));
  const forms = [
    [...Buffer.from(character)].map((byte) => `%(?:25)?${hexPattern(byte, 2)}`).join(""),
    units.map((unit) => String.raw`\\u${hexPattern(unit, 4)}`).join(""),
    NAMED_ESCAPES[character],
    `&#0*${character.codePointAt(0)};|&#x${hexPattern(character.codePointAt(0) ?? 0, 2)};`,
    String.raw`\\?` + character.replace(/[$()*+.?[\\\]^{|}]/, String.raw`\$&`),
  ];
  return `(?:${forms.filter(Boolean).join("|")})`;
}

function secretPattern(secret: string): string {
  const pattern = Array.from(secret, characterPattern).join("");
  return secret.length < SHORTEST_INSIDE_WORDS ? WORD_START + pattern + WORD_END : pattern;
}

/** The values that must never show, in whatever encoding a URL, a header or a server's echo gives them. */
export class Secrets {
  readonly #values = new Set<string>();
  #pattern: RegExp | undefined;

  add(value: string): void {
    // Servers echo the token of "token abc" without its scheme.
    const bare = /^[A-Za-z][\w-]* +(?:token=)?"?([^\s"]+)"?$/.exec(value)?.[1];
    for (const secret of [value.trim(), bare ?? ""]) {
      if (secret.length < SHORTEST_SECRET) continue;
      this.#values.add(secret).add(Buffer.from(secret).toString("base64").replace(/=+$/, ""));
      this.#pattern = undefined;
    }
  }

  mask(text: string): string {
    if (this.#values.size === 0) return text;
    this.#pattern ??= new RegExp(
      [...this.#values]
        .sort((a, b) => b.length - a.length)
        .map(secretPattern)
        .join("|"),
      "g",
    );
    return text.replace(this.#pattern, MASK);
  }

  occurIn(text: string): boolean {
    return this.mask(text) !== text;
  }
}

export function addUrlSecrets(url: string, secrets: Secrets): void {
  for (const { value } of parametersOf(url).filter(isCredentialParameter)) secrets.add(value);
}
