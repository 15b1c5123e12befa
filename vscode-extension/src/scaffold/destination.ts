import * as vscode from "vscode";
import { findConfigs } from "../configs/files.ts";
import { outline } from "../configs/outline.ts";
import { inert } from "../wording.ts";

export interface Destination {
  uri: vscode.Uri;
  /** Absent for a new file. */
  document?: vscode.TextDocument;
}

function exists(uri: vscode.Uri): Thenable<boolean> {
  return vscode.workspace.fs.stat(uri).then(
    () => true,
    () => false,
  );
}

async function pickFolder(): Promise<vscode.Uri> {
  const folders = vscode.workspace.workspaceFolders ?? [];
  if (folders.length === 0) throw new Error("Open a folder first: the new config needs a place.");
  const folder = folders.length === 1 ? folders[0] : await vscode.window.showWorkspaceFolderPick();
  if (!folder) throw new vscode.CancellationError();
  return folder.uri;
}

async function newFile(url: URL): Promise<Destination> {
  const folder = await pickFolder();
  const host = url.hostname.replace(/^(www|api)\./, "").replaceAll(/[^\w-]+/g, "-");
  for (let attempt = 0; ; attempt++) {
    const prefix = attempt === 0 ? "" : attempt === 1 ? `${host}.` : `${host}-${attempt}.`;
    const uri = vscode.Uri.joinPath(folder, `${prefix}highwater.json`);
    if (!(await exists(uri))) return { uri };
  }
}

/** A config serves one origin, so there is a question only if one already serves this URL's. */
export async function pickDestination(url: URL): Promise<Destination> {
  const documents = await Promise.all((await findConfigs()).map(async (uri) => vscode.workspace.openTextDocument(uri)));
  const items = documents
    .filter((document) => outline(document.getText()).origins[0] === url.origin)
    .map((document) => ({ label: `$(add) Add to ${inert(vscode.workspace.asRelativePath(document.uri))}`, document }));
  if (items.length === 0) return newFile(url);
  const picked = await vscode.window.showQuickPick(
    [...items, { label: "$(new-file) A new config", document: undefined }],
    {
      title: "New Stream from URL",
      ignoreFocusOut: true,
    },
  );
  if (!picked) throw new vscode.CancellationError();
  return picked.document ? { uri: picked.document.uri, document: picked.document } : newFile(url);
}
