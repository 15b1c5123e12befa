// One visit to the installed .vsix. Each test goes on from where the one before left off.
import { mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { startCodeServer, type CodeServer } from "./code-server.ts";
import { edit, openShop, orderId, shopConfig, TOKEN, type Shop } from "./shop.ts";
import { shopDocument } from "./shop-document.ts";
import { Workbench } from "./workbench.ts";

const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>';

let editor: CodeServer;
let ui: Workbench;
let shop: Shop;
let hasFailed = false;

beforeAll(async () => {
  shop = await openShop(250);
  const settings = { "highwater.tables.executable": resolve("dist/highwater.js") };
  editor = await startCodeServer({ vsix: resolve("highwater.vsix"), asksForTrust: true, settings });
  ui = new Workbench(editor.page);
  return () => editor.stop();
});
afterAll(() => shop.close());
beforeEach(({ skip, onTestFailed }) => {
  skip(hasFailed, "an earlier step failed");
  onTestFailed(async () => {
    hasFailed = true;
    await ui.shoot("failure");
  });
});

const activeCell = () => ui.results.locator('[role="grid"] [aria-selected="true"]');
const streamsView = () => ui.page.locator(".sidebar .pane-body");
const configText = () => ui.page.locator(".editor-instance .view-lines");
const recordsRead = async () => parseInt((await ui.results.locator(".summary").innerText()).replace("Read: ", ""));

async function openConfig(name: string) {
  await streamsView().getByText(name, { exact: true }).click();
  await ui.expectText(ui.results.locator(".config"), new RegExp(`^${name}$`));
}

test("nothing runs until the workspace is trusted", async () => {
  const path = join(editor.workspace, "untrusted.highwater.json");
  await writeFile(path, JSON.stringify(shopConfig(shop)));
  await editor.open();
  await ui.page.locator('.activitybar [aria-label="Highwater"]').first().click();
  await streamsView().getByText("orders").click();
  await ui.tab("History");
  await ui.results.getByRole("button", { name: "Read" }).click();
  await ui.expectText(ui.page.locator(".notification-toast"), "only in a trusted workspace");
  expect([await ui.lens("Preview").count(), shop.requests]).toEqual([0, []]);
  await rm(path);
  await ui.command("View: Close All Editors");

  await streamsView().getByText("Manage Workspace Trust").click();
  await ui.page
    .getByRole("button", { name: /^Trust\b/ })
    .first()
    .click();
  await ui.expectText(streamsView(), "New Stream from URL");
  await ui.page.locator('.monaco-modal-editor-block [aria-label^="Close"]').first().click();
  await ui.command("Notifications: Clear All Notifications");
});

test("the empty Streams view leads to the walkthrough", async () => {
  await streamsView().getByText("walkthrough").click();
  await ui.page.getByRole("heading", { name: "Get Started with Highwater", level: 2 }).waitFor();
  await ui.shoot("welcome");
});

test("a URL becomes a config, by way of a wrong token and Back", async () => {
  await streamsView().getByText("New Stream from URL").click();
  await ui.answer("lists rows", `${shop.url}/api/orders`);
  await ui.answer("Bearer token");
  await ui.answer("secret storage", "mistyped");
  await ui.expectText(ui.quickInput, "HTTP 401");
  await ui.shoot("refused");
  await ui.quickInput.getByRole("button", { name: /^Back/ }).click();
  await ui.answer("Bearer token");
  await ui.answer("secret storage", TOKEN);
  await ui.expectText(ui.quickInput, "Cursor: updated_at");
  await ui.shoot("findings");
  await ui.answer("Create highwater.json");
  await ui.lens("Preview").waitFor();
  expect(await readFile(join(editor.workspace, "highwater.json"), "utf8")).toContain("${HIGHWATER_TOKEN}");
});

test("a check lists its requests, and a refusal offers to set the secret", async () => {
  shop.intercept = () => ({ status: 401, json: { error: "Expired." } });
  await ui.command("Highwater: Check");
  await ui.results.getByRole("button", { name: "Set Secret…" }).waitFor();
  await ui.expectText(await ui.tab("Requests"), /401.*GET http.*\/api\/orders/s);
  expect(await ui.results.locator(".notices .error").count()).toBe(1);
  await ui.shoot("check");
  shop.intercept = undefined;
});

test("a preview is capped, and shows exact numbers, the schema and each request", async () => {
  await ui.lens("Preview").click();
  await ui.growPanel();
  await ui.expectSummary(/the first 100 records/);
  await ui.expectText(ui.results.locator(".notices"), /capped at 100/);
  await ui.expectText(activeCell(), orderId(1));
  await ui.shoot("preview");
  await ui.expectText(await ui.tab("Schema"), /updated_at\s+timestamp with timezone\s+cursor/);
  await ui.shoot("schema");
  await ui.expectText(await ui.tab("Requests"), /Paging stopped: the preview.*200.*GET http.*\/api\/orders/s);
  await ui.shoot("requests");
});

test("a response opens page by page, and a value in it or a column edits the config", async () => {
  await ui.results.getByRole("button", { name: /^GET/ }).first().click();
  const response = ui.results.getByRole("complementary", { name: "Response" });
  await ui.expectText(response, `"id": ${orderId(1)}`);
  await response.getByRole("button", { name: "Next" }).click();
  await response.getByText(/\d headers/).click();
  await ui.expectText(response, /Response 2.*content-type: application\/json/s);
  await response.getByRole("button", { name: '"city"' }).first().click();
  await ui.expectText(ui.quickInput, "address.city, in orders");
  await ui.shoot("response");
  await ui.pick("Drop the field");
  await ui.expectText(ui.results.locator(".notices"), "edited since this run");

  await ui.tab("Records");
  await ui.results.getByRole("columnheader", { name: "customer" }).locator(".menu").click();
  await ui.pick("Use as the primary key");
  await ui.expectText(configText(), /"primary_key":\s\["customer"\]/);
  await ui.command("File: Revert File");
  await expect.poll(() => ui.results.locator(".notices").innerText()).not.toContain("edited since");
});

test("a column can be resized, and a value that is then cut has a tooltip", async () => {
  const head = ui.results.getByRole("columnheader", { name: "id", exact: true });
  const { x, y, width } = (await head.boundingBox())!;
  await ui.page.mouse.move(x + width - 3, y + 10);
  await ui.page.mouse.down();
  await ui.page.mouse.move(x + 77, y + 10, { steps: 3 });
  await ui.page.mouse.up();
  await expect.poll(async () => (await head.boundingBox())!.width).toBeLessThan(90);
  const cell = ui.results.getByRole("gridcell", { name: orderId(2) });
  await cell.hover();
  expect([await cell.getAttribute("title"), await head.getAttribute("aria-sort")]).toEqual([orderId(2), null]);
  await cell.click();
  for (let step = 0; step < 3; step++) await ui.page.keyboard.press("Shift+ArrowRight");
  await expect.poll(async () => (await head.boundingBox())!.width).toBeGreaterThan(140);
});

test("a second read delivers the one changed row, as text, with secrets masked", async () => {
  await ui.lens("Read").click();
  await ui.expectSummary(/^Read: 250 records in/);
  edit(shop.orders[6]!, { note: `${MARKUP} ${TOKEN}` });
  await ui.lens("Read").click();
  await ui.expectSummary(/^Read: 1 record in/);
  await ui.expectText(activeCell(), orderId(7));
  await activeCell().dblclick();
  await ui.expectText(ui.results.getByRole("complementary"), "<b>bold</b> ****");
  await ui.expectText(ui.results.getByRole("grid"), `${MARKUP} ****`);
  expect(await ui.results.locator("img, b").count()).toBe(0);
  await ui.expectText(streamsView(), /Cursor.*Last read\s*1 record/s);
  await ui.shoot("changed-row");
  await ui.expectText(await ui.tab("State"), /Before.*2024-01-02.*After/s);
  await ui.shoot("state");
  await ui.tab("History");
  await ui.results.getByRole("img", { name: "oldest first: 250, 1" }).waitFor();
  await ui.shoot("history");
});

test("after a reset, a read delivers every row again", async () => {
  edit(shop.orders[6]!, { note: "Leave at the side door" });
  await ui.lens("Reset State").click();
  await ui.page.getByRole("dialog").getByRole("button", { name: "Reset" }).click();
  await ui.expectSummary(/No state is saved/);
  await ui.lens("Read").click();
  await ui.expectSummary(/^Read: 250 records in/);
});

test("Sync to Table ends with the table in the grid, and a query over it", async () => {
  await ui.lens("Sync to Table").click();
  await ui.expectSummary(/250 new, 0 updated/);
  await ui.expectText(activeCell(), /^9007199254/);
  const sql = ui.results.getByRole("textbox", { name: "SQL" });
  await sql.fill("SELECT status, count(*) AS orders FROM orders GROUP BY 1 ORDER BY 2 DESC");
  await sql.press("Enter");
  await ui.expectText(ui.results.getByRole("grid"), /paid\s+100/);
  await ui.shoot("query");
});

test("a second stream joins the config, with a finding changed and no new sign-in", async () => {
  await ui.command("Highwater: New Stream from URL…");
  await ui.answer("lists rows", `${shop.url}/api/returns`);
  await ui.answer("Add to highwater.json");
  await ui.pick("Cursor: updated_at");
  await ui.pick("snapshot");
  await ui.answer("Cursor: snapshot");
  await ui.expectText(streamsView(), /returns\s*snapshot/);
  await ui.command("Highwater: Read");
  await ui.pick("All streams");
  await ui.expectText(ui.results.getByRole("table"), /orders\s+Read: 0 records in.*returns\s+Read: 250 records in/s);
  await ui.shoot("two-streams");
  await ui.results.getByRole("button", { name: "returns" }).click();
  await ui.expectSummary(/^Read: 250 records in/);
});

test("two configs run at once, each under its own name, in every theme and at 900 px", async () => {
  const [prod, staging] = [await openShop(250), await openShop(40)];
  onTestFinished(() => [prod, staging].forEach((it) => it.close()));
  const isStalled = () => prod.requests.length > 4;
  let refuse = () => {};
  prod.intercept = () => (isStalled() ? new Promise(() => {}) : undefined);
  staging.intercept = () => new Promise((resolve) => (refuse = () => resolve({ status: 401, json: {} })));
  for (const [name, api] of Object.entries({ staging, prod })) {
    const config = { ...shopConfig(api, 50), limits: { concurrency: 1, timeout: "10m" } };
    const text = JSON.stringify(config, null, 2).replace('"updated_at"', '"updated_at", "order": "ascending"');
    await mkdir(join(editor.workspace, name));
    await writeFile(join(editor.workspace, name, "highwater.json"), text);
    await openConfig(`${name}/highwater.json`);
    await ui.expectSummary(/Not read yet/);
    await ui.lens("Read").click();
    await ui.answer("secret storage", TOKEN);
    await ui.expectSummary(/so far/);
  }
  await expect.poll(() => isStalled() && staging.requests.length > 0).toBe(true);
  await ui.command("View: Close Other Editors in Group");
  await activeCell().dblclick();
  const themes = { dark: "Dark Modern", "high-contrast": "Dark High Contrast", light: "Light Modern" };
  const colours = new Set();
  for (const [kind, theme] of Object.entries(themes)) {
    await ui.theme(theme, kind);
    colours.add(await activeCell().evaluate((cell) => getComputedStyle(cell).color));
    await ui.shoot(kind);
  }
  expect(colours.size).toBe(3);
  await ui.page.setViewportSize({ width: 900, height: 800 });
  await expect.poll(async () => (await ui.results.locator(".top").boundingBox())!.width).toBeLessThan(700);
  await ui.shoot("narrow");
  expect(await ui.clashes()).toEqual([]);
  await ui.page.setViewportSize({ width: 1280, height: 800 });

  refuse();
  await ui.expectText(ui.page.locator(".notification-toast"), /Read failed for orders in staging.*401/s);
  await ui.expectText(streamsView(), /Error\s*HTTP 401/);
  await ui.expectSummary(/^Read: [1-9]\d+ records so far/);
  await openConfig("staging/highwater.json");
  await ui.expectText(ui.results.getByRole("tabpanel"), "Read failed before any record arrived");
  await ui.shoot("two-configs");

  // The read of prod is still running when the window is reloaded.
  await openConfig("prod/highwater.json");
  const delivered = await recordsRead();
  await editor.open();
  // After a reload VS Code shows cached lenses that do nothing, and keeps them if the editor loses focus too soon.
  await ui.page.locator(".editor-instance .view-line").first().click();
  await ui.lens("Read").waitFor();
  await ui.command("Highwater: Focus on Streams View");
  await ui.expectText(streamsView(), /Last read[^\n]*interrupted/);
  await openConfig("prod/highwater.json");
  await expect.poll(async () => (await readdir(editor.temporary)).join()).not.toContain("highwater-run");
  prod.intercept = undefined;
  await ui.expectText(await ui.tab("History"), "interrupted");
  await ui.shoot("interrupted");
  await ui.lens("Read").click();
  await ui.expectSummary(/^Read: \d+ records in/);
  expect(await recordsRead()).toBeLessThan(250);
  expect(delivered + (await recordsRead())).toBeGreaterThanOrEqual(250);
});

test("an OpenAPI document becomes a config of the streams that are ticked", async () => {
  shop.intercept = ({ url }) => (url.pathname === "/openapi.json" ? { json: shopDocument(shop.url) } : undefined);
  await ui.command("Highwater: Import…");
  await ui.pick("A URL or a curl command…");
  await ui.answer("document's URL", `${shop.url}/openapi.json`);
  await ui.quickInput
    .getByRole("checkbox", { name: /^returns/ })
    .last()
    .click();
  await ui.shoot("import");
  await ui.quickInput.getByRole("button", { name: "OK" }).click();
  await ui.pick("token");
  await ui.answer("Try the streams");
  await ui.answer("secret storage", TOKEN);
  await ui.expectText(ui.quickInput, /1 stream, 1 passed, 1 skipped.*invoices/s);
  await ui.shoot("import-report");
  await ui.answer("Create imported.highwater.json");
  await ui.expectText(ui.results.locator(".config"), "imported.highwater.json");
  await ui.command("Highwater: Read");
  await ui.expectSummary(/^Read: 250 records in/);
});

test("the secret is in no file: not in the workspace, the state or a log", async () => {
  const files = (await readdir(editor.folder, { recursive: true, withFileTypes: true })).filter((entry) =>
    entry.isFile(),
  );
  expect(files.map(({ name }) => name)).toEqual(expect.arrayContaining(["Highwater.log", "state.json"]));
  for (const { parentPath, name } of files) {
    expect((await readFile(join(parentPath, name))).includes(TOKEN), name).toBe(false);
  }
});

test("a grid of 100,000 rows draws only those in sight, and works by keyboard", async () => {
  const big = await openShop(100_000, 5000);
  onTestFinished(() => big.close());
  await writeFile(join(editor.workspace, "big.highwater.json"), JSON.stringify(shopConfig(big, 5000), null, 2));
  await streamsView().getByText("big.highwater.json").click();
  await ui.page.locator(".tab.active", { hasText: "big.highwater.json" }).waitFor();
  await ui.command("Highwater: Read");
  await ui.answer("secret storage", TOKEN);
  await ui.expectSummary(/^Read: 100,000 records in/);
  const grid = ui.results.getByRole("grid");
  await expect.poll(() => grid.getAttribute("aria-rowcount")).toBe("100001");
  await grid.press("Control+End");
  await ui.expectText(activeCell(), orderId(100_000));
  expect(await grid.getAttribute("aria-activedescendant")).toBe(await activeCell().getAttribute("id"));
  expect(await grid.getByRole("row").count()).toBeLessThan(60);
  await ui.shoot("large");

  for (const key of ["Control+Home", "ArrowUp", "Enter", "Enter", "ArrowDown", "ArrowDown"]) await grid.press(key);
  await ui.expectText(activeCell(), orderId(99_999));
  expect(await grid.getByRole("columnheader", { name: "id", exact: true }).getAttribute("aria-sort")).toBe(
    "descending",
  );
  await ui.results.getByRole("searchbox").fill(orderId(54_321));
  await ui.expectText(ui.results.locator(".tools"), "1 of 100,000");
  await ui.expectText(activeCell(), orderId(54_321));
  await ui.page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await grid.press("Control+c");
  await expect.poll(() => ui.page.evaluate("navigator.clipboard.readText()")).toBe(orderId(54_321));
});
