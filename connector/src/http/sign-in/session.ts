import { TransientFault } from "../errors.ts";
import { unlessAborted } from "../wait.ts";
import type { SignIn, SignInContext, Ticket } from "./types.ts";

/** Others may have used up the tickets that a request saw refused, so after this many it gets a new one to itself. */
const REFUSALS_BEFORE_A_LONE_TRY = 2;

interface Answered {
  response: { status: number };
}

type Exchange<T> = (ticket: Ticket) => Promise<T>;

/** Keeps a ticket at hand for all the requests of a run, with one sign-in at a time. */
export class Session {
  readonly #load: () => Promise<SignIn>;
  readonly #accepted = new WeakSet<Ticket>();
  readonly #underWay = new Set<Promise<unknown>>();
  #signIn: SignIn | undefined;
  #ticket: Ticket | undefined;
  #renewal: Promise<Ticket> | undefined;
  /** All other requests wait for this one. */
  #loneTry: Promise<unknown> | undefined;

  constructor(load: () => Promise<SignIn>) {
    this.#load = load;
  }

  /** The signal ends a wait but never the sign-in, whose answer may hold the only valid refresh token. */
  async send<T extends Answered>(exchange: Exchange<T>, refusals: number, signal: AbortSignal): Promise<T> {
    while (this.#loneTry) await unlessAborted(this.#loneTry, signal);
    if (refusals < REFUSALS_BEFORE_A_LONE_TRY) return this.#use(await this.#obtain(signal), exchange);
    const sent = this.#sendAlone(exchange, signal);
    this.#loneTry = Promise.allSettled([sent]).then(() => (this.#loneTry = undefined));
    return sent;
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

  async #use<T extends Answered>(ticket: Ticket, exchange: Exchange<T>): Promise<T> {
    const sent = exchange(ticket).then((answer) => {
      if (answer.response.status < 300) this.#accepted.add(ticket);
      return answer;
    });
    this.#underWay.add(sent);
    return sent.finally(() => this.#underWay.delete(sent));
  }

  async #sendAlone<T extends Answered>(exchange: Exchange<T>, signal: AbortSignal): Promise<T> {
    // Requests that were already waiting for a sign-in would share its ticket.
    if (this.#renewal) await this.#obtain(signal);
    this.#ticket = undefined;
    return this.#use(await this.#obtain(signal), exchange);
  }

  async #obtain(signal: AbortSignal): Promise<Ticket> {
    return this.#current() ?? unlessAborted((this.#renewal ??= this.#renew()), signal);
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
