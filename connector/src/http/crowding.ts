// Some servers refuse a request because they are working on others, with a status that usually means something else. So
// a refusal that had company counts only once the request has been refused alone.

const BUSY_STATUSES = new Set([409, 423]);
/** These are suspected only of a server that has accepted a request, since repeating bad credentials can lock an account. */
const VAGUE_STATUSES = new Set([400, 403]);
/** Each lone request holds up all others, and a server may end every parent's list with such a status. */
const MOST_REFUSALS_ALONE = 2;

/** A refusal, and how many requests were under way then, the refused one included. */
export interface CrowdedOut {
  status: number;
  crowd: number;
}

export class Crowding {
  /** The server has shown that it takes no more requests at once. */
  mostAtOnce = Infinity;
  #hasAccepted = false;
  /** How often each status has come again for a lone request. */
  readonly #confirmed = new Map<number, number>();

  mayExplain({ status, crowd }: CrowdedOut): boolean {
    const isSuspect = BUSY_STATUSES.has(status) || (VAGUE_STATUSES.has(status) && this.#hasAccepted);
    const isCleared = this.mostAtOnce === Infinity && this.#confirmed.get(status)! >= MOST_REFUSALS_ALONE;
    return crowd > 1 && isSuspect && !isCleared;
  }

  /** For every response. `earlier` is the refusal that made the request go alone. */
  note(status: number, earlier?: CrowdedOut): void {
    this.#hasAccepted ||= status < 300;
    if (earlier?.status === status) this.#confirmed.set(status, (this.#confirmed.get(status) ?? 0) + 1);
    else if (earlier) this.mostAtOnce = Math.min(this.mostAtOnce, Math.floor(earlier.crowd / 2));
  }
}
