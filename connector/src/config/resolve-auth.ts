import { unescape } from "node:querystring";
import type { Config } from "../../../spec/generated/config.ts";
import { checkHeaderName, checkHeaderValue } from "./headers.ts";
import { under, type Complain } from "./problems.ts";
import { addUrlSecrets, type Secrets } from "./secrets.ts";
import type { Auth, Settings } from "./settings.ts";
import { resolveUrl } from "./urls.ts";

function checkedAuth(auth: Auth, secrets: Secrets, complain: Complain): Auth {
  switch (auth.type) {
    case "none":
      return auth;
    case "bearer": {
      const token = auth.token.replace(/^bearer +/i, "");
      checkHeaderValue(token, under(complain, "token"));
      return { ...auth, token };
    }
    case "basic":
      if (auth.username.includes(":") && auth.password) {
        complain(["username"], "cannot hold a colon, which would be read as the start of the password.");
      }
      secrets.add(`${auth.username}:${auth.password ?? ""}`);
      return auth;
    case "api_key": {
      const key = { ...auth, in: auth.in ?? "header" };
      if (key.in === "header") {
        checkHeaderName(key.name, under(complain, "name"));
        checkHeaderValue(key.value, under(complain, "value"));
      }
      return key;
    }
    case "oauth2": {
      const url = resolveUrl(auth.token_url, under(complain, "token_url"));
      if (url.username || url.password) {
        complain(["token_url"], "cannot hold credentials. Put them in client_id and client_secret.");
      }
      checkHeaderValue(auth.access_token ?? "", under(complain, "access_token"));
      addUrlSecrets(url.href, secrets);
      return { ...auth, token_url: url.href };
    }
  }
}

/** A user name and password in `base` become basic authentication. */
export function resolveAuth(config: Config, base: URL, secrets: Secrets, complain: Complain): Auth {
  const auth = config.auth ?? { type: "none" };
  if (!base.username && !base.password) return checkedAuth(auth, secrets, under(complain, "auth"));
  const username = unescape(base.username);
  const password = unescape(base.password) || undefined;
  secrets.add(password ?? username);
  if (auth.type !== "none") complain(["base_url"], 'holds credentials, and so does "auth". Remove one of the two.');
  return checkedAuth({ type: "basic", username, password }, secrets, (_, text) => complain(["base_url"], text));
}

export function resolveSecretHeader(config: Config, auth: Auth, complain: Complain): Settings["secretHeader"] {
  const name = config.secret_header?.name;
  const value = config.secret_header?.value;
  if (name === undefined && value === undefined) return undefined;
  if (name === undefined || value === undefined) {
    complain([name === undefined ? "name" : "value"], "is missing or empty. A secret header needs a name and a value.");
    return undefined;
  }
  checkHeaderName(name, under(complain, "name"));
  checkHeaderValue(value, under(complain, "value"));
  const taken = auth.type === "api_key" ? auth.in === "header" && auth.name : auth.type !== "none" && "authorization";
  if (taken && taken.toLowerCase() === name.toLowerCase()) complain(["name"], 'is the header that "auth" sends.');
  return { name, value };
}
