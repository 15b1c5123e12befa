import type { RequestReport } from "../../../connector/src/reporter.ts";
import type { PastRead, Results, StateText } from "../panel/protocol.ts";
import { count, duration, moment, number, size } from "../wording.ts";
import { button, element, empty, table } from "./dom.ts";
import { host } from "./host.ts";
import { jsonView } from "./json-view.ts";

export function schemaTab({ schema, status }: Results): HTMLElement {
  if (schema.length === 0) {
    const discover = button("Discover", () => host.postMessage({ type: "run", action: "discover" }), {
      class: "primary",
    });
    return empty("No schema yet", status !== "running" && discover);
  }
  return table(
    "Schema",
    [{ title: "Field", class: "code" }, { title: "Type" }, { title: "Role" }, { title: "Note", class: "wide note" }],
    schema.map(({ name, type, roles, note }) => [
      name,
      type,
      element("span", {}, ...roles.map((role) => element("span", { class: "badge" }, role))),
      note,
    ]),
  );
}

function requestCells({ method, url, body, status, durationMs, bytes }: RequestReport): (Node | string)[] {
  const isFine = status !== undefined && status < 400;
  return [
    element("span", { class: isFine ? "succeeded" : "failed" }, String(status ?? "no response")),
    duration(durationMs),
    size(bytes),
    element("div", {}, `${method} ${url}`, body !== undefined && element("div", { class: "muted" }, body)),
  ];
}

export function requestsTab({ requests }: Results): HTMLElement {
  if (requests.count === 0) return empty("A run lists its requests here");
  const skipped = requests.count - requests.latest.length;
  return element(
    "div",
    {},
    ...requests.stops.map((reason) =>
      element("p", { class: "lead" }, element("strong", {}, "Paging stopped: "), reason),
    ),
    skipped > 0 && element("p", { class: "lead muted" }, `The first ${count(skipped, "request")} are not listed.`),
    table(
      "Requests",
      [
        { title: "#", class: "numeric note" },
        { title: "Status" },
        { title: "Time", class: "numeric" },
        { title: "Size", class: "numeric" },
        { title: "Request", class: "code wide" },
      ],
      requests.latest.map((request, at) => [number(skipped + at + 1), ...requestCells(request)]),
    ),
  );
}

function stateSide(title: string, state: StateText | undefined, otherwise: string): HTMLElement {
  return element(
    "section",
    { "aria-label": title },
    element("h2", {}, title),
    state?.cursor !== undefined && element("p", { class: "cursor" }, state.cursor),
    state?.json !== undefined && jsonView(state.json),
    !state && element("p", { class: "muted" }, otherwise),
  );
}

export function stateTab({ action, status, state: { before, after, isUnchanged, isUnused } }: Results): HTMLElement {
  if (isUnused) return empty("This stream is read whole each time, so it keeps no state");
  if (action === "check" || action === "discover") return empty("Only Preview and Read use state");
  if (action === undefined) {
    return element(
      "div",
      { class: "sides" },
      stateSide("Saved", before, "None: the next read starts at the beginning."),
    );
  }
  const title = action !== "read" ? "After (a preview saves nothing)" : isUnchanged ? "After (unchanged)" : "After";
  return element(
    "div",
    { class: "sides" },
    stateSide("Before", before, "None: this run started at the beginning."),
    stateSide(title, after, status === "running" ? "No checkpoint yet." : "This run reached no checkpoint."),
  );
}

function bar({ records, outcome, startedAt }: PastRead, highest: number): HTMLElement {
  const fill = element("div", { class: `fill ${outcome}` });
  fill.style.setProperty("--share", String(records / highest));
  const label = records.toLocaleString("en-US", { notation: "compact" });
  return element("div", { class: "bar", title: `${moment(startedAt)}: ${count(records, "record")}` }, label, fill);
}

export function readsTab({ reads, status }: Results): HTMLElement {
  if (reads.length === 0) {
    const read = button("Read", () => host.postMessage({ type: "run", action: "read" }), { class: "primary" });
    return empty("This stream has not been read yet", status !== "running" && read);
  }
  const highest = Math.max(1, ...reads.map(({ records }) => records));
  const description = `Records per read, oldest first: ${reads.map(({ records }) => records).join(", ")}`;
  return element(
    "div",
    { class: "sides" },
    element(
      "section",
      {},
      element("h2", {}, "Records per read"),
      element(
        "div",
        { class: "chart", role: "img", "aria-label": description },
        ...reads.map((read) => bar(read, highest)),
      ),
    ),
    table(
      "Reads",
      [
        { title: "Started" },
        { title: "Records", class: "numeric" },
        { title: "Time", class: "numeric" },
        { title: "Result", class: "wide" },
      ],
      reads
        .toReversed()
        .map(({ startedAt, records, durationMs, outcome }) => [
          moment(startedAt),
          number(records),
          duration(durationMs),
          element("span", { class: outcome }, outcome),
        ]),
    ),
  );
}
