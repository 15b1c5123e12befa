// Rows that arrive between two requests spoil every exact comparison, which must not pass for "no pages".
import { ConnectorError } from "../errors.ts";
import { Endpoint } from "./endpoint.ts";
import { OFFSET_PARAMS, PAGE_PARAMS } from "./names.ts";
import type { Page } from "./page.ts";
import type { Counter } from "./paginators.ts";

/** Each name costs up to three requests, and the first two of each kind cover most APIs. */
const NAMES_TRIED = 2;

/** Nothing for a list that stood still. On one that moved or is shuffled, it is enough that page two is mostly other rows. */
export async function findCounterOfBusyList(before: Endpoint): Promise<Counter | undefined> {
  const { prober, address } = before;
  const latest = await before.getAnew({});
  const count = latest.rows.length;
  // A list that grew in length is not being cut to a page.
  if ((before.isUnchanged(latest) && !before.isShuffled) || count !== before.firstIds.length) return undefined;
  prober.forget();
  const endpoint = new Endpoint(prober, address, latest);
  endpoint.overlook(before.unsteady);
  const isOther = (page: Page): boolean => endpoint.startsAt(page, count);
  const isSame = (page: Page): boolean => page.rows.length > 0 && !isOther(page);
  for (const param of PAGE_PARAMS.slice(0, NAMES_TRIED)) {
    const at = (page: number): Promise<Page> => endpoint.get({ [param]: String(page) });
    if (!isOther(await at(2))) continue;
    for (const first of [1, 0]) if (isSame(await at(first))) return { type: "page", param, first };
  }
  for (const param of OFFSET_PARAMS.slice(0, NAMES_TRIED)) {
    const at = (offset: number): Promise<Page> => endpoint.get({ [param]: String(offset) });
    if (isOther(await at(count)) && isSame(await at(0))) return { type: "offset", param, first: 0 };
  }
  if (before.hasSameRows(latest)) return undefined;
  throw new ConnectorError(
    "transient_error",
    "The first page changed while it was being probed, so its paging could not be told. Run init again, or give a URL that sorts the oldest rows first.",
  );
}
