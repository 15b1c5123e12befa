// One visit to the installed .vsix. Each test goes on from where the one before left off.
import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { startCodeServer, type CodeServer } from "./code-server.ts";
import { edit, openShop, orderId, shopConfig, TOKEN, type Shop } from "./shop.ts";
import { Workbench } from "./workbench.ts";

const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>';

let editor: CodeServer;
let ui: Workbench;
let shop: Shop;
let hasFailed = false;

beforeAll(async () => {
  shop = await openShop(250);
  editor = await startCodeServer({ vsix: resolve("highwater.vsix"), asksForTrust: true });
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

test("a URL becomes a config", async () => {
  await streamsView().getByText("New Stream from URL").click();
  await ui.answer("answers GET", `${shop.url}/api/orders`);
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
  await ui.expectSummary(/No state is saved/);
  await ui.lens("Read").click();
  await ui.expectSummary(/^Read: 250 records in/);
});

test("the results follow the theme", async () => {
  await activeCell().dblclick();
  const themes = { dark: "Dark Modern", "high-contrast": "Dark High Contrast", light: "Light Modern" };
  const colours = new Set();
  for (const [kind, theme] of Object.entries(themes)) {
    await ui.command("Preferences: Color Theme");
    await ui.quickInput.getByPlaceholder("Select Color Theme").fill(theme);
    await ui.pick(theme);
    await ui.results.locator(`body.vscode-${kind}`).waitFor();
    colours.add(await activeCell().evaluate((cell) => getComputedStyle(cell).color));
    await ui.shoot(kind);
  }
  expect(colours.size).toBe(3);
});

test("a second stream joins the config, with a finding changed and no new sign-in", async () => {
  await ui.command("Highwater: New Stream from URL…");
  await ui.answer("answers GET", `${shop.url}/api/returns`);
  await ui.answer("A new config");
  await ui.pick("Cursor: updated_at");
  await ui.pick("snapshot");
  await ui.answer("Cursor: snapshot");
  await ui.expectText(streamsView(), /returns\s*snapshot/);
  await ui.command("Highwater: Read");
  await ui.pick("All streams");
  await ui.results.getByRole("combobox").selectOption("returns");
  await ui.expectSummary(/^Read: 250 records in/);
  await ui.shoot("two-streams");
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
