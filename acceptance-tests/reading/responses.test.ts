import { describe, expect, test } from "vitest";
import { withFiles } from "../support/highwater.ts";
import {
  ASCENDING,
  connect,
  DESCENDING,
  ids,
  keyset,
  list,
  newestFirst,
  orders,
  PAGES,
  range,
  TOKENS,
  UNPAGED,
} from "../support/shop.ts";

describe("response rules", () => {
  const NUMBERED_TOKENS = { type: "token", from: "next", param: "offset" };
  const withNext = (rows: any[], request: any) => {
    const { data, total } = list(rows, request).json;
    const next = Number(request.query.offset ?? 0) + 10;
    return { data, next: next < total ? next : null };
  };

  test("restart from the last cursor when a page token expires", async () => {
    const shop = await connect(
      (request) =>
        Number(request.query.offset) >= 30
          ? { status: 410, json: { error: "expired" } }
          : { json: withNext(orders(95), request) },
      {
        incremental: ASCENDING,
        pagination: NUMBERED_TOKENS,
        response_rules: [{ when: { status: [410] }, action: "restart" }],
      },
    );
    expect(ids(await shop.sync())).toEqual(range(1, 95));
  });

  test("give up on a restart that gets no further", async () => {
    const shop = await connect(
      (request) => (request.query.offset ? { status: 410, json: {} } : { json: withNext(orders(95, 0), request) }),
      {
        incremental: ASCENDING,
        pagination: NUMBERED_TOKENS,
        response_rules: [{ when: { status: [410] }, action: "restart" }],
      },
    );
    await shop.fails(/restart/);
    expect(shop.requests.length).toBeLessThan(50);
  });

  test("retry a 200 that holds an error, and end after a marked page", async () => {
    const faults = [{ ok: false, data: [] }];
    const pages: Record<string, object> = {
      first: { data: orders(2), next: "b" },
      b: { data: orders(4).slice(2), next: "c", last: true },
    };
    const shop = await connect(
      ({ query }) => ({ json: faults.shift() ?? pages[query.offset ?? "first"], headers: { "retry-after": "0" } }),
      {
        pagination: NUMBERED_TOKENS,
        response_rules: [
          { when: { field: "ok", equals: "false" }, action: "retry" },
          { when: { field: "last" }, action: "end" },
        ],
      },
    );
    expect(ids(await shop.sync())).toEqual([1, 2, 3, 4]);
    expect(shop.requests.map(({ query }) => query.offset)).not.toContain("c");
  });

  test("fail on a 200 whose empty list hides an error", async () => {
    const shop = await connect(() => ({ json: { data: [], error: "missing_scope" } }), {
      pagination: UNPAGED,
      response_rules: [{ when: { field: "error", contains: "scope" }, action: "fail" }],
    });
    await shop.fails(/orders/);
  });
});

describe("a bad response is never read as the end of the rows", () => {
  test.each([
    ["an error object", { json: { error: "backend unavailable" } }],
    ["an error beside null rows", { json: { data: null, errors: [{ message: "backend unavailable" }] } }],
    ["HTML", { body: "<html>Sign in</html>", headers: { "content-type": "text/html" } }],
    ["half a body", { body: '{"data":[{"id":25,"updated_at":"2024-03-02T01:00:00Z"},' }],
    ["an empty body", { body: "" }],
  ])("%s in a 200 fails the sync, and the next one gets every row of a newest-first list", async (_, bad) => {
    let broken = true;
    const shop = await connect(
      (request) =>
        broken && Number(request.query.offset) > 0 ? bad : list(orders(35), request, { order: newestFirst }),
      { incremental: DESCENDING },
      { limits: { max_retries: 0 } },
    );
    await shop.fails(/orders/);
    broken = false;
    await shop.sync();
    expect(shop.ids()).toEqual(range(1, 35));
  });

  test("an error object where a bare list was expected is not taken for a row", async () => {
    const shop = await connect(
      () => ({ json: { error: "backend unavailable" } }),
      { records: undefined, pagination: undefined },
      { limits: { max_retries: 0 } },
    );
    expect((await shop.fails(/orders/)).records).toEqual([]);
  });
});

describe("a later page is not taken for the end", () => {
  test.each([
    ["no content", { status: 204, body: "" }],
    ["an empty list with an error code", { json: { data: [], code: 500 } }],
    ["an empty list with an error message", { json: { data: [], status: "OVER_LIMIT", error_message: "Slow down." } }],
    ["an empty list with an error under meta", { json: { data: [], meta: { error: "timeout" } } }],
    ["an empty list from a search that timed out", { json: { data: [], timed_out: true } }],
    ["an empty list with a word for failure", { json: { data: [], status: "0", message: "NOTOK" } }],
    ["a row beside errors", { json: { data: orders(1), errors: [{ message: "partial" }] } }],
    ["a flag for more but no token", { json: { data: orders(1), has_more: true } }],
  ])("when it brings %s", async (_, reply) => {
    let isBroken = true;
    const shop = await connect(
      (request) => (isBroken && request.query.after ? reply : keyset(orders(45), request)),
      { path: "/orders", pagination: TOKENS },
      { limits: { max_retries: 0 } },
    );
    expect((await shop.attempt()).code).toBe(1);
    isBroken = false;
    await shop.sync();
    expect(shop.ids()).toEqual(range(1, 45));
  });
});

test("check reports a long wait at once, since Airbyte would end it first", async () => {
  const { config } = await connect(() => ({ status: 429, headers: { "retry-after": "600" }, json: {} }));
  const [{ connectionStatus }] = (await withFiles(["check"], { config })).ofType("CONNECTION_STATUS");
  expect(connectionStatus).toMatchObject({ status: "FAILED", message: expect.stringContaining("429") });
});

test("fields for an error that say that there is none fail nothing", async () => {
  const envelope = { errcode: 0, errmsg: "ok", error_code: "0", meta: { error: null } };
  const shop = await connect((request) => ({ json: { ...envelope, ...list(orders(15), request).json } }));
  expect(ids(await shop.sync())).toEqual(range(1, 15));
});

describe("a lone object without a key", () => {
  const LONE = {
    path: "/job",
    records: undefined,
    pagination: undefined,
    primary_key: undefined,
    incremental: undefined,
  };

  test("is a row, though a field of it tells of an error", async () => {
    const job = { job: "export", state: "stopped", error_message: "The disk is full." };
    const shop = await connect(() => ({ json: job }), LONE);
    expect((await shop.sync()).records).toMatchObject([job]);
  });

  test.each([{ errcode: 40001, errmsg: "expired" }, { error: { toString: "expired" } }])(
    "is an error if it holds nothing else, as in %j",
    async (json) => {
      const shop = await connect(() => ({ json }), LONE, { limits: { max_retries: 0 } });
      expect((await shop.fails(/reports an error/)).records).toEqual([]);
    },
  );
});

describe("CSV without even a header", () => {
  const CSV = { format: "csv", records: undefined };
  const csvOf = (rows: any[]) => ({
    body: ["id,updated_at", ...rows.map((row) => Object.values(row).join())].join("\n") + "\n",
  });

  test.each([0, 35, 40])("ends a list of %i rows where the server writes every empty page so", async (count) => {
    const shop = await connect(
      (request) => {
        const { data } = list(orders(count), request).json;
        return data.length > 0 ? csvOf(data) : { body: "" };
      },
      { ...CSV, pagination: PAGES },
    );
    expect(ids(await shop.sync()).map(Number)).toEqual(range(1, count));
    expect(ids(await shop.sync())).toEqual([]);
  });

  test("ends no list where an empty page has a header", async () => {
    const shop = await connect(
      (request) => (Number(request.query.page) > 2 ? { body: "" } : csvOf(list(orders(45), request).json.data)),
      { ...CSV, pagination: PAGES },
      { limits: { max_retries: 1 } },
    );
    await shop.fails(/without even a header/);
  });

  test("is asked for once more if it stands for a whole file", async () => {
    const replies = [csvOf(orders(5)), { body: "" }];
    const shop = await connect(() => replies.pop(), { ...CSV, path: "/orders.csv", pagination: undefined });
    expect((await shop.sync()).records).toHaveLength(5);
  });
});

test("a 202 is asked for again until the rows are ready", async () => {
  let requests = 0;
  const shop = await connect((request) =>
    requests++ === 0 ? { status: 202, json: { data: [] } } : list(orders(5), request),
  );
  expect(ids(await shop.sync())).toEqual(range(1, 5));
});
