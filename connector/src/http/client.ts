import { formatDuration } from "../config/duration.ts";
import { quotable } from "../config/hidden-values.ts";
import type { Secrets } from "../config/secrets.ts";
import type { Settings } from "../config/settings.ts";
import { webUrl } from "../config/urls.ts";
import { ConnectorError, type FailureType } from "../errors.ts";
import type { Reporter } from "../reporter.ts";
import { CONFIG_ADVICE, type Advice } from "./advice.ts";
import { Credentials } from "./credentials.ts";
import type { CrowdedOut } from "./crowding.ts";
import { describeStatus, HttpStatusError, Refusal, TransientFault } from "./errors.ts";
import { withoutOwnAnchors } from "./link.ts";
import { Pacer, waitTooLong, type Priority } from "./pacer.ts";
import { faultOf, isTransient, retryAfterMs } from "./rate-limit.ts";
import { redirectOf } from "./redirect.ts";
import { RetryBudget } from "./retry-budget.ts";
import { openSession, REFUSALS_BEFORE_A_LONE_TRY, type Session } from "./sign-in/session.ts";
import type { Ticket } from "./sign-in/types.ts";
import { Transport } from "./transport.ts";
import type { ApiClient, ApiRequest, ApiResponse, OnTokens, SendOptions } from "./types.ts";
import { sleep } from "./wait.ts";

const MAX_REDIRECTS = 10;

interface ClientOptions {
  settings: Settings;
  secrets: Secrets;
  reporter: Reporter;
  onTokens?: OnTokens;
  /** Whether rotated tokens are kept in a private local file. By default they are unless `onTokens` takes them. */
  usesTokenFile?: boolean;
  advice?: Advice;
}

interface Answer {
  response: ApiResponse;
  /** What the request carried from a sign-in, if anything. */
  ticket?: Ticket;
  /** How many requests were under way along with it, itself included. */
  crowd: number;
}

interface Attempt {
  priority: Priority;
  /** How many of the request's tickets have been refused. */
  refusals: number;
}

type Caller = Pick<SendOptions<unknown>, "stream" | "signal">;

class Client implements ApiClient {
  readonly #settings: Settings;
  readonly #secrets: Secrets;
  readonly #reporter: Reporter;
  readonly #advice: Advice;
  readonly #transport: Transport;
  readonly #pacer: Pacer;
  readonly #credentials: Credentials;
  readonly #session: Session | undefined;
  #hasFailedForRate = false;

  constructor({
    settings,
    secrets,
    reporter,
    onTokens,
    usesTokenFile = !onTokens,
    advice = CONFIG_ADVICE,
  }: ClientOptions) {
    this.#settings = settings;
    this.#secrets = secrets;
    this.#reporter = reporter;
    this.#advice = advice;
    this.#transport = new Transport(settings, new URL(settings.baseUrl).origin);
    this.#pacer = new Pacer(settings.limits, reporter);
    this.#credentials = new Credentials(settings, secrets, advice);
    this.#session = openSession({ settings, secrets, onTokens, usesTokenFile });
  }

  get inFlightLimit(): number {
    return this.#pacer.inFlightLimit;
  }

  get isRationed(): boolean {
    return this.#hasFailedForRate || this.#pacer.isRationed;
  }

  async send<T>(request: ApiRequest, options: SendOptions<T>): Promise<T> {
    const { stream, signal } = options;
    const { limits } = this.#settings;
    const budget = new RetryBudget(limits);
    const failure = (type: FailureType, problem: string, status?: number, cause?: Error): ConnectorError => {
      this.#hasFailedForRate ||= cause instanceof TransientFault && cause.rateLimited;
      const message = this.#secrets.mask(`Stream "${stream}": ${request.method} ${request.url} failed${problem}`);
      return status === undefined
        ? new ConnectorError(type, message, { cause })
        : new HttpStatusError(type, message, status, { cause });
    };
    const { crowding } = this.#pacer;
    let refusals = 0;
    let crowdedOut: CrowdedOut | undefined;
    for (let attempt = 1; ; attempt += 1) {
      const isAlone = crowdedOut !== undefined || refusals >= REFUSALS_BEFORE_A_LONE_TRY;
      const priority = isAlone ? "alone" : attempt > 1 || options.isUrgent ? "urgent" : "normal";
      try {
        const { response, ticket, crowd } = await this.#follow(request, options, { priority, refusals });
        signal.throwIfAborted();
        const { status } = response;
        crowding.note(status, crowdedOut);
        crowdedOut = undefined;
        const verdict = options.judge(response);
        if (verdict.kind === "accept") return verdict.value;
        if (status === 401 && ticket && (await this.#session?.replaces(ticket, refusals))) {
          refusals += 1;
          options.onRetry?.(status);
          continue;
        }
        if (verdict.kind === "retry") throw faultOf(response, verdict.reason);
        const answer = this.describe(response);
        if (isTransient(response)) throw faultOf(response, answer);
        if (!options.isGuess && crowding.mayExplain({ status, crowd })) {
          crowdedOut = { status, crowd };
          continue;
        }
        throw failure("config_error", `: ${answer}. ${this.#remedy(response)}`, status);
      } catch (error) {
        signal.throwIfAborted();
        if (error instanceof Refusal) throw failure("config_error", `: ${error.message}.`, undefined, error);
        if (!(error instanceof TransientFault)) throw error;
        const reason = error.message.replace(/\.$/, "");
        if (error.waitMs !== undefined && error.waitMs > limits.maxWaitMs) {
          throw failure("transient_error", `: ${reason}. ${waitTooLong(error.waitMs, limits)}`, error.status, error);
        }
        const waitMs = budget.spend(error);
        if (waitMs === undefined) {
          const advice = error.rateLimited ? " Set limits.requests_per_second to stay under the rate limit." : "";
          const times = attempt === 1 ? "" : ` ${attempt} times`;
          throw failure("transient_error", `${times}: ${reason}.${advice}`, error.status, error);
        }
        const cause = error.rateLimited ? "rate_limit" : "retry";
        this.#reporter.log("DEBUG", `Stream "${stream}": ${reason}. Trying again in ${formatDuration(waitMs)}.`);
        if (cause === "rate_limit") {
          this.#pacer.pause(waitMs);
        } else {
          this.#reporter.waiting(stream, Math.ceil(Date.now() + waitMs), cause, reason);
          await sleep(waitMs, signal);
        }
        // A token may expire during the wait.
        refusals = 0;
        options.onRetry?.((error.status ?? 0) >= 300 ? error.status : undefined);
      }
    }
  }

  withoutCredentials(url: string, base: string): string {
    const absolute = webUrl(url, base);
    if (absolute) return this.#credentials.remove(absolute);
    const problem = `The API gave the link ${url}, which is not an HTTP URL. Check the location in "from".`;
    throw new ConnectorError("config_error", this.#secrets.mask(problem));
  }

  describe(response: ApiResponse): string {
    return describeStatus(quotable(response, this.#settings.hiddenNames), this.#secrets);
  }

  holdsSecret(text: string): boolean {
    return this.#secrets.occurIn(text);
  }

  keepSecret(text: string): void {
    this.#secrets.addObtained(text);
  }

  close(): void {
    this.#transport.close();
  }

  async #follow(first: ApiRequest, caller: Caller, attempt: Attempt): Promise<Answer> {
    let request = first;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects += 1) {
      const answer = await this.#exchange(request, caller, attempt);
      const { response } = answer;
      response.isRedirected = redirects > 0;
      if (response.status < 300) return answer;
      const configured = this.#settings.streams.find(({ name }) => name === caller.stream)?.headers ?? {};
      const next = redirectOf(request, response, configured);
      if (!next) return answer;
      await this.#waitBeforeRedirect(response, caller);
      request = { ...next, url: this.withoutCredentials(next.url, request.url) };
    }
    throw new Refusal(`it redirects more than ${MAX_REDIRECTS} times. ${this.#advice.address}`);
  }

  /** A server that is still preparing the target says so with Retry-After (RFC 9110, section 10.2.3). */
  async #waitBeforeRedirect(response: ApiResponse, { stream, signal }: Caller): Promise<void> {
    const waitMs = retryAfterMs(response.headers);
    if (!waitMs) return;
    if (waitMs > this.#settings.limits.maxWaitMs) throw faultOf(response, this.describe(response));
    this.#reporter.waiting(stream, Math.ceil(Date.now() + waitMs), "retry");
    await sleep(waitMs, signal);
  }

  async #exchange(request: ApiRequest, { stream, signal }: Caller, { priority, refusals }: Attempt): Promise<Answer> {
    const turn = await this.#pacer.acquire(stream, signal, priority);
    const exchange = async (ticket?: Ticket): Promise<Answer> => {
      const signed = this.#credentials.apply(request, stream, ticket);
      const { method, url, body } = request;
      const startedAt = performance.now();
      const received = this.#transport.exchange(signed, signal, (cookies) => ticket?.update?.(signed.url, cookies));
      const { cookies: _cookies, ...response } = await received.catch((error: unknown) => {
        const durationMs = performance.now() - startedAt;
        if (signal.aborted) throw error;
        this.#reporter.request({ stream, method, url, body, durationMs, bytes: 0 });
        this.#pacer.failed(turn);
        throw error;
      });
      const { status, headers, durationMs } = response;
      if (headers.link) headers.link = withoutOwnAnchors(headers.link, signed.url);
      this.#reporter.request(
        { stream, method, url, body, status, durationMs, bytes: response.body.length },
        quotable(response, this.#settings.hiddenNames),
      );
      this.#pacer.answered(turn, response);
      return { response: { ...response, url }, ticket, crowd: this.#pacer.crowdOf(turn) };
    };
    try {
      // Credentials are chosen last, since a token can expire in the queue.
      const session = this.#session && this.#credentials.isOwnOrigin(request.url) ? this.#session : undefined;
      return await (session ? session.send(exchange, refusals, signal) : exchange());
    } finally {
      this.#pacer.release();
    }
  }

  #remedy({ status, url }: ApiResponse): string {
    const { address, request, ownOrigin, trustOrigin, missingAuth, wrongAuth } = this.#advice;
    if (status === 407) return "Check the user name and password in HTTP_PROXY or HTTPS_PROXY.";
    if (status >= 300 && status < 400) return `It is no redirect that can be followed. ${address}.`;
    if (status === 404) return `${address}.`;
    if (status !== 401 && status !== 403) return `${request}.`;
    if (!this.#credentials.isOwnOrigin(url)) {
      const { origin } = new URL(url);
      return `The API sent us on to ${origin}, and credentials go only to ${ownOrigin}. ${trustOrigin}.`;
    }
    return `${this.#settings.auth.type === "none" ? missingAuth : wrongAuth}.`;
  }
}

export function createApiClient(options: ClientOptions): ApiClient {
  return new Client(options);
}
