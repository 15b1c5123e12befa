// What a stream's responses have shown of its server. Facts only accumulate, so their order of arrival does not matter.

/** Each list runs from the least to the most that can be known. */
const STAGES = {
  /** Of `incremental.order`. It is verified once it has held across two pages. */
  order: ["declared", "verified", "refuted"],
  /** Of `{{cursor}}`. A hiding filter leaves out rows that it should let through, as one read in another zone does. */
  filter: ["untested", "sound", "ignored", "hiding"],
  /** An exact total has matched a list of several pages. An unreliable one speaks of rows where there are none. */
  total: ["untested", "exact", "unreliable"],
  /** Whether an offset that is one row short of the next page repeats just that row. */
  overlap: ["untested", "refused", "honoured"],
} as const;

type Stages = { readonly [Name in keyof typeof STAGES]: (typeof STAGES)[Name][number] };

export interface ServerFacts extends Stages {
  /** The most rows seen in one page. */
  readonly pageSize: number;
  /** The most rows seen in one query. */
  readonly longestQuery: number;
  /** The most rows after which a query was seen to stop although more matched, or 0. */
  readonly cap: number;
  /** A response has held rows where the config says, so a later one that does not is a passing fault. */
  readonly hasAnswered: boolean;
  /** The server has been shown to send null or nothing in place of an empty list. */
  readonly omitsEmptyList: boolean;
  /** It has sent an empty list as one. */
  readonly writesEmptyList: boolean;
  /** The filter begins up to a day and a zone earlier than it is asked to. */
  readonly roundsBoundDown: boolean;
  /** It has refused a `{{cursor_end}}` in the future, and taken the present. */
  readonly refusesFutureEnd: boolean;
  /** A wildcard or pick in `records` has found a row, so it is not misspelt. */
  readonly hasMatched: boolean;
  /** It pages the rows under a wildcard, and not their groups. */
  readonly pagesRows: boolean;
  /** A second page has brought other rows than the first. */
  readonly pagingWorks: boolean;
  /** A short page had rows behind it, so the server hides rows after it has cut its pages. */
  readonly hidesRows: boolean;
  /** The bytes of some rows differ on every request. */
  readonly flickers: boolean;
  /** Rows that tie in the sort change places from one request to the next. */
  readonly hasUnstableTies: boolean;
  /** Neither cursors nor keys rise through the list, so a new row can land anywhere in it. */
  readonly growsAnywhere: boolean;
  /** Cursors are dates, without a time of day. */
  readonly showsDates: boolean;
  /** A 304 carries the Link header that the page would have had. */
  readonly linksOn304: boolean;
  /** Links leave out parameters of the first request, and lead into another list without them. */
  readonly linksLoseQuery: boolean;
  /** The sync token of a page stands for the rows so far. Or it stands for the moment of the response. */
  readonly syncTokenMarksRows: boolean;
  readonly syncTokenMarksTime: boolean;
  /** Page tokens repeat a value that `fields` drops or hashes. */
  readonly tokensHoldHiddenValues: boolean;
}

export const NO_FACTS: ServerFacts = Object.freeze({
  order: "declared",
  filter: "untested",
  total: "untested",
  overlap: "untested",
  pageSize: 0,
  longestQuery: 0,
  cap: 0,
  hasAnswered: false,
  omitsEmptyList: false,
  writesEmptyList: false,
  roundsBoundDown: false,
  refusesFutureEnd: false,
  hasMatched: false,
  pagesRows: false,
  pagingWorks: false,
  hidesRows: false,
  flickers: false,
  hasUnstableTies: false,
  growsAnywhere: false,
  showsDates: false,
  linksOn304: false,
  linksLoseQuery: false,
  syncTokenMarksRows: false,
  syncTokenMarksTime: false,
  tokensHoldHiddenValues: false,
});

function rankOf(name: string, value: unknown): number {
  const stages = (STAGES as Record<string, readonly unknown[] | undefined>)[name];
  return stages ? stages.indexOf(value) : Number(value);
}

/** The facts with an observation added. What is less than the known, or of another type, changes nothing. */
export function learn(facts: ServerFacts, observation: Partial<ServerFacts>): ServerFacts {
  const news = Object.entries(observation).filter(([name, value]) => {
    const known = facts[name as keyof ServerFacts];
    return typeof value === typeof known && rankOf(name, value) > rankOf(name, known);
  });
  return news.length === 0 ? facts : Object.freeze({ ...facts, ...Object.fromEntries(news) });
}
