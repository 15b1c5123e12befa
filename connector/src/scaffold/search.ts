import type { Endpoint } from "./endpoint.ts";
import { ranked } from "./names.ts";
import type { Page } from "./page.ts";
import type { Params } from "./query.ts";

/** Requests that guessing leaves for reading pages once something is found. */
const RESERVE = 14;
/** Guesses that are sent at once. More would waste requests after one has been heard. */
const SIDE_BY_SIDE = 3;

/** The bucket whose value took effect, or that none did, or that the answer fits no guess. */
type Effect = number | "none" | "unclear";

/**
 * A search for the parameter that does something. Where the server ignores unknown ones, many guesses share a request,
 * each with one of `buckets` different values, so that the answer tells which of them was heard.
 */
interface Search<Guess, Found> {
  guesses: readonly Guess[];
  /** The most requests to spend. */
  allowance: number;
  /** Sent with every shared request. */
  base: Params;
  buckets: number;
  params(guess: Guess, bucket: number): Params;
  /** Marks guesses that the request or a convention suggests. Each is tried on its own, before the others. */
  isLikely?(guess: Guess): boolean;
  /** Marks guesses to send apart from the others, and after them. */
  isLongShot?(guess: Guess): boolean;
  effect(page: Page): Effect;
  /** The real test of one guess. It should fail on its first request if the guess has no effect. */
  confirm(guess: Guess): Promise<Found | undefined>;
}

/** Many servers parse `page` and `page[number]` into one value, and then heed neither. */
function nests(a: string, b: string): boolean {
  return a.startsWith(`${b}[`) || b.startsWith(`${a}[`);
}

/** Guesses that set the same parameter, or one and a part of it, cannot share a request. */
export function packed<Guess>(guesses: readonly Guess[], namesOf: (guess: Guess) => string[]): Guess[][] {
  const groups: Guess[][] = [];
  for (const guess of guesses) {
    const names = namesOf(guess);
    const clashes = (other: string): boolean => names.some((name) => name === other || nests(name, other));
    const free = groups.find((group) => !group.flatMap(namesOf).some(clashes));
    if (free) free.push(guess);
    else groups.push([guess]);
  }
  return groups;
}

export function mentionedNames(complaint: string): string[] {
  return complaint.match(/[\w$][\w$[\]-]*/g) ?? [];
}

export async function search<Guess, Found>(endpoint: Endpoint, hunt: Search<Guess, Found>): Promise<Found | undefined> {
  const { prober, hints } = endpoint;
  const floor = Math.max(RESERVE, prober.remaining - hunt.allowance);
  const namesOf = (guess: Guess): string[] => Object.keys(hunt.params(guess, 0));
  const isHinted = (guess: Guess): boolean => namesOf(guess).every((name) => hints.has(name));
  const isLikely = (guess: Guess): boolean =>
    hunt.isLikely?.(guess) ?? namesOf(guess).every((name) => endpoint.convention?.paging?.includes(name));
  const fitsBase = (guess: Guess): boolean =>
    !namesOf(guess).some((name) => Object.keys(hunt.base).some((other) => nests(name, other)));
  const guesses = ranked(hunt.guesses.filter(fitsBase), (guess) => (isLikely(guess) ? 2 : Number(isHinted(guess))));

  if (endpoint.isStrict) {
    for (let wave = 1; guesses.length > 0 && prober.remaining > floor; wave = Math.min(wave + 1, SIDE_BY_SIDE)) {
      const results = await Promise.all(guesses.splice(0, wave).map((guess) => hunt.confirm(guess)));
      const found = results.find((result) => result !== undefined);
      if (found !== undefined) return found;
    }
    return undefined;
  }

  async function narrowed(group: Guess[]): Promise<Guess[][]> {
    const params = group.map((guess, index) => hunt.params(guess, index % hunt.buckets));
    const page = await endpoint.get(Object.assign({}, hunt.base, ...params) as Params);
    const effect = page.refused ? "unclear" : hunt.effect(page);
    if (effect === "none") return [];
    const blamed = new Set(mentionedNames(page.complaint));
    const suspects = group.filter((guess, index) =>
      effect === "unclear" ? namesOf(guess).some((name) => blamed.has(name)) : index % hunt.buckets === effect,
    );
    // The likeliest guesses come first, so an uneven split finds them sooner.
    const isNarrower = suspects.length > 0 && suspects.length < group.length;
    const head = isNarrower ? suspects : group.slice(0, Math.ceil(group.length / 4));
    return [head, group.filter((guess) => !head.includes(guess))];
  }

  const leading = guesses.filter(isLikely).length || guesses.slice(0, 1).filter(isHinted).length;
  const lead = guesses.splice(0, leading).map((guess) => [guess]);
  const tiers = [false, true].map((tier) => guesses.filter((guess) => (hunt.isLongShot?.(guess) ?? false) === tier));
  const queue = [...lead, ...tiers.flatMap((tier) => packed(tier, namesOf))];
  for (let group = queue.shift(); group && prober.remaining > floor; group = queue.shift()) {
    const [guess] = group;
    if (group.length > 1) queue.unshift(...(await narrowed(group)));
    else if (guess !== undefined) {
      const found = await hunt.confirm(guess);
      if (found !== undefined) return found;
    }
  }
  return undefined;
}
