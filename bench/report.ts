import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { chart } from "./chart.ts";
import type { Finding, Scenario } from "./findings.ts";

interface Result {
  /** The machine and the versions. */
  setting: string;
  /** The load average over the minute before the scenario ended, the benchmark's own included. */
  load: number;
  findings: Finding[];
}

/** By scenario name. */
export type Results = Record<string, Result>;

const DOCUMENT = "docs/performance.md";
const REGION = /(<!-- bench:start -->)[^]*(<!-- bench:end -->)/;

export function table(scenarios: Scenario[], results: Results): string {
  const rows = scenarios.flatMap(({ name, about }) => {
    const findings = results[name]?.findings ?? [{ work: about, figure: "", verdict: "not run" }];
    return findings.map(({ work, goal = "", figure, verdict = "" }, index) => [
      index === 0 ? `\`${name}\`` : "",
      work,
      goal,
      figure,
      verdict === "missed" || verdict === "failed" ? `**${verdict}**` : verdict,
    ]);
  });
  const header = ["Scenario", "Work", "Goal", "Figure", "Result"];
  const lines = [header, header.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`);
  const settings = [...new Set(Object.values(results).map((result) => result.setting))].map((setting) => {
    const measured = Object.entries(results).filter(([, result]) => result.setting === setting);
    const load = Math.max(...measured.map(([, result]) => result.load)).toFixed(1);
    return `${measured.map(([name]) => `\`${name}\``).join(", ")}: ${setting}; load average up to ${load}.`;
  });
  return [lines.join("\n"), ...settings].join("\n\n");
}

/** Adds `fresh` to the results kept under `root`, and redraws the table and the chart there from them all. */
export function writeReport(root: string, scenarios: Scenario[], fresh: Results): void {
  for (const folder of ["bench", "docs"]) mkdirSync(join(root, folder), { recursive: true });
  const store = join(root, "bench", "results.json");
  const all = { ...(existsSync(store) && (JSON.parse(readFileSync(store, "utf8")) as Results)), ...fresh };
  const results = Object.fromEntries(scenarios.flatMap(({ name }) => (all[name] ? [[name, all[name]]] : [])));
  const rounded = (_: string, value: unknown): unknown =>
    typeof value === "number" ? Number(value.toFixed(3)) : value;
  writeFileSync(store, `${JSON.stringify(results, rounded, 2)}\n`);

  const findings = Object.values(results).flatMap((result) => result.findings);
  const hasChart = findings.some((finding) => finding.chart);
  if (hasChart) writeFileSync(join(root, "docs", "performance.svg"), chart(findings));
  const picture = hasChart ? "![Wall time of Highwater and its peers](performance.svg)\n\n" : "";
  const region = (_: string, start: string, end: string): string =>
    `${start}\n\n${picture}${table(scenarios, results)}\n\n${end}`;
  writeFileSync(join(root, DOCUMENT), readFileSync(DOCUMENT, "utf8").replace(REGION, region));
}
