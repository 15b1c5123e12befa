// The rows that no client could have known of. Nothing else excuses a missing row, and the plain client overrules this.
import { pageSize, type Page, type Query } from "./api.ts";
import { askedSize, declaredOrder, resultCap } from "./config.ts";
import { DAY, MINUTE, SECOND, type Scenario } from "./history.ts";
import { counts, filters, has, hides, isUnstable } from "./quirks.ts";
import type { SyncLog } from "./sync-log.ts";
import type { Table, TableRow } from "./table.ts";

/** The step between two bounds that a request can spell. */
export function tick(s: Scenario): number {
  if (s.cursor === "id" || s.cursor === "token") return 1;
  return has(s, "date-cursor") ? DAY : s.format === "minutes" ? MINUTE : SECOND;
}

/** Whether asking again from the last cursor is sure to get past a cap on results. */
export function canSeekPastCap(s: Scenario, table: Table): boolean {
  if (!filters(s) || has(s, "filter-misread", "wrong-order") || declaredOrder(s) !== "ascending") return false;
  const listed = table.listed().map(({ row }) => ({ cursor: table.cursorOf(row), isHidden: table.isHidden(row) }));
  const dated = listed.filter(({ cursor }) => cursor !== null);
  const room = resultCap(s) - (s.paginator === "none" ? 1 : s.pageSize) - (listed.length - dated.length);
  // The next query starts up to two ticks below the last row that was shown, and must reach another.
  const passedAfter = (cursor: number): number =>
    has(s, "filter-coarse") ? Math.floor((cursor - 2 * tick(s)) / DAY) * DAY - 1 : cursor - 2 * tick(s);
  let [first, lastShown] = [0, 0];
  for (const [index, { isHidden }] of dated.entries()) {
    while (dated[first]!.cursor! <= passedAfter(dated[lastShown]!.cursor!)) first++;
    if (index - first + 1 >= room) return false;
    if (!isHidden) lastShown = index;
  }
  return room > 0;
}

export class BlindSpots {
  /** A row keeps its place out of sight for as long as it keeps its cursor. */
  private readonly places = new Set<string>();
  private readonly tied = new Set<TableRow>();

  constructor(
    private readonly scenario: Scenario,
    private readonly table: Table,
  ) {}

  get isEmpty(): boolean {
    return this.places.size === 0;
  }

  hide(row: TableRow): boolean {
    return this.places.has(this.place(row));
  }

  clear(): void {
    this.places.clear();
  }

  observe(query: Query, { rows, matching, passed, more }: Page): void {
    const { scenario: s, table } = this;
    const rest = () => matching.slice(passed).map(({ row }) => row);
    // An empty page ends a counted list, unless the server says that there is more.
    const isPlainSize = pageSize(s, query.limit) === pageSize(s, askedSize(s));
    // An exact total says so too, where a single run of rows is hidden and the query has no filter that it might ignore.
    const isCounted = s.total && query.since === undefined && s.quirks.every((quirk) => quirk === "hidden-run");
    if (counts(s) && !s.more && !isCounted && rows.length === 0 && isPlainSize) this.add(rest());
    if (!more && passed < matching.length) {
      // No filter finds an undated row past a cap. A cap that the config does not know looks like the end.
      const looksComplete = has(s, "silent-cap") && !canSeekPastCap(s, table);
      this.add(rest().filter((row) => looksComplete || row.stampMs === null));
    }
    // A row that a shuffle skips leaves a sign only if another is seen twice, and can be told from its like.
    const leavesNoSign = hides(s) || has(s, "keyless") || (has(s, "silent-cap") && matching.length > resultCap(s));
    if (!isUnstable(s) || !leavesNoSign) return;
    for (const [index, { row, value }] of matching.entries()) {
      if (value === matching[index - 1]?.value || value === matching[index + 1]?.value) this.tied.add(row);
    }
  }

  endSync({ shown }: SyncLog): void {
    this.add([...this.tied].filter((row) => !shown.has(row)));
    this.tied.clear();
  }

  private add(rows: TableRow[]): void {
    for (const row of rows) this.places.add(this.place(row));
  }

  private place(row: TableRow): string {
    return `${row.id}@${this.table.cursorOf(row)}`;
  }
}
