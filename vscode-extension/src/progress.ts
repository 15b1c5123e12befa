import * as vscode from "vscode";
import { inert } from "./wording.ts";

/** Shows a notification whose Cancel button aborts the task's signal. */
export async function withCancellation<Result>(
  title: string,
  task: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const options = { title: inert(title), location: vscode.ProgressLocation.Notification, cancellable: true };
  return vscode.window.withProgress(options, (_, token) => {
    const controller = new AbortController();
    token.onCancellationRequested(() => controller.abort(new vscode.CancellationError()));
    return task(controller.signal);
  });
}
