import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { clientOf, failureOf } from "./support/client.ts";
import { serve, type Handler, type Reply } from "./support/server.ts";

const OK: Reply = { json: [{ id: 1 }] };
const ROWS = '[{"id":1}]';
const MEGABYTE = 1024 * 1024;

/** Gives each reply in turn, and the last one for ever. */
function inTurn(...replies: (Reply | Handler)[]): Handler {
  return (request, raw) => {
    const reply = replies.length > 1 ? replies.shift()! : replies[0]!;
    return typeof reply === "function" ? reply(request, raw) : reply;
  };
}

async function setUp(handler: Handler, limits = {}, more = {}) {
  const server = await serve(handler);
  return { server, ...clientOf({ base_url: server.url, limits, ...more }) };
}

describe("requests", () => {
  test("have default headers, which the config overrides", async () => {
    const plain = await setUp(() => OK, {}, { streams: [{ name: "rows", path: "/", body: '{"é":1}' }] });
    await plain.send();
    expect(plain.server.requests[0]).toMatchObject({
      method: "POST",
      body: '{"é":1}',
      headers: {
        "user-agent": expect.stringMatching(/^highwater\//),
        accept: expect.stringContaining("application/json"),
        "content-type": "application/json",
      },
    });
    const headers = ["User-Agent", "Accept", "Content-Type"].map((name) => ({ name, value: "mine" }));
    const custom = await setUp(() => OK, {}, { headers, streams: [{ name: "rows", path: "/", body: "{}" }] });
    await custom.send();
    expect(custom.server.requests[0]!.headers).toMatchObject({
      "user-agent": "mine",
      accept: "mine",
      "content-type": "mine",
    });
  });

  test("share one connection, with no warning however many there are", async () => {
    const ports = new Set();
    const onWarning = vi.fn();
    process.on("warning", onWarning);
    onTestFinished(() => void process.off("warning", onWarning));
    const { send } = await setUp((_, raw) => (ports.add(raw.socket!.remotePort), OK));
    const { signal } = new AbortController();
    for (let count = 0; count < 30; count++) await send({ signal });
    expect(ports.size).toBe(1);
    expect(onWarning).not.toHaveBeenCalled();
  });

  test.each([
    [301, "POST"],
    [302, "POST"],
    [303, "GET"],
    [307, "POST"],
    [308, "POST"],
  ])("follow a %i with a %s", async (status, method) => {
    const streams = [{ name: "rows", path: "/old/rows", body: "{}" }];
    const { server, send } = await setUp(
      inTurn({ status, headers: { location: "../new?a=b%2Cc" } }, OK),
      {},
      { streams },
    );
    expect((await send()).url).toBe(`${server.url}/new?a=b%2Cc`);
    expect(server.requests[1]).toMatchObject({ method, body: method === "GET" ? "" : "{}" });
  });

  test.each([
    ["/rows", /redirects more than 10 times/],
    ["data:application/json,[]", /not an HTTP URL/],
  ])("refuse a redirect to %s", async (location, message) => {
    const { send } = await setUp(() => ({ status: 302, headers: { location } }));
    expect(await failureOf(send())).toMatchObject({
      failureType: "config_error",
      message: expect.stringMatching(message),
    });
  });
});

describe("bodies", () => {
  test.each([
    ["gzip", gzipSync(ROWS)],
    ["deflate", deflateSync(ROWS)],
    ["deflate", deflateRawSync(ROWS)],
    ["br", brotliCompressSync(ROWS)],
    ["GZIP, br", brotliCompressSync(gzipSync(ROWS))],
    ["identity", Buffer.from(ROWS)],
  ])("in %s are decoded", async (encoding, body) => {
    const { send } = await setUp(() => ({ body, headers: { "content-encoding": encoding } }));
    expect(String((await send()).body)).toBe(ROWS);
  });

  test.each([true, false])("arrive whole when large (length known: %s)", async (known) => {
    const body = Buffer.alloc(20 * MEGABYTE + 7, "0123456789a");
    const { send } = await setUp(() => ({ body, headers: known ? { "content-length": String(body.length) } : {} }));
    expect((await send()).body.equals(body)).toBe(true);
  });

  test("of a 304 are empty, whatever its headers say", async () => {
    const headers = { "content-encoding": "gzip", "content-length": "999999999" };
    const { send } = await setUp(() => ({ status: 304, headers, body: "" }));
    expect(await send()).toMatchObject({ status: 304, body: Buffer.alloc(0) });
  });

  test.each<[string, Handler]>([
    ["by their length", (_, raw) => void raw.writeHead(200, { "content-length": 300 * MEGABYTE }).write("[")],
    [
      "once inflated",
      () => ({
        headers: { "content-encoding": "gzip" },
        body: Buffer.concat(Array(2000).fill(gzipSync(Buffer.alloc(MEGABYTE, " ")))),
      }),
    ],
  ])("past 256 MB %s are refused, once", async (_, handler) => {
    const { server, send } = await setUp(handler);
    expect(await failureOf(send())).toMatchObject({
      failureType: "config_error",
      message: expect.stringContaining("256 MB"),
    });
    expect(server.requests).toHaveLength(1);
  });
});

describe("faults", () => {
  test.each<[string, Reply | Handler]>([
    ["a 500", { status: 500 }],
    ["a 408", { status: 408 }],
    ["a 429 with junk for a wait", { status: 429, headers: { "retry-after": "soon 5" } }],
    [
      "a 403 that speaks of a rate limit",
      { status: 403, json: { message: "You have exceeded a secondary rate limit" } },
    ],
    ["a closed connection", (_, raw) => void raw.destroy()],
    ["half a body", (_, raw) => void raw.writeHead(200, { "content-length": 99 }).write("[]", () => raw.destroy())],
    ["half a chunked body", (_, raw) => void raw.write("[]", () => raw.destroy())],
    ["half a gzip stream", { headers: { "content-encoding": "gzip" }, body: gzipSync("[]").subarray(0, -4) }],
    ["silence", () => {}],
    ["silence in the body", (_, raw) => void raw.write("[")],
  ])("%s is retried", async (_, fault) => {
    const { send, waits } = await setUp(inTurn(fault, OK), { timeout: "500ms" });
    expect(String((await send()).body)).toBe(ROWS);
    expect(waits[0]!.ms).toBeLessThan(400);
  });

  test.each([400, 401, 403, 404, 422])("a %i is a config error at once", async (status) => {
    const headers = { "x-ratelimit-remaining": "17", "x-ratelimit-reset": "60" };
    const { server, send } = await setUp(() => ({ status, headers, json: { error: "nope" } }));
    const error = await failureOf(send());
    expect(error).toMatchObject({ failureType: "config_error", status });
    expect(error.message).toMatch(new RegExp(`^Stream "rows": GET .*/rows failed: HTTP ${status} .*nope`));
    expect(server.requests).toHaveLength(1);
  });

  test("end as a transient error that gives the last reason", async () => {
    const { send, attempts } = await setUp(() => OK, { max_retries: 2 });
    const error = await failureOf(send({ judge: () => ({ kind: "retry", reason: "the body is HTML" }) }));
    expect(error).toMatchObject({
      failureType: "transient_error",
      message: expect.stringContaining("3 times: the body is HTML"),
    });
    expect(attempts).toEqual([200, 200, 200]);
  });

  test("a server that is down is named as such", async () => {
    const { server, send } = await setUp(() => OK, { max_retries: 0 });
    server.close();
    expect(await failureOf(send())).toMatchObject({
      failureType: "transient_error",
      message: expect.stringContaining("refused"),
    });
  });

  test("https to a plain server is a config error", async () => {
    const server = await serve(() => OK);
    const { send } = clientOf({ base_url: server.url.replace("http", "https") });
    expect(await failureOf(send())).toMatchObject({
      failureType: "config_error",
      message: expect.stringContaining("HTTPS"),
    });
  });

  test("a slow body is no fault while bytes keep coming", async () => {
    const { send } = await setUp(
      async (_, raw) => {
        for (const character of ROWS) await delay(150, raw.write(character));
        raw.end();
      },
      { timeout: "1s", max_retries: 0 },
    );
    expect(String((await send()).body)).toBe(ROWS);
  });

  test("an endless trickle ends", async () => {
    const { send } = await setUp(
      async (_, raw) => {
        while (!raw.destroyed) await delay(10, raw.write(" "));
      },
      { timeout: "100ms", max_retries: 0 },
    );
    expect((await failureOf(send())).message).toContain("timed out");
  });

  test("a stall of this process is not taken for the server's silence", async () => {
    const { send } = await setUp(
      (_, raw) => {
        raw.end(ROWS);
        setImmediate(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1200));
      },
      { timeout: "1s", max_retries: 0 },
    );
    expect(String((await send()).body)).toBe(ROWS);
  });
});

describe("a wait that the server asks for", () => {
  const skewed = Date.UTC(2020, 0, 1);
  const date = new Date(skewed).toUTCString();
  const later = skewed + 90_000;
  const spent = { date, "x-ratelimit-remaining": "0" };

  test.each<[string, number, Record<string, string>, object?]>([
    ["milliseconds", 429, { "retry-after-ms": "90000" }],
    ["the body", 429, {}, { ok: false, parameters: { retry_after: 90 } }],
    ["decimal seconds", 429, { "retry-after": "89.999" }],
    ["a date on the server's clock", 429, { date, "retry-after": new Date(later).toUTCString() }],
    ["Retry-After on a 503", 503, { "retry-after": "90" }],
    ["Retry-After on a 403", 403, { "retry-after": "90" }],
    ["an epoch", 403, { ...spent, "x-ratelimit-reset": String(later / 1000) }],
    ["an epoch in milliseconds", 429, { ...spent, "x-ratelimit-reset": String(later) }],
    ["an ISO time", 429, { date, "x-ratelimit-reset": "2020-01-01T00:01:30Z" }],
    ["seconds to the reset", 429, { "ratelimit-remaining": "0", "ratelimit-reset": "90" }],
    ["the RateLimit header", 429, { ratelimit: '"default";r=0;t=90' }],
  ])("is read from %s, and refused at once past max_wait", async (...[, status, headers, json]) => {
    const { server, send } = await setUp(() => ({ status, headers, json }), { max_wait: "1m" });
    const error = await failureOf(send());
    expect(error).toMatchObject({ failureType: "transient_error", status });
    expect(error.message).toMatch(/wait of 1.5m.*max_wait/);
    expect(server.requests).toHaveLength(1);
  });

  test("is honoured by every stream, even when a rule asks for the retry", async () => {
    const times: number[] = [];
    const replies = inTurn({ status: 429, headers: { "retry-after": "0.7" } }, OK);
    const { send, waits } = await setUp((...call) => (times.push(performance.now()), replies(...call)), {
      concurrency: 1,
    });
    await Promise.all([
      send({
        judge: (value) => (value.status === 200 ? { kind: "accept", value } : { kind: "retry", reason: "a rule" }),
      }),
      send({ stream: "other" }),
    ]);
    expect(times[1]! - times[0]!).toBeGreaterThanOrEqual(700);
    expect(waits.map(({ cause }) => cause)).toEqual(["rate_limit", "rate_limit"]);
  });

  test("is obeyed more often than other faults are retried", async () => {
    const refusals = Array.from({ length: 7 }, () => ({ status: 503, headers: { "retry-after": "0" } }));
    const { server, send } = await setUp(inTurn(...refusals, OK));
    await send();
    expect(server.requests).toHaveLength(8);
  });

  test("counts against a max_retries that is set", async () => {
    const { server, send } = await setUp(() => ({ status: 429, headers: { "retry-after": "0" } }), { max_retries: 1 });
    expect((await failureOf(send())).failureType).toBe("transient_error");
    expect(server.requests).toHaveLength(2);
  });
});

test("the caller is told before each repeat of a request", async () => {
  const replies: Reply[] = [{ status: 503 }, { body: "[", headers: { "content-encoding": "gzip" } }, OK];
  const { send } = await setUp(() => replies.shift());
  const onRetry = vi.fn();
  await send({ onRetry });
  expect(onRetry.mock.calls).toEqual([[503], [undefined]]);
});

test("a configured If-Modified-Since follows a redirect as it was filled in", async () => {
  const server = await serve(({ url }) =>
    url.pathname === "/rows" ? { status: 307, headers: { location: "/b" } } : OK,
  );
  const streams = [{ name: "rows", path: "/rows", headers: [{ name: "If-Modified-Since", value: "{{now}}" }] }];
  const { client } = clientOf({ base_url: server.url, streams });
  await client.send(
    { method: "GET", url: `${server.url}/rows`, headers: { "if-modified-since": "today" } },
    { stream: "rows", signal: new AbortController().signal, judge: () => ({ kind: "accept", value: null }) },
  );
  expect(server.requests.map(({ headers }) => headers["if-modified-since"])).toEqual(["today", "today"]);
});

describe("pacing", () => {
  function crowd(replyTo: (index: number) => Reply = () => OK) {
    const seen = { inFlight: [] as number[], times: [] as number[] };
    let now = 0;
    const handler: Handler = async () => {
      const index = seen.inFlight.push(++now) - 1;
      seen.times.push(performance.now());
      await delay(30);
      now--;
      return replyTo(index);
    };
    return { seen, handler };
  }

  test("keeps to the concurrency, in order of arrival", async () => {
    const { seen, handler } = crowd();
    const { server, send } = await setUp(handler, { concurrency: 1 });
    await Promise.all([0, 1, 2, 3].map((page) => send({ url: `${server.url}/?page=${page}` })));
    expect(seen.inFlight).toEqual([1, 1, 1, 1]);
    expect(server.requests.map(({ query }) => query.page)).toEqual(["0", "1", "2", "3"]);
  });

  test("keeps to requests_per_second", async () => {
    const { send } = await setUp(() => OK, { requests_per_second: 20 });
    const startedAt = performance.now();
    await Promise.all(Array.from({ length: 11 }, () => send()));
    expect(performance.now() - startedAt).toBeGreaterThanOrEqual(500);
  });

  test("sends fewer at once after a 429, and recovers", async () => {
    const { seen, handler } = crowd((index) => (index < 4 ? { status: 429, headers: { "retry-after": "0.5" } } : OK));
    const { send } = await setUp(handler);
    await Promise.all(Array.from({ length: 60 }, () => send()));
    expect(Math.max(...seen.inFlight.slice(4, 12))).toBeLessThanOrEqual(2);
    expect(Math.max(...seen.inFlight.slice(12))).toBeGreaterThan(2);
  });

  test("waits by default for a quota that resets in an hour", async () => {
    const { send, waits } = await setUp(() => ({ status: 429, headers: { "retry-after": "3600" } }));
    const controller = new AbortController();
    const failure = failureOf(send({ signal: controller.signal }));
    await vi.waitUntil(() => waits.length > 0, 30_000);
    controller.abort("enough");
    expect([await failure, Math.round(waits[0]!.ms / 600_000)]).toEqual(["enough", 6]);
  });

  test("pauses when no requests remain, or fails if that is too long", async () => {
    const quota = (reset: string) => ({ ...OK, headers: { "x-ratelimit-remaining": "0", "x-ratelimit-reset": reset } });
    const { seen, handler } = crowd((index) => quota(index === 0 ? "0.5" : "7200"));
    const { send } = await setUp(handler);
    await send();
    await send();
    expect(seen.times[1]! - seen.times[0]!).toBeGreaterThanOrEqual(500);
    expect((await failureOf(send())).message).toContain("max_wait");
    expect(seen.times).toHaveLength(2);
  });
});

describe("an abort", () => {
  test.each<[string, Handler]>([
    ["before the headers", () => {}],
    ["in the body", (_, raw) => void raw.write("[")],
    ["during a backoff", () => ({ status: 503, headers: { "retry-after": "600" } })],
    ["during a rate limit", () => ({ status: 429, headers: { "retry-after": "600" } })],
  ])("%s ends that request and the queued ones with its reason", async (_, handler) => {
    const { server, send } = await setUp(handler, { concurrency: 1, timeout: "1h" });
    const controller = new AbortController();
    const failures = [1, 2, 3].map(() => failureOf(send({ signal: controller.signal })));
    await vi.waitUntil(() => server.requests.length > 0, 30_000);
    await delay(50);
    const reason = new Error("enough");
    controller.abort(reason);
    for (const error of await Promise.all(failures)) expect(error).toBe(reason);
  });

  test("at any moment frees its place", async () => {
    const { send } = await setUp(() => ({ body: gzipSync(ROWS), headers: { "content-encoding": "gzip" } }), {
      concurrency: 2,
    });
    for (let ticks = 0; ticks < 60; ticks++) {
      const controller = new AbortController();
      const outcome = send({ signal: controller.signal }).catch((error) => expect(error).toBe("enough"));
      for (let tick = 0; tick < ticks; tick++) await (ticks < 20 ? null : new Promise(setImmediate));
      controller.abort("enough");
      await outcome;
    }
    expect((await send()).status).toBe(200);
  });
});

describe("a proxy", () => {
  function stubEnv(variables: Record<string, string>) {
    for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) vi.stubEnv(name, undefined);
    for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
    onTestFinished(() => void vi.unstubAllEnvs());
  }

  test("gets plain requests, with its own password, unless NO_PROXY names the host", async () => {
    const [proxy, api] = [await serve(() => OK), await serve(() => OK)];
    stubEnv({ HTTP_PROXY: proxy.url.replace("//", "//me:p%40ss@") });
    await clientOf({ base_url: api.url }).send();
    expect(proxy.requests[0]!.url.href).toBe(`${api.url}/rows`);
    expect(proxy.requests[0]!.headers["proxy-authorization"]).toBe(`Basic ${btoa("me:p@ss")}`);
    vi.stubEnv("NO_PROXY", "example.com, 127.0.0.1");
    await clientOf({ base_url: api.url }).send();
    expect([proxy.requests.length, api.requests.length]).toEqual([1, 1]);
  });

  test.each(["http://", ""])(
    "at %shost:port gets only a CONNECT for https, and never the credentials",
    async (scheme) => {
      const seen: string[] = [];
      const proxy = createServer().on("connect", (request, socket) => {
        seen.push(JSON.stringify([request.url, request.headers]));
        socket.end("HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n");
      });
      await once(proxy.listen(0, "127.0.0.1"), "listening");
      onTestFinished(() => void proxy.close());
      const { host } = new URL((await serve(() => OK)).url);
      stubEnv({ HTTPS_PROXY: `${scheme}127.0.0.1:${(proxy.address() as AddressInfo).port}` });
      const { send } = clientOf({ base_url: `https://${host}`, auth: { type: "bearer", token: "hush-hush" } });
      expect((await failureOf(send())).message).toContain("HTTPS_PROXY");
      expect(seen).toEqual([expect.stringContaining(host)]);
      expect(seen[0]).not.toContain("hush");
    },
  );
});

test("a Link header in UTF-8 keeps its letters", async () => {
  const link = '</rows?after=é語>; rel="next"';
  const { send } = await setUp((_, raw) => void raw.socket!.end(`HTTP/1.1 200 OK\r\nLink: ${link}\r\n\r\n[]`));
  expect((await send()).headers.link).toBe(link);
});

test("dates in the oldest HTTP form mean GMT, wherever we run", async () => {
  vi.stubEnv("TZ", "Asia/Tokyo");
  onTestFinished(() => void vi.unstubAllEnvs());
  const headers = { date: "Sun Nov  6 08:00:00 1994", "retry-after": "Sun Nov  6 10:00:00 1994" };
  const { send } = await setUp(() => ({ status: 429, headers }));
  expect((await failureOf(send())).message).toContain("a wait of 2h,");
});
