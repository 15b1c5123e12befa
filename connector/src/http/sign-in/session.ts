import { TransientFault } from "../errors.ts";
import { unlessAborted } from "../wait.ts";
import type { SignIn, SignInContext, Ticket } from "./types.ts";

/** Others may have used up the tickets that a request saw refused, so after this many it gets a new one to itself. */
export const REFUSALS_BEFORE_A_LONE_TRY = 2;

interface Answered {
  response: { status: number };
}

/** Keeps a ticket at hand for all the requests of a run, with one sign-in at a time. */
export class Session {
  readonly #load: () => Promise<SignIn>;
  readonly #accepted = new WeakSet<Ticket>();
  readonly #underWay = new Set<Promise<unknown>>();
  #signIn: SignIn | undefined;
  #ticket: Ticket | undefined;
  #renewal: Promise<Ticket> | undefined;

  constructor(load: () => Promise<SignIn>) {
    this.#load = load;
  }

  /** The signal ends the wait but never the sign-in, whose answer may hold the only valid refresh token. */
  async send<T extends Answered>(
    exchange: (ticket: Ticket) => Promise<T>,
    refusals: number,
    signal: AbortSignal,
  ): Promise<T> {
    if (refusals >= REFUSALS_BEFORE_A_LONE_TRY) this.#ticket = undefined;
    const ticket = this.#current() ?? (await unlessAborted((this.#renewal ??= this.#renew()), signal));
    const sent = exchange(ticket).then((answer) => {
      if (answer.response.status < 300) this.#accepted.add(ticket);
      return answer;
    });
    this.#underWay.add(sent);
    return sent.finally(() => this.#underWay.delete(sent));
  }

  /** Takes note of a 401, and tells whether the request may go again with a new ticket. */
  async replaces(ticket: Ticket, earlierRefusals: number): Promise<boolean> {
    if (earlierRefusals >= REFUSALS_BEFORE_A_LONE_TRY) return false;
    // When a new ticket is refused without ever working, a further one would fare no better.
    const isHopeless = (): boolean => ticket === this.#current() && !ticket.isInherited && !this.#accepted.has(ticket);
    if (earlierRefusals > 0 && isHopeless()) await Promise.allSettled(this.#underWay);
    if (earlierRefusals > 0 && isHopeless()) return false;
    if (ticket === this.#ticket) this.#ticket = undefined;
    return true;
  }

  #current(): Ticket | undefined {
    return Date.now() < (this.#ticket?.renewAt ?? Infinity) ? this.#ticket : undefined;
  }

  async #renew(): Promise<Ticket> {
    this.#signIn ??= await this.#load();
    try {
      this.#ticket = await this.#signIn();
      this.#renewal = undefined;
      return this.#ticket;
    } catch (error) {
      // Any other failure stays in place for all later requests: repeated bad sign-ins get accounts locked.
      if (error instanceof TransientFault) this.#renewal = undefined;
      throw error;
    }
  }
}

/** Gives `undefined` if the config's credentials are sent as they are. Each kind loads its libraries on first use. */
export function openSession(context: SignInContext): Session | undefined {
  const { auth } = context.settings;
  if (auth.type === "oauth2") return new Session(async () => (await import("./oauth.ts")).oauth(auth, context));
  if (auth.type === "login") return new Session(async () => (await import("./login.ts")).login(auth, context));
  if (auth.type === "jwt") return new Session(async () => (await import("./jwt.ts")).jwt(auth, context));
  return undefined;
}
