import { expect, test } from "vitest";
import { executable, inProcess, type Driver } from "./drivers.ts";
import { loadEngine } from "./engine.ts";
import { historyOf, type History } from "./history.ts";
import { KNOWN_FAILURES } from "./known-failures.ts";
import { MECHANISMS } from "./mechanisms.ts";
import { QUIRK_NAMES, type Quirk } from "./quirks.ts";
import { describeFinding, findingsOf, historiesFrom } from "./search.ts";
import { simulate } from "./simulation.ts";

const driver = inProcess(await loadEngine());
const NO_QUIRKS = { off: QUIRK_NAMES };

async function failures(histories: Iterable<[number, History]>, through: Driver): Promise<string[]> {
  const found = [];
  for (const [seed, history] of histories) {
    found.push(...findingsOf(seed, history, (await simulate(history, through)).violations));
  }
  return found.map((finding) => `${finding.kind}, ${describeFinding(finding)}`);
}

test("the destination ends up equal to the table and an idle sync emits nothing, but for the known failures", async () => {
  const found = await failures(historiesFrom(1, 300), driver);
  const known = KNOWN_FAILURES.flatMap(({ seed, kinds }) => kinds.map((kind) => `${kind}, seed ${seed}`));
  expect(found.map((line) => line.split(":")[0]).sort(), found.join("\n")).toEqual(known.sort());
});

// The quirks are named, so that a history stays the same when new quirks join the draw.
test.each<[string, number, Quirk[]]>([
  ["a 304 follows a resumed read", 107_948, ["etags", "auto-paging"]],
  ["a 304 follows a resumed scan", 113_914, ["refusing-cap", "etags", "clock-behind"]],
  ["a 304 stands for a last page that the server repeats", 109_786, ["repeats-last-page", "etags"]],
  ["a bulk edit looks like the end of the list", 126_432, ["nulls-first", "filter-ignored", "clock-behind"]],
  ["a read is resumed with more rows than the state can hold", 1903, ["tie-offset-token", "etags", "tiny-window"]],
  ["a quota cuts off a parent that then stays unchanged", 3253, ["quota-interrupts", "keyless"]],
  ["a bulk delete moves unstable ties past the proven rows", 502_593, ["ties-by-position", "mixed-offsets"]],
  [
    "undated rows stand before those that a misread filter hides",
    505_025,
    ["opaque-offset", "key-twice", "nulls-first", "filter-misread", "groups", "tiny-window"],
  ],
  [
    "hidden rows count against a cap, and no size is asked for",
    505_719,
    ["hidden-rows", "opaque-offset", "declared-cap", "key-order", "date-cursor", "clock-behind"],
  ],
  ["the look for a repeated last page meets a fault", 501_030, ["repeats-last-page"]],
  ["a total counts rows that come in groups", 504_811, ["wrong-order", "groups", "tiny-window"]],
  [
    "a cap counts rows that come in groups",
    108,
    ["size-capped", "opaque-offset", "declared-cap", "endless-churn", "groups", "replica"],
  ],
  ["a bulk edit looks like the end of a list of ascending ids", 510_171, ["key-twice", "filter-ignored"]],
  [
    "a newest-first list begins with pages of future rows",
    808_560,
    ["opaque-offset", "silent-cap", "ties-at-random", "future-rows"],
  ],
  ["edits make a capped list look ascending", 822_865, ["hidden-run", "declared-cap", "ties-by-position", "keyless"]],
  ["hidden rows leave a lone page far short of its total", 256, ["hidden-rows", "total-capped"]],
  [
    "future rows fill the first page of an ignored filter",
    500_740,
    ["key-order", "future-rows", "filter-ignored", "keyless"],
  ],
  ["a flood of inserts hides the end of a list in no declared order", 2_000_180, ["endless-inserts"]],
  ["undated rows come before the first date", 2_003_230, ["date-cursor", "nulls-first", "tiny-window"]],
  ["a capped list is not in the declared order", 2_004_751, ["refusing-cap", "wrong-order", "replica", "etags"]],
  [
    "a misread filter meets rows that flicker",
    2_005_361,
    ["size-ignored", "flicker-all", "ignore-changes", "mixed-offsets", "filter-misread", "etags"],
  ],
  ["endless churn meets a clock that is behind", 2_005_994, ["endless-churn", "clock-behind"]],
  ["tied rows change places and flicker", 2_002_181, ["ties-by-position", "flicker-all"]],
  ["an edit is dated back to before the last page of a long list", 820_468, ["edges", "tiny-window"]],
  ["a tiny window meets a server that picks its own page size", 601_137, ["size-from-list", "tiny-window"]],
  ["a late row lies behind a bookmark", 609_546, ["token-until-empty", "huge-ids", "edges"]],
  [
    "a full page comes again under a misread filter",
    2_009_375,
    ["size-rounded", "ties-by-position", "filter-misread", "etags"],
  ],
  [
    "a quota interrupts a read of keyless rows that flicker",
    2_001_233,
    ["flicker-all", "key-order", "key-twice", "quota-interrupts", "etags", "keyless"],
  ],
  ["a replica answers the same page in both passes", 3_004_957, ["endless-churn", "replica"]],
  [
    "a server repeats the last page before a silent cap",
    3_028_224,
    ["repeats-last-page", "silent-cap", "ties-by-position"],
  ],
  ["a tie fills the page behind a silent cap", 3_012_080, ["silent-cap"]],
  ["undated rows fill the page that would show a silent cap", 3_023_536, ["page-limit", "silent-cap", "nulls-first"]],
  ["a misread filter empties every window", 3_019_103, ["filter-misread", "span-refused"]],
  ["hidden rows and an edit look like the end of the list", 3_008_636, ["size-ignored", "hidden-rows", "nulls-last"]],
  [
    "a 304 follows a digest that a late id has changed",
    3_011_717,
    ["size-rounded", "opaque-offset", "groups", "etags", "auto-paging", "tiny-window"],
  ],
  ["a stale total catches up during a read", 3_013_762, ["total-stale", "key-order"]],
  ["a delete shifts keyless rows that flicker", 3_018_364, ["size-rounded", "flicker-some", "keyless"]],
  ["only edited rows bear out a wrong order", 3_024_134, ["wrong-order", "tiny-window"]],
  [
    "a key that is listed twice lies across two pages, and flickers",
    3_000_084,
    ["size-ignored", "flicker-some", "key-twice"],
  ],
  [
    "a key that is listed twice lies across two pages, with its fields in any order",
    3_008_508,
    ["opaque-offset", "key-order", "key-twice", "edges"],
  ],
  [
    "a link leads past a cap that counts hidden rows",
    3_009_511,
    ["size-ignored", "hidden-rows", "refusing-cap", "key-twice", "replica", "etags"],
  ],
  [
    "a quota interrupts a feed whose rows flicker",
    3_004_396,
    ["token-until-empty", "flicker-all", "groups", "quota-interrupts", "etags", "keyless"],
  ],
  ["a quota leaves every parent unfinished", 3_001_622, ["huge-tie", "huge-ids", "quota-interrupts", "keyless"]],
  [
    "a delete empties the page that a short one leads to",
    9_014_010,
    ["hidden-rows", "opaque-offset", "filter-ignored", "groups", "quota-waits", "keyless"],
  ],
  ["a slow look for deletes meets an edit past its end", 10_012_432, ["silent-cap", "clock-behind"]],
  ["the look for a deleted child never fits into a quota", 10_019_472, ["quota-interrupts", "etags"]],
  ["a stretch and its proof do not fit into a quota", 10_015_894, ["quota-interrupts"]],
  ["a short last page repeats until a cap refuses it", 10_008_332, ["repeats-last-page", "refusing-cap"]],
])("a rare history keeps every promise: %s", async (_, seed, quirks) => {
  expect(await failures([[seed, historyOf(seed, { on: quirks, off: QUIRK_NAMES })]], driver)).toEqual([]);
});

test("the first 300 histories hold every quirk", () => {
  const drawn = new Set([...historiesFrom(1, 300)].flatMap(([, { scenario }]) => scenario.quirks));
  expect(QUIRK_NAMES.filter((name) => !drawn.has(name))).toEqual([]);
});

test("killing the executable in mid-sync loses nothing", async () => {
  const isKilledEarly = ({ scenario, syncs }: History) =>
    scenario.rows > 10 * scenario.pageSize &&
    scenario.paginator !== "none" &&
    // The executable keeps the real time, so it cannot be made to wait for a scan or a later {{cursor_end}}.
    scenario.deletes !== "reconcile" &&
    !scenario.cursorEnd &&
    syncs.length === 2 &&
    syncs.every(({ faults }) => faults.length === 0) &&
    syncs[0]!.stop?.signal === "SIGKILL" &&
    syncs[0]!.stop.atRequest < 10;
  expect(await failures(historiesFrom(1, 3, NO_QUIRKS, isKilledEarly), await executable())).toEqual([]);
});

test("a history replays exactly, even when requests are in flight together", async () => {
  const traceOf = async (history: History) => {
    const lines: string[] = [];
    await simulate(history, driver, (line) => lines.push(line));
    return lines;
  };
  for (const [, history] of historiesFrom(1, 5, { set: { concurrency: 4, rows: 100 } })) {
    expect(await traceOf(history)).toEqual(await traceOf(history));
  }
});

test.each<[string, (job: Parameters<Driver>[0]) => Partial<typeof job>]>([
  ["worse-than-plain", (job) => ({ onRecords: (rows) => job.onRecords(rows.filter(({ v }) => v !== 1)) })],
  ["lost-row", (job) => ({ onRecords: (rows) => job.onRecords(rows.filter(({ v }) => v !== 1)) })],
  ["repeated-row", () => ({ state: undefined })],
  ["no-final-checkpoint", () => ({ onCheckpoint() {} })],
  [
    "false-tombstone",
    (job) => ({ onRecords: (rows) => job.onRecords(rows.map((row) => ({ ...row, _ab_cdc_deleted_at: "now" }))) }),
  ],
  ["over-budget", (job) => ({ respond: (url, etag) => Array.from({ length: 30 }, () => job.respond(url, etag))[0] })],
])("the oracle notices a connector that is at fault: %s", async (kind, spoil) => {
  const set = { cursor: "timestamp", cursorEnd: false, rows: 20 } as const;
  const [, history] = historiesFrom(1, 1, { ...NO_QUIRKS, set }, ({ syncs }) => syncs.length === 0).next().value;
  expect((await simulate(history, driver)).violations).toEqual(new Map());
  const { violations } = await simulate(history, (job) => driver({ ...job, ...spoil(job) }));
  expect([...violations.keys()]).toContain(kind);
});

test("every safety mechanism can still be removed from the engine", async () => {
  const standIns = Object.values(MECHANISMS).flatMap((mechanism) => mechanism.standIns);
  await expect(loadEngine(standIns)).resolves.toHaveProperty("readStream");
  await expect(loadEngine([{ ...standIns[0]!, name: "gone" }])).rejects.toThrow(/has no gone/);
});
