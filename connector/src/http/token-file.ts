import { createHash } from "node:crypto";
import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import lockfile from "proper-lockfile";
import { Refusal, TransientFault } from "./errors.ts";
import type { Grant } from "./types.ts";

const VERSION = 1;
const LOCKING = {
  realpath: false,
  stale: 10_000,
  retries: { retries: 300, factor: 1.3, minTimeout: 20, maxTimeout: 200 },
  // The default would crash the process, and lose the token that is on its way.
  onCompromised: (): void => {},
};

interface Login {
  token_url: string;
  client_id: string;
  refresh_token?: string;
}

function tokenFolder(): string {
  const { XDG_STATE_HOME, LOCALAPPDATA } = process.env;
  return join(XDG_STATE_HOME || LOCALAPPDATA || join(homedir(), ".local", "state"), "highwater", "tokens");
}

function unusable(path: string, error: unknown): Refusal {
  return new Refusal(
    `rotated refresh tokens cannot be kept in ${path} (${(error as Error).message}). ` +
      "Set XDG_STATE_HOME to a folder that lasts and can be written to",
  );
}

async function readGrant(path: string): Promise<Grant | undefined> {
  try {
    return JSON.parse(await readFile(path, "utf8")) as Grant;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    // The parser's message would quote the tokens.
    if (error instanceof SyntaxError)
      throw new Refusal(`the token file ${path} is damaged. Delete it and set a new auth.refresh_token`);
    throw unusable(path, error);
  }
}

async function writeGrant(path: string, grant: Grant): Promise<void> {
  try {
    await writeFile(`${path}.new`, JSON.stringify({ version: VERSION, ...grant }), { mode: 0o600, flush: true });
    await rename(`${path}.new`, path);
  } catch (error) {
    throw unusable(path, error);
  }
}

/**
 * Runs `refresh` with the latest saved tokens, while no other process can refresh them. The file is named after the
 * configured refresh token, so that a newly configured one starts afresh.
 */
export async function withTokenFile<T>(
  { token_url, client_id, refresh_token }: Login,
  refresh: (saved: Grant | undefined, save: (grant: Grant) => Promise<void>) => Promise<T>,
): Promise<T> {
  const folder = tokenFolder();
  const name = createHash("sha256")
    .update(JSON.stringify([token_url, client_id, refresh_token]))
    .digest("hex");
  const path = join(folder, `${name.slice(0, 32)}.json`);
  // Locking first shows that the folder can be written to, before a token is spent.
  const unlock = await mkdir(folder, { recursive: true, mode: 0o700 })
    .then(() => lockfile.lock(path, LOCKING))
    .catch((error: NodeJS.ErrnoException) => {
      throw error.code === "ELOCKED"
        ? new TransientFault(`another process keeps ${path} locked`)
        : unusable(folder, error);
    });
  try {
    return await refresh(await readGrant(path), (grant) => writeGrant(path, grant));
  } finally {
    // A lock that is left behind goes stale by itself.
    await unlock().catch(() => {});
  }
}
