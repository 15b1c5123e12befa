export type FailureType = "config_error" | "transient_error" | "system_error";

/** A failure that a user can act on. Its message names the stream, the setting and the remedy. */
export class ConnectorError extends Error {
  readonly failureType: FailureType;

  constructor(failureType: FailureType, message: string, options?: ErrorOptions) {
    super(message, options);
    this.failureType = failureType;
  }
}

export function streamError(failureType: FailureType, stream: string, problem: string): ConnectorError {
  return new ConnectorError(failureType, `Stream "${stream}": ${problem}`);
}
