/** A decimal of this many digits survives a trip through a double. */
export const DOUBLE_DIGITS = 15;
/** An integer of this many digits that overflows 64 bits is counted as one digit longer. */
export const BIGINT_DIGITS = 19;
export const DECIMAL_DIGITS = 38;

/** A JSON number as its digits and the place of the point among them, which may lie outside them. */
function split(text: string): { sign: string; figures: string; point: number } {
  const [, sign = "", whole = "", fraction = "", exponent = "0"] = /^(-?)(\d+)\.?(\d*)(?:e(.+))?$/i.exec(text) ?? [];
  return { sign, figures: whole + fraction, point: whole.length + Number(exponent) };
}

/** How many digits a JSON number needs before and after the point. */
export function measureNumber(text: string): { digits: number; scale: number } {
  const { figures, point } = split(text);
  const scale = Math.max(0, figures.length - point);
  if (point !== BIGINT_DIGITS || scale > 0) return { digits: Math.max(1, point), scale };
  const value = BigInt(withoutExponent(text));
  return { digits: BigInt.asIntN(64, value) === value ? point : point + 1, scale };
}

/** Only for a number that fits a DECIMAL, since the result is as long as the exponent is large. */
export function withoutExponent(text: string): string {
  const { sign, figures, point } = split(text);
  if (point <= 0) return `${sign}0.${"0".repeat(-point)}${figures}`;
  if (point >= figures.length) return sign + figures.padEnd(point, "0");
  return `${sign}${figures.slice(0, point)}.${figures.slice(point)}`;
}
