import type { ApiRequest } from "../config/request.ts";

export type { ApiRequest };

export interface ApiResponse {
  status: number;
  /** By lower-case name. */
  headers: Record<string, string | undefined>;
  /** Decompressed. */
  body: Buffer;
  /** Where the response came from, after redirects and without credentials. */
  url: string;
  isRedirected?: boolean;
  /** From sending the request to the last byte. */
  durationMs: number;
}

/** `by_status` leaves a response that is not 2xx to the client, which waits, retries, signs in again or fails. */
export type Verdict<T> = { kind: "accept"; value: T } | { kind: "retry"; reason: string } | { kind: "by_status" };

export interface SendOptions<T> {
  stream: string;
  signal: AbortSignal;
  /** It goes before the requests that are waiting for their turn. */
  isUrgent?: boolean;
  /** A refusal is to be expected, and not worth a second try. */
  isGuess?: boolean;
  /** Sees every final response, whatever its status, before the client acts on it. May throw. */
  judge(response: ApiResponse): Verdict<T>;
  /** Is called before each repeat, with the status that failed. A timeout or a broken body has none. */
  onRetry?(status: number | undefined): void;
}

/** One for each run, so that all streams share its pacing and credentials. */
export interface ApiClient {
  /** How many requests may be in flight at present. It is never above `limits.concurrency`. */
  readonly inFlightLimit: number;
  /** Whether a quota or a rate, and not the server's latency, limits the run. Each needless request then costs time. */
  readonly isRationed: boolean;
  send<T>(request: ApiRequest, options: SendOptions<T>): Promise<T>;
  /** Makes a URL that the server handed out absolute, and fit to store, by removing credentials that it echoes. */
  withoutCredentials(url: string, base: string): string;
  /** The status and the start of the body, without secrets. */
  describe(response: ApiResponse): string;
  holdsSecret(text: string): boolean;
  /** Makes a token or link a secret, so that it is neither shown nor stored. */
  keepSecret(text: string): void;
  /** Closes idle connections. */
  close(): void;
}

export interface RotatedTokens {
  refresh_token: string;
  access_token: string;
}

/** Saves a refresh token that the server has just replaced. It is awaited before either token is used. */
export type OnTokens = (tokens: RotatedTokens) => void | Promise<void>;
