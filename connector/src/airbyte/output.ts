import type { Secrets } from "../config/secrets.ts";
import type { SavedState } from "../engine/events.ts";
import type { FailureType } from "../errors.ts";
import type { LogLevel } from "../reporter.ts";
import type { AirbyteStream, Detail, Message, StreamStatus } from "./messages.ts";

export interface Failure {
  message: string;
  failureType: FailureType;
}

/** The only way to stdout for the protocol commands. It keeps messages in order, and masks all prose in them. */
export class Output {
  /** Absent until the config is loaded. */
  secrets: Secrets | undefined;

  /** Resolves once the system has taken the lines, and never if it refuses them: the process then ends. */
  write(lines: Buffer | string): Promise<void> {
    return new Promise((resolve) => {
      process.stdout.write(lines, (error) => error || resolve());
    });
  }

  spec(connectionSpecification: object): void {
    void this.send({ type: "SPEC", spec: { connectionSpecification } });
  }

  connectionStatus(problems: string[]): void {
    void this.send({
      type: "CONNECTION_STATUS",
      connectionStatus:
        problems.length === 0 ? { status: "SUCCEEDED" } : { status: "FAILED", message: this.mask(problems.join("\n")) },
    });
  }

  catalog(streams: AirbyteStream[]): void {
    void this.send({ type: "CATALOG", catalog: { streams } });
  }

  state(name: string, state: SavedState, recordCount: number): Promise<void> {
    const stream = { stream_descriptor: { name }, stream_state: state };
    return this.send({ type: "STATE", state: { type: "STREAM", stream, sourceStats: { recordCount } } });
  }

  status(name: string, status: StreamStatus, rateLimitedUntilMs?: number): void {
    void this.send({
      type: "TRACE",
      trace: {
        type: "STREAM_STATUS",
        emitted_at: Date.now(),
        stream_status: {
          stream_descriptor: { name },
          status,
          ...(rateLimitedUntilMs !== undefined && {
            reasons: [{ type: "RATE_LIMITED", rate_limited: { quota_reset: Math.ceil(rateLimitedUntilMs) } }],
          }),
        },
      },
    });
  }

  /** Also fails the run: Airbyte takes an error trace with exit code 0 for success. */
  error({ message, failureType }: Failure, name?: string): void {
    process.exitCode = 1;
    const error = {
      message: this.mask(message),
      failure_type: failureType,
      ...(name !== undefined && { stream_descriptor: { name } }),
    };
    void this.send({ type: "TRACE", trace: { type: "ERROR", emitted_at: Date.now(), error } });
  }

  log(level: LogLevel, message: string, detail?: Detail): void {
    void this.send({
      type: "LOG",
      log: { level, message: this.mask(message) },
      highwater: detail && this.maskDetail(detail),
    });
  }

  /** Not masked: its purpose is to hand new secrets to Airbyte. */
  config(config: object): Promise<void> {
    return this.send({
      type: "CONTROL",
      control: { type: "CONNECTOR_CONFIG", emitted_at: Date.now(), connectorConfig: { config } },
    });
  }

  private send(message: Message): Promise<void> {
    return this.write(`${JSON.stringify(message)}\n`);
  }

  private mask(text: string): string {
    return this.secrets?.mask(text) ?? text;
  }

  private maskDetail(detail: Detail): Detail {
    if (detail.kind === "paging_stopped") return { ...detail, reason: this.mask(detail.reason) };
    return { ...detail, url: this.mask(detail.url), body: detail.body && this.mask(detail.body) };
  }
}
