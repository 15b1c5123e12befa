// Reads what surrounds the rows of a response.

export interface Entry {
  location: string;
  name: string;
  value: unknown;
}

/** GraphQL nests deepest, as in `data.organization.repository.issues.pageInfo.hasNextPage`. */
const DEEPEST_SEARCHED = 7;
const ABOUT_RESPONSE =
  /meta|pagin|page_?info|cursor|header|summary|^(.*:)?(pages?|_?links?|status|request|query|params|info|extensions|title|subtitle|category|author|contributor|owner|image|generator|rights)$/i;

const ERROR_FIELD = /^((meta|status|header|result)\.)?err(ors?)?_?(code|no|msg|message|description)?$/i;
const CUT_OFF_FLAG = /^timed_?out$/i;
const FAILURE_WORD = /^(not ?ok|error|fail(ed|ure)?)\W*$/i;
const ALL_WELL = /^(0+|20\d|(ok|success(ful)?|none|null|false|no[ _]?errors?)\W*)$/i;

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function entriesOf(value: unknown, prefix = "", depth = 1): Entry[] {
  if (!isObject(value) || depth > DEEPEST_SEARCHED) return [];
  return Object.entries(value).flatMap(([name, inner]) => [
    { location: prefix + name, name, value: inner },
    ...entriesOf(inner, `${prefix}${name}.`, depth + 1),
  ]);
}

export function isFilled(value: unknown): boolean {
  return typeof value === "object" && value !== null ? Object.keys(value).length > 0 : Boolean(value);
}

/** APIs that send such a field with every response fill it with a word for success. */
export function holdsError(value: unknown): boolean {
  const isWord = typeof value === "string" || typeof value === "number";
  return isFilled(value) && !(isWord && ALL_WELL.test(String(value)));
}

/** Whether an object has one of the signs of an error that hardly any row has. */
export function isPlainError(value: unknown): boolean {
  if (!isObject(value)) return false;
  const { error, errors, ok, success, status, code, statusCode } = value;
  if ([status, code, statusCode].some((sign) => typeof sign === "number" && sign >= 400 && sign < 600)) return true;
  if (typeof status === "string" && /^(error|fail)/i.test(status)) return true;
  return holdsError(error) || holdsError(errors) || ok === false || success === false;
}

export function reportsError(envelope: unknown): boolean {
  const namesError = ({ location, value }: Entry): boolean => ERROR_FIELD.test(location) && holdsError(value);
  const saysFailure = ({ location, value }: Entry): boolean =>
    value === true ? CUT_OFF_FLAG.test(location) : location === "message" && FAILURE_WORD.test(String(value));
  return isPlainError(envelope) || entriesOf(envelope).some((entry) => namesError(entry) || saysFailure(entry));
}

/** Whether a name is one that APIs use for facts about a response or a feed, and not for its rows. */
export function isAboutResponse(name: string): boolean {
  return ABOUT_RESPONSE.test(name);
}

/** Where a response keeps lists of objects. */
export function listLocations(value: unknown): string[] {
  return entriesOf(value)
    .filter((entry) => Array.isArray(entry.value) && entry.value.every(isObject))
    .map((entry) => entry.location);
}
