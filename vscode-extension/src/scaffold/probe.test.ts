import { expect, test } from "vitest";
import { EXECUTABLE } from "../../../acceptance-tests/support/highwater.ts";
import { serve } from "../../../acceptance-tests/support/server.ts";
import { Vault } from "../secrets/vault.ts";
import { probeUrl } from "./probe.ts";

test("a config whose refresh token rotates gains streams, and keeps its sign-in as written", async () => {
  let issued = 0;
  const server = await serve(({ method, body, headers }) => {
    if (method === "GET") return headers.authorization ? { json: [{ id: 1 }, { id: 2 }] } : { status: 401, json: {} };
    if (!body.includes(`refresh-${issued}`)) return { status: 400, json: { error: "invalid_grant" } };
    issued += 1;
    return { json: { access_token: `access-${issued}`, refresh_token: `refresh-${issued}` } };
  });
  const stored = new Map<string, string>();
  const vault = new Vault({
    get: async (key) => stored.get(key),
    store: async (key, value) => void stored.set(key, value),
    delete: async (key) => void stored.delete(key),
  });
  const auth = {
    type: "oauth2",
    token_url: `${server.url}/token`,
    client_id: "client",
    client_secret: "client-secret",
    refresh_token: "${HIGHWATER_REFRESH_TOKEN}",
  };
  const existing = { id: "config", text: JSON.stringify({ base_url: server.url, auth, streams: [] }) };
  await vault.set(existing, { HIGHWATER_REFRESH_TOKEN: "refresh-0" });

  for (const name of ["orders", "refunds"]) {
    const probe = { url: new URL(`${server.url}/${name}`), fileName: "highwater.json", args: [], variables: {} };
    const result = await probeUrl(EXECUTABLE, vault, { ...probe, existing, signal: new AbortController().signal });
    if (!result.ok) expect.fail(result.error.message);
    existing.text = result.text;
  }
  expect(JSON.parse(existing.text).auth).toEqual(auth);
  expect(JSON.parse(existing.text).streams).toHaveLength(2);
  expect(issued).toBeGreaterThan(0);
  expect((await vault.unlock(existing)).variables.HIGHWATER_ROTATED_REFRESH_TOKEN).toBe(`refresh-${issued}`);
});
