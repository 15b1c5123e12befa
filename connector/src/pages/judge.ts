import { holds } from "../config/condition.ts";
import { streamError } from "../errors.ts";
import type { ApiResponse, Verdict } from "../http/types.ts";
import { faultIn, lacksHeader, NO_HEADER, omitsList } from "../formats/page-fault.ts";
import { nextIn } from "./ending.ts";
import { guardHiddenValues } from "./hidden-tokens.ts";
import { doubtsBlank, expectsRows, isAtEnd, type Omission } from "./omitted-list.ts";
import type { Judged, ResponseView } from "./response.ts";
import { OmittedList, SkipParent, type Place } from "./page.ts";
import type { Source } from "./source.ts";

/** Before any response has held rows, one that does not is more likely the config's fault than the server's. */
const TRIES_BEFORE_BLAMING_CONFIG = 3;
const TRIES_BEFORE_BLAMING_TOKEN = 3;
/** A page may have no item that `records` matches. If so many have come and none has had one, it is misspelt. */
const MOST_UNMATCHED_PAGES = 40;

/** Only the start of a body is quoted, and GraphQL's errors may follow a whole page of rows. */
function errorsOf(view: ResponseView): ApiResponse {
  const errors = view.scanned?.rows.length ? view.json("errors") : undefined;
  return errors === undefined ? view.response : { ...view.response, body: Buffer.from(`{"errors":${errors}}`) };
}

/** Some servers answer past the end with the token that they were asked with. */
function leadsOn(source: Source, view: ResponseView, { via }: Place): boolean {
  const next = nextIn(source, view);
  return next !== undefined && next.text !== via?.text;
}

export interface Judging {
  /** A plain client would not send the request, so it is given up sooner. A missing list throws `OmittedList` at once. */
  isOptional?: boolean;
  /** `OmittedList` is thrown for a missing list that takes other requests to explain. Otherwise that is retried. */
  mayOmitByHabit?: boolean;
  /** The page has come without its list before, and no rows were found behind it. */
  hasNoneBehind?: boolean;
  /** Other requests have shown what a missing list would mean, should it be missing once more. */
  omission?: Omission;
}

/** Decides, for each attempt at one request, whether its response is a page. */
export function createJudge(
  source: Source,
  place: Place,
  { isOptional, mayOmitByHabit, hasNoneBehind, omission }: Judging,
): (view: ResponseView) => Verdict<Judged> {
  const {
    stream,
    identity,
    connection: { client },
  } = source;
  let faults = 0;
  let omissions = 0;
  let errors = 0;
  return (view) => {
    const { status } = view;
    const index = stream.rules.findIndex(({ when }) => holds(when, view));
    const action = stream.rules[index]?.action;
    const ruled = (): string => `response rule ${index + 1} matched ${client.describe(view.response)}`;
    if (action === "retry") return { kind: "retry", reason: ruled() };
    if (action === "fail") throw streamError("config_error", stream.name, `${ruled()}, and its action is "fail".`);
    if (action === "skip_parent") throw new SkipParent("config_error", `Stream "${stream.name}": ${ruled()}.`);
    if (status === 202 && !action) return { kind: "retry", reason: "the response is not ready yet (HTTP 202)" };
    if (status === 204) return { kind: "accept", value: { view, action } };
    if (status < 200 || status > 299)
      return action ? { kind: "accept", value: { view, action } } : { kind: "by_status" };
    const isDoubted = !action && lacksHeader(stream, view.response.body) && doubtsBlank(source, view, place, omissions);
    const fault = isDoubted ? NO_HEADER : faultIn(stream, view.result, (row) => identity.hasKey(row));
    if (fault === undefined) {
      source.learn({
        hasAnswered: true,
        writesEmptyList: view.scanned?.found === "array" && view.scanned.items === 0 && view.response.body.length > 0,
      });
      if (source.legs.branch) source.learn({ hasMatched: view.scanned!.rows.length > 0 });
      guardHiddenValues(source, view);
      return { kind: "accept", value: { view, action, scanned: view.scanned } };
    }
    // Half a body or an error is never an ending, whatever a rule says of the rows that it lacks.
    const isAboutRows = stream.rules[index]?.when.field === stream.records;
    const isWhole = view.scanned ? !(isAboutRows && fault.kind === "error") : view.response.body.length === 0;
    if (action && isWhole) return { kind: "accept", value: { view, action } };
    const isOmitted =
      fault.kind === "no_rows" && (isDoubted || omitsList(stream, view.scanned!)) && !leadsOn(source, view, place);
    const isEnd = isOmitted && isAtEnd(source, view, place);
    if (isOmitted && ++omissions > 1) source.learn({ omitsEmptyList: isEnd });
    if (isOmitted && omission === "habit") source.learn({ omitsEmptyList: true });
    const hasToken = stream.incremental.type === "token" && Boolean(view.text(stream.incremental.from));
    if (isOmitted && omission === "idle" && hasToken) return { kind: "accept", value: { view } };
    const isHabit = isOmitted && source.facts.omitsEmptyList;
    if (isHabit && (isOptional || hasNoneBehind || !expectsRows(source, place, isEnd)))
      return { kind: "accept", value: { view } };
    const reason = `the response ${fault.problem}. It was ${client.describe(fault.kind === "error" ? errorsOf(view) : view.response)}`;
    const isUnmatched = fault.kind === "no_rows" && stream.format === "json" && view.scanned!.isUnmatched;
    if (isUnmatched && (source.facts.hasMatched || source.mayTry("unmatched page", MOST_UNMATCHED_PAGES))) {
      source.unmatched ??= reason;
      guardHiddenValues(source, view);
      return { kind: "accept", value: { view, scanned: { ...view.scanned!, found: "array" } } };
    }
    const isCutOff = fault.kind === "cut_short";
    const mayPass = source.facts.hasAnswered || isCutOff || ++faults < TRIES_BEFORE_BLAMING_CONFIG;
    if (isOptional ? isOmitted : mayOmitByHabit && (isHabit || (omissions > 1 && isEnd === undefined)))
      throw new OmittedList("config_error", `Stream "${stream.name}": ${reason}.`);
    // GraphQL refuses an old token with an error in a 200, where other APIs send a 400.
    if (isOptional && place.via && fault.kind === "error" && ++errors >= TRIES_BEFORE_BLAMING_TOKEN)
      throw streamError("config_error", stream.name, `${reason}.`);
    if (mayPass) return { kind: "retry", reason };
    throw streamError(fault.kind === "error" ? "system_error" : "config_error", stream.name, `${reason}.`);
  };
}
