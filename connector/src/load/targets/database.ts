// What the two targets that are one database file have in common.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { shortHash } from "../tables.ts";

export const STATE_TABLE = "_highwater_state";

export const CREATE_STATE_TABLE = `CREATE TABLE IF NOT EXISTS ${STATE_TABLE} (
  table_name TEXT NOT NULL, manifest TEXT NOT NULL, state TEXT NOT NULL)`;

/** Beside the database, since the system's temporary folder may be held in memory. */
export function workRoot(database: string): string {
  return `${database}.highwater-work`;
}

export function streamWorkFolder(database: string, stream: string): string {
  return join(workRoot(database), shortHash(stream));
}

/** Only while the database is locked. */
export function removeWorkRoot(database: string): void {
  rmSync(workRoot(database), { recursive: true, force: true });
}
