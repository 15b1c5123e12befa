import type { Results, ToPage } from "../panel/protocol.ts";
import { number } from "../wording.ts";
import { button, element, empty } from "./dom.ts";
import { Grid } from "./grid.ts";
import { host } from "./host.ts";
import { jsonView } from "./json-view.ts";

const FILTER_DELAY_MS = 120;

function whyEmpty({ action, status, state }: Results): HTMLElement {
  if (status === "running") return empty("Waiting for the API…");
  if (action === undefined || action === "check" || action === "discover") {
    return empty(
      action === "check" && status === "succeeded"
        ? "The API answers as the config says it will"
        : "No records to show",
      button("Preview", () => host.postMessage({ type: "run", action: "preview" }), { class: "primary" }),
    );
  }
  if (status !== "succeeded") return empty("No records arrived");
  return state.before ? empty("Nothing has changed since the last read") : empty("The API returned no records");
}

/** The grid, its filter, and the whole of the current record beside it. */
export class RecordsTab {
  readonly node = element("div", { class: "records" });
  readonly tools: HTMLElement;
  readonly #filter = element("input", { type: "search", placeholder: "Filter", "aria-label": "Filter the records" });
  readonly #matches = element("span", { role: "status", class: "muted" });
  readonly #detail = element("aside", { class: "detail", "aria-label": "Current record", hidden: true });
  readonly #grid = new Grid({
    matched: (matches) => {
      this.#matches.textContent = this.#filter.value ? `${number(matches)} of ${number(this.#kept)}` : "";
    },
    selected: ({ index }) => {
      if (index === this.#selected) return;
      this.#selected = index;
      if (!this.#detail.hidden) this.#openDetail();
    },
    opened: () => this.#openDetail(),
    closed: () => this.#closeDetail(),
  });
  #resultsId = "";
  #kept = 0;
  #selected: number | undefined;

  constructor() {
    const toggle = button("{ }", () => (this.#detail.hidden ? this.#openDetail() : this.#closeDetail()), {
      "aria-label": "Whole record",
      title: "Show or hide the whole of the current record (Enter)",
    });
    this.tools = element("div", { class: "tools" }, this.#matches, this.#filter, toggle);
    let timer: number | undefined;
    this.#filter.addEventListener("input", () => {
      clearTimeout(timer);
      timer = window.setTimeout(() => this.#grid.filter(this.#filter.value), FILTER_DELAY_MS);
    });
    this.#detail.addEventListener("keydown", ({ key }) => key === "Escape" && this.#closeDetail());
  }

  show(results: Results): void {
    if (results.id !== this.#resultsId) {
      this.#resultsId = results.id;
      this.#selected = undefined;
      this.#filter.value = "";
      this.#detail.hidden = true;
      this.#grid.reset();
    }
    this.#kept = results.records.kept;
    if (this.#kept === 0) return this.node.replaceChildren(whyEmpty(results));
    if (!this.node.contains(this.#grid.node)) this.node.replaceChildren(this.#grid.node, this.#detail);
    this.#grid.show(results.records.columns, this.#kept);
  }

  receive(message: Exclude<ToPage, { type: "results" }>): void {
    if (message.type === "rows") return this.#grid.receive(message);
    const { index, json } = message;
    this.#detail.replaceChildren(
      element(
        "header",
        {},
        element("h2", {}, `Record ${number(index + 1)}`),
        button("Copy", () => host.postMessage({ type: "copy", index })),
        button("Close", () => this.#closeDetail()),
      ),
      element("div", { class: "scroller", tabindex: 0 }, jsonView(json)),
    );
  }

  #openDetail(): void {
    if (this.#selected === undefined) return;
    this.#detail.hidden = false;
    host.postMessage({ type: "record", index: this.#selected });
  }

  #closeDetail(): void {
    this.#detail.hidden = true;
    this.#grid.node.focus();
  }
}
