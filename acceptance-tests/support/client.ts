import { onTestFinished } from "vitest";
import { parseConfig } from "../../connector/src/config/load.ts";
import { createApiClient } from "../../connector/src/http/client.ts";
import type { ApiResponse, OnTokens, SendOptions } from "../../connector/src/http/types.ts";

/** The HTTP client of a config, with everything that it reports. Requests are those of the first stream. */
export function clientOf(
  config: object,
  { env = {}, onTokens }: { env?: Record<string, string>; onTokens?: OnTokens } = {},
) {
  const text = JSON.stringify({ streams: [{ name: "rows", path: "/rows" }], ...config });
  const { settings, secrets } = parseConfig(text, { source: "config.json", env });
  const waits: { ms: number; cause: string }[] = [];
  const attempts: (number | undefined)[] = [];
  const reporter = {
    log() {},
    pagingStopped() {},
    request: ({ status }: { status?: number }) => void attempts.push(status),
    waiting: (_stream: string, untilMs: number, cause: string) => void waits.push({ ms: untilMs - Date.now(), cause }),
  };
  const client = createApiClient({ settings, secrets, reporter, onTokens });
  onTestFinished(() => client.close());
  const { name, method, url, headers, body } = settings.streams[0]!;
  const send = (options: Partial<SendOptions<ApiResponse>> & { url?: string } = {}) =>
    client.send<ApiResponse>(
      { method, url: options.url ?? url, headers, body },
      {
        stream: name,
        signal: new AbortController().signal,
        judge: (response) =>
          response.status < 300 || response.status === 304
            ? { kind: "accept", value: response }
            : { kind: "by_status" },
        ...options,
      },
    );
  return { client, send, secrets, waits, attempts };
}

export function failureOf(work: Promise<unknown>): Promise<any> {
  return work.then(
    () => Promise.reject(new Error("Expected a failure.")),
    (error) => error,
  );
}
