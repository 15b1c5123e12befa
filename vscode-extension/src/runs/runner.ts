import * as vscode from "vscode";
import { parseConfig } from "../../../connector/src/config/load.ts";
import type { Diagnostics } from "../configs/diagnostics.ts";
import { fileName, type Target } from "../configs/files.ts";
import { outline } from "../configs/outline.ts";
import type { Action } from "../panel/protocol.ts";
import { askMissingSecrets, configText } from "../secrets/prompts.ts";
import type { Vault } from "../secrets/vault.ts";
import { maxPreviewRecords, runtimeFor } from "../settings.ts";
import { ACTION_NAMES } from "../wording.ts";
import { execute } from "./execute.ts";
import { StreamMemory } from "./memory.ts";
import { Run } from "./run.ts";

const PROGRESS_EVERY_MS = 300;
const LOG_METHODS = { DEBUG: "debug", INFO: "info", WARN: "warn", ERROR: "error" } as const;

export interface RunnerParts {
  script: string;
  storage: string;
  vault: Vault;
  diagnostics: Diagnostics;
  log: vscode.LogOutputChannel;
}

/** Runs one command at a time for each config: two would race for its state and its refresh token. */
export class Runner implements vscode.Disposable {
  readonly #started = new vscode.EventEmitter<{ uri: vscode.Uri; run: Run }>();
  readonly #progressed = new vscode.EventEmitter<void>();
  readonly #changed = new vscode.EventEmitter<void>();
  readonly onDidStart = this.#started.event;
  readonly onDidProgress = this.#progressed.event;
  /** A run has started or ended, or a state was reset. */
  readonly onDidChange = this.#changed.event;
  readonly #busy = new Map<string, { controller: AbortController; run?: Run }>();

  constructor(private readonly parts: RunnerParts) {}

  running(uri: vscode.Uri): Run | undefined {
    return this.#busy.get(uri.toString())?.run;
  }

  memory(uri: vscode.Uri, stream: string): StreamMemory {
    return new StreamMemory(this.parts.storage, uri.toString(), stream);
  }

  /** Without a config, cancels every run. */
  cancel(uri?: vscode.Uri): void {
    for (const [id, { controller }] of this.#busy) if (!uri || id === uri.toString()) controller.abort();
  }

  async start(action: Action, { uri, stream }: Target): Promise<Run> {
    this.#refuseIfBusy(uri);
    const slot: { controller: AbortController; run?: Run } = { controller: new AbortController() };
    this.#busy.set(uri.toString(), slot);
    const { vault, diagnostics, log, script } = this.parts;
    const rotations: Promise<void>[] = [];
    const ticker = setInterval(() => slot.run && this.#progressed.fire(), PROGRESS_EVERY_MS);
    try {
      const document = await vscode.workspace.openTextDocument(uri);
      const written = configText(document);
      await askMissingSecrets(vault, written, await diagnostics.requireValid(document));
      const config = await vault.unlock(written);
      const name = fileName(uri);
      const run: Run = new Run(action, parseConfig(config.text, { source: name, env: config.variables }), stream, {
        log: (level, message) => log[LOG_METHODS[level]](message),
        rotated(tokens) {
          const unsaved = (error: Error): void => run.fail(`The new refresh token was not saved: ${error.message}`);
          rotations.push(vault.rotate(written, tokens).catch(unsaved));
        },
      });
      slot.run = run;
      this.#started.fire({ uri, run });
      this.#announce();
      const title = `${ACTION_NAMES[action]} ${name}`;
      await vscode.window.withProgress({ location: { viewId: "highwater.streams" }, title }, () =>
        execute(run, {
          runtime: runtimeFor(uri, script),
          fileName: name,
          config,
          maxPreviewRecords: maxPreviewRecords(uri),
          memory: (streamName) => this.memory(uri, streamName),
          signal: slot.controller.signal,
        }),
      );
      log.info(`${title}: ${run.outcome}.`);
      return run;
    } finally {
      clearInterval(ticker);
      await Promise.all(rotations);
      if (slot.run) slot.run.isRunning = false;
      this.#busy.delete(uri.toString());
      this.#announce();
    }
  }

  /** Keeps runs of a config away while `task` uses its sign-in. */
  async alone<Result>(uri: vscode.Uri, task: () => Promise<Result>): Promise<Result> {
    this.#refuseIfBusy(uri);
    this.#busy.set(uri.toString(), { controller: new AbortController() });
    try {
      return await task();
    } finally {
      this.#busy.delete(uri.toString());
      this.#announce();
    }
  }

  async resetState({ uri, stream }: Target): Promise<void> {
    this.#refuseIfBusy(uri);
    const { streams } = outline((await vscode.workspace.openTextDocument(uri)).getText());
    const names = stream === undefined ? streams.map(({ name }) => name) : [stream];
    for (const name of names) await this.memory(uri, name).resetState();
    this.#announce();
  }

  dispose(): void {
    this.cancel();
  }

  #refuseIfBusy(uri: vscode.Uri): void {
    if (this.#busy.has(uri.toString())) throw new Error(`${fileName(uri)} is running. Wait for it, or cancel it.`);
  }

  #announce(): void {
    void vscode.commands.executeCommand("setContext", "highwater.running", this.#busy.size > 0);
    this.#changed.fire();
  }
}
