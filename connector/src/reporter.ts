export type LogLevel = "DEBUG" | "INFO" | "WARN";

/** One HTTP attempt. */
export interface RequestReport {
  stream: string;
  method: string;
  url: string;
  body?: string;
  /** Absent if no response came. */
  status?: number;
  durationMs: number;
  bytes: number;
}

/** What happens beside the records. Text may hold secrets: whoever shows it masks it. */
export interface Reporter {
  log(level: LogLevel, message: string): void;
  request(report: RequestReport): void;
  waiting(stream: string, untilMs: number, cause: "rate_limit" | "retry"): void;
  pagingStopped(stream: string, reason: string): void;
}
