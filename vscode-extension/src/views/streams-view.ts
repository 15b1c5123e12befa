import * as vscode from "vscode";
import { CONFIG_GLOB, fileName, findConfigs, isConfig, type Target } from "../configs/files.ts";
import { outline } from "../configs/outline.ts";
import type { Outcome } from "../panel/protocol.ts";
import type { Runner } from "../runs/runner.ts";
import { count, duration, moment } from "../wording.ts";

const OUTCOME_ICONS: Record<Outcome, vscode.ThemeIcon> = {
  succeeded: new vscode.ThemeIcon("pass", new vscode.ThemeColor("testing.iconPassed")),
  failed: new vscode.ThemeIcon("error", new vscode.ThemeColor("testing.iconFailed")),
  cancelled: new vscode.ThemeIcon("circle-slash"),
};

interface StreamsNode extends Target {
  item: vscode.TreeItem;
  children: StreamsNode[];
}

function fact(target: Target, label: string, description: string, tooltip: string | undefined): StreamsNode {
  return { ...target, item: { label, description, tooltip }, children: [] };
}

/** Configs, their streams, and each stream's cursor and last read. */
export class StreamsView implements vscode.TreeDataProvider<StreamsNode>, vscode.Disposable {
  readonly #changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.#changed.event;
  readonly #runner: Runner;
  readonly #subscriptions: vscode.Disposable;
  /** Kept, since a search of a large workspace is slow. */
  #configs: Promise<vscode.Uri[]> | undefined;

  constructor(runner: Runner) {
    this.#runner = runner;
    const refresh = (): void => this.#changed.fire();
    const search = (): void => {
      this.#configs = undefined;
      refresh();
    };
    let lastVisible = "";
    const watcher = vscode.workspace.createFileSystemWatcher(CONFIG_GLOB);
    this.#subscriptions = vscode.Disposable.from(
      watcher,
      watcher.onDidCreate(search),
      watcher.onDidDelete(search),
      watcher.onDidChange(refresh),
      runner.onDidChange(refresh),
      vscode.workspace.onDidChangeWorkspaceFolders(search),
      // No watcher sees a config that is open from outside the workspace.
      vscode.window.onDidChangeVisibleTextEditors((editors) => {
        const visible = editors.flatMap(({ document }) => (isConfig(document) ? [document.uri.path] : [])).join();
        if (visible !== lastVisible) search();
        lastVisible = visible;
      }),
      vscode.workspace.onDidSaveTextDocument((document) => isConfig(document) && refresh()),
      vscode.window.registerTreeDataProvider("highwater.streams", this),
    );
  }

  getTreeItem({ item }: StreamsNode): vscode.TreeItem {
    return item;
  }

  async getChildren(node?: StreamsNode): Promise<StreamsNode[]> {
    return node?.children ?? Promise.all((await (this.#configs ??= findConfigs())).map((uri) => this.#configNode(uri)));
  }

  dispose(): void {
    this.#subscriptions.dispose();
  }

  async #configNode(uri: vscode.Uri): Promise<StreamsNode> {
    const text = await vscode.workspace.fs.readFile(uri).then(
      (bytes) => new TextDecoder().decode(bytes),
      () => "",
    );
    const { streams, origins } = outline(text);
    const item: vscode.TreeItem = {
      label: fileName(uri),
      resourceUri: uri,
      iconPath: vscode.ThemeIcon.File,
      description: origins[0]?.replace(/^https?:\/\//, ""),
      contextValue: "config",
      collapsibleState: vscode.TreeItemCollapsibleState.Expanded,
      command: { title: "Open", command: "vscode.open", arguments: [uri] },
    };
    const children = await Promise.all(
      streams.map(({ name, incremental }) => this.#streamNode(uri, name, incremental)),
    );
    return { uri, item, children };
  }

  async #streamNode(uri: vscode.Uri, stream: string, incremental: string): Promise<StreamsNode> {
    const target = { uri, stream };
    const { hasState, cursor, reads } = await this.#runner.memory(uri, stream).summary();
    const last = reads.at(-1);
    const outcome = last?.outcome === "succeeded" ? "" : `, ${last?.outcome}`;
    const result = last ? count(last.records, "record") + outcome : "never";
    const when = last && `${moment(last.startedAt)}, in ${duration(last.durationMs)}`;
    const children = [
      ...(incremental === "none" ? [] : [fact(target, "Cursor", cursor ?? (hasState ? "saved" : "none"), cursor)]),
      fact(target, "Last read", result, when),
    ];
    const idleIcon = last ? OUTCOME_ICONS[last.outcome] : new vscode.ThemeIcon("table");
    const item: vscode.TreeItem = {
      label: stream,
      description: incremental === "none" ? "full refresh" : incremental,
      iconPath: this.#runner.running(uri)?.streams.has(stream) ? new vscode.ThemeIcon("sync~spin") : idleIcon,
      contextValue: "stream",
      collapsibleState: vscode.TreeItemCollapsibleState.Expanded,
      command: { title: "Show", command: "highwater.showStream", arguments: [target] },
    };
    return { ...target, item, children };
  }
}
