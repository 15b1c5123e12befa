import { checkStream } from "../engine/check.ts";
import type { Session } from "./session.ts";
import { sideBySide } from "../engine/side-by-side.ts";

export async function checkStreams(session: Session): Promise<void> {
  const { context, output } = session;
  const { streams, limits } = context.settings;
  const problems = await sideBySide(streams, limits.concurrency, (stream) =>
    checkStream(context, stream).then(
      () => [],
      (error: unknown) => [session.describe(error, stream.name).message],
    ),
  );
  context.signal.throwIfAborted();
  output.connectionStatus(problems.flat());
}
