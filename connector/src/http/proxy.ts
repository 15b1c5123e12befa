import { unescape } from "node:querystring";
import type { AxiosProxyConfig } from "axios";
import { getProxyForUrl } from "axios/unsafe/helpers/proxyFromEnv.js";
import shouldBypassProxy from "axios/unsafe/helpers/shouldBypassProxy.js";
import { webUrl } from "../config/urls.ts";
import { Refusal } from "./errors.ts";

/** The proxy that the environment names. Left to itself, axios would send its password still percent-encoded. */
export function proxyFor(origin: string): AxiosProxyConfig | false {
  const named = getProxyForUrl(origin);
  if (named === "" || shouldBypassProxy(origin)) return false;
  // axios puts the target's scheme before a bare host:port, by which curl and others mean plain HTTP.
  const isAsWritten = Object.values(process.env).includes(named);
  const url = webUrl(isAsWritten ? named : named.replace(/^https/, "http"));
  if (!url) throw new Refusal("HTTP_PROXY, HTTPS_PROXY or ALL_PROXY is not an http:// or https:// URL");
  return {
    protocol: url.protocol,
    host: url.hostname.replace(/^\[|\]$/g, ""),
    port: Number(url.port || (url.protocol === "https:" ? 443 : 80)),
    auth: url.username ? { username: unescape(url.username), password: unescape(url.password) } : undefined,
  };
}
