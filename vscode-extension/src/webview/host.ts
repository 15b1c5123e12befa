import type { FromPage } from "../panel/protocol.ts";

interface Remembered {
  resultsId: string;
  tab: string;
}

declare function acquireVsCodeApi(): {
  postMessage(message: FromPage): void;
  getState(): Remembered | undefined;
  setState(state: Remembered): void;
};

export const host: ReturnType<typeof acquireVsCodeApi> = acquireVsCodeApi();
