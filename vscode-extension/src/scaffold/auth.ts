import * as vscode from "vscode";
import { askSecret } from "../secrets/prompts.ts";
import { inert } from "../wording.ts";

/** Options for `init`, and the values of the variables that they make it read. */
export interface Credentials {
  args: string[];
  variables: Record<string, string>;
}

interface Method extends vscode.QuickPickItem {
  args: string[];
  /** Flags to ask for, with their titles and suggestions. */
  options?: [flag: string, title: string, suggestion: string][];
  secrets: Record<string, string>;
}

const OAUTH_CLIENT = { HIGHWATER_CLIENT_ID: "Client ID", HIGHWATER_CLIENT_SECRET: "Client secret" };
const METHODS: Method[] = [
  { label: "Bearer token", args: ["--auth=bearer"], secrets: { HIGHWATER_TOKEN: "Token" } },
  {
    label: "API key in a header",
    args: ["--auth=api_key"],
    options: [["--key-name", "Header name", "X-API-Key"]],
    secrets: { HIGHWATER_API_KEY: "API key" },
  },
  {
    label: "API key in the query",
    args: ["--auth=api_key", "--key-in=query"],
    options: [["--key-name", "Parameter name", "api_key"]],
    secrets: { HIGHWATER_API_KEY: "API key" },
  },
  {
    label: "User name and password",
    args: ["--auth=basic"],
    secrets: { HIGHWATER_USERNAME: "User name", HIGHWATER_PASSWORD: "Password" },
  },
  {
    label: "OAuth 2 client credentials",
    args: ["--auth=oauth2"],
    options: [["--token-url", "Token URL", ""]],
    secrets: OAUTH_CLIENT,
  },
];

export async function askCredentials(origin: string, refusal: string | undefined): Promise<Credentials> {
  const method = await vscode.window.showQuickPick(METHODS, {
    title: inert(`Sign in to ${origin}`),
    placeHolder: refusal ?? "The API wants credentials. How does it take them?",
    ignoreFocusOut: true,
  });
  if (!method) throw new vscode.CancellationError();
  const credentials: Credentials = { args: [...method.args], variables: {} };
  for (const [flag, title, value] of method.options ?? []) {
    const answer = await vscode.window.showInputBox({ title, value, ignoreFocusOut: true });
    if (answer === undefined) throw new vscode.CancellationError();
    credentials.args.push(`${flag}=${answer.trim()}`);
  }
  for (const [name, title] of Object.entries(method.secrets)) {
    credentials.variables[name] = await askSecret(name, [origin], title);
  }
  return credentials;
}
