import { createHash, randomUUID } from "node:crypto";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { PastRead, SchemaField } from "../panel/protocol.ts";

const VERSION = 1;
const READS_KEPT = 20;

export interface StreamSummary {
  hasState: boolean;
  cursor?: string;
  schema: SchemaField[];
  /** Oldest first. */
  reads: PastRead[];
}

/** What lasts between runs, in a folder outside the workspace. State can be large, so it has a file to itself. */
export class StreamMemory {
  readonly #folder: string;

  constructor(root: string, configId: string, stream: string) {
    const hash = createHash("sha256").update(JSON.stringify([configId, stream]));
    this.#folder = join(root, hash.digest("hex").slice(0, 32));
  }

  /** It only informs, so a damaged one counts as empty. */
  async summary(): Promise<StreamSummary> {
    const stored = await this.#read<StreamSummary>("summary.json").catch(() => undefined);
    return stored ?? { hasState: false, schema: [], reads: [] };
  }

  async update(change: Partial<StreamSummary>, read?: PastRead): Promise<void> {
    const summary = { ...(await this.summary()), ...change };
    if (read) summary.reads = [...summary.reads, read].slice(-READS_KEPT);
    await this.#write("summary.json", summary);
  }

  async state(): Promise<unknown> {
    return this.#read("state.json").catch((cause: Error) => {
      throw new Error(`The saved state cannot be read (${cause.message}). Run "Reset State" to start again.`, {
        cause,
      });
    });
  }

  async saveState(state: unknown, cursor: string | undefined): Promise<void> {
    await this.#write("state.json", state);
    await this.update({ hasState: true, cursor });
  }

  async resetState(): Promise<void> {
    await rm(join(this.#folder, "state.json"), { force: true });
    await this.update({ hasState: false, cursor: undefined });
  }

  async #read<Value>(name: string): Promise<Value | undefined> {
    const text = await readFile(join(this.#folder, name), "utf8").catch((error: NodeJS.ErrnoException) => {
      if (error.code !== "ENOENT") throw error;
    });
    if (text === undefined) return undefined;
    const { version, value } = JSON.parse(text) as { version: number; value: Value };
    if (version !== VERSION) throw new Error(`its format is version ${version}`);
    return value;
  }

  async #write(name: string, value: unknown): Promise<void> {
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    const draft = join(this.#folder, `${randomUUID()}.tmp`);
    await writeFile(draft, JSON.stringify({ version: VERSION, value }));
    await rename(draft, join(this.#folder, name));
  }
}
