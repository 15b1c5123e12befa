// Turns a config that fits the schema into settings, and finds what the schema cannot.
import type { Config } from "../../../spec/generated/config.ts";
import { durationMs } from "./duration.ts";
import { resolveHeaders } from "./headers.ts";
import { hiddenNames } from "./hidden-values.ts";
import { under, type Complain } from "./problems.ts";
import { viewpointOf } from "./viewpoint.ts";
import { resolveAuth, resolveSecretHeader } from "./resolve-auth.ts";
import { checkColumnUses } from "./resolve-columns.ts";
import { resolveStream } from "./resolve-stream.ts";
import { resolveTls } from "./resolve-tls.ts";
import type { Secrets } from "./secrets.ts";
import type { Limits, Settings, Stream } from "./settings.ts";
import { suggestion } from "./suggest.ts";
import { resolveUrl, withoutLastSlashes } from "./urls.ts";
import { checkMovingRange } from "./window-check.ts";

/** Reading a stream recurses through its ancestors. */
const MAX_ANCESTORS = 100;

/** The pacer stays below this on its own. Servers may take more requests at once for an attack. */
const DEFAULT_MOST_IN_FLIGHT = 16;
/** An hourly quota may reset a full hour from now, by a clock that differs from ours. */
const DEFAULT_MAX_WAIT = "65m";

function resolveLimits(limits: Config["limits"] = {}, complain: Complain): Limits {
  const timeoutMs = durationMs(limits.timeout ?? "30s", under(complain, "timeout"));
  if (timeoutMs === 0) complain(["timeout"], "must be longer than 0s.");
  return {
    concurrency: limits.concurrency ?? DEFAULT_MOST_IN_FLIGHT,
    adapts: limits.concurrency === undefined,
    requestsPerSecond: limits.requests_per_second,
    timeoutMs,
    maxRetries: limits.max_retries,
    maxWaitMs: durationMs(limits.max_wait ?? DEFAULT_MAX_WAIT, under(complain, "max_wait")),
  };
}

/** A stream and its ancestors, the nearest first. It stops one past the limit. */
function lineFrom(first: Stream | undefined): Stream[] {
  const line: Stream[] = [];
  for (let next = first; next && line.length <= MAX_ANCESTORS; next = next.parent?.stream) line.push(next);
  return line;
}

function linkParents(config: Config, streams: Stream[], complain: Complain): void {
  const byName = new Map<string, Stream>();
  for (const [index, stream] of streams.entries()) {
    if (byName.has(stream.name)) complain([index, "name"], "is also the name of an earlier stream. Rename one.");
    else byName.set(stream.name, stream);
  }
  for (const [index, stream] of streams.entries()) {
    const { stream: name, only_changed: onlyChanged = false } = config.streams[index]?.parent ?? {};
    if (name === undefined) continue;
    const parent = byName.get(name);
    const chain = [stream, ...lineFrom(parent)];
    if (!parent) {
      const others = [...byName.keys()].filter((other) => other !== stream.name);
      const hint = others.length > 0 ? suggestion(name, others) : 'Add it to "streams".';
      complain([index, "parent", "stream"], `is "${name}", but no stream has that name. ${hint}`);
    } else if (chain.includes(stream, 1)) {
      const cycle = chain.map((link) => link.name).join(" -> ");
      complain([index, "parent", "stream"], `makes a cycle: ${cycle}. A stream cannot be its own ancestor.`);
    } else {
      stream.parent = { stream: parent, onlyChanged, lists: stream.parent?.lists ?? [] };
      if (onlyChanged && parent.incremental.type === "none") {
        complain([index, "parent", "only_changed"], `needs "incremental" on the stream "${name}".`);
      }
    }
  }
  const tooDeep = streams.findIndex((stream) => lineFrom(stream.parent?.stream).length > MAX_ANCESTORS);
  if (tooDeep >= 0) complain([tooDeep, "parent"], `leads to more ancestors than the limit of ${MAX_ANCESTORS}.`);
}

export function resolveSettings(config: Config, secrets: Secrets, complain: Complain): Settings {
  const base = resolveUrl(config.base_url, under(complain, "base_url"));
  const auth = resolveAuth(config, base, secrets, complain);
  const headers = resolveHeaders(config.headers, secrets, under(complain, "headers"));
  const streams = config.streams.map((stream, index) =>
    resolveStream(stream, { base, headers, secrets, hashKey: config.hash_key }, under(complain, "streams", index)),
  );
  for (const stream of streams) stream.viewpoint = viewpointOf(auth, stream.url);
  linkParents(config, streams, under(complain, "streams"));
  for (const [index, stream] of streams.entries()) {
    checkMovingRange(lineFrom(stream), under(complain, "streams", index));
    if (stream.columns.length === 0) continue;
    const children = streams.filter(({ parent }) => parent?.stream === stream);
    checkColumnUses(stream, children, under(complain, "streams", index, "fields"));
  }
  return {
    baseUrl: base.origin + withoutLastSlashes(base.pathname) + base.search,
    auth,
    secretHeader: resolveSecretHeader(config, auth, under(complain, "secret_header")),
    tls: resolveTls(config.tls, secrets, under(complain, "tls")),
    hiddenNames: hiddenNames(streams),
    limits: resolveLimits(config.limits, under(complain, "limits")),
    streams,
  };
}
