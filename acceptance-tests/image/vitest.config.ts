import { defineConfig } from "vitest/config";
import interop from "../interop/vitest.config.ts";

export default defineConfig({ test: { ...interop.test, include: ["acceptance-tests/image/*.test.ts"] } });
