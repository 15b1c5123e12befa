import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { styleText } from "node:util";
import { CUSTOMER_COUNT, ORDER_COUNT, startShop } from "./shop.ts";

const EXECUTABLE = fileURLToPath(new URL("../dist/highwater.js", import.meta.url));

const configFor = (url: string): string => `{
  "base_url": "${url}",
  "streams": [
    { "name": "orders", "primary_key": ["id"],
      "path": "/orders?_sort=updated_at,id&updated_at_gte={{cursor}}",
      "incremental": { "type": "timestamp", "field": "updated_at", "order": "ascending" },
      "pagination": { "type": "page", "param": "_page", "size_param": "_limit" } },
    // Customers have no update time, so their rows are compared.
    { "name": "customers", "primary_key": ["id"], "path": "/customers",
      "incremental": { "type": "snapshot" },
      "deletes": { "type": "reconcile", "every": "0s" } }
  ]
}`;

const LATEST_ROWS = `select id, status, total, updated_at from orders
  where _synced_at = (select max(_synced_at) from orders) order by id`;

const REVENUE = `select city, count(*) as orders, sum(total) as revenue
  from orders join customers on customers.id = customerId
  where status <> 'refunded' group by city order by revenue desc`;

const folder = mkdtempSync(join(tmpdir(), "highwater-demo-"));
process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));

function heading(text: string): void {
  console.log(`\n${process.stdout.isTTY ? styleText("bold", text) : text}\n`);
}

async function highwater(...args: string[]): Promise<void> {
  console.log(`$ highwater ${args.map((arg) => (arg.includes(" ") ? `"${arg}"` : arg)).join(" ")}`);
  // A proxy could not reach this machine's loopback.
  const env = { ...process.env, NO_PROXY: "*", no_proxy: "*" };
  const child = spawn(process.execPath, [EXECUTABLE, ...args], { cwd: folder, env, stdio: "inherit" });
  const [code] = await once(child, "exit");
  if (code !== 0) process.exit(1);
}

const shop = await startShop();

async function sync(): Promise<void> {
  await highwater("sync", "--config", "shop.json");
  console.log(`The API got ${shop.takeRequestCount()} requests.`);
}

async function change(what: string, method: string, path: string, fields?: object): Promise<void> {
  await shop.send(method, path, fields && { ...fields, updated_at: new Date() });
  console.log(`${`${method} ${path}`.padEnd(24)}${what}`);
}

heading(`1. A local API has ${ORDER_COUNT} orders and ${CUSTOMER_COUNT} customers. shop.json describes it:`);
writeFileSync(join(folder, "shop.json"), configFor(shop.url));
console.log(configFor(shop.url));

heading("2. The first sync loads everything into DuckDB.");
await sync();

heading("3. Four rows change.");
await change("shipped", "PATCH", "/orders/7", { status: "shipped" });
await change("refunded", "PATCH", "/orders/1234", { status: "refunded" });
await change("a new order", "POST", "/orders", { customerId: 3, status: "paid", total: 120 });
await change("an account is closed", "DELETE", `/customers/${CUSTOMER_COUNT}`);

heading("4. The second sync brings only those.");
await sync();
console.log();
await highwater("query", LATEST_ROWS);

heading("5. The tables are current, and answer SQL.");
await highwater("query", REVENUE);

console.log("\nThe demo's files are removed. To start on an API of your own: node dist/highwater.js init URL");
shop.close();
