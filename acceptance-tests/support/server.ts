import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

export interface SeenRequest {
  method: string;
  url: URL;
  query: Record<string, string>;
  headers: IncomingHttpHeaders;
  body: string;
}

/** `json` is serialised; `body` is sent as it is. */
export interface Reply {
  status?: number;
  headers?: Record<string, string>;
  json?: unknown;
  body?: string | Buffer;
}

/** Returns a reply, or nothing after taking over the raw response. */
export type Handler = (request: SeenRequest, raw: ServerResponse) => Reply | void | Promise<Reply | void>;

export interface TestServer {
  url: string;
  requests: SeenRequest[];
  close(): void;
}

export async function startServer(handler: Handler): Promise<TestServer> {
  const requests: SeenRequest[] = [];
  const server = createServer(async (incoming, raw) => {
    const url = new URL(incoming.url!, `http://${incoming.headers.host}`);
    const body = await text(incoming).catch(() => "");
    const request = {
      method: incoming.method!,
      url,
      query: Object.fromEntries(url.searchParams),
      headers: incoming.headers,
      body,
    };
    requests.push(request);
    const reply = await handler(request, raw);
    if (!reply) return;
    raw.writeHead(reply.status ?? 200, { "content-type": "application/json", ...reply.headers });
    raw.end(reply.body ?? JSON.stringify(reply.json));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}

/** A loopback server that lasts for the current test. */
export async function serve(handler: Handler): Promise<TestServer> {
  const server = await startServer(handler);
  onTestFinished(() => server.close());
  return server;
}
