import { setImmediate } from "node:timers/promises";
import type { ApiClient } from "../../connector/src/http/types.ts";
import { dice, type Scenario } from "./history.ts";

/**
 * Lets one thing happen at a time: a request reaches the server, or a response reaches the engine. Requests that are
 * in flight together still overtake one another, but by the scenario's dice, so a history replays exactly.
 */
export function takingTurns(client: ApiClient, { salt, concurrency, latencyMs }: Scenario): ApiClient {
  const roll = dice(salt);
  const waiting: (() => Promise<void> | void)[] = [];
  let running = false;

  async function takeTurns(): Promise<void> {
    if (running) return;
    running = true;
    await setImmediate();
    while (waiting.length > 0) {
      await waiting.splice(roll(Math.min(concurrency, waiting.length)), 1)[0]!();
      await setImmediate();
    }
    running = false;
  }

  const send = client.send.bind(client);
  client.send = (request, options) =>
    new Promise((resolve) => {
      waiting.push(async () => {
        const outcome = send(request, {
          ...options,
          judge: (response) => options.judge({ ...response, durationMs: latencyMs }),
        });
        await Promise.allSettled([outcome]);
        waiting.unshift(() => resolve(outcome));
      });
      void takeTurns();
    });
  return client;
}
