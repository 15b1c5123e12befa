// Files appear whole or not at all, and are on the disk before anything refers to them.
import { closeSync, fsyncSync, linkSync, openSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { dirname } from "node:path";

export function flush(file: string): void {
  const descriptor = openSync(file, "r+");
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

export function flushFolder(folder: string): void {
  // Windows cannot open a folder, and journals its entries anyway.
  if (process.platform === "win32") return;
  const descriptor = openSync(folder, "r");
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** Moves `draft` to `path`, in place of any file there. */
export function publish(draft: string, path: string): void {
  flush(draft);
  renameSync(draft, path);
  flushFolder(dirname(path));
}

/** Moves `draft` to `path`, or throws EEXIST. */
export function publishNew(draft: string, path: string): void {
  flush(draft);
  linkSync(draft, path);
  rmSync(draft);
  flushFolder(dirname(path));
}

export function unlessMissing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
}

export function readText(path: string): string | undefined {
  return unlessMissing(() => readFileSync(path, "utf8"));
}

export function listFolder(folder: string): string[] {
  return unlessMissing(() => readdirSync(folder).toSorted()) ?? [];
}
