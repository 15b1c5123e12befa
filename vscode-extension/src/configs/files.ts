import { posix } from "node:path";
import * as vscode from "vscode";

export const CONFIG_GLOB = "**/{highwater.json,*.highwater.json}";
export const CONFIG_SELECTOR: vscode.DocumentFilter = { scheme: "file", pattern: CONFIG_GLOB };

/** A config, or one of its streams. Commands take it as their argument. */
export interface Target {
  uri: vscode.Uri;
  stream?: string;
}

export function isConfig(document: vscode.TextDocument): boolean {
  return vscode.languages.match(CONFIG_SELECTOR, document) > 0;
}

export function fileName(uri: vscode.Uri): string {
  return posix.basename(uri.path);
}

/** The workspace's configs, and any other that is open. */
export async function findConfigs(): Promise<vscode.Uri[]> {
  const found = await vscode.workspace.findFiles(CONFIG_GLOB, "**/node_modules/**");
  const open = vscode.window.visibleTextEditors
    .map(({ document }) => document)
    .filter((document) => isConfig(document) && !vscode.workspace.getWorkspaceFolder(document.uri));
  const unique = new Map([...found, ...open.map(({ uri }) => uri)].map((uri) => [uri.toString(), uri]));
  return [...unique.values()].sort((a, b) => a.path.localeCompare(b.path));
}
