// The rounds of `sync`, and its exit code.
import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { parseDuration } from "../config/duration.ts";
import { loadConfig } from "../config/load.ts";
import type { Secrets } from "../config/secrets.ts";
import type { Stream } from "../config/settings.ts";
import { ConnectorError } from "../errors.ts";
import { sync } from "../load/sync.ts";
import { parseLocation } from "../load/targets/open.ts";
import { openContext } from "./context.ts";
import { describeFailure } from "./failure.ts";
import { SyncDisplay } from "./sync-display.ts";

export interface SyncOptions {
  config: string;
  to: string;
  stream?: string[];
  full: boolean;
  every?: string;
  list?: boolean;
}

/** A later run may succeed as it is; or cannot, until someone changes something. */
const [FAILED, MISCONFIGURED] = [1, 2];
const SIGNALLED = 128;
/** A timer of over 24 days would fire at once. */
const LONGEST_SLEEP_MS = 2 ** 30;

function exitCodeFor(errors: readonly unknown[]): number {
  if (errors.length === 0) return 0;
  return errors.every((error) => describeFailure(error).failureType === "config_error") ? MISCONFIGURED : FAILED;
}

function chooseStreams(streams: Stream[], names: readonly string[] | undefined): Stream[] {
  const unknown = names?.find((name) => !streams.some((stream) => stream.name === name));
  if (unknown === undefined) return streams.filter(({ name }) => names?.includes(name) ?? true);
  const known = streams.map(({ name }) => name).join(", ");
  throw new ConnectorError("config_error", `--stream "${unknown}" is not in the config, whose streams are: ${known}.`);
}

function parseInterval(every: string): number {
  const intervalMs = parseDuration(every);
  if (intervalMs) return intervalMs;
  throw new ConnectorError("config_error", `--every "${every}" is not a duration above zero, such as 30s, 15m or 24h.`);
}

export async function runSync(options: SyncOptions): Promise<number> {
  let secrets: Secrets | undefined;
  try {
    const location = parseLocation(options.to);
    const intervalMs = options.every === undefined ? undefined : parseInterval(options.every);
    const loaded = loadConfig(options.config);
    secrets = loaded.secrets;
    const streams = chooseStreams(loaded.settings.streams, options.stream);
    if (options.list) {
      console.log(JSON.stringify(streams.map(({ name }) => name)));
      return 0;
    }
    const display = new SyncDisplay(secrets);
    const context = openContext(loaded, { reporter: display });
    let stoppedCode = 0;
    for (const name of ["SIGINT", "SIGTERM"] as const) {
      const note = (): void => void (stoppedCode = SIGNALLED + constants.signals[name]);
      process.prependOnceListener(name, note);
      context.signal.addEventListener("abort", () => process.off(name, note));
    }

    const full = new Set(options.full ? streams.map(({ name }) => name) : []);
    const round = async (): Promise<{ code: number; anySucceeded: boolean }> => {
      try {
        const outcomes = await sync(context, { location, streams, full }, display);
        display.summarise(outcomes);
        const errors = outcomes.flatMap((outcome) => ("error" in outcome ? [outcome.error] : []));
        for (const outcome of outcomes) if (!("error" in outcome)) full.delete(outcome.stream);
        return { code: exitCodeFor(errors), anySucceeded: errors.length < outcomes.length };
      } catch (error) {
        display.failed(error);
        return { code: exitCodeFor([error]), anySucceeded: false };
      }
    };

    try {
      for (let isFirst = true; ; isFirst = false) {
        const startMs = performance.now();
        const { code, anySucceeded } = await round();
        if (context.signal.aborted) return code && stoppedCode;
        // A loop outlasts failures, but one that could never work should not look as if it ran.
        if (intervalMs === undefined || (isFirst && code === MISCONFIGURED && !anySucceeded)) return code;
        const remainingMs = (): number => Math.max(0, startMs + intervalMs - performance.now());
        display.log("INFO", `Next sync at ${new Date(Date.now() + remainingMs()).toISOString()}.`);
        do {
          const waitMs = Math.min(LONGEST_SLEEP_MS, remainingMs());
          await sleep(waitMs, undefined, { signal: context.signal }).catch(() => undefined);
          if (context.signal.aborted) return 0;
        } while (remainingMs() > 0);
      }
    } finally {
      context.client.close();
    }
  } catch (error) {
    console.error(describeFailure(error, secrets).message);
    return exitCodeFor([error]);
  }
}
