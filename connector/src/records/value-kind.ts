/** `integer` fits a double, `int64` does not, and `long_number` fits neither a double nor 64 bits. */
export type ValueKind =
  | "boolean"
  | "integer"
  | "int64"
  | "double"
  | "long_number"
  | "date"
  | "timestamp"
  | "local_timestamp"
  | "text"
  | "object"
  | "array";

const DOUBLE_DIGITS = 17;
const INT64_CHARACTERS = 20;
const RFC_3339 =
  /^"(\d{4}-\d\d-\d\d)(T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,9})?(Z|[+-](?:0\d|1[0-7]):[0-5]\d)?)?"$/;

function stringKind(json: string): ValueKind {
  const [, date, time, offset] = RFC_3339.exec(json) ?? [];
  if (date === undefined || date.startsWith("0000")) return "text";
  if (new Date(date).getUTCDate() !== Number(date.slice(-2))) return "text";
  if (time === undefined) return "date";
  return offset === undefined ? "local_timestamp" : "timestamp";
}

function significantDigits(number: string): string {
  const digits = number.replace(/e.*/i, "").replaceAll(/\D/g, "");
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return digits.slice(0, end).replace(/^0+/, "");
}

function numberKind(json: string): ValueKind {
  const value = Number(json);
  if (/^-?\d+$/.test(json)) {
    if (Number.isSafeInteger(value)) return "integer";
    return json.length <= INT64_CHARACTERS && BigInt.asIntN(64, BigInt(json)) === BigInt(json)
      ? "int64"
      : "long_number";
  }
  const digits = significantDigits(json);
  if (digits.length > DOUBLE_DIGITS) return "long_number";
  const spellings = [String(value), value.toPrecision(digits.length || 1)];
  return spellings.some((spelling) => significantDigits(spelling) === digits) ? "double" : "long_number";
}

/** The kind of a JSON value that is not null. Of an object or array, the first character is enough. */
export function kindOf(json: string): ValueKind {
  switch (json[0]) {
    case '"':
      return stringKind(json);
    case "{":
      return "object";
    case "[":
      return "array";
    case "t":
    case "f":
      return "boolean";
    default:
      return numberKind(json);
  }
}
