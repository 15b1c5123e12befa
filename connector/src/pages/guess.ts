// Guesses the places of other pages, to fetch them ahead or to watch them. A guessed page is delivered only if the walk
// comes to ask for the very same request.
import type { Pagination } from "../config/settings.ts";
import type { Place, Trace } from "./page.ts";
import { isCounted, placeAfter } from "./paginator.ts";

const LONGEST_TOKEN = 2000;
const NUMBER = /(\d{1,9})/;
const NAMED_POSITION = /(?:page|offset|skip|start)\W{1,3}(\d+)/gi;
const BASE64_RUN = /(?:[\w+/-]|%2B|%2F){2,}(?:=|%3D){0,2}/gi;

/** The place so many pages after the next one. It may be negative, and 0 is the next one itself. */
export type Guess = (pages: number) => Place;

interface Spelling {
  text: string;
  spell(text: string): string;
}

/** A token as it is, and each part of it that is text in base64, with the way to put another text in its place. */
export function spellingsOf(token: string): Spelling[] {
  const spellings: Spelling[] = [{ text: token, spell: (text) => text }];
  for (const { 0: run, index } of token.length > LONGEST_TOKEN ? [] : token.matchAll(BASE64_RUN)) {
    const text = Buffer.from(decodeURIComponent(run), "base64").toString("latin1");
    if (!/^[ -~]+$/.test(text)) continue;
    const encoding = /=|%|[+/]/.test(run) || text.length % 3 === 0 ? "base64" : "base64url";
    const escape = run.includes("%") || token.includes("?") ? encodeURIComponent : String;
    const spell = (other: string): string =>
      token.slice(0, index) + escape(Buffer.from(other, "latin1").toString(encoding)) + token.slice(index + run.length);
    spellings.push({ text, spell });
  }
  return spellings;
}

/** The numbers that a token holds under a name such as `page` or `offset`. */
export function positionsIn(token: string): number[] {
  return spellingsOf(token).flatMap(({ text }) =>
    [...text.matchAll(NAMED_POSITION)].map(([, number]) => Number(number)),
  );
}

/** One token alone can show that it is a position, if that number fits the walk so far. */
export function spellsPosition({ via, index, offset }: Place): boolean {
  return positionsIn(via?.text ?? "").some((number) => [offset, offset + 1, index, index + 1].includes(number));
}

/** Two tokens that differ in one number, which rises by one or by the same number of rows each time, can be counted on. */
function countOn(earlier: string, later: Spelling, { count, place }: Trace): ((pages: number) => string) | undefined {
  const [before, after] = [earlier.split(NUMBER), later.text.split(NUMBER)];
  const changed = after.flatMap((part, index) => (part === before[index] ? [] : index));
  const [at = 0] = changed;
  if (before.length !== after.length || changed.length !== 1 || at % 2 === 0) return undefined;
  const step = Number(after[at]) - Number(before[at]);
  // Hidden rows make a page shorter than the step, which then shows only in the number itself.
  const isEven = step * place.index === Number(before[at]) || (step === count && step * place.index === place.offset);
  if (step < 1 || (step !== 1 && !isEven)) return undefined;
  return (pages) => later.spell(after.with(at, String(Number(after[at]) + pages * step)).join(""));
}

/** `undefined` if the server's tokens or links show no position. */
export function guessFrom(pagination: Pagination, page: Trace, overlaps = false): Guess | undefined {
  const next = placeAfter(page);
  const at = (pages: number): Place => ({
    index: next.index + pages,
    offset: next.offset + pages * (page.count - (overlaps ? 1 : 0)),
    overlaps,
  });
  if (isCounted(pagination)) return page.count > 0 ? at : undefined;
  const { via } = page.place;
  if (!via || !next.via) return undefined;
  const earlier = spellingsOf(via.text);
  // Decoded text comes first, since a digit in base64 can rise by one by chance.
  for (const later of spellingsOf(next.via.text).reverse()) {
    const count = earlier.map(({ text }) => countOn(text, later, page)).find((found) => found);
    if (count?.(0) === next.via.text) return (pages) => ({ ...at(pages), via: { ...via, text: count(pages) } });
  }
  return undefined;
}
