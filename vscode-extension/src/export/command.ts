import * as vscode from "vscode";
import project from "../../../package.json" with { type: "json" };
import type { Schema } from "../../../spec/fields.ts";
import airbyteSchema from "../../../spec/generated/airbyte.schema.json" with { type: "json" };
import { exportForAirbyte } from "./airbyte-config.ts";

const SCHEME = "highwater-export";

function steps(blanks: string[]): string {
  const { name, version } = project;
  const fill = [
    "5. Fill in these values there. No secret was exported, and Airbyte sets no `HIGHWATER_` variable.",
    ...blanks.map((path) => `   - \`${path}\``),
  ];
  return `# Add this source to Airbyte

1. Build the image in a checkout of Highwater:

   \`\`\`sh
   docker build -t ${name}:${version} .
   \`\`\`

2. Push it to a registry that Airbyte can pull from or, with \`abctl\`, load it:

   \`\`\`sh
   kind load docker-image ${name}:${version} -n airbyte-abctl
   \`\`\`

3. In Airbyte, open **Workspace settings → Sources → New connector → Add a new Docker connector**.
   Enter the image \`${name}\` and the tag \`${version}\`.
4. Create a source of that type. Copy the exported config into its form, or send it to Airbyte's API as the source's
   configuration.
${blanks.length > 0 ? fill.join("\n") : ""}

Airbyte keeps a state of its own, so its first sync reads every row.
`;
}

/** The steps travel in the address of a read-only document, so nothing is written to disk. */
export function registerExportSteps(): vscode.Disposable {
  return vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
    provideTextDocumentContent: ({ query }) => Buffer.from(query, "base64url").toString(),
  });
}

export async function showExport(text: string): Promise<void> {
  const { json, blanks } = exportForAirbyte(text, airbyteSchema as unknown as Schema);
  await vscode.window.showTextDocument(await vscode.workspace.openTextDocument({ language: "json", content: json }));
  const query = Buffer.from(steps(blanks)).toString("base64url");
  const uri = vscode.Uri.from({ scheme: SCHEME, path: "/Add to Airbyte.md", query });
  await vscode.commands.executeCommand("markdown.showPreviewToSide", uri);
}
