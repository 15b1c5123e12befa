import { join } from "node:path";
import { expect, test } from "vitest";
import { queryRows } from "../load/support.ts";
import { copyExample } from "./examples.ts";
import { pythonEnv, runTool } from "./tools.ts";

test.runIf(process.env.HIGHWATER_SLOW === "1")("airflow dags test runs a task for each stream", async () => {
  const data = { posts: [{ id: 1 }, { id: 2 }], users: [{ id: 1 }] };
  const { root, folder, PATH } = await copyExample(
    "airflow",
    await pythonEnv("airflow", ["apache-airflow==3.4.1"]),
    data,
  );
  const target = `delta:${join(root, "lake")}`;
  const env = {
    PATH,
    AIRFLOW_HOME: join(root, "home"),
    AIRFLOW__CORE__DAGS_FOLDER: folder,
    AIRFLOW__CORE__LOAD_EXAMPLES: "False",
    HIGHWATER_TARGET: target,
  };
  await runTool("airflow", ["db", "migrate"], { env });
  const output = await runTool("airflow", ["dags", "test", "highwater_sync"], { env });

  expect(output).toMatch(/DagRun Finished.*state=success/);
  expect(output).toMatch(/map_index=1/);
  const counts = "SELECT (SELECT count(*) FROM posts) AS posts, (SELECT count(*) FROM users) AS users";
  expect(await queryRows(target, counts)).toEqual([{ posts: 2, users: 1 }]);
});
