import { join } from "node:path";
import { expect, test } from "vitest";
import { KINDS, listOrders, order, ORDERS, project } from "../load/support.ts";
import { EXECUTABLE } from "../support/highwater.ts";
import { python } from "./lakehouse.ts";
import { runTool } from "./tools.ts";

const DECIMAL = "12345678901234567890.1234567891";
const ROW = `{"id":9007199254740993,"big":18446744073709551617,"exact":${DECIMAL},"price":19.99,"ok":true,"code":"007","address":{"city":"Paris","n":${DECIMAL}},"map":{"1":${DECIMAL}}}`;

test("pyarrow reads the Parquet file, exactly and with its nested columns", async () => {
  const shop = await project("parquet");
  await shop.sync([ROW]);
  const script = `import pyarrow.parquet as pq
[row] = pq.read_table(path).to_pylist()
show({**row, "id": str(row["id"]), "_synced_at": str(row["_synced_at"].utcoffset())})`;
  expect(await python(script, join(shop.path, "items.parquet"))).toEqual({
    id: "9007199254740993",
    big: "18446744073709551617",
    exact: DECIMAL,
    price: "19.99",
    ok: true,
    code: "007",
    address: { city: "Paris", n: DECIMAL },
    map: `{"1":${DECIMAL}}`,
    _synced_at: "0:00:00",
  });
});

test("pyarrow reads a Parquet file whose untouched row groups were copied, and its rewrite can be continued", async () => {
  const padded = (id: number, second = id, status = "open") => ({
    ...order(id, second, status),
    text: `${id}`.padEnd(4000, "x"),
  });
  let rows = Array.from({ length: 9000 }, (_, index) => padded(index + 1));
  const shop = await project("parquet", [ORDERS], (request) => listOrders(rows, request));
  const file = join(shop.path, "orders.parquet");
  const script = `import pyarrow.parquet as pq
table = pq.read_table(path)
table.validate(full=True)
rows = table.to_pylist()
whole = all(row["text"] == str(row["id"]).ljust(4000, "x") and row["address"]["zip"] == f"0{row['id']}" for row in rows)
paid = pq.read_table(path, filters=[("status", "=", "paid")])["id"].to_pylist()
show([len({row["id"] for row in rows}), whole, sorted(paid), pq.ParquetFile(path).num_row_groups > 2])`;
  await shop.sync();
  rows = [padded(3000, 10_000, "paid")];
  await shop.sync();
  expect(await python(script, file)).toEqual([9000, true, [3000], true]);

  await python("import pyarrow.parquet as pq\npq.write_table(pq.read_table(path), path, row_group_size=1000)", file);
  rows = [padded(5, 10_010, "paid")];
  await shop.sync();
  expect(await python(script, file)).toEqual([9000, true, [5, 3000], true]);
});

test("Python's sqlite3 reads the SQLite file, read-only", async () => {
  const shop = await project("sqlite");
  await shop.sync([ROW]);
  const script = `import sqlite3
db = sqlite3.connect(f"file:{path}?mode=ro", uri=True)
row = db.execute("SELECT id, big, exact, price, ok, code, json_extract(address, '$.city'), address, map FROM items WHERE price > 9").fetchone()
show([str(row[0]), *row[1:], *db.execute("PRAGMA integrity_check").fetchone()])`;
  expect(await python(script, shop.path)).toEqual([
    "9007199254740993",
    "18446744073709551617",
    DECIMAL,
    19.99,
    1,
    "007",
    "Paris",
    `{"city":"Paris","n":${DECIMAL}}`,
    `{"1":${DECIMAL}}`,
    "ok",
  ]);
});

test("a write by Python's sqlite3 locks a sync out, and nothing is lost", async () => {
  const shop = await project("sqlite");
  await shop.sync([{ id: 1 }]);
  shop.rows = [{ id: 1 }, { id: 2 }];
  const command = [process.execPath, EXECUTABLE, "sync", "--config", shop.configFile(), "--to", shop.target];
  const script = `import sqlite3, subprocess
db = sqlite3.connect(path, isolation_level=None)
db.execute("BEGIN IMMEDIATE")
run = subprocess.run(${JSON.stringify(command)}, capture_output=True, text=True)
show([run.returncode, run.stderr])`;
  expect(await python(script, shop.path)).toEqual([1, expect.stringContaining("is locked")]);
  expect(await shop.sync()).toMatchObject({ added: 1, total: 2 });
});

test.each(KINDS)("a read-only %s target can be queried, and a sync says why it cannot write", async (kind) => {
  const shop = await project(kind);
  await shop.sync([{ id: 1 }]);
  shop.rows = [{ id: 2 }];
  // Root writes anywhere until it gives that power up.
  const [launcher, ...flags] = process.getuid?.() === 0 ? ["setpriv", "--bounding-set=-dac_override"] : ["env"];
  const run = (...args: string[]) => runTool(launcher!, [...flags, process.execPath, EXECUTABLE, ...args]);
  await runTool("chmod", ["-R", "a-w", shop.folder]);
  try {
    await expect(run("sync", "--config", shop.configFile(), "--to", shop.target)).rejects.toThrow(
      /No permission to use/,
    );
    expect(await run("query", "--from", shop.target, "--format", "csv", "SELECT id FROM items")).toBe("id\n1\n");
  } finally {
    await runTool("chmod", ["-R", "u+w", shop.folder]);
  }
});
