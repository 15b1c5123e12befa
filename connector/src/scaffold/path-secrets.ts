// A key and an id look alike in a path. What stands before them, and whether anything else signs in, tells them apart.

const ISSUED_KEY = /^(bot\d+:|[sr]k_(live|test)_|gh[pousr]_|glpat-|xox[a-z]-|eyJ[\w-]+\.)[\w.-]{16,}$/;
const BEFORE_KEY = /^((api|access|auth)[-_]?)?(key|token|secret)$/i;
/** `/boards/ID` names one of a collection. */
const COLLECTION = /^(?!.*(key|token|secret|hook)s$)[a-z_-]+s$/i;

/** Long, and not made of words and numbers, as `sales-report-2024-q1` is. */
export function looksRandom(segment: string): boolean {
  const isScrambled = (part: string): boolean => /\d[a-z]+\d|[a-z]\d+[a-z]+[A-Z\d]/i.test(part);
  return /^[\w:=+~-]{16,}$/.test(segment) && segment.split(/[-_]/).some(isScrambled);
}

export function isPathSecret(segment: string, previous: string, hasSignIn: boolean): boolean {
  if (ISSUED_KEY.test(segment) || (BEFORE_KEY.test(previous) && /^(?=.*\d).{8,}$/.test(segment))) return true;
  return !hasSignIn && looksRandom(segment) && !COLLECTION.test(previous);
}
