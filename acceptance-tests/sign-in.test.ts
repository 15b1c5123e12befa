// Logins, signed JWTs and OAuth's extras, through the executable.
import { createHmac, generateKeyPairSync, verify, type KeyObject } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { blamedSetting, isDenied } from "../connector/src/cli/denial.ts";
import { parseConfig } from "../connector/src/config/load.ts";
import { validateConfig } from "../connector/src/config/validation.ts";
import { cookieTicket } from "../connector/src/http/sign-in/cookies.ts";
import { clientOf, failureOf } from "./support/client.ts";
import { withFiles } from "./support/highwater.ts";
import { serve, type Handler, type Reply, type SeenRequest } from "./support/server.ts";

const PASSWORD = 'p&ss="w0rd" +{{x}}';
const ROWS = [1, 2, 3, 4, 5, 6].map((id) => ({ id }));
const STREAMS = [{ name: "rows", path: "/rows", primary_key: ["id"] }];
const OK: Reply = { json: [] };

const formIn = ({ body }: SeenRequest) => Object.fromEntries(new URLSearchParams(body));
const read = (config: object, env = {}) =>
  withFiles(["read", "--verbose"], { config }, { env: { HIGHWATER_PASSWORD: PASSWORD, ...env } });

/** One row a page. Each token serves two requests, and the links echo the query. */
async function expiringApi(grant: (token: string) => Reply, tokenIn: (request: SeenRequest) => unknown) {
  const logins: SeenRequest[] = [];
  let usesLeft = 0;
  const { url } = await serve((request) => {
    if (request.url.pathname !== "/rows") {
      usesLeft = 2;
      return grant(`obtained-${logins.push(request)}`);
    }
    if (tokenIn(request) !== `obtained-${logins.length}` || usesLeft-- <= 0) {
      return { status: 401, json: { expired: tokenIn(request) } };
    }
    const page = Number(request.query.after ?? 0);
    const link = `</rows?${new URLSearchParams({ ...request.query, after: String(page + 1) })}>; rel="next"`;
    return { json: [ROWS[page]], headers: page + 1 < ROWS.length ? { link } : undefined };
  });
  async function sync(auth: object, env = {}) {
    const run = await read({ base_url: url, auth, streams: STREAMS }, env);
    expect([run.errors, run.records]).toEqual([[], ROWS]);
    expect(run.stdout + run.stderr).not.toMatch(/obtained-|w0rd|eyJ/);
    expect(logins.length).toBeGreaterThanOrEqual(3);
    return logins;
  }
  return { url, sync };
}

const bearer = ({ headers }: SeenRequest) => /^Bearer (.*)/.exec(headers.authorization ?? "")?.[1];
const accessToken = (token: string): Reply => ({ json: { access_token: token } });

describe("a login", () => {
  const login = { type: "login", url: "/login", body: { user: "me", password: "${HIGHWATER_PASSWORD}" } };

  test.each<[object, (token: string) => Reply, (request: SeenRequest) => unknown]>([
    [{ from: "data.keys[0]" }, (token) => ({ json: { data: { keys: [token] } } }), bearer],
    [{ from: "header:Authorization" }, (token) => ({ headers: { authorization: `Bearer ${token}` } }), bearer],
    [{ from: "id", name: "X-Session" }, (id) => ({ json: { id } }), ({ headers }) => headers["x-session"]],
    [
      { from: "id", prefix: "Token" },
      (id) => ({ json: { id } }),
      ({ headers }) => headers.authorization?.split("Token ")[1],
    ],
    [{ from: "id", in: "query", name: "sid" }, (id) => ({ json: { id } }), ({ query }) => query.sid],
    [
      {},
      (id) => ({ status: 302, headers: { location: "/home", "set-cookie": `sid=${id}; Path=/; HttpOnly` } }),
      ({ headers }) => headers.cookie?.split("sid=")[1],
    ],
  ])("with %j is repeated as it expires, and shows no secret", async (keys, grant, tokenIn) => {
    const logins = await (await expiringApi(grant, tokenIn)).sync({ ...login, ...keys });
    expect(JSON.parse(logins[0]!.body)).toEqual({ user: "me", password: PASSWORD });
  });

  test("serves every request of a crowd, although each token is good for only one", async () => {
    let [issued, isUnused] = [0, false];
    const api = await serve((request) => {
      if (request.method === "POST") return ((isUnused = true), { json: { id: `t${(issued += 1)}` } });
      if (bearer(request) !== `t${issued}` || !isUnused) return { status: 401 };
      return ((isUnused = false), OK);
    });
    const { send } = client(api.url, { from: "id" });
    const responses = await Promise.all(Array.from({ length: 12 }, () => send()));
    expect(responses.map(({ status }) => status)).toEqual(Array(12).fill(200));
  });

  test("may be a form, and carries the config's headers beside its own", async () => {
    const api = await serve(({ method }) => (method === "POST" ? { json: { id: "abc" } } : OK));
    const own = { body: "user=me&password=${HIGHWATER_PASSWORD}", headers: [{ name: "X-Own", value: "1" }] };
    await read({
      base_url: `${api.url}/v1`,
      auth: { ...login, ...own, body_format: "form", from: "id" },
      headers: [{ name: "X-Tenant", value: "north" }],
      streams: STREAMS,
    });
    expect(formIn(api.requests[0]!)).toEqual({ user: "me", password: PASSWORD });
    expect(api.requests[0]).toMatchObject({
      url: { pathname: "/v1/login" },
      headers: { "content-type": "application/x-www-form-urlencoded", "x-own": "1", "x-tenant": "north" },
    });
  });

  test.each([
    ["json", '{"user": "me", "pin": "a&b-cdef"}'],
    ["form", '{"user": "me", "pin": "a&b-cdef"}'],
    ["form", "user=me&pin=a%26b-cdef"],
  ])("takes its whole body from one variable, as %s from %s", async (body_format, HIGHWATER_BODY) => {
    const api = await serve(() => ({ json: { keys: [{ use: "api", id: "abc" }] } }));
    const auth = { ...login, body: "${HIGHWATER_BODY}", body_format, from: "keys[use=api].id" };
    const { send, secrets } = clientOf({ base_url: api.url, auth }, { env: { HIGHWATER_BODY } });
    await send();
    const [sent] = api.requests;
    expect(body_format === "form" ? formIn(sent!) : JSON.parse(sent!.body)).toEqual({ user: "me", pin: "a&b-cdef" });
    expect(secrets.mask("a&b-cdef")).toBe("****");
  });

  function client(url: string, keys: object = {}) {
    return clientOf({ base_url: url, auth: { ...login, body: { user: "me", pin: "written-out" }, ...keys } });
  }

  test.each<[Reply, string, string, boolean]>([
    [{ status: 401, json: { wrong: "written-out" } }, "auth.body", "body", true],
    [{ json: { access: "the-token" } }, "Its fields are access", "from", false],
    [{ status: 404 }, "Check that address", "url", false],
    [{ status: 307, headers: { location: "/login/" } }, "Set it to http://127.0.0.1:", "url", false],
  ])("that is answered by %j is tried once, and blames a setting", async (reply, words, setting, denied) => {
    const api = await serve(() => reply);
    const { send } = client(api.url, { from: "token" });
    for (const error of [await failureOf(send()), await failureOf(send())]) {
      expect(error).toMatchObject({ failureType: "config_error", message: expect.stringContaining(words) });
      expect(error.message).not.toMatch(/written-out|the-token/);
      expect([blamedSetting(error), isDenied(error)]).toEqual([setting, denied]);
    }
    expect(api.requests).toHaveLength(1);
  });

  test.each([
    ["$", "abc.def\n", "abc.def"],
    ["$", '"abc.def"', "abc.def"],
    ["session", '{"session": 123456}', "123456"],
  ])("finds its token at %s in %j", async (from, body, token) => {
    const api = await serve(({ url }) => (url.pathname === "/auth/login" ? { body } : OK));
    await client(api.url, { url: "auth/login", from }).send();
    expect(bearer(api.requests[1]!)).toBe(token);
  });

  test("is repeated before its lifetime ends", async () => {
    const api = await serve(({ method }) => (method === "POST" ? { json: { id: "abc" } } : OK));
    const { send } = client(api.url, { from: "id", lifetime: "20ms" });
    await send();
    await delay(30);
    await send();
    expect(api.requests.map(({ method }) => method)).toEqual(["POST", "GET", "POST", "GET"]);
  });

  const setting =
    (cookies: (request: SeenRequest) => string[]): Handler =>
    (request, raw) => {
      raw.setHeader("set-cookie", cookies(request));
      return OK;
    };

  test("keeps cookies by path and expiry, follows their changes, and shows them to no other origin", async () => {
    const stranger = await serve(() => OK);
    const first = ["sid=first-value", "a=1; Path=/admin", "b=1; Max-Age=0", "c=1; Domain=other.test", "d=1"];
    const api = await serve(
      setting(({ method }) => (method === "POST" ? first : ["sid=later-value", "d=; Max-Age=0"])),
    );
    const { send, secrets } = client(api.url);
    const response = await send();
    await send();
    await send({ url: stranger.url });
    expect(api.requests.map(({ headers }) => headers.cookie)).toEqual([
      undefined,
      "sid=first-value; d=1",
      "sid=later-value",
    ]);
    expect(stranger.requests[0]!.headers.cookie).toBeUndefined();
    expect(secrets.mask("first-value later-value")).toBe("**** ****");
    expect(JSON.stringify(response)).not.toContain("later-value");
  });

  test("is repeated before its session cookie expires", async () => {
    const api = await serve(setting(({ method }) => (method === "POST" ? ["sid=abcdefgh; Max-Age=1; HttpOnly"] : [])));
    const { send } = client(api.url);
    await send();
    await delay(800);
    await send();
    expect(api.requests.map(({ method }) => method)).toEqual(["POST", "GET", "POST", "GET"]);
  });

  /** The cookies of a request at each of these seconds. Only the clock moves, so nothing waits. */
  async function cookiesAt(seconds: number[], handler: Handler) {
    const api = await serve(handler);
    const { send } = client(api.url);
    const start = Date.now();
    onTestFinished(() => void vi.useRealTimers());
    for (const second of seconds) {
      vi.setSystemTime(start + second * 1000);
      await send();
    }
    return api.requests.map(({ method, headers }) => (method === "POST" ? "login" : headers.cookie));
  }

  test("counts Max-Age from when a cookie was set, and not from its last use", async () => {
    const cookies = [`sid=1; HttpOnly; Max-Age=${"9".repeat(20)}`, "a=1; Max-Age=60; Expires=1 Jan 2000 00:00:00"];
    const handler = setting(({ method }) => (method === "POST" ? cookies : []));
    expect(await cookiesAt([0, 40, 80], handler)).toEqual(["login", "sid=1; a=1", "sid=1; a=1", "sid=1"]);
  });

  test("is repeated sooner if a later response shortens its session cookie, but not for another cookie", async () => {
    const later = ["sid=2; HttpOnly; Max-Age=60", "note=1; HttpOnly; Max-Age=1"];
    const handler = setting(({ headers }) =>
      !headers.cookie ? ["sid=1; HttpOnly"] : headers.cookie === "sid=1" ? later : [],
    );
    expect(await cookiesAt([0, 10, 80], handler)).toEqual(["login", "sid=1", "sid=2", "login", "sid=1"]);
  });

  test("keeps the cookies of a response whose body breaks off", async () => {
    const api = await serve(({ method, headers }, raw) => {
      if (method === "POST") return { headers: { "set-cookie": "sid=1" } };
      if (headers.cookie !== "sid=1") return OK;
      raw.writeHead(200, { "set-cookie": "sid=2", "content-length": 9 }).write("[", () => raw.socket?.end());
      return undefined;
    });
    const limits = { max_retries: 0 };
    const { send } = clientOf({ base_url: api.url, auth: { type: "login", url: "/login" }, limits });
    await failureOf(send());
    await send();
    expect(api.requests.at(-1)!.headers.cookie).toBe("sid=2");
  });

  test("matches cookies to the real path of a link whose secret part is blanked", async () => {
    const api = await serve(setting(({ method }) => [method === "POST" ? "sid=1" : "sid=2"]));
    const streams = [{ name: "rows", path: "/rows", incremental: { type: "token", from: "delta" } }];
    const config = { base_url: `${api.url}/\${HIGHWATER_TENANT}`, auth: { type: "login", url: "/login" }, streams };
    const { client: http, send } = clientOf(config, { env: { HIGHWATER_TENANT: "north-shop" } });
    const url = http.withoutCredentials("/north-shop/rows?since=1", api.url);
    expect(url).not.toContain("north-shop");
    await send({ url });
    await send({ url });
    expect(api.requests.map(({ headers }) => headers.cookie)).toEqual([undefined, "sid=1", "sid=2"]);
  });

  test.each([
    ["http://shop.test/my%20shop", "Path=/my%20shop"],
    ["http://intranet:8080", "Domain=intranet"],
    ["http://api.shop.test.", "Path=/"],
  ])("at %s keeps a cookie with %s", (base_url, attribute) => {
    const context = parseConfig(JSON.stringify({ base_url, streams: STREAMS }), { source: "c", env: {} });
    const response = { status: 200, headers: {}, body: Buffer.alloc(0), durationMs: 0, url: `${base_url}/login` };
    const cookies = [`sid=1; ${attribute}`, "wide=1; Domain=test"];
    const ticket = cookieTicket({ ...response, cookies }, undefined, { ...context, usesTokenFile: false });
    expect(ticket.valueFor(`${base_url}/rows`)).toBe("sid=1");
  });

  test("still masks its session cookie after hundreds of others have come and gone", async () => {
    let count = 0;
    const api = await serve(
      setting(({ method }) => [method === "POST" ? "sid=the-session" : `trace=visit-${++count}-x`]),
    );
    const { send, secrets } = client(api.url);
    for (let round = 0; round < 320; round++) await send();
    expect(secrets.mask("the-session visit-320-x visit-1-x")).toBe("**** **** visit-1-x");
  });

  test.each([
    [[], "auth.from"],
    [["sid=abcdefgh; Path=/login"], "applies to base_url"],
  ])("that sets the cookies %j is refused", async (cookies, words) => {
    const api = await serve(setting(() => cookies));
    expect((await failureOf(client(api.url).send())).message).toContain(words);
  });
});

describe("a JWT", () => {
  const rsa = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const ec = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const ed = generateKeyPairSync("ed25519");
  const pem = (key: KeyObject, type: "pkcs1" | "pkcs8" | "sec1" = "pkcs8") =>
    String(key.export({ type, format: "pem" }));

  function opened(jwt: string, key: KeyObject | string) {
    const [header, claims, signature] = jwt.split(".").map((part) => Buffer.from(part, "base64url"));
    const signed = Buffer.from(jwt.slice(0, jwt.lastIndexOf(".")));
    const isValid =
      typeof key === "string"
        ? createHmac("sha256", key).update(signed).digest().equals(signature!)
        : verify(key === ed.publicKey ? null : "sha256", signed, { key, dsaEncoding: "ieee-p1363" }, signature!);
    expect(isValid).toBe(true);
    return { header: JSON.parse(String(header)), claims: JSON.parse(String(claims)) };
  }

  test.each<[string, object, KeyObject | string]>([
    ["RS256", { private_key: pem(rsa.privateKey, "pkcs1").replaceAll("\n", "\r\n") }, rsa.publicKey],
    ["ES256", { private_key: pem(ec.privateKey, "sec1").replaceAll("\n", "\\n") }, ec.publicKey],
    ["EdDSA", { private_key: pem(ed.privateKey).replaceAll("\n", " ") }, ed.publicKey],
    ["HS256", { private_key: "shared secret", algorithm: "HS256" }, "shared secret"],
  ])("is signed with %s, however the key was pasted, and sent as it is", async (alg, keys, key) => {
    const api = await serve(() => OK);
    const auth = { type: "jwt", claims: '{"iss": 7}', key_id: "k1", lifetime: "10m", ...keys };
    await clientOf({ base_url: api.url, auth }).send();
    const { header, claims } = opened(bearer(api.requests[0]!)!, key);
    expect(header).toEqual({ alg, typ: "JWT", kid: "k1" });
    expect(claims).toEqual({ iss: 7, iat: expect.any(Number), exp: claims.iat + 600 });
    expect(claims.iat).toBeLessThan(Date.now() / 1000);
  });

  test.each([
    [undefined, "assertion", { grant_type: "urn:ietf:params:oauth:grant-type:jwt-bearer" }],
    [
      "client_credentials",
      "client_assertion",
      {
        grant_type: "client_credentials",
        client_id: 'my "app"',
        client_assertion_type: "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
      },
    ],
  ])("under the grant %s is traded as %s, with the claims that RFC 7523 demands", async (grant_type, field, rest) => {
    const { url, sync } = await expiringApi(accessToken, bearer);
    const token_url = `${url}/token`;
    const claims = { iss: "${HIGHWATER_APP}" };
    const logins = await sync(
      { type: "jwt", private_key: "${HIGHWATER_KEY}", claims, token_url, scope: "a b", grant_type },
      { HIGHWATER_KEY: pem(rsa.privateKey), HIGHWATER_APP: 'my "app"' },
    );
    expect(formIn(logins[0]!)).toEqual({ ...rest, scope: "a b", [field]: expect.any(String) });
    const sent = logins.map((login) => opened(formIn(login)[field]!, rsa.publicKey).claims);
    expect(sent[0]).toMatchObject({ iss: 'my "app"', sub: 'my "app"', aud: token_url, exp: sent[0].iat + 180 });
    expect(new Set(sent.map(({ jti }) => jti)).size).toBe(logins.length);
  });

  test("names token_url as its audience just as it is written", async () => {
    const api = await serve(() => accessToken("abc"));
    const auth = { type: "jwt", private_key: pem(ec.privateKey), claims: '{"iss": "a"}', token_url: api.url };
    await clientOf({ base_url: api.url, auth }).send();
    expect(opened(formIn(api.requests[0]!).assertion!, ec.publicKey).claims.aud).toBe(api.url);
  });

  test.each([
    ["invalid_grant", "private_key"],
    ["unsupported_grant_type", "grant_type"],
  ])("that is refused with %s blames %s, and is not shown", async (code, setting) => {
    const api = await serve(({ body }) => ({ status: 400, json: { error: code, body } }));
    const auth = { type: "jwt", private_key: pem(ec.privateKey), claims: '{"iss": "a"}', token_url: api.url };
    const error = await failureOf(clientOf({ base_url: api.url, auth }).send());
    expect([error.failureType, blamedSetting(error), error.message.includes("eyJ")]).toEqual([
      "config_error",
      setting,
      false,
    ]);
  });

  const key = { type: "jwt", private_key: pem(ec.privateKey) };
  const login = { type: "login", url: "/login" };
  const oauth = { type: "oauth2", token_url: "https://login.test", client_id: "app" };
  const locked = String(ec.privateKey.export({ type: "pkcs8", format: "pem", cipher: "aes-128-cbc", passphrase: "x" }));

  test.each<[string, object]>([
    ['private_key" is no private key', { ...key, private_key: "./key.pem" }],
    ['private_key" is protected by a passphrase', { ...key, private_key: locked }],
    ['algorithm" does not suit', { ...key, algorithm: "RS256" }],
    ['claims" must be a JSON object', { ...key, claims: "iss=me" }],
    ['claims" cannot hold', { ...key, claims: '{"exp": 1}' }],
    ['claims" needs "iss"', { ...key, token_url: "https://login.test" }],
    ['claims" must give "iss" as text', { ...key, claims: '{"iss": 7}', token_url: "https://login.test" }],
    ['scope" has no effect', { ...key, scope: "read" }],
    ['name" is missing', { ...key, in: "query" }],
    ['name" has no effect', { ...login, name: "X-Session" }],
    ['body" must be a JSON object', { ...login, body: "user=me" }],
    ['url" must be a full URL', { ...login, url: "login.test" }],
    ['client_secret" is missing', oauth],
    ['client_id" is missing', { ...oauth, client_id: undefined, client_secret: "hush" }],
    ['password" is missing', { ...oauth, username: "me" }],
  ])("or another sign-in that cannot work is refused: %s", (words, auth) => {
    const config = JSON.stringify({ base_url: "https://api.test", auth, streams: STREAMS });
    const { problems } = validateConfig(config, { source: "c", env: {} });
    expect(problems).toMatchObject([{ message: expect.stringContaining(`"auth.${words}`) }]);
  });
});

describe("OAuth 2", () => {
  test("sends a password, an audience and extra parameters, and the token in a header of the API's choice", async () => {
    const { url, sync } = await expiringApi(accessToken, ({ headers }) => !headers.authorization && headers["x-shop"]);
    const fields = { client_id: "the-app", username: "me", audience: "https://api.test" };
    const parameters = [{ name: "realm", value: "a&b" }];
    const auth = { type: "oauth2", token_url: `${url}/token`, password: "${HIGHWATER_PASSWORD}", name: "X-Shop" };
    const logins = await sync({ ...auth, ...fields, parameters });
    expect(formIn(logins[0]!)).toEqual({ ...fields, grant_type: "password", password: PASSWORD, realm: "a&b" });
  });

  test("needs no client for a password, as RFC 6749 allows", async () => {
    const api = await serve(() => accessToken("abc"));
    const auth = { type: "oauth2", token_url: "/token", username: "me", password: "hush" };
    await clientOf({ base_url: api.url, auth }).send();
    expect(api.requests[0]!.body).toBe("grant_type=password&username=me&password=hush");
  });

  test("sends a Basic header unescaped to a server that refuses it escaped", async () => {
    const api = await serve(({ method, headers }) =>
      method === "GET" || headers.authorization === `Basic ${btoa("app:a+b/c=")}`
        ? accessToken("abc")
        : { status: 401, json: { error: "invalid_client" } },
    );
    const auth = { type: "oauth2", token_url: "/token", client_id: "app", client_secret: "a+b/c=" };
    await clientOf({ base_url: api.url, auth }).send();
    expect(bearer(api.requests.at(-1)!)).toBe("abc");
  });

  test("fails at once on an answer of another shape, and shows only its names", async () => {
    const api = await serve(() => ({ json: { accessToken: "the-token" } }));
    const auth = { type: "oauth2", token_url: "/token", client_id: "app", client_secret: "hush" };
    const { failureType, message } = await failureOf(clientOf({ base_url: api.url, auth }).send());
    expect([failureType, api.requests.length]).toEqual(["config_error", 1]);
    expect(message).toContain("Its fields are accessToken. ");
  });

  test("lets a parameter replace the grant type", async () => {
    const api = await serve(() => accessToken("abc"));
    const parameters = [{ name: "grant_type", value: "account_credentials" }];
    const auth = { type: "oauth2", token_url: api.url, client_id: "app", client_secret: "hush", parameters };
    await clientOf({ base_url: api.url, auth }).send();
    expect(api.requests[0]!.body).toBe("client_id=app&client_secret=hush&grant_type=account_credentials");
  });
});
