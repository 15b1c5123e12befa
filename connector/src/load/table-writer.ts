// One stream's table for the length of a sync: where it starts from, and each commit to it.
import { randomUUID } from "node:crypto";
import { mkdirSync, rmSync } from "node:fs";
import type { Stream } from "../config/settings.ts";
import { streamColumns } from "../engine/columns.ts";
import type { SavedState } from "../engine/events.ts";
import { describeCursor } from "../engine/state.ts";
import { streamError } from "../errors.ts";
import { adopt } from "./adopt.ts";
import { stage, tableKey, type Batch, type Change, type Matches } from "./change.ts";
import { MANIFEST_VERSION, TEXT_TIMES_VERSION, type Manifest } from "./manifest.ts";
import type { Source } from "./source.ts";
import { copyOf } from "./spool.ts";
import type { Status } from "./status.ts";
import { refuseLosses, refuseMassDelete, stateWithKeys, strayKeys, type StrayScope } from "./strays.ts";
import { overtaken, type Target } from "./target.ts";
import { readState, stateText, type StoredTable } from "./stored-table.ts";
import { chooseTable, currentColumns, openTable } from "./tables.ts";
import { asJsonColumns, planColumns, typesByLocation, type Column, type StoredColumn } from "./typing/columns.ts";
import { Pins } from "./typing/pins.ts";
import { sqlType } from "./typing/types.ts";
import { typeWarnings } from "./typing/warnings.ts";
import type { Workbench } from "./workbench.ts";

/**
 * What becomes of the stored rows that a commit does not touch. They are kept; dropped; dropped only if the commit
 * has them all; or added to the state, to be deleted once the read is complete, or for a second scan to judge.
 */
export type Others = "keep" | "replace" | "replace if none is lost" | "delete" | "scan for";

interface Commit extends Batch, StrayScope {
  state: SavedState;
  others: Others;
  /** The read has come to its end. */
  isComplete: boolean;
  digest?: string;
  source: Source;
  pins: Pins;
}

export interface Tally extends Matches {
  added: number;
  total: number;
}

interface WriterOptions {
  allStreams: readonly string[];
  /** Whether the table is to be loaded anew, with none of its types kept. */
  full: boolean;
  warn(message: string): void;
  onSharedKey(key: string): void;
}

export class TableWriter {
  readonly tally: Tally = { added: 0, updated: 0, deleted: 0, total: 0 };
  /** The table as the sync found it. */
  found: Pick<StoredTable, "manifest"> | undefined;
  manifest: Manifest | undefined;
  /** The stored state, or null if its text is damaged. */
  state: SavedState | null | undefined;
  status: Status | undefined;

  private constructor(
    private readonly target: Target,
    private readonly stream: Stream,
    private readonly options: WriterOptions,
    readonly tableName: string,
    private readonly storedName: string,
    readonly workFolder: string,
  ) {}

  static async open(target: Target, stream: Stream, options: WriterOptions): Promise<TableWriter> {
    const workFolder = await target.claim(stream.name);
    const { table, storedName } = await chooseTable(target, stream.name, options.allStreams);
    const writer = new TableWriter(target, stream, options, table, storedName, workFolder);
    writer.removeWorkFolder();
    const found = await openTable(target, storedName);
    writer.found = found && { manifest: found.manifest };
    writer.manifest = found?.manifest;
    writer.tally.total = (await found?.countRows()) ?? 0;
    if (found?.manifest) writer.state = await readState(found);
    [writer.status] = await target.statuses(stream.name);
    return writer;
  }

  /** Whether the table is ours, and was last written with the key that the stream has now. */
  get isCurrent(): boolean {
    return JSON.stringify(this.manifest?.key) === JSON.stringify(tableKey(this.stream));
  }

  /** A table stays at its version, and so keeps its types, until it is loaded anew. */
  private get version(): number {
    return (this.options.full ? undefined : this.manifest?.version) ?? MANIFEST_VERSION;
  }

  /** A pin yields to the type of a stored column, unless the read `replaces` the table and its types with it. */
  pins(replaces: boolean): Pins {
    const keepsTypes = !replaces || this.version === TEXT_TIMES_VERSION;
    return new Pins(this.stream, typesByLocation((keepsTypes && this.manifest?.columns) || []));
  }

  /** The engine's state to read on from. Adopts a table that has none, or refuses it. */
  async startingState(): Promise<unknown> {
    const { stream, target, manifest } = this;
    if (!this.found) return undefined;
    // A stream that was replaced whole until now has no position to go on from.
    if (this.isCurrent) return manifest?.content ? undefined : this.soundState();
    const { key, cursor } = streamColumns(stream);
    // Rows of ours that the new key cannot tell apart are read again, and replaced.
    if (manifest && (key.length === 0 || cursor === undefined)) return undefined;
    return this.withBench(async (bench) => {
      const table = await openTable(target, this.storedName);
      if (!table) return undefined;
      const columns = await currentColumns(target, table, bench);
      const state = await adopt(bench, stream, {
        name: this.tableName,
        columns,
        rows: (wanted) => table.rows(bench, wanted, this.workFolder),
      });
      return manifest ? undefined : state;
    });
  }

  private soundState(): SavedState | undefined {
    if (this.state !== null) return this.state;
    throw streamError("config_error", this.stream.name, "its stored state is damaged. Reload it with --full.");
  }

  /** Resolves to whether it found strays, which the stored state then holds. */
  async commit(commit: Commit): Promise<boolean> {
    const { target, stream, storedName, tally } = this;
    // The work may be repeated with more memory, and by then its segments are respelled for the target.
    let mayLoseRows = commit.others === "replace if none is lost";
    return this.withBench(async (bench) => {
      const table = await openTable(target, storedName);
      // An object store has no locks, and no lock keeps away every tool that can restore or replace a table.
      if (JSON.stringify(table?.manifest) !== JSON.stringify(this.manifest)) throw overtaken(stream.name);
      const stored = table && (await currentColumns(target, table, bench));
      if (stored && mayLoseRows) {
        // Rows are compared in their types, since two JSON texts can spell one value.
        const trial = target.storesJson ? { ...commit, segments: commit.segments.map(copyOf) } : commit;
        await refuseLosses(await this.plan(trial, bench, table, stored), stored);
        mayLoseRows = false;
      }
      const change = await this.plan(commit, bench, table, stored, target.storesJson);
      const strays = commit.others === "scan for" || commit.others === "delete" ? await strayKeys(change, commit) : [];
      if (commit.others === "delete" && commit.isComplete) refuseMassDelete(stream, strays.length, tally.total);
      const state = strays.length > 0 ? stateWithKeys(stream, commit.state, strays) : commit.state;
      if (strays.length > 0) Object.assign(change, stateText(state));
      const { updated, deleted } = await target.commit(storedName, change);

      const before = this.options.full ? [] : (stored ?? []);
      const seen = commit.segments.map((segment) => segment.seen);
      for (const warning of typeWarnings(before, change.manifest.columns, seen, commit.pins))
        this.options.warn(warning);
      if (change.sharedKey !== undefined) this.options.onSharedKey(change.sharedKey);
      this.manifest = change.manifest;
      this.state = state;
      tally.added += change.rowCount - updated;
      tally.updated += updated;
      tally.deleted += deleted;
      tally.total = (change.kept ? tally.total : 0) + change.rowCount - updated - deleted;
      return strays.length > 0;
    });
  }

  private async plan(
    commit: Commit,
    bench: Workbench,
    table?: StoredTable,
    stored?: StoredColumn[],
    asJson = false,
  ): Promise<Change> {
    const { target, stream, workFolder, version } = this;
    const { others, segments, recordCount, state, digest } = commit;
    const kept = others.startsWith("replace") ? undefined : stored;
    // A table that is emptied keeps its columns, so that queries on it still run.
    const keepsColumns = others !== "replace" || (recordCount === 0 && table?.manifest !== undefined);
    const inherited: Column[] = (keepsColumns && stored) || [];
    const seen = segments.map((segment) => segment.seen);
    const typing = { pins: commit.pins, findsTimes: version !== TEXT_TIMES_VERSION };
    const columns = planColumns(stream, inherited, seen, typing);
    const retypes = (kept ?? []).some(({ type, storedAs }, index) => {
      const wider = columns[index]!.type;
      return sqlType(wider) !== sqlType(type) || target.storedType(wider) !== storedAs;
    });
    const keptCount = kept ? this.tally.total : 0;
    const newBytes = segments.reduce((total, { bytes }) => total + bytes, 0);
    const rowBytes = (keptCount * (table?.manifest?.rowBytes ?? 0) + newBytes) / (keptCount + recordCount || 1);

    const incoming = await stage(bench, commit, asJson ? asJsonColumns(columns, tableKey(stream)) : columns, stream);
    const manifest: Manifest = {
      version,
      commitId: randomUUID(),
      stream: stream.name,
      table: this.tableName,
      key: tableKey(stream),
      columns,
      source: keptCount > 0 ? commit.source : { ...commit.source, isMixed: undefined },
      cursor: describeCursor(state),
      rowBytes: Math.ceil(rowBytes),
      content: digest === undefined ? undefined : { digest, rowCount: incoming.rowCount },
    };
    return { ...incoming, bench, workFolder, table, kept, retypes, manifest, ...stateText(state) };
  }

  private async withBench<T>(work: (bench: Workbench) => Promise<T>): Promise<T> {
    mkdirSync(this.workFolder, { recursive: true });
    const bench = await this.target.workbench(this.workFolder);
    try {
      return await bench.frugally(() => work(bench));
    } finally {
      bench.close();
    }
  }

  removeWorkFolder(): void {
    rmSync(this.workFolder, { recursive: true, force: true });
  }
}
