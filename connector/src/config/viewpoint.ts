// Editing a credential keeps a stream's state. But some values that pass for credentials choose which rows are seen.
import { parametersOf } from "./query.ts";
import { isCredentialParameter } from "./secrets.ts";
import type { Auth } from "./settings.ts";

/** Beside another credential, such a parameter may well name a project or a coin. */
const MAY_FILTER = /^(key|token)$/i;
/** With a password of one letter or none, the user name is an API key. */
const SHORTEST_PASSWORD = 2;

/** The account and the filters that a request's credentials may stand for, as one text. */
export function viewpointOf(auth: Auth, url: string): string | undefined {
  const hasAccount = "username" in auth && (auth.password?.length ?? 0) >= SHORTEST_PASSWORD;
  const filters = parametersOf(url).filter((it) => MAY_FILTER.test(it.name) && isCredentialParameter(it));
  const values = [hasAccount && auth.username, ...(auth.type === "none" ? [] : filters.map(({ value }) => value))];
  return values.filter(Boolean).join("\n") || undefined;
}
