import * as vscode from "vscode";
import { fileName, type Target } from "./configs/files.ts";
import { outline } from "./configs/outline.ts";
import { pickConfig, pickStreams } from "./configs/pick-target.ts";
import { showExport } from "./export/command.ts";
import type { Action, Results } from "./panel/protocol.ts";
import type { ResultsPanel } from "./panel/results-panel.ts";
import { resultsOf } from "./panel/results.ts";
import type { Runner, RunnerParts } from "./runs/runner.ts";
import { newStream } from "./scaffold/new-stream.ts";
import { configText, editSecrets } from "./secrets/prompts.ts";
import { inert } from "./wording.ts";

const WALKTHROUGH = "highwater.highwater#start";

type Given = Target | vscode.Uri | undefined;
type Handler = (given: Given) => unknown;

/** Ticks a step of the walkthrough. */
function reach(milestone: string): void {
  void vscode.commands.executeCommand("setContext", `highwater.${milestone}`, true);
}

function register(name: string, handler: Handler, needsTrust: boolean): vscode.Disposable {
  return vscode.commands.registerCommand(`highwater.${name}`, async (given: Given) => {
    try {
      // A link or another extension can run a command that the palette hides.
      if (needsTrust && !vscode.workspace.isTrusted) throw new Error("Highwater runs only in a trusted workspace.");
      return await handler(given);
    } catch (error) {
      if (error instanceof vscode.CancellationError) return undefined;
      void vscode.window.showErrorMessage(inert((error as Error).message));
      return undefined;
    }
  });
}

export function registerCommands(parts: RunnerParts, runner: Runner, panel: ResultsPanel): vscode.Disposable[] {
  const { vault, diagnostics, log } = parts;
  const open = async (given: Given): Promise<vscode.TextDocument> =>
    vscode.workspace.openTextDocument((await pickConfig(given)).uri);

  /** A caller gets each stream's results, as the panel shows them. */
  async function run(action: Action, target: Target): Promise<Results[]> {
    const finished = await runner.start(action, target);
    const results = await Promise.all(
      [...finished.streams.keys()].map(async (name) =>
        resultsOf(finished, name, await runner.memory(target.uri, name).summary()),
      ),
    );
    if (finished.outcome === "succeeded") reach(`succeeded.${action}`);
    if (results.some(({ reads }) => reads.length > 1)) reach("readTwice");
    const failed = results.find(({ status }) => status === "failed");
    if (failed) await panel.show({ uri: target.uri, stream: failed.stream });
    return results;
  }

  const trusted: Record<string, Handler> = {
    async newStream() {
      await newStream(parts, runner);
      reach("created");
    },
    check: async (given) => run("check", { uri: (await pickConfig(given)).uri }),
    discover: async (given) => run("discover", { uri: (await pickConfig(given)).uri }),
    preview: async (given) => run("preview", await pickStreams(given, false)),
    previewChanges: async (given) => run("previewChanges", await pickStreams(given, false)),
    read: async (given) => run("read", await pickStreams(given, true)),
    async resetState(given) {
      const target = await pickStreams(given, true);
      await runner.resetState(target);
      await panel.forgetRun(target.uri);
      vscode.window.setStatusBarMessage("State reset: the next read starts at the beginning", 5000);
    },
    async setSecret(given) {
      const document = await open(given);
      await editSecrets(vault, configText(document), await diagnostics.requireValid(document));
    },
    async forgetSecrets(given) {
      const document = await open(given);
      const question = `Forget the secrets of ${fileName(document.uri)}? A rotated refresh token cannot be recovered.`;
      if (await vscode.window.showWarningMessage(question, { modal: true }, "Forget")) {
        await vault.forget(configText(document));
      }
    },
    async export(given) {
      const document = await open(given);
      await diagnostics.requireValid(document);
      await showExport(document.getText());
    },
  };
  const harmless: Record<string, Handler> = {
    cancel: (given) => runner.cancel(given instanceof vscode.Uri ? given : given?.uri),
    async openWalkthrough() {
      // With the welcome page off, VS Code learns of an extension's walkthrough only during the first call.
      await vscode.commands.executeCommand("workbench.action.openWalkthrough", WALKTHROUGH);
      await vscode.commands.executeCommand("workbench.action.openWalkthrough", WALKTHROUGH);
    },
    showLog: () => log.show(),
    async showStream(given) {
      const target = await pickStreams(given, false);
      const document = await vscode.workspace.openTextDocument(target.uri);
      const stream = outline(document.getText()).streams.find(({ name }) => name === target.stream);
      const position = document.positionAt(stream?.offset ?? 0);
      const selection = new vscode.Range(position, position);
      await vscode.window.showTextDocument(document, { selection, preserveFocus: true });
      await panel.show(target);
    },
  };
  return [
    ...Object.entries(trusted).map(([name, handler]) => register(name, handler, true)),
    ...Object.entries(harmless).map(([name, handler]) => register(name, handler, false)),
  ];
}
