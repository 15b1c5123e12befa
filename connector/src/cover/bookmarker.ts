// Keeps a walk's place, so that a later sync can go on from it.
import type { Page } from "../pages/page.ts";
import type { Bookmark, Check, Spot } from "./coverage.ts";
import type { Reading } from "./reading.ts";
import { spotAfter } from "./resume.ts";
import { checksFor, spread } from "./stillness.ts";

/** Where a whole proof would use up the next quota, one page in this many is read again. */
const PAGES_A_SAMPLE = 5;

function checkOf({ place, count, signature }: Check): Check {
  return { place, count, signature };
}

export class Bookmarker {
  readonly #reading: Reading;
  #proven: Spot | undefined;
  #reached: Spot | undefined;

  constructor(reading: Reading, resumed: Spot | undefined) {
    this.#reading = reading;
    this.#reached = resumed;
  }

  /** Where rows change places, no landmark says which of them have been passed. */
  get #isLost(): boolean {
    const { stretch, query } = this.#reading;
    return stretch.isScroll || query.source.facts.hasUnstableTies;
  }

  pass(page: Page): void {
    this.#reached = spotAfter(this.#reading.query, page, this.#reached);
  }

  /** Call it when every page that has been passed is covered. */
  cover(): void {
    this.#proven = this.#reached;
  }

  /** The next sync can finish a proof by stillness, if that leaves it most of the requests that this one had. */
  unproven(): Bookmark["reached"] {
    const { stretch, plan, trend, first } = this.#reading;
    const { steps, hasMoved, shortfall } = stretch;
    if (!this.#reached || this.#isLost || steps.length === 0 || hasMoved || shortfall.rows > 0) return undefined;
    const { pages } = checksFor(this.#reading);
    const isSampled = pages.length > Math.max(plan.stretchPages === undefined ? 2 : 1, steps.length / 2);
    if (isSampled && stretch.last!.isPositional) return undefined;
    const checked = isSampled ? spread(pages, steps.length / PAGES_A_SAMPLE) : pages;
    return {
      ...this.#reached,
      checks: checked.map(checkOf),
      front: first && trend.growsAtFront ? checkOf(first) : undefined,
      isSampled,
    };
  }

  bookmark(reached: Bookmark["reached"]): Bookmark {
    return { range: this.#reading.query.range, proven: this.#isLost ? undefined : this.#proven, reached };
  }
}
