// Reads what surrounds the rows for signs that the config does not account for.

interface Entry {
  location: string;
  name: string;
  value: unknown;
}

const DEEPEST_SIGN = 4;
const NEXT =
  /(^|[._@-])(next([-_]?(page|records?))?[-_]?(url|uri|link|href|cursor|token|offset|key|marker|id)?|(after|end)[-_]?(cursor|url)|continuation[-_]?token|page[-_]?token)$/i;
const TOKEN = /^(after|cursor|offset|marker|continuation|scroll_?id)$/i;
const MORE =
  /^((has|is)[-_]?(more|next|truncated)([-_]?(page|pages|results|items))?|more([-_]?(results|records|items))?)$/i;
const FINISHED = /^(done|is_?last|last|end_of_stream)$/i;
const ROW_TOTAL =
  /(^|[._@-])(total[-_]?(count|size|results|items|records|rows|elements|entries|hits)?|^count|odata\.count|rows_count)$/i;
const PAGE_TOTAL = /^(x-(wp-)?)?((total|num|nb)[-_]?pages|page[-_]?count|pages|last[-_]?page)$/i;

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function entriesOf(value: unknown, prefix = "", depth = 1): Entry[] {
  if (!isObject(value) || depth > DEEPEST_SIGN) return [];
  return Object.entries(value).flatMap(([name, inner]) => [
    { location: prefix + name, name, value: inner },
    ...entriesOf(inner, `${prefix}${name}.`, depth + 1),
  ]);
}

function isFilled(value: unknown): boolean {
  return typeof value === "object" && value !== null ? Object.keys(value).length > 0 : Boolean(value);
}

/** The location of a value which shows that more pages exist. */
export function signOfPaging(
  envelope: unknown,
  headers: Record<string, string | undefined>,
  { rowCount, ignored, heedsTotals }: { rowCount: number; ignored?: string; heedsTotals: boolean },
): string | undefined {
  const inHeaders = Object.entries(headers).map(([name, value]) => ({ location: `header:${name}`, name, value }));
  const entries = [...entriesOf(envelope), ...inHeaders].filter(({ location }) => location !== ignored);
  const saysMore = ({ name, value }: Entry): boolean | undefined =>
    typeof value !== "boolean" ? undefined : MORE.test(name) ? value : FINISHED.test(name) ? !value : undefined;
  if (entries.some((entry) => saysMore(entry) === false)) return undefined;
  return entries.find((entry) => {
    const { name, value } = entry;
    if (NEXT.test(name)) return rowCount > 0 || typeof value === "string" ? isFilled(value) : false;
    if (TOKEN.test(name)) return rowCount > 0 && typeof value === "string" && /\D/.test(value);
    if (name === "content-range") return heedsTotals && Number(String(value).split("/")[1]) > rowCount;
    if (PAGE_TOTAL.test(name)) return heedsTotals && Number(value) > 1;
    if (ROW_TOTAL.test(name)) return heedsTotals && Number.isInteger(Number(value)) && Number(value) > rowCount;
    if (Array.isArray(value)) return value.some((link) => isObject(link) && link.rel === "next");
    return saysMore(entry);
  })?.location;
}

export function reportsError(envelope: unknown): boolean {
  if (!isObject(envelope)) return false;
  const { error, errors, ok, success, status, code, statusCode } = envelope;
  if ([status, code, statusCode].some((value) => typeof value === "number" && value >= 400 && value < 600)) return true;
  return (
    isFilled(error) || isFilled(errors) || ok === false || success === false || /^(error|fail)/i.test(String(status))
  );
}

/** Where a response keeps lists of objects. */
export function listLocations(value: unknown): string[] {
  return entriesOf(value)
    .filter((entry) => Array.isArray(entry.value) && entry.value.every(isObject))
    .map((entry) => entry.location);
}
