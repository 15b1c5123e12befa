import fc from "fast-check";
import { DateTime } from "luxon";
import { expect, test } from "vitest";
import { parseInstant } from "./time.ts";

const PATTERNS = ["dd/MM/yyyy HH:mm", "yyyyMMdd'T'HHmmss.SSS", "yyyy'年'MM'月'dd'日'", "d MMM yyyy h:mm a", undefined];
const ZONES = ["UTC", "America/Chicago", "Asia/Kolkata", "Australia/Lord_Howe"];

test("a wall time is read as Luxon reads it, and as the later instant where it occurs twice", () => {
  const instants = fc.integer({ min: 946_684_800_000, max: 2_000_000_000_000 });
  fc.assert(
    fc.property(instants, fc.constantFrom(...PATTERNS), fc.constantFrom(...ZONES), (ms, format, zone) => {
      const options = { zone, locale: "en-US" };
      const pattern = format ?? "yyyy-MM-dd HH:mm:ss";
      const text = DateTime.fromMillis(ms, options).toFormat(pattern);
      const readings = DateTime.fromFormat(text, pattern, options).getPossibleOffsets();
      expect(parseInstant(text, { zone, format })).toBe(Math.max(...readings.map((time) => time.toMillis())));
    }),
    { seed: 1, numRuns: 500 },
  );
});

test.each(["dd/MM/yyyy HH:mm", "d/M/yyyy H:mm"])("under %s, the hour that repeats is the later one", (format) => {
  expect(parseInstant("03/11/2024 01:30", { zone: "America/Chicago", format })).toBe(
    Date.parse("2024-11-03T07:30:00Z"),
  );
});

test.each(["30/02/2024 10:00", "01-02-2024 10:00", "01/02/2024 25:00", "0x/02/2024 10:00"])("%s is no time", (text) => {
  expect(parseInstant(text, { zone: "UTC", format: "dd/MM/yyyy HH:mm" })).toBeUndefined();
});
