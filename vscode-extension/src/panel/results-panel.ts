import * as vscode from "vscode";
import type { Target } from "../configs/files.ts";
import type { Run } from "../runs/run.ts";
import type { Runner } from "../runs/runner.ts";
import type { FromPage, ToPage } from "./protocol.ts";
import { resultsOf, rememberedResults } from "./results.ts";

const VIEW_ID = "highwater.results";

function pageHtml(webview: vscode.Webview, assets: vscode.Uri): string {
  const asset = (name: string): string => webview.asWebviewUri(vscode.Uri.joinPath(assets, name)).toString();
  const policy = `default-src 'none'; script-src ${webview.cspSource}; style-src ${webview.cspSource}; base-uri 'none'; form-action 'none'`;
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<title>Highwater results</title>
<link rel="stylesheet" href="${asset("style.css")}">
</head>
<body><script src="${asset("main.js")}"></script></body>
</html>`;
}

/** Shows one stream: its part of the latest run, or else what is remembered of it. */
export class ResultsPanel implements vscode.WebviewViewProvider, vscode.Disposable {
  readonly #assets: vscode.Uri;
  readonly #runner: Runner;
  readonly #subscriptions: vscode.Disposable;
  #view: vscode.WebviewView | undefined;
  #shown: { uri: vscode.Uri; stream: string; run?: Run } | undefined;
  #latest: { uri: vscode.Uri; run: Run } | undefined;

  constructor(assets: vscode.Uri, runner: Runner) {
    this.#assets = assets;
    this.#runner = runner;
    this.#subscriptions = vscode.Disposable.from(
      vscode.window.registerWebviewViewProvider(VIEW_ID, this, { webviewOptions: { retainContextWhenHidden: true } }),
      runner.onDidStart((started) => {
        this.#latest = started;
        void this.show({ uri: started.uri, stream: [...started.run.streams.keys()][0] });
      }),
      runner.onDidProgress(() => void this.#update()),
      runner.onDidChange(() => void this.#update()),
    );
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    this.#view = view;
    view.onDidDispose(() => (this.#view = undefined));
    view.webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [this.#assets] };
    view.webview.onDidReceiveMessage((message: FromPage) => this.#receive(message));
    view.webview.html = pageHtml(view.webview, this.#assets);
  }

  async show({ uri, stream }: Target): Promise<void> {
    if (stream === undefined) return;
    const latest = this.#latest;
    const isInLatest = latest?.uri.toString() === uri.toString() && latest.run.streams.has(stream);
    this.#shown = { uri, stream, run: isInLatest ? latest.run : undefined };
    if (this.#view) this.#view.show(true);
    else await vscode.commands.executeCommand(`${VIEW_ID}.focus`, { preserveFocus: true });
    await this.#update();
  }

  /** Drops a config's run, once the state that it shows no longer holds. */
  async forgetRun(uri: vscode.Uri): Promise<void> {
    if (this.#latest?.uri.toString() !== uri.toString()) return;
    this.#latest = undefined;
    this.#shown &&= { ...this.#shown, run: undefined };
    await this.#update();
  }

  dispose(): void {
    this.#subscriptions.dispose();
  }

  #post(message: ToPage): void {
    void this.#view?.webview.postMessage(message);
  }

  async #update(): Promise<void> {
    const shown = this.#shown;
    if (!shown) return this.#post({ type: "results", results: undefined });
    const { uri, stream, run } = shown;
    const summary = await this.#runner.memory(uri, stream).summary();
    const results = run ? resultsOf(run, stream, summary) : rememberedResults(stream, summary);
    if (shown === this.#shown) this.#post({ type: "results", results });
  }

  async #receive(message: FromPage): Promise<void> {
    if (message.type === "ready" || !this.#shown) return this.#update();
    const { uri, stream, run } = this.#shown;
    const table = run?.streams.get(stream)?.table;
    switch (message.type) {
      case "rows": {
        const { ticket, query, from, count } = message;
        return this.#post({ type: "rows", ticket, from, matches: 0, rows: [], ...table?.window(query, from, count) });
      }
      case "record":
        return this.#post({ type: "record", index: message.index, json: table?.text(message.index) ?? "" });
      case "copy":
        await vscode.env.clipboard.writeText(table?.text(message.index, message.column) ?? "");
        vscode.window.setStatusBarMessage("Copied", 2000);
        return;
      case "stream":
        return this.show({ uri, stream: message.name });
      case "run":
        return vscode.commands.executeCommand(`highwater.${message.action}`, { uri, stream });
      case "setSecret":
        return vscode.commands.executeCommand("highwater.setSecret", { uri });
      case "cancel":
        return this.#runner.cancel(uri);
    }
  }
}
