import type { Notice, Results, ToPage } from "../panel/protocol.ts";
import { number } from "../wording.ts";
import { button, element, empty } from "./dom.ts";
import { host } from "./host.ts";
import { RecordsTab } from "./records-tab.ts";
import { readsTab, requestsTab, schemaTab, stateTab } from "./report-tabs.ts";

interface Tab {
  name: string;
  count?(results: Results): number;
  /** Absent for the records, whose grid lasts so that it keeps its place. */
  render?(results: Results): HTMLElement;
}

const TABS: Tab[] = [
  { name: "Records", count: ({ records }) => records.count },
  { name: "Schema", count: ({ schema }) => schema.length, render: schemaTab },
  { name: "Requests", count: ({ requests }) => requests.count, render: requestsTab },
  { name: "State", render: stateTab },
  { name: "History", render: readsTab },
];
const MARKS: Record<Results["status"], string> = { idle: "", running: "", succeeded: "✓", failed: "✕", cancelled: "■" };

const records = new RecordsTab();
const mark = element("span", { "aria-hidden": true });
const title = element("h1");
const streamPicker = element("select", { "aria-label": "Stream" });
const summary = element("span", { class: "summary", role: "status" });
const cancel = button("Cancel", () => host.postMessage({ type: "cancel" }));
const notices = element("div", { class: "notices", "aria-live": "polite" });
const report = element("div", { class: "scroller", tabindex: 0 });
const content = element("main", { role: "tabpanel", id: "content" }, records.node, report);
const tabButtons = TABS.map(({ name }) =>
  button(name, () => openTab(name), { role: "tab", id: `tab-${name}`, "aria-controls": content.id }),
);
const tabList = element("div", { role: "tablist", "aria-label": "Results" }, ...tabButtons);
const heading = element("div", { class: "heading" }, mark, title, streamPicker, summary, cancel);
const page = [element("header", { class: "top" }, heading, records.tools, tabList), notices, content];

let shown: Results | undefined;

function openTab(name: string): void {
  if (!shown) return;
  const tab = TABS.find((candidate) => candidate.name === name)!;
  host.setState({ resultsId: shown.id, tab: name });
  for (const [at, node] of tabButtons.entries()) {
    const total = TABS[at]!.count?.(shown);
    node.replaceChildren(TABS[at]!.name, total ? element("span", { class: "count" }, ` ${number(total)}`) : "");
    node.setAttribute("aria-selected", String(TABS[at] === tab));
    node.tabIndex = TABS[at] === tab ? 0 : -1;
  }
  content.setAttribute("aria-labelledby", `tab-${name}`);
  records.node.hidden = tab.render !== undefined;
  records.tools.hidden = tab.render !== undefined || shown.records.kept === 0;
  report.hidden = tab.render === undefined;
  if (tab.render) report.replaceChildren(tab.render(shown));
}

function noticeNode({ level, text, cause }: Notice): HTMLElement {
  const remedy = cause === "denied" && button("Set Secret…", () => host.postMessage({ type: "setSecret" }));
  return element("p", { class: level }, text, remedy);
}

function firstTab({ action }: Results): string {
  if (action === undefined) return "History";
  return action === "discover" ? "Schema" : "Records";
}

function show(results: Results | undefined): void {
  const previous = shown;
  shown = results;
  if (!results) {
    return document.body.replaceChildren(empty("No results yet", "Choose Preview or Read above a stream in a config."));
  }
  if (!previous) document.body.replaceChildren(...page);
  mark.className = `mark ${results.status}`;
  mark.textContent = MARKS[results.status];
  title.textContent = results.stream;
  title.hidden = results.streams.length > 1;
  streamPicker.hidden = !title.hidden;
  if (results.id !== previous?.id) {
    streamPicker.replaceChildren(
      ...results.streams.map((name) => new Option(name, name, false, name === results.stream)),
    );
  }
  // A screen reader hears the outcome, not every step towards it.
  summary.setAttribute("aria-busy", String(results.status === "running"));
  summary.textContent = summary.title = results.summary;
  cancel.hidden = results.status !== "running";
  if (JSON.stringify(results.notices) !== JSON.stringify(previous?.notices)) {
    notices.replaceChildren(...results.notices.map(noticeNode));
  }
  records.show(results);
  const remembered = host.getState();
  const keepsTab = remembered && (remembered.resultsId === results.id || previous?.action === results.action);
  openTab(keepsTab ? remembered.tab : firstTab(results));
}

streamPicker.addEventListener("change", () => host.postMessage({ type: "stream", name: streamPicker.value }));

tabList.addEventListener("keydown", ({ key, target }) => {
  const at = tabButtons.indexOf(target as HTMLButtonElement);
  const next = { ArrowRight: (at + 1) % TABS.length, ArrowLeft: at - 1, Home: 0, End: -1 }[key];
  if (next === undefined) return;
  openTab(TABS.at(next)!.name);
  tabButtons.at(next)!.focus();
});

window.addEventListener("message", ({ data }: MessageEvent<ToPage>) => {
  if (data.type === "results") show(data.results);
  else records.receive(data);
});
host.postMessage({ type: "ready" });
