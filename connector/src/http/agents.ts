import { Agent as HttpAgent, type ClientRequestArgs } from "node:http";
import { Agent as HttpsAgent } from "node:https";
import type { Duplex } from "node:stream";

/** Shared by all sockets: Node's HTTP parser copies what it keeps before it returns. */
const readBuffer = Buffer.allocUnsafeSlow(1 << 20);

/** Its sockets read into one buffer. By default each read allocates 64 KB, which in bulk keeps the collector busy. */
export function agentFor(url: string): HttpAgent {
  const agent = url.startsWith("https:") ? new HttpsAgent({ keepAlive: true }) : new HttpAgent({ keepAlive: true });
  const connect = agent.createConnection.bind(agent);
  agent.createConnection = (options, onConnect) => {
    const callback = (length: number): boolean => {
      // An idle socket has no listener, and bytes that arrive on it belong to no response.
      if (!socket.emit("data", readBuffer.subarray(0, length))) socket.destroy();
      return true;
    };
    const socket = connect(
      { ...options, onread: { buffer: readBuffer, callback } } as ClientRequestArgs,
      onConnect,
    ) as Duplex;
    return socket;
  };
  return agent;
}
