import type { ChildProcess } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { scratchFolder, withFiles } from "./support/highwater.ts";
import { serve } from "./support/server.ts";

/** An API whose refresh tokens work once, and whose access tokens last for one command. */
async function rotatingApi(env: Record<string, string> = {}) {
  let issued = 0;
  let access = "";
  let child: ChildProcess | undefined;
  const { url } = await serve(async ({ url: { pathname }, body, headers }) => {
    if (pathname !== "/token")
      return headers.authorization === `Bearer ${access}` ? { json: [{ id: 1 }] } : { status: 401 };
    if (new URLSearchParams(body).get("refresh_token") !== `refresh-${issued}`)
      return { status: 400, json: { error: "invalid_grant" } };
    access = `access-${++issued}`;
    if (child?.kill("SIGTERM")) await sleep(200);
    return { json: { access_token: access, refresh_token: `refresh-${issued}` } };
  });
  const auth = {
    type: "oauth2",
    token_url: `${url}/token`,
    client_id: "the-app",
    client_secret: "hush-hush",
    refresh_token: "refresh-0",
  };
  const written = { base_url: url, auth, streams: [{ name: "rows", path: "/rows" }] };
  const folder = scratchFolder();
  async function run(command: string, config: object = written) {
    access = "";
    const result = await withFiles(
      [command],
      { config },
      { cwd: folder, env: { XDG_STATE_HOME: folder, HIGHWATER_NO_TOKEN_FILE: "", ...env } },
    );
    expect([result.code, result.stdout]).toEqual([0, expect.not.stringContaining("invalid_grant")]);
    return () => result.ofType("CONTROL").at(-1).control.connectorConfig.config;
  }
  /** Gets SIGTERM once the server has replaced the token, and before its answer. */
  async function stop(command: string) {
    const options = { cwd: folder, env: { XDG_STATE_HOME: folder }, onSpawn: (it: ChildProcess) => (child = it) };
    expect((await withFiles([command], { config: written }, options)).code).not.toBe(0);
    child = undefined;
  }
  return { run, stop, folder, reset: () => (issued = 0) };
}

test("a config keeps working from command to command when nothing stores CONTROL messages", async () => {
  // An editor's terminals and tasks may inherit this variable.
  const { run } = await rotatingApi({ ELECTRON_RUN_AS_NODE: "1" });
  for (const command of ["check", "sync", "read", "discover"]) await run(command);
  expect((await run("read"))().auth.refresh_token).toBe("refresh-5");
});

test.each(["read", "sync"])("SIGTERM lets %s save the token that is being rotated", async (command) => {
  const { run, stop } = await rotatingApi();
  await stop(command);
  expect((await run("read"))().auth.refresh_token).toBe("refresh-2");
});

test("a runner that stores CONTROL messages may miss one", async () => {
  const { run } = await rotatingApi();
  const stored = (await run("read"))();
  await run("read", stored);
  const next = (await run("read", stored))();
  expect((await run("read", next))().auth.refresh_token).toBe("refresh-4");
});

test("the configured token is tried when the server has forgotten the saved one", async () => {
  const { run, reset } = await rotatingApi();
  await run("read");
  reset();
  expect((await run("read"))().auth.refresh_token).toBe("refresh-1");
});

test("CONTROL alone serves where the token file cannot be written", async () => {
  const { run, folder } = await rotatingApi();
  writeFileSync(join(folder, "highwater"), "not a folder");
  expect((await run("read"))().auth.refresh_token).toBe("refresh-1");
});

test.each<[string, Record<string, string>]>([
  ["for a caller that keeps tokens itself", { HIGHWATER_NO_TOKEN_FILE: "1" }],
  ["without a home folder", { XDG_STATE_HOME: "", LOCALAPPDATA: "", HOME: "" }],
])("no token is written to disk %s", async (_, env) => {
  const { run, folder } = await rotatingApi(env);
  expect((await run("read"))().auth.refresh_token).toBe("refresh-1");
  expect(readdirSync(folder)).toEqual([]);
});
