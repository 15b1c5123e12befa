// Python's ways to write times and spans, in the config's terms.
import { DAY_MS } from "../../config/duration.ts";
import { Duration } from "luxon";
import { Unsupported } from "../draft.ts";
import type { Time } from "./values.ts";

const WHOLE_FORMATS = new Map([
  ["%s", "unix"],
  ["%s_as_float", "unix"],
  ["%ms", "unix_ms"],
  ["%epoch_microseconds", "x000"],
  ["%Y-%m-%dT%H:%M:%SZ", "iso"],
]);
const TOKENS: Record<string, string> = {
  Y: "yyyy",
  y: "yy",
  m: "MM",
  d: "dd",
  j: "ooo",
  b: "MMM",
  B: "MMMM",
  a: "EEE",
  A: "EEEE",
  F: "yyyy-MM-dd",
  H: "HH",
  I: "hh",
  p: "a",
  M: "mm",
  S: "ss",
  T: "HH:mm:ss",
  f: "SSS000",
  _ms: "SSS",
  z: "ZZZ",
  Z: "'UTC'",
};
const UNITS = [
  ["d", DAY_MS],
  ["h", 3_600_000],
  ["m", 60_000],
  ["s", 1000],
] as const;

/** A strftime pattern as a config's `format`. */
export function timeFormat(pattern: string): string {
  const tokens = (): string =>
    pattern.replace(/%(_ms|.?)|[^%]+/gs, (literal, code?: string) => {
      const token = code === undefined ? literal.replace(/[A-Za-z].*[A-Za-z]|[A-Za-z]/s, "'$&'") : TOKENS[code];
      if (token === undefined || /['"{}]/.test(literal))
        throw new Unsupported(`A config has no time format for ${pattern}.`);
      return token;
    });
  return WHOLE_FORMATS.get(pattern) ?? tokens();
}

/** An ISO 8601 duration, or `30d` as the first manifests wrote it. A month is 30 days, and a year 365. */
export function spanMs(text: string): number {
  const duration = Duration.fromISO(text.replace(/^(\d+[dwmy])$/, (old) => `P${old.toUpperCase()}`));
  if (!duration.isValid) throw new Unsupported(`"${text}" is not a duration.`);
  return duration.toMillis();
}

export function spanText(ms: number): string {
  const [unit, size] = UNITS.find(([, it]) => ms % it === 0) ?? ["ms", 1];
  return `${ms / size}${unit}`;
}

export function offsetText({ offsetMs }: Time): string {
  return offsetMs === 0 ? "" : (offsetMs < 0 ? "-" : "+") + spanText(Math.abs(offsetMs));
}

/** The current time as a template. Without a format, it is written as Python prints it. */
export function nowTemplate(time: Time): string {
  const isDay = time.base === "today";
  const pattern = time.format ?? (isDay ? "%Y-%m-%d" : "%Y-%m-%d %H:%M:%S.%f+00:00");
  if (isDay && /%(s|ms)/.test(pattern)) throw new Unsupported("A config cannot give midnight as a number.");
  const format = timeFormat(isDay ? pattern.replace(/%[HMS]/g, "00").replace("%f", "000000") : pattern);
  return `{{now${offsetText(time)}|${format}}}`;
}
