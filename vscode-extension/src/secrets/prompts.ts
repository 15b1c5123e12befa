import * as vscode from "vscode";
import { outline } from "../configs/outline.ts";
import { inert } from "../wording.ts";
import type { ConfigText, Vault } from "./vault.ts";

export function configText(document: vscode.TextDocument): ConfigText {
  return { id: document.uri.toString(), text: document.getText() };
}

export async function askSecret(name: string, origins: string[], title = name): Promise<string> {
  const inherited = process.env[name];
  const source = inherited ? "Filled in from the environment. " : "";
  const value = await vscode.window.showInputBox({
    title,
    prompt: inert(`${source}Kept in VS Code's secret storage, for ${origins.join(" and ")} only.`),
    value: inherited,
    password: true,
    // Some APIs take their key as the user name, with no password.
    validateInput: (text) => (text === "" && !name.includes("PASSWORD") ? "Enter a value." : undefined),
    ignoreFocusOut: true,
  });
  if (value === undefined) throw new vscode.CancellationError();
  return value;
}

export async function askMissingSecrets(vault: Vault, config: ConfigText, names: string[]): Promise<void> {
  const known = await vault.variables(config);
  for (const name of names.filter((candidate) => !(candidate in known))) {
    await vault.set(config, { [name]: await askSecret(name, outline(config.text).origins) });
  }
}

export async function editSecrets(vault: Vault, config: ConfigText, names: string[]): Promise<void> {
  const known = await vault.variables(config);
  const items = names.map((name) => ({
    label: `$(key) ${name}`,
    description: name in known ? "set" : "not set",
    name,
  }));
  if (items.length === 0) throw new Error("This config has no secrets. Write ${HIGHWATER_TOKEN} where one belongs.");
  const picked = items.length === 1 ? items[0] : await vscode.window.showQuickPick(items, { title: "Set a secret" });
  if (picked) await vault.set(config, { [picked.name]: await askSecret(picked.name, outline(config.text).origins) });
}
