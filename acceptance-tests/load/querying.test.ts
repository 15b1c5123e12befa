import { describe, expect, test } from "vitest";
import { query } from "../../connector/src/load/query.ts";
import { parseLocation } from "../../connector/src/load/targets/open.ts";
import { highwater } from "../support/highwater.ts";
import { KINDS, order, project } from "./support.ts";

describe.each(KINDS)("%s", (kind) => {
  test("a table whose name the SQL computes has its rows", async () => {
    const shop = await project(kind);
    await shop.sync([{ id: 1 }]);
    expect(await shop.query("SELECT id FROM query_table('it' || 'ems')")).toEqual([{ id: 1 }]);
  });
});

test("SQL may open with a comment", async () => {
  const shop = await project("duckdb");
  await shop.sync([{ id: 1 }]);
  const run = await highwater(["query", "--from", shop.target, "--format", "csv", "-- All\nSELECT id FROM items;"]);
  expect(run.stdout, run.stderr).toBe("id\n1\n");
});

test("a query that takes text for a time is told how to cast it", async () => {
  const shop = await project("duckdb");
  await shop.sync([order(1)]);
  for (const value of ["updated_at > now()", "date_trunc('day', updated_at)", "year(updated_at)"]) {
    await expect(shop.query(`SELECT ${value} FROM items`)).rejects.toThrow("updated_at::TIMESTAMPTZ");
  }
  expect(await shop.query("SELECT year(updated_at::TIMESTAMPTZ) AS year FROM items")).toEqual([{ year: 2024 }]);
});

test("a running query on SQLite does not hold up a sync, and keeps the rows that it began with", async () => {
  const shop = await project("sqlite");
  await shop.sync([{ id: 1 }]);
  shop.rows = [{ id: 1 }, { id: 2 }];
  await query(parseLocation(shop.target), "SELECT id FROM items", async (result) => {
    await shop.runOk();
    expect(await result.getRows()).toEqual([[1n]]);
  });
  expect(await shop.table()).toEqual(shop.rows);
});
