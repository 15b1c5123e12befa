// The yardstick, not a connector: fetches each page in turn, parses it, and prints each row as an Airbyte record.
import { once } from "node:events";
import { get, type IncomingMessage } from "node:http";
import { gunzipSync } from "node:zlib";

async function fetchRows(url: string): Promise<{ rows: unknown[]; total: number }> {
  const [response] = (await once(get(url), "response")) as [IncomingMessage];
  const received = Buffer.concat(await response.toArray());
  const body = response.headers["content-encoding"] ? gunzipSync(received) : received;
  const { data } = JSON.parse(body.toString()) as { data: unknown[] };
  return { rows: data, total: Number(response.headers["x-total-count"]) };
}

for (let page = 1, rowsLeft = Infinity; rowsLeft > 0; page++) {
  const { rows, total } = await fetchRows(`${process.argv.at(-1)}&page=${page}`);
  const emitted_at = Date.now();
  let lines = "";
  for (const data of rows)
    lines += `${JSON.stringify({ type: "RECORD", record: { stream: "orders", data, emitted_at } })}\n`;
  if (!process.stdout.write(lines)) await once(process.stdout, "drain");
  rowsLeft = Math.min(rowsLeft, total) - rows.length;
}
