import { setMaxListeners } from "node:events";
import type { Agent } from "node:http";
import { HttpsProxyAgent } from "https-proxy-agent";

/** `closing` ends the tunnels that the proxy has not yet granted, which are in no pool. */
export function createTunnelAgent(proxy: URL, closing: AbortSignal): Agent {
  setMaxListeners(0, closing);
  return new HttpsProxyAgent<"http://">(proxy, { keepAlive: true, signal: closing });
}
