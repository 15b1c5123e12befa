import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { queryRows } from "../load/support.ts";
import { copyExample } from "./examples.ts";
import { pythonEnv, runTool } from "./tools.ts";

test("DVC sees no change after an idle sync, and an older version that is checked out catches up", async () => {
  const data = { posts: [{ id: 1 }, { id: 2 }], users: [{ id: 1, name: "first" }] };
  const { root, folder, PATH } = await copyExample("dvc", await pythonEnv("dvc", ["dvc==3.68.0"]), data);
  const env = { PATH, DVC_SITE_CACHE_DIR: join(root, "site-cache") };
  const run = (program: string, ...args: string[]) => runTool(program, args, { cwd: folder, env });
  const commit = async () => {
    await run("git", "add", "-A");
    await run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "Sync");
  };
  const table = (name: string) =>
    queryRows(`parquet:${join(folder, "data")}`, `SELECT * EXCLUDE (_synced_at) FROM ${name} ORDER BY id`);
  await run("git", "init", "-q");
  await run("dvc", "init", "-q");
  await run("dvc", "config", "core.check_update", "false");

  await run("dvc", "repro");
  await commit();
  await run("dvc", "repro");
  expect(await run("git", "status", "--porcelain")).toBe("");

  data.posts.push({ id: 3 });
  data.users = [
    { id: 1, name: "edited" },
    { id: 2, name: "new" },
  ];
  await run("dvc", "repro");
  expect(await run("git", "status", "--porcelain")).toBe(" M dvc.lock\n");
  await commit();

  await run("git", "checkout", "-q", "HEAD~1");
  await run("dvc", "checkout");
  expect(await table("posts")).toHaveLength(2);
  data.posts.push({ id: 4 });
  data.users.shift();
  data.users.push({ id: 1, name: "edited" });
  await run("dvc", "repro");
  expect(await table("posts")).toEqual(data.posts);
  expect(await table("users")).toEqual(data.users.toReversed());
  expect(JSON.parse(readFileSync(join(folder, "data", "state.json"), "utf8")).streams.posts.rows).toBe(4);
});
