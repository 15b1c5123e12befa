import type { Secrets } from "../config/secrets.ts";
import { ConnectorError, type FailureType } from "../errors.ts";

export interface Failure {
  message: string;
  failureType: FailureType;
}

/** Shows, as escapes, the characters that would steer a terminal. Line feeds and tabs stay. */
export function printable(text: string): string {
  return text.replace(
    /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Anything thrown, as a message that is safe to show. */
export function describeFailure(error: unknown, secrets?: Secrets): Failure {
  const text = error instanceof Error ? error.message : String(error);
  return {
    message: printable(secrets?.mask(text) ?? text),
    failureType: error instanceof ConnectorError ? error.failureType : "system_error",
  };
}
