import { expect, test } from "vitest";
import { read } from "./support/highwater.ts";
import { serve, type Reply } from "./support/server.ts";

const nested = (depth: number) => "[".repeat(depth) + "]".repeat(depth);

async function readFrom(reply: Reply, stream: object = {}, state?: string) {
  const api = await serve(() => reply);
  const run = await read({ base_url: api.url, streams: [{ name: "rows", path: "/", ...stream }] }, state);
  return { run, requests: api.requests };
}

const refusal = (text: string) => [{ failure_type: "config_error", message: expect.stringContaining(text) }];

test("200 KB of headers are read, and more than 256 KB are refused at once", async () => {
  const withHeaders = (kilobytes) => readFrom({ json: [{ id: 1 }], headers: { policy: "x".repeat(kilobytes * 1024) } });
  expect((await withHeaders(200)).run.records).toEqual([{ id: 1 }]);
  const { run, requests } = await withHeaders(300);
  expect([run.errors, requests.length]).toMatchObject([refusal("limit of 256 KB"), 1]);
});

test.each([501, 4000, 200_000])("%i levels in a response, a body or a commented state are refused", async (depth) => {
  const runs = [
    await readFrom({ body: `[{"a":${nested(depth)}}]` }),
    await readFrom({ json: [] }, { body: `{"a":${nested(depth)}}`, pagination: { type: "page", in: "body" } }),
    await readFrom({ json: [] }, {}, `// saved by hand\n${nested(depth)}`),
  ];
  for (const { run } of runs) expect(run.errors).toMatchObject(refusal("limit of 500 levels"));
});

test("a snapshot past its limit of keys is refused, with no STATE", async () => {
  const json = Array.from({ length: 250_001 }, (_, id) => ({ id }));
  const { run } = await readFrom({ json }, { primary_key: ["id"], incremental: { type: "snapshot" } });
  expect([run.errors, run.state]).toMatchObject([refusal("250,000"), []]);
});
