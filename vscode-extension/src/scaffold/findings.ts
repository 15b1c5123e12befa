import * as vscode from "vscode";
import type { Finding, InitFailure, InitResult } from "../../../connector/src/scaffold/result.ts";
import type { InitOption } from "../../../connector/src/scaffold/option-error.ts";
import { count, inert } from "../wording.ts";

/** A flag of `init`, and the value that the user wants for it. */
export type Override = [flag: string, value: string];

interface Setting {
  title: string;
  flag?: string;
}

const SETTINGS: Record<Finding["setting"], Setting> = {
  records: { title: "Records", flag: "--records" },
  primary_key: { title: "Primary key", flag: "--primary-key" },
  cursor: { title: "Cursor", flag: "--cursor" },
  pagination: { title: "Pagination" },
  filter: { title: "Server filter" },
  order: { title: "Order" },
};
const NAME = { title: "Name", flag: "--name" };
const OPTION_TITLES: Record<InitOption, string> = {
  "--name": NAME.title,
  "--records": SETTINGS.records.title,
  "--cursor": SETTINGS.cursor.title,
  "--page-param": "Page parameter",
};
const VALUE_NOTES: Record<string, string> = {
  snapshot: "Read every row, and deliver those that changed",
  none: "Deliver every row, every time",
  ".": "The whole response",
};

interface Item extends vscode.QuickPickItem {
  change?: { title: string; flag: string; value: string; alternatives: string[] };
  accepts?: boolean;
  /** A line of the list is cut at its edge. */
  fullText?: string;
}

function separator(label: string): Item {
  return { label, kind: vscode.QuickPickItemKind.Separator };
}

function findingItem({ setting, value, why, alternatives }: Finding): Item {
  const { title, flag } = SETTINGS[setting];
  return {
    label: `$(${flag ? "edit" : "info"}) ${title}: ${inert(value)}`,
    fullText: `${title}: ${value}\n\n${why}`,
    detail: inert(why),
    change: flag === undefined ? undefined : { title, flag, value, alternatives },
  };
}

async function askValue({ title, value, alternatives }: NonNullable<Item["change"]>): Promise<string | undefined> {
  const typeOne = (): Thenable<string | undefined> =>
    vscode.window.showInputBox({ title, value, ignoreFocusOut: true });
  if (alternatives.length === 0) return typeOne();
  const items = [value, ...alternatives].map((choice): vscode.QuickPickItem & { choice?: string } => ({
    label: inert(choice),
    description: choice === value ? "current" : VALUE_NOTES[choice],
    choice,
  }));
  const picked = await vscode.window.showQuickPick([...items, { label: "$(edit) Another…", choice: undefined }], {
    title,
    ignoreFocusOut: true,
  });
  return picked && (picked.choice ?? typeOne());
}

/** Asks for the setting that would mend a failure, if there is one. */
export async function askRemedy({ message, option }: InitFailure["error"]): Promise<Override | undefined> {
  if (option === undefined) return undefined;
  const title = OPTION_TITLES[option];
  const value = await vscode.window.showInputBox({ title, prompt: inert(message), ignoreFocusOut: true });
  if (!value) throw new vscode.CancellationError();
  return [option, value.trim()];
}

/** Shows what `init` found, until the user accepts it or changes one thing. */
export async function reviewFindings(result: InitResult): Promise<Override | "accepted"> {
  const { stream, findings, unknowns, created, file, requests } = result;
  const { name } = stream;
  const caveat = unknowns.length > 0 ? `see ${count(unknowns.length, "note")} at the end` : undefined;
  const items: Item[] = [
    { label: `$(check) ${created ? "Create" : "Add to"} ${inert(file)}`, description: caveat, accepts: true },
    separator(`found in ${count(requests, "request")}`),
    {
      label: `$(edit) Name: ${inert(name)}`,
      change: { ...NAME, value: name, alternatives: [] },
    },
    ...findings.map(findingItem),
    separator("could not tell"),
    ...unknowns.map((unknown) => ({ label: `$(question) ${inert(unknown)}`, fullText: unknown })),
  ];
  for (;;) {
    const picked = await vscode.window.showQuickPick(items, {
      title: "New Stream from URL",
      placeHolder: "Press Enter to accept, or pick a line to change it or read it whole",
      ignoreFocusOut: true,
    });
    if (!picked) throw new vscode.CancellationError();
    if (picked.accepts) return "accepted";
    if (!picked.change) {
      await vscode.window.showInformationMessage(picked.fullText!, { modal: true });
      continue;
    }
    const value = (await askValue(picked.change))?.trim();
    if (value && value !== picked.change.value) return [picked.change.flag, value];
  }
}
