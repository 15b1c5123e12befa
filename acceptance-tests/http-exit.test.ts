import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { createServer, type AddressInfo } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { read } from "./support/highwater.ts";
import { serve, type Reply } from "./support/server.ts";

const streams = [{ name: "rows", path: "/rows" }];

test.each<[string, Reply | undefined]>([
  ["a request", undefined],
  ["a backoff", { status: 503, headers: { "retry-after": "800" } }],
  ["a rate limit", { status: 429, headers: { "retry-after": "800" } }],
])("SIGTERM during %s ends the process with an error", async (_, reply) => {
  let child: ChildProcess;
  const api = await serve(() => (setTimeout(() => child.kill("SIGTERM"), 200), reply));
  const config = { base_url: api.url, streams, limits: { timeout: "1h" } };
  const run = await read(config, undefined, { onSpawn: (started) => (child = started) });
  expect(run.code).toBeGreaterThan(0);
  expect(run.errors[0]).toMatchObject({ failure_type: "transient_error", message: expect.stringContaining("SIGTERM") });
});

test("a proxy that never answers does not keep the process alive", async () => {
  const proxy = createServer((socket) => socket.on("error", () => {}).resume());
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  const api = await serve(() => ({ json: [] }));
  const run = await read(
    { base_url: api.url.replace("http", "https"), streams, limits: { timeout: "300ms", max_retries: 0 } },
    undefined,
    { env: { HTTPS_PROXY: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}` } },
  );
  expect(run.errors[0].message).toContain("timed out");
});
