import { setMaxListeners } from "node:events";
import type { LoadedConfig } from "../config/load.ts";
import type { ReadContext } from "../engine/events.ts";
import { ConnectorError } from "../errors.ts";
import { INIT_ADVICE } from "../http/advice.ts";
import { createApiClient } from "../http/client.ts";
import type { OnTokens } from "../http/types.ts";
import type { Reporter } from "../reporter.ts";

const STOP_SIGNALS = ["SIGTERM", "SIGINT"] as const;

/** The first SIGTERM or SIGINT aborts the context's signal, and a second ends the process. */
export function openContext(
  { settings, secrets, isDraft }: LoadedConfig,
  { reporter, onTokens }: { reporter: Reporter; onTokens?: OnTokens },
): ReadContext {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const stop = (name: string): void => {
    // The lock library ends the process at once if it finds no other listener for the signal that is being handled.
    setImmediate(() => STOP_SIGNALS.forEach((other) => process.off(other, stop)));
    controller.abort(new ConnectorError("transient_error", `Stopped by ${name}.`));
  };
  for (const name of STOP_SIGNALS) process.on(name, stop);
  // Only Airbyte is sure to store a CONTROL message, and nothing shows that it is the caller, so the file keeps a copy.
  // A caller that sets the variable, or runs `init --print-tokens`, has a safe place of its own.
  const usesTokenFile = !onTokens || !(isDraft || process.env.HIGHWATER_NO_TOKEN_FILE === "1");
  const advice = isDraft ? INIT_ADVICE : undefined;
  const client = createApiClient({ settings, secrets, reporter, onTokens, usesTokenFile, advice });
  return { settings, client, reporter, signal: controller.signal };
}
