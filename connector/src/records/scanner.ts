import { OPEN_ARRAY } from "./bytes.ts";
import { findSpan, type Span } from "./locate.ts";
import { legsOf } from "../config/location.ts";
import { Page } from "./page.ts";
import { RowFinder, type Records } from "./row-finder.ts";
import { RowMaker } from "./row-maker.ts";
import { checkUtf8, InvalidJson, skipSpace, textStart, unexpected } from "./syntax.ts";
import type { Scanned, Scanner, ScanPlan } from "./types.ts";
import { textAt } from "./values.ts";

export { InvalidJson };

/** A response that says what went wrong is small, and parsing a large one would take several times its size. */
const LARGEST_INSPECTED_BYTES = 4 << 20;

function lookups({ body, view }: Page, { start, end }: Span, records?: Records): Pick<Scanned, "json" | "whole"> {
  return {
    json(location) {
      const span = start < end ? findSpan(body, view, start, location, records) : undefined;
      return span && textAt(body, span.start, span.end);
    },
    whole: (): unknown =>
      start === end || end - start > LARGEST_INSPECTED_BYTES ? undefined : JSON.parse(textAt(body, start, end)),
  };
}

function open(plan: ScanPlan, maker: RowMaker, body: Buffer): { page: Page; root: number; finder: RowFinder } {
  checkUtf8(body);
  const page = new Page(body);
  const root = skipSpace(body, textStart(body));
  return { page, root, finder: new RowFinder(plan, maker, page, root) };
}

export function createScanner(plan: ScanPlan): Scanner {
  const maker = new RowMaker(plan.rowFields);
  const leg = legsOf(plan.records ?? null);
  return (body) => {
    const { page, root, finder } = open(plan, maker, body);
    const { end, found: records } = finder.follow(leg, root, 0, {});
    const trailing = skipSpace(body, end);
    if (trailing < body.length) throw unexpected(body, trailing);
    return {
      found: records?.found ?? "nothing",
      rows: finder.rows,
      items: records?.items ?? 0,
      isUnmatched: records?.found === "nothing" && body[records.start] === OPEN_ARRAY,
      ...lookups(page, { start: root, end }, records),
      envelope(): unknown {
        if (records?.found !== "array") return JSON.parse(textAt(body, root, end));
        return JSON.parse(`${textAt(body, root, records.start)}[]${textAt(body, records.end, end)}`);
      },
    };
  };
}

/** For JSON Lines. `records` is a location in each line, and any other location is looked up in the last line. */
export function createLineScanner(plan: ScanPlan): Scanner {
  const maker = new RowMaker(plan.rowFields);
  const leg = plan.records === undefined ? undefined : legsOf(plan.records);
  return (body) => {
    const { page, root, finder } = open(plan, maker, body);
    const place = {};
    let [start, end] = [root, root];
    let items = 0;
    let isReached = !leg || root === body.length;
    for (let at = root; at < body.length; at = skipSpace(body, end)) {
      start = at;
      if (!leg) {
        end = finder.item(at, 0, place);
        continue;
      }
      const line = finder.follow(leg, at, 0, place);
      end = line.end;
      items += line.found?.items ?? 0;
      isReached ||= line.found !== undefined && line.found.found !== "nothing" && line.found.found !== "scalar";
    }
    const { rows } = finder;
    const found = isReached ? "array" : "nothing";
    return { found, rows, items: leg ? items : rows.length, ...lookups(page, { start, end }), envelope: () => [] };
  };
}
