import { HttpStatusError } from "../http/errors.ts";

/** Whether the API refused the credentials. A 403 for a rate limit is no such refusal. */
export function isDenied(error: unknown): boolean {
  return error instanceof HttpStatusError && [401, 403].includes(error.status) && error.failureType === "config_error";
}
