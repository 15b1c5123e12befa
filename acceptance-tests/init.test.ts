import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { answerAs } from "./apis/shapes.ts";
import { Table } from "./apis/table.ts";
import { highwater, read, scratchFolder } from "./support/highwater.ts";
import { serve, type Reply, type SeenRequest } from "./support/server.ts";

const SECRET = "s3cr3t-9f8e7d6c";

/** `gate` may answer in the API's place. */
async function start(gate: (request: SeenRequest) => Reply | false | undefined = () => false) {
  const table = new Table(30);
  const server = await serve((request) => gate(request) || answerAs({ paging: ["page", "page"] }, request, table));
  const cwd = scratchFolder();
  const file = join(cwd, "highwater.json");
  const init = (args: string[], env?: Record<string, string>, stdin = "") =>
    highwater(["init", ...args], { cwd, env, onSpawn: (child) => child.stdin!.end(stdin) });
  return { server, file, init, url: `${server.url}/api/orders`, text: () => readFileSync(file, "utf8") };
}

const DENIED = { status: 401, json: { error: "Who is this?" } };

test("init says what it found, why, what it could not tell and what to run next", async () => {
  const { init, url, text } = await start();
  const run = await init([url, "--cursor", "id"]);
  expect(run.code).toBe(0);
  expect(run.stdout).toMatch(/Primary key +id\n +It is set and different in all 30 rows/);
  expect(run.stdout).toContain("sees no edits");
  expect(run.stdout).toContain("highwater sync --config highwater.json");
  expect(JSON.parse(text()).streams[0]).toMatchObject({ name: "orders", incremental: { type: "id", field: "id" } });
  expect(JSON.parse(text()).streams[0].fields).toContainEqual({ name: "updated_at", type: "timestamp" });
});

test("--dry-run and --json give the file's text and write nothing", async () => {
  const { init, url, file } = await start();
  const run = await init([
    url,
    "--dry-run",
    "--json",
    "--name",
    "sales",
    "--primary-key",
    "id,title",
    "--cursor",
    "snapshot",
  ]);
  const result = JSON.parse(run.stdout);
  expect(result).toMatchObject({
    ok: true,
    written: false,
    stream: { name: "sales", primary_key: ["id", "title"], incremental: { type: "snapshot" } },
  });
  expect(result.findings.find((it: any) => it.setting === "cursor").alternatives).toContain("updated_at");
  expect(existsSync(file)).toBe(false);
  expect((await read(result.text)).records).toHaveLength(30);
});

describe("secrets are written as references and never shown", () => {
  test("a key in the URL, given on stdin", async () => {
    const { init, url, text } = await start(({ query }) => query.apikey !== SECRET && DENIED);
    const run = await init(["-"], {}, `${url}?apikey=${SECRET}\n`);
    expect(run.stdout).toContain("HIGHWATER_API_KEY, to the secret that was in the apikey parameter");
    expect(run.stdout + run.stderr + text()).not.toContain(SECRET);
    expect((await read(text(), undefined, { env: { HIGHWATER_API_KEY: SECRET } })).records).toHaveLength(30);
  });

  test("a password and a key in one URL", async () => {
    const basic = `Basic ${btoa("ann:p@ss-w0rd")}`;
    const { init, url, text } = await start(
      ({ query, headers }) => (query.sig !== SECRET || headers.authorization !== basic) && DENIED,
    );
    const run = await init([`${url.replace("//", "//ann:p%40ss-w0rd@")}?sig=${SECRET}`, "--json"]);
    expect(JSON.parse(run.stdout).variables).toContainEqual({
      name: "HIGHWATER_SIG",
      from: { in: "query", name: "sig" },
    });
    expect(run.stdout + text()).not.toMatch(/ss-w0rd|s3cr3t/);
    const env = { HIGHWATER_USERNAME: "ann", HIGHWATER_PASSWORD: "p@ss-w0rd", HIGHWATER_SIG: SECRET };
    expect((await read(text(), undefined, { env })).records).toHaveLength(30);
  });

  test("secret headers, beside a plain one", async () => {
    const { init, url, text } = await start(
      ({ headers }) => !(headers.authorization && headers["x-app-key"] && headers["x-region"]) && DENIED,
    );
    await init([
      "--header",
      `Authorization: Bearer ${SECRET}`,
      "--header",
      `X-App-Key: ${SECRET}2`,
      "--header",
      "X-Region: eu",
      url,
    ]);
    expect(JSON.parse(text())).toMatchObject({
      auth: { type: "bearer", token: "${HIGHWATER_TOKEN}" },
      secret_header: { name: "X-App-Key", value: "${HIGHWATER_APP_KEY}" },
      headers: [{ name: "X-Region", value: "eu" }],
    });
  });

  test("a key that the server echoes in its refusal", async () => {
    const { init, url } = await start(({ url: { href } }) => ({
      status: 403,
      json: { error: `No access to ${href}` },
    }));
    const run = await init([`${url}?api_key=${SECRET}`]);
    expect(run.stderr).toContain("No access");
    expect(run.stdout + run.stderr).not.toContain(SECRET);
  });
});

describe("adding a stream", () => {
  test("keeps comments, line ends and layout, and uses the file's sign-in and base URL", async () => {
    const { init, url, server, file, text } = await start(
      ({ headers }) => headers.authorization !== `Bearer ${SECRET}` && DENIED,
    );
    const before = `\uFEFF// Our shop\r\n{\r\n\t"base_url": "${server.url}/api", "auth": {"type":"bearer","token":"\${HIGHWATER_SHOP}"},\r\n\t"streams": [\r\n\t\t{"name":"a",   "path":"/a"}`;
    const [comment, after] = [" // the first", "\r\n\t]\r\n}"];
    writeFileSync(file, before + comment + after);
    const env = { HIGHWATER_SHOP: SECRET };
    expect((await init([url], env)).stdout).toContain("Added the stream");
    expect(
      text().startsWith(`${before},${comment}\r\n\t\t{\r\n\t\t\t"name": "orders",\r\n\t\t\t"path": "/orders",`),
    ).toBe(true);
    expect(text().endsWith(`\t\t}${after}`)).toBe(true);
    expect(text()).not.toMatch(/[^\r]\n/);
    expect((await read(text(), undefined, { env })).state).toHaveLength(2);
  });

  test.for([
    '{"base_url":"URL","streams":[{"name":"a","path":"/a"},]}',
    '{ "base_url": "URL/other", /* none yet */ "streams": [] }',
    '{\n  "base_url": "URL" // home\n}\n',
  ])("works on %j, and adds a sign-in that it lacks", async (before) => {
    const { init, url, server, file, text } = await start(({ headers }) => !headers.authorization && DENIED);
    writeFileSync(file, before.replace("URL", server.url));
    const env = { HIGHWATER_TOKEN: SECRET };
    expect((await init([url, "--auth", "bearer"], env)).stderr).toBe("");
    expect(text()).toContain(/\/[/*].*(\*\/|home)/.exec(before)?.[0] ?? '{"name":"a","path":"/a"},');
    expect(
      (await read(text(), undefined, { env })).ofType("RECORD").filter(({ record }) => record.stream === "orders"),
    ).toHaveLength(30);
  });

  test("finds the base URL behind its references, and writes neither its key nor its query again", async () => {
    const { init, server, file, text } = await start();
    writeFileSync(file, '{ "base_url": "${HIGHWATER_URL}/key/${HIGHWATER_KEY}?v=2", "streams": [] }');
    const env = { HIGHWATER_URL: server.url, HIGHWATER_KEY: "k3y-0123456789" };
    const url = `${server.url}/key/${env.HIGHWATER_KEY}/orders?v=2`;
    expect((await init([url])).stderr).toContain("Set HIGHWATER_URL");
    expect((await init([url], env)).stderr).toBe("");
    expect(JSON.parse(text()).streams[0].path).toBe("/orders");
  });

  test("refuses another origin and a name that is taken, before any request", async () => {
    const { init, url, file, text, server } = await start();
    const before = '{ "base_url": "http://127.0.0.1:9", "streams": [{ "name": "orders", "path": "/orders" }] }';
    writeFileSync(file, before);
    expect((await init([url])).stderr).toMatch(/already has a stream named "orders".*--name/);
    expect((await init([url, "--name", "sales"])).stderr).toMatch(/is for http:\/\/127.0.0.1:9,.*--out/);
    expect([text(), server.requests]).toEqual([before, []]);
  });
});

describe("init fails clearly and writes nothing", () => {
  test.for([
    { reply: DENIED, says: /401.*--auth bearer/, needsAuth: true },
    {
      reply: { json: { ok: false, error: "not_authed" } },
      says: /error in place of rows.*not_authed/,
      needsAuth: true,
    },
    { reply: { body: "<!doctype html><p>Welcome" }, says: /HTML/ },
    { reply: { status: 404, json: {} }, says: /404/ },
    { reply: { json: { items: [{ id: 1 }, { id: 2 }], has_more: true } }, says: /more pages exist.*--page-param/ },
    { args: ["--auth", "bearer"], says: /Set the environment variable HIGHWATER_TOKEN/ },
    { args: ["--records", "data"], says: /--records/ },
    { args: ["--cursor", "title"], says: /--cursor title is not a time/ },
  ])("saying $says", async ({ reply, args = [], says, needsAuth = false }) => {
    const { init, url, file } = await start(() => reply);
    const run = await init([url, "--json", ...args]);
    expect(JSON.parse(run.stdout)).toMatchObject({
      ok: false,
      error: { message: expect.stringMatching(says), needsAuth },
    });
    expect([run.code, existsSync(file)]).toEqual([1, false]);
  });
});

const numbered = (count: number) => Array.from({ length: count }, (_, at) => ({ id: at + 1, title: `Row ${at + 1}` }));

test("a server that sends JSON only to one exact Accept is read with the header that init names", async () => {
  const { init, url, text } = await start(({ headers }) =>
    headers.accept === "application/json" ? { json: numbered(7) } : { body: "<!doctype html><p>Files" },
  );
  expect((await init([url])).stderr).toContain('--header "Accept: application/json"');
  await init([url, "--header", "Accept: application/json"]);
  expect((await read(text())).records).toHaveLength(7);
});

test("--replace writes a stream anew, and leaves the others", async () => {
  const { init, url, text } = await start();
  await init([url]);
  await init([url, "--name", "sales"]);
  expect((await init([url, "--cursor", "snapshot", "--replace"])).stdout).toContain("Replaced the stream");
  expect(JSON.parse(text()).streams).toMatchObject([
    { name: "orders", incremental: { type: "snapshot" } },
    { name: "sales", incremental: { type: "timestamp" } },
  ]);
});

test("a large list that heeds no parameter is fetched only a few times", async () => {
  const body = JSON.stringify(numbered(40_000));
  const { init, url, server } = await start(() => ({ body }));
  expect((await init([url])).code).toBe(0);
  expect(server.requests.length).toBeLessThanOrEqual(4);
});

test("so is one that says it is whole, and its filter is still found", async () => {
  const rows = numbered(12_000);
  let wholeAnswers = 0;
  const { init, url, text } = await start(({ query }) => {
    const matching = rows.slice(Number(query.since_id ?? 0) + Number(query.offset ?? 0));
    if (matching.length > rows.length / 2) wholeAnswers += 1;
    return { json: matching, headers: { "x-total-count": String(matching.length) } };
  });
  expect((await init([url])).stderr).toBe("");
  expect(wholeAnswers).toBeLessThanOrEqual(3);
  expect(JSON.parse(text()).streams[0].path).toContain("since_id={{cursor}}");
  expect((await read(text())).records).toHaveLength(rows.length);
});

describe("a first page that may be full never passes silently", () => {
  const rows = numbered(70);
  const pagedByRareName =
    (size: number, isStrict: boolean) =>
    ({ query: { blatt = "1", ...others } }: SeenRequest): Reply =>
      isStrict && Object.keys(others).length > 0
        ? { status: 400, json: { error: "Bad request" } }
        : { json: rows.slice((Number(blatt) - 1) * size, Number(blatt) * size) };

  test("a strict server's full page is refused until its parameter is named", async () => {
    const { init, url, file, text } = await start(pagedByRareName(20, true));
    for (const flags of [[], ["--page-param", "leaf"]]) {
      expect(JSON.parse((await init([url, "--json", ...flags])).stdout).error.option).toBe("--page-param");
    }
    expect(existsSync(file)).toBe(false);
    expect((await init([url, "--page-param", "blatt"])).stderr).toBe("");
    expect((await read(text())).records).toMatchObject(rows);
  });

  test("or until the list is said to be whole", async () => {
    const { init, url } = await start(pagedByRareName(20, true));
    expect((await init([url, "--page-param", "none"])).code).toBe(0);
  });

  test.for([true, false])(
    "an odd number of rows that no test can settle is pointed out (strict: %s)",
    async (isStrict) => {
      const { init, url } = await start(pagedByRareName(17, isStrict));
      expect((await init([url])).stdout).toMatch(/more than 17 rows.*--page-param/);
    },
  );
});

describe("a key in the URL's path", () => {
  const KEY = "9f8e7d6c5b4a39281706f5e4";

  test.for([`/v6/${KEY}/rates`, `/rates/key/${KEY}`, "/v6/${HIGHWATER_PATH_KEY}/rates"])(
    "is written as a reference: %s",
    async (path) => {
      const { init, server, text } = await start(({ url }) => !url.pathname.includes(KEY) && DENIED);
      const env = { HIGHWATER_PATH_KEY: KEY };
      const run = await init([server.url + path], path.includes("$") ? env : {});
      expect(run.stdout + run.stderr + text()).not.toContain(KEY);
      expect(JSON.parse(text()).streams[0].name).toBe("rates");
      expect((await read(text(), undefined, { env })).records).toHaveLength(30);
    },
  );

  test("is told from an id, which stays and is pointed out", async () => {
    const { init, server, text } = await start();
    expect((await init([`${server.url}/boards/${KEY}/cards`])).stdout).toContain("id in the path is a secret");
    expect(JSON.parse(text()).streams[0].path).toBe(`/boards/${KEY}/cards`);
  });
});

test("--print-tokens hands over a rotated refresh token, even if probing then fails", async () => {
  const tokens = { refresh_token: "refresh-two", access_token: "access-two" };
  const { init, url, server } = await start(({ method }) =>
    method === "POST" ? { json: tokens } : { status: 404, json: {} },
  );
  const signIn = ["--auth", "oauth2", "--token-url", `${server.url}/token`, "--refresh-token"];
  const env = {
    HIGHWATER_CLIENT_ID: "client",
    HIGHWATER_CLIENT_SECRET: SECRET,
    HIGHWATER_REFRESH_TOKEN: "refresh-one",
  };
  const run = await init([url, ...signIn, "--json", "--print-tokens"], env);
  expect(run.messages).toMatchObject([{ tokens }, { ok: false }]);
});
