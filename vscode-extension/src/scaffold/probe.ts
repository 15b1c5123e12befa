import { withStream } from "../../../connector/src/scaffold/config-text.ts";
import type { InitFailure, InitResult, InitRotation } from "../../../connector/src/scaffold/result.ts";
import { askConnector, type Runtime } from "../connector/process.ts";
import type { ConfigText, Vault } from "../secrets/vault.ts";

interface Probe {
  url: URL;
  fileName: string;
  /** The config that gains the stream, if there is one. */
  existing: ConfigText | undefined;
  args: string[];
  variables: Record<string, string>;
  signal: AbortSignal;
}

/** Runs `init` without writing. A refresh token that rotates meanwhile goes to the vault, however the run ends. */
export async function probeUrl(runtime: Runtime, vault: Vault, probe: Probe): Promise<InitResult | InitFailure> {
  const { url, fileName, existing, signal } = probe;
  const unlocked = existing && (await vault.unlock(existing));
  const rotations: Promise<void>[] = [];
  const takesTokens = (line: string): boolean => {
    if (!existing || !line.startsWith('{"tokens":')) return false;
    rotations.push(vault.rotate(existing, (JSON.parse(line) as InitRotation).tokens));
    return true;
  };
  const invocation = {
    // The URL goes by stdin, since it may hold a key.
    args: ["init", "-", "--json", "--dry-run", "--print-tokens", `--out=${fileName}`, ...probe.args],
    input: url.href,
    files: unlocked && { [fileName]: unlocked.text },
    variables: { ...unlocked?.variables, ...probe.variables },
    signal,
  };
  const result = await askConnector<InitResult | InitFailure>(runtime, invocation, takesTokens).finally(() =>
    Promise.all(rotations),
  );
  if (!result.ok || !existing || unlocked?.text === existing.text) return result;
  // The probed copy refers to the rotated tokens, and the user's file must not.
  return { ...result, text: withStream(existing.text, fileName, result.stream, {}) };
}
