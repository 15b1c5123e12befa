// Node cannot take an operating-system lock, the only kind that ends with its process. SQLite can.
import { closeSync, existsSync, openSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { loadSqlite } from "./native.ts";

/** Long enough for a query or a closing run to finish, short enough that scheduled runs do not pile up. */
const LOCK_WAIT_MS = 2000;
const POLL_MS = 50;

export function isLockConflict(error: unknown): boolean {
  return /database is locked|Could not set lock|Conflicting lock|used by another process/i.test(String(error));
}

export async function waitForLock<T>(attempt: () => T | Promise<T>, waitMs = LOCK_WAIT_MS): Promise<T> {
  const deadline = performance.now() + waitMs;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!isLockConflict(error) || performance.now() > deadline) throw error;
      await sleep(POLL_MS * (0.5 + Math.random()));
    }
  }
}

/** Gives the function that unlocks. The file stays, empty: removing it would let two runs lock two files. */
export async function lockFile(path: string, waitMs?: number): Promise<() => void> {
  const Database = await loadSqlite();
  // SQLite would not say why it cannot create the file.
  if (!existsSync(path)) closeSync(openSync(path, "a"));
  return waitForLock(() => {
    const database = new Database(path);
    try {
      database.exec("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE");
    } catch (error) {
      database.close();
      throw error;
    }
    return () => void database.close();
  }, waitMs);
}
