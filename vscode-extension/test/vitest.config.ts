import { defineConfig } from "vitest/config";
import { TELEMETRY_OFF } from "../../acceptance-tests/interop/tools.ts";

export default defineConfig({
  test: {
    include: ["vscode-extension/test/*.test.ts"],
    env: TELEMETRY_OFF,
    reporters: ["verbose"],
    fileParallelism: false,
    // Generous, for a loaded machine: nothing waits longer than it must.
    expect: { poll: { timeout: 60_000, interval: 100 } },
    testTimeout: 600_000,
    // A first run installs code-server.
    hookTimeout: 900_000,
  },
});
