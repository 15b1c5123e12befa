import { describeCursor } from "../../../connector/src/engine/state.ts";
import { runConnector, type Invocation, type Runtime } from "../connector/process.ts";
import type { Unlocked } from "../secrets/vault.ts";
import type { StreamMemory } from "./memory.ts";
import type { Run } from "./run.ts";
import { schemaFields } from "./schema.ts";

interface Execution {
  runtime: Runtime;
  fileName: string;
  config: Unlocked;
  maxPreviewRecords: number;
  memory(stream: string): StreamMemory;
  signal: AbortSignal;
}

/** The connector gets a copy of the config, so that unsaved edits count. */
function commandFor(run: Run, execution: Execution): Pick<Invocation, "args" | "files"> {
  const { fileName, config, maxPreviewRecords } = execution;
  const names = [...run.streams.keys()];
  const configFlag = `--config=${fileName}`;
  const files = { [fileName]: config.text };
  if (run.action === "check" || run.action === "discover")
    return { args: [run.action, configFlag, "--verbose"], files };
  const states = [...run.streams].map(([name, { stateBefore }]) => ({
    type: "STREAM",
    stream: { stream_descriptor: { name }, stream_state: stateBefore },
  }));
  files["state.json"] = JSON.stringify(states);
  const flags = [configFlag, "--state=state.json", "--verbose"];
  if (run.action !== "read") {
    return { args: ["preview", ...flags, `--stream=${names[0]}`, `--max-records=${maxPreviewRecords}`], files };
  }
  files["catalog.json"] = JSON.stringify({ streams: names.map((name) => ({ stream: { name } })) });
  return { args: ["read", ...flags, "--catalog=catalog.json"], files };
}

/** Only a read keeps state, and only as far as its last checkpoint. */
async function remember(run: Run, execution: Execution): Promise<void> {
  for (const [name, part] of run.streams) {
    const memory = execution.memory(name);
    const schema = schemaFields(run, part);
    // The few rows of an incremental read tell less than what is already known.
    const isBetter = schema.length > 0 && (!part.stateBefore || (await memory.summary()).schema.length === 0);
    if (isBetter) await memory.update({ schema });
    if (run.action !== "read") continue;
    if (part.stateAfter !== undefined) {
      const cursor = describeCursor(part.stateAfter);
      await memory.saveState(part.stateAfter, cursor && run.mask(cursor));
    }
    const { startedAt, durationMs } = run;
    const outcome = run.outcomeOf(part);
    await memory.update({}, { startedAt: startedAt.toISOString(), durationMs, records: part.records, outcome });
  }
}

/** Runs the connector to its end. Whatever goes wrong with it is recorded in the run. */
export async function execute(run: Run, execution: Execution): Promise<void> {
  const { runtime, config, signal } = execution;
  try {
    if (run.action === "read" || run.action === "previewChanges") {
      for (const [name, part] of run.streams) {
        if (part.isIncremental) part.stateBefore = await execution.memory(name).state();
      }
    }
    const { code, stderr } = await runConnector(runtime, {
      ...commandFor(run, execution),
      variables: config.variables,
      signal,
      onLine: (line) => run.accept(line),
    });
    if (code !== 0 && !signal.aborted && !run.hasFailure) run.fail(stderr || `The connector ended with code ${code}.`);
  } catch (error) {
    run.fail((error as Error).message);
  }
  run.end(signal.aborted);
  await remember(run, execution).catch((error: Error) => run.fail(`The result was not saved: ${error.message}`));
}
