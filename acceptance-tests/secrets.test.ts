import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { describeFailure } from "../connector/src/cli/failure.ts";
import { parseConfig } from "../connector/src/config/load.ts";
import { Secrets } from "../connector/src/config/secrets.ts";
import { clientOf, failureOf } from "./support/client.ts";
import { read, withFiles } from "./support/highwater.ts";
import { serve } from "./support/server.ts";

function secretsOf(config: object, env: Record<string, string> = {}) {
  const text = JSON.stringify({ base_url: "https://a.example", streams: [{ name: "rows", path: "/" }], ...config });
  return parseConfig(text, { source: "c.json", env }).secrets;
}

describe("a secret", () => {
  test("is masked in every encoding", () => {
    const encodings: ((text: string) => string)[] = [
      (text) => text,
      encodeURI,
      encodeURIComponent,
      (text) => encodeURIComponent(encodeURIComponent(text)),
      (text) => encodeURIComponent(text).replace(/%../g, (escape) => escape.toLowerCase()),
      (text) => new URLSearchParams({ a: text }).toString().slice(2),
      (text) => JSON.stringify(text).slice(1, -1).replaceAll("/", "\\/"),
      (text) => text.replace(/[^\w]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
      (text) => Buffer.from(text).toString("base64").replace(/=+$/, ""),
    ];
    const unit = fc.oneof(
      fc.constantFrom(...'aZ9 /+=&%"\\.*[(|$é\n'.split("")),
      fc.string({ unit: "grapheme", minLength: 1, maxLength: 1 }),
    );
    fc.assert(
      fc.property(fc.string({ unit }), (middle) => {
        const secrets = new Secrets();
        secrets.add(`sk_${middle}_k1`);
        for (const encode of encodings) expect(secrets.mask(`x${encode(`sk_${middle}_k1`)}y`)).toBe("x****y");
      }),
      { seed: 1 },
    );
  });

  test("is masked even if it is as long as a key file", () => {
    const secrets = new Secrets();
    const long = Array.from({ length: 3000 }, (_, index) => `${index}-/+`).join("");
    secrets.add(long);
    expect(secrets.mask(`<${long}>`)).toBe("<****>");
  });

  test("is masked whole where it overlaps another", () => {
    const secrets = new Secrets();
    secrets.add("first-shared");
    secrets.add("shared-second");
    expect(secrets.mask("first-shared-second!")).toBe("****!");
  });

  test.each<[object, string]>([
    [{ auth: { type: "api_key", name: "Authorization", value: "token hush" } }, "hush"],
    [{ auth: { type: "basic", username: "me", password: "pw" } }, btoa("me:pw").replace("=", "")],
    [{ base_url: "https://me:hush-hush@a.example" }, "hush-hush"],
    [{ base_url: "https://a.example/?api_key=hush-hush" }, "hush-hush"],
    [{ base_url: "${HIGHWATER_URL}" }, "bot123456:hush-hush"],
    [{ headers: [{ name: "Cookie", value: "a=1; session=hush-hush" }] }, "hush-hush"],
    [{ headers: [{ name: "Private-Token", value: "hush-hush" }] }, "hush-hush"],
    [{ streams: [{ name: "rows", path: "/${HIGHWATER_X}" }] }, "from-env"],
    [{ streams: [{ name: "rows", path: "/", body: '{"x": "${HIGHWATER_X}"}' }] }, "from-env"],
    [{ streams: [{ name: "rows", path: "/", body: '{"login": {"api_key": "hush-hush"}}' }] }, "hush-hush"],
  ])("in %j is known", (config, secret) => {
    const env = { HIGHWATER_X: "from-env", HIGHWATER_URL: "https://a.example/bot123456:hush-hush" };
    expect(secretsOf(config, env).mask(`(${secret})`)).toBe("(****)");
  });

  test("is not an origin, a date or a short common word", () => {
    const secrets = secretsOf(
      {
        base_url: "${HIGHWATER_URL}",
        auth: { type: "basic", username: "api", password: "x" },
        streams: [{ name: "rows", path: "/?from=${HIGHWATER_DAY}&n=${HIGHWATER_N}&key=name" }],
      },
      { HIGHWATER_URL: "https://shop.example.com/api", HIGHWATER_DAY: "2026-01-01", HIGHWATER_N: "100" },
    );
    const message = "GET https://shop.example.com/api/x?from=2026-01-01&n=100&key=name";
    expect(secrets.mask(message)).toBe(message);
  });

  test.each([
    '{"auth": {"type": "bearer", "token": hush-hush}}',
    '{"auth": {"type": "bearer", "tokn": "hush-hush"}}',
    '{"auth": {"type": "sk_9hush-hush"}}',
    '{"auth": "hush-hush"}',
    '{"base_url": "htp://me:hush-hush@a.example", "streams": [{"name": "a", "path": "/", "body": "{hush-hush"}]}',
  ])("is not quoted from the broken config %s", (text) => {
    expect(() => parseConfig(text, { source: "c.json", env: {} })).toThrow(/^(?!.*hush)c\.json/s);
  });

  test("is not half shown where an excerpt is cut", async () => {
    const token = "hush".repeat(100);
    const api = await serve(() => ({ status: 400, body: `${"x".repeat(280)} ${token} ${"y".repeat(999)}` }));
    const { message } = await failureOf(clientOf({ base_url: api.url, auth: { type: "bearer", token } }).send());
    expect(message).toMatch(/x \*{4} y+\.\.\./);
  });
});

test("text from an API cannot steer a terminal", () => {
  expect(describeFailure(new Error("a\u001b[2J\r\u009b\u202eb\nc"))).toEqual({
    message: "a\\u001b[2J\\u000d\\u009b\\u202eb\nc",
    failureType: "system_error",
  });
});

test.each(["check", "discover", "read"])("%s shows no secret that the API echoes", async (command) => {
  const api = await serve(({ url, headers }) =>
    url.searchParams.has("after")
      ? { status: 400, json: { url, headers } }
      : url.pathname === "/paged"
        ? { json: [{ id: 1 }], headers: { link: `<${url.href}&after=a>; rel="next"` } }
        : { body: `<html>${"x".repeat(150)} ${String(headers["x-app"])} ${url.href}</html>` },
  );
  const config = {
    base_url: api.url,
    auth: { type: "api_key", in: "query", name: "k", value: "hush/1 +é" },
    secret_header: { name: "X-App", value: "${HIGHWATER_APP}" },
    limits: { max_retries: 1 },
    streams: ["paged", "html"].map((name) => ({ name, path: `/${name}`, incremental: { type: "id", field: "id" } })),
  };
  const run = await withFiles([command], { config }, { env: { HIGHWATER_APP: "hush".repeat(100) } });
  expect(run.stdout).toContain('Stream \\"html\\"');
  expect(run.stdout + run.stderr).not.toContain("hush");
});

test.each(["/rows?code=${HIGHWATER_X}", "/bot${HIGHWATER_X}/rows", "/rows?api_key=${HIGHWATER_X}"])(
  "the secret in %s does not follow a redirect to another origin, even inside a parameter",
  async (path) => {
    const stranger = await serve(() => ({ json: [] }));
    const api = await serve(({ url }) => ({
      status: 302,
      headers: { location: `${stranger.url}/login?next=${encodeURIComponent(url.href)}` },
    }));
    const config = { base_url: api.url, streams: [{ name: "rows", path }] };
    expect(await failureOf(clientOf(config, { env: { HIGHWATER_X: "hush-hush" } }).send())).toMatchObject({
      failureType: "config_error",
      message: expect.stringMatching(/^(?!.*hush).*holds a secret/),
    });
    expect(stranger.requests).toEqual([]);
  },
);

test.each(["/rows?code=${HIGHWATER_X}", "/bot${HIGHWATER_X}/rows?all=1"])(
  "the secret in %s stays out of a stored delta link, yet is sent with it",
  async (path) => {
    const api = await serve(({ url }) => ({ json: { rows: [{ id: 1 }], delta: `${url.href}&since=7` } }));
    const stream = { name: "rows", path, records: "rows", incremental: { type: "token", from: "delta" } };
    const options = { env: { HIGHWATER_X: "hush-hush", HIGHWATER_Y: "another" } };
    const first = await read({ base_url: api.url, streams: [stream] }, undefined, options);
    expect(first.stdout).not.toContain("hush");
    const added = { ...stream, name: "added", path: path.replace("_X", "_Y") };
    await read({ base_url: api.url, streams: [added, stream] }, first.state, options);
    const sent = (secret) => api.url + path.replace("${HIGHWATER_X}", secret);
    expect(new Set(api.requests.slice(1).map(({ url }) => url.href))).toEqual(
      new Set([sent("another"), `${sent("hush-hush")}&since=7`]),
    );
  },
);
