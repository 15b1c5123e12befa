import * as vscode from "vscode";
import type { Runtime } from "./connector/process.ts";

export function runtimeFor(uri: vscode.Uri, bundledScript: string): Runtime {
  const settings = vscode.workspace.getConfiguration("highwater.docker", uri);
  const image = settings.get<string>("image")!.trim();
  if (image === "") return bundledScript;
  return {
    image,
    executable: settings.get<string>("executable")!,
    runArguments: settings.get<string[]>("runArguments")!,
  };
}

export function maxPreviewRecords(uri: vscode.Uri): number {
  return vscode.workspace.getConfiguration("highwater.preview", uri).get<number>("maxRecords")!;
}
