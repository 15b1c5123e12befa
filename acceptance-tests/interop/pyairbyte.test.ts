import { readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { EXECUTABLE, highwater, read, scratchFolder, withFiles } from "../support/highwater.ts";
import { serve } from "../support/server.ts";
import { oldRows, RECONCILE } from "./live-server.ts";
import { airbytePython } from "./pyairbyte-tools.ts";
import { startJsonServer } from "./servers.ts";
import { pythonEnv, runTool } from "./tools.ts";

async function shop() {
  const server = await startJsonServer({
    orders: oldRows(120),
    users: [{ id: 1, name: "Zoë", address: { city: "Kraków" } }],
  });
  onTestFinished(server.close);
  const orders = {
    name: "orders",
    path: "/orders?_sort=updated_at,id&updated_at_gte={{cursor}}",
    primary_key: ["id"],
    incremental: { type: "timestamp", field: "updated_at", order: "ascending" },
    pagination: { type: "page", param: "_page", size_param: "_limit", size: 50 },
  };
  const users = { name: "users", path: "/users", primary_key: ["id"], incremental: { type: "id", field: "id" } };
  return { ...server, orders, config: { base_url: server.url, streams: [orders, users] } };
}

test("PyAirbyte checks, discovers and reads into its cache, and later reads only what changed", async () => {
  const [python, { config, send }, folder] = [await airbytePython(), await shop(), scratchFolder()];
  async function sync() {
    const args = [resolve(import.meta.dirname, "pyairbyte_sync.py"), EXECUTABLE, JSON.stringify(config)];
    await runTool(python, args, { cwd: folder, env: { AIRBYTE_LOGGING_ROOT: folder, AIRBYTE_TEMP_DIR: folder } });
    return JSON.parse(readFileSync(join(folder, "result.json"), "utf8"));
  }

  const first = await sync();
  expect(first.processed).toBe(121);
  expect(first.tables.orders).toHaveLength(120);
  expect(first.tables.users).toMatchObject([{ id: 1, name: "Zoë" }]);

  await send("PATCH", "/orders/7", { title: "Edited", updated_at: new Date() });
  await send("POST", "/orders", { title: "Added", updated_at: new Date() });
  const second = await sync();
  expect(second.processed).toBe(2);
  expect(second.tables.orders).toHaveLength(121);
  expect(second.tables.orders.find((row) => row.id === 7).title).toBe("Edited");

  expect((await sync()).processed).toBe(0);
});

const VALIDATE_MESSAGES = `
import sys
from airbyte_protocol.models import AirbyteMessage
print(len([AirbyteMessage.parse_raw(line) for line in open(sys.argv[1], encoding="utf-8")]))`;

test("every kind of message fits Airbyte's protocol models", async () => {
  const python = join(await pythonEnv("airbyte-protocol", ["airbyte-protocol-models==0.18.0"]), "python");
  const { config, orders, send } = await shop();
  const broken = { ...config, streams: [{ name: "missing", path: "/missing" }] };
  const reconciling = { ...config, streams: [{ ...orders, deletes: RECONCILE }] };
  const beforeDelete = await read(reconciling);
  await send("DELETE", "/orders/1");

  let requests = 0;
  const strict = await serve(({ url }) => {
    if (url.pathname === "/token") return { json: { access_token: "access-1", refresh_token: "refresh-2" } };
    return requests++ === 0 ? { status: 429, headers: { "retry-after": "2" }, json: {} } : { json: [{ id: 1 }] };
  });
  const secrets = { client_id: "client", client_secret: "secret-1", refresh_token: "refresh-1" };
  const auth = { type: "oauth2", token_url: `${strict.url}/token`, ...secrets };

  const runs = [
    await highwater(["spec"]),
    await withFiles(["check"], { config }),
    await withFiles(["check"], { config: broken }),
    await withFiles(["discover"], { config }),
    await read(config),
    await read(broken),
    await read(reconciling, beforeDelete.state),
    await read({ base_url: strict.url, auth, streams: [{ name: "items", path: "/items" }] }),
  ];
  const messages = runs.flatMap((run) => run.messages);
  expect(new Set(messages.map((message) => message.trace?.type ?? message.type))).toEqual(
    new Set(["SPEC", "CONNECTION_STATUS", "CATALOG", "RECORD", "STATE", "LOG", "CONTROL", "STREAM_STATUS", "ERROR"]),
  );

  const file = join(scratchFolder(), "messages.jsonl");
  writeFileSync(file, runs.map((run) => run.stdout).join(""));
  expect(Number(await runTool(python, ["-c", VALIDATE_MESSAGES, file]))).toBe(messages.length);

  writeFileSync(file, '{"type":"RECORD","record":{"stream":"orders","data":{}}}\n');
  await expect(runTool(python, ["-c", VALIDATE_MESSAGES, file])).rejects.toThrow("emitted_at");
});
