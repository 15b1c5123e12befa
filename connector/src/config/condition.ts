import type { Condition } from "./settings.ts";

/** What a condition is tested against: a response or a row. */
export interface Subject {
  status?: number;
  /** The value at a location as text, or `undefined` if it is absent or null. */
  text(location: string): string | undefined;
  isNull(location: string): boolean;
  wholeText(): string;
}

export function isTruthy(text: string | undefined): boolean {
  return text !== undefined && !/^(|false|0|\[\s*\])$/i.test(text);
}

export function holds({ status, field, exists, equals, contains }: Condition, subject: Subject): boolean {
  if (status && !status.includes(subject.status ?? 0)) return false;
  if (field === undefined) return contains === undefined || subject.wholeText().includes(contains);
  const text = subject.text(field);
  if (exists === undefined && equals === undefined && contains === undefined) return isTruthy(text);
  return (
    (exists === undefined || exists === (text !== undefined)) &&
    (equals === undefined || equals === (subject.isNull(field) ? "null" : text)) &&
    (contains === undefined || (text?.includes(contains) ?? false))
  );
}
