import { describe, expect, test } from "vitest";
import { connectPaged, EXACT } from "../support/paged-api.ts";
import { requestBudget } from "../support/plain-client.ts";
import {
  ASCENDING,
  at,
  connect,
  ids,
  list,
  matching,
  oldestFirst,
  orders,
  range,
  secondsAgo,
  TOKENS,
  UNFILTERED,
} from "../support/shop.ts";

const base64 = (text: string) => Buffer.from(text).toString("base64");

const numberIn = (text: string) => Number(/\d+/.exec(text)?.[0]);

const decoded = (token: string) => numberIn(Buffer.from(token, "base64").toString());

const SPELLINGS: [string, (offset: number) => string, (token: string) => number][] = [
  ["digits", String, Number],
  ["digits in base64", (offset) => base64(String(offset)), decoded],
  ["a named offset", (offset) => `offset:${offset}`, numberIn],
  ["JSON in base64", (offset) => base64(JSON.stringify({ v: "b", skip: offset })), decoded],
  ["a Relay cursor", (offset) => base64(`arrayconnection:${offset - 1}`), (token) => decoded(token) + 1],
];

const BY_CURSOR = {
  token: { type: "token", from: "token", param: "cursor" },
  link: { type: "link", from: "link" },
};

function reply(rest: any[], token: () => string) {
  const more = rest.length > 10;
  const link = more ? `/orders?cursor=${encodeURIComponent(token())}` : null;
  return { json: { data: rest.slice(0, 10), token: more ? token() : null, link } };
}

describe("a link whose number may be an offset or a key", () => {
  const linked =
    (rowsFrom: (cursor: number) => any[], cursorAfter: (cursor: number, last: any) => number) =>
    ({ query }: any) => {
      const cursor = Number(query.cursor ?? 0);
      const rest = rowsFrom(cursor);
      const next = rest.length > 10 ? `/orders?cursor=${cursorAfter(cursor, rest[9])}` : null;
      return { json: { data: rest.slice(0, 10), next } };
    };
  const LINKS = { ...UNFILTERED, pagination: { type: "link", from: "next" } };

  test("loses no row to a delete if it is an offset", async () => {
    const rows = orders(45);
    const rowsFrom = (offset: number) => (offset > 0 && rows.length === 45 && rows.shift(), rows.slice(offset));
    expect(
      ids(
        await (
          await connect(
            linked(rowsFrom, (offset) => offset + 10),
            LINKS,
          )
        ).sync(),
      ),
    ).toEqual(range(1, 45));
  });

  test("loses no row if it is a key", async () => {
    const rows = orders(90).filter(({ id }) => id <= 12 || id % 2 === 0);
    const shop = await connect(
      linked(
        (key) => rows.filter(({ id }) => id > key),
        (_, last) => last.id,
      ),
      LINKS,
    );
    expect(ids(await shop.sync())).toEqual(rows.map(({ id }) => id));
    expect(shop.requests.length).toBeLessThanOrEqual(requestBudget(6));
  });
});

test("a signed link is followed as it is, where a changed one is forbidden", async () => {
  const rows = orders(45);
  const signed = ({ query }: any) => {
    const offset = Number(query.offset ?? 0);
    if (offset > 0 && query.proof !== `x${offset * 7}`) return { status: 403, json: { error: "bad signature" } };
    const next = offset + 10 < rows.length ? `/orders?offset=${offset + 10}&proof=x${(offset + 10) * 7}` : null;
    return { json: { data: rows.slice(offset, offset + 10), next } };
  };
  const shop = await connect(signed, { ...UNFILTERED, pagination: { type: "link", from: "next" } });
  expect(ids(await shop.sync())).toEqual(range(1, 45));
});

describe.each(Object.entries(BY_CURSOR))("a %s", (_, pagination) => {
  const stream = { path: "/orders", pagination };

  describe.each(SPELLINGS)("that hides an offset as %s", (_, spell, unspell) => {
    test.each([
      ["ids equal positions", 0, 2],
      ["ids equal positions, and the last page shifts", 0, 5],
      ["ids are unlike positions", 700, 3],
    ])("loses no row to a delete when %s", async (_, base, atRequest) => {
      const rows = orders(45).map((row) => ({ ...row, id: base + row.id }));
      let requests = 0;
      const shop = await connect(({ query }) => {
        if (++requests === atRequest) rows.shift();
        const offset = query.cursor ? unspell(query.cursor) : 0;
        return reply(rows.slice(offset), () => spell(offset + 10));
      }, stream);
      expect(ids(await shop.sync())).toEqual(range(base + 1, base + 45));
    });
  });

  test("that names an offset is followed as it is if the server knows only its own", async () => {
    const rows = orders(45).map((row) => ({ ...row, id: 700 + row.id }));
    const shop = await connect(({ query }) => {
      const offset = query.cursor ? decoded(query.cursor) : 0;
      if (offset % 10 !== 0) return { status: 500, json: { error: "no such cursor" } };
      return reply(rows.slice(offset), () => base64(`offset:${offset + 10}`));
    }, stream);
    shop.config.limits = { max_retries: 0 };
    expect(ids(await shop.sync())).toEqual(range(701, 745));
  });
});

test.each([
  ["ids without gaps", (id: number) => id],
  ["a gap", (id: number) => (id > 20 ? id + 3 : id)],
])(
  "a token that holds the last id is followed as it was given, although it looks like an offset, under %s",
  async (_, idOf) => {
    const rows = orders(45).map((row) => ({ ...row, id: idOf(row.id) }));
    const given = [undefined, ...[9, 19, 29, 39].map((index) => String(rows[index]!.id))];
    const shop = await connect(
      ({ query }) => {
        const rest = rows.filter(({ id }) => id > Number(query.cursor ?? 0));
        return reply(rest, () => String(rest[9].id));
      },
      { path: "/orders", pagination: BY_CURSOR.token },
    );
    expect(ids(await shop.sync())).toEqual(rows.map(({ id }) => id));
    expect(shop.requests.map(({ query }) => query.cursor)).toEqual(expect.arrayContaining(given));
    expect(shop.requests.length).toBeLessThanOrEqual(requestBudget(5));
  },
);

test("a link that hides a page number loses no row to a delete", async () => {
  const rows = orders(45);
  let requests = 0;
  const shop = await connect(
    ({ query }) => {
      if (++requests === 3) rows.shift();
      const page = query.cursor ? decoded(query.cursor) : 1;
      return reply(rows.slice((page - 1) * 10), () => base64(JSON.stringify({ page: page + 1 })));
    },
    { path: "/orders", pagination: BY_CURSOR.link },
  );
  expect(ids(await shop.sync())).toEqual(range(1, 45));
});

describe("a random token that hides an offset", () => {
  describe.each([
    ["a filter", {}, undefined],
    ["a filter and a declared order", { incremental: ASCENDING }, undefined],
    ["a total", UNFILTERED, EXACT],
    ["neither filter nor total", UNFILTERED, undefined],
  ])("beside %s", (_, stream, total) => {
    test.each([
      ["edited", (rows: any[]) => void Object.assign(rows[2], { updated_at: secondsAgo(0) })],
      ["deleted", (rows: any[]) => void rows.splice(2, 7)],
      ["deleted as another is added", (rows: any[]) => void rows.splice(2, 1, { id: 99, updated_at: secondsAgo(0) })],
    ])("loses no row when a passed one is %s", async (_, write) => {
      const rows = orders(55);
      let requests = 0;
      const before = () => (++requests === 3 ? write(rows) : undefined);
      const shop = await connectPaged(
        rows,
        "tokens that hide an offset",
        { order: oldestFirst, total, before },
        stream,
      );
      await shop.sync();
      await shop.sync();
      expect(shop.rows()).toEqual(expect.arrayContaining(rows));
    });
  });
});

// Django REST Framework's cursor holds the last time that was passed whole, and an offset from there.
test.each([
  ["edited", (rows: any[]) => void Object.assign(rows[12], { updated_at: secondsAgo(0) })],
  ["deleted", (rows: any[]) => void rows.splice(12, 3)],
])("a link that counts rows within a tie loses none when a passed one is %s", async (_, write) => {
  const rows = range(1, 65).map((id) => ({ id, updated_at: at(id <= 5 ? id : 3600) }));
  let requests = 0;
  const shop = await connect(
    ({ query, url }) => {
      if (++requests === 4) write(rows);
      const { p = "", o = 0 } = query.cursor ? JSON.parse(atob(query.cursor)) : {};
      const rest = matching(rows, query)
        .filter(({ updated_at }) => updated_at > p)
        .sort(oldestFirst);
      const [data, following] = [rest.slice(o, o + 10), rest[o + 10]];
      if (!following) return { json: { data } };
      const passed = rest.findLastIndex(({ updated_at }) => updated_at < following.updated_at);
      const next = new URL(url);
      next.searchParams.set("cursor", btoa(JSON.stringify({ p: rest[passed]?.updated_at ?? p, o: o + 9 - passed })));
      return { json: { data, next: next.href } };
    },
    { incremental: ASCENDING, pagination: { type: "link", from: "next" } },
  );
  await shop.sync();
  await shop.sync();
  expect(shop.rows()).toEqual(expect.arrayContaining(rows));
});

test.each([
  ["token", TOKENS, "scroll-1", 45],
  ["token", TOKENS, "scroll-1", 40],
  ["link", { type: "link", from: "next" }, "/orders?after=scroll-1", 45],
])("a scroll %s that never changes is followed to its empty page", async (_, pagination, next, count) => {
  let unread: any[] = [];
  const shop = await connect(
    ({ query }) => {
      if (!query.after) unread = orders(count);
      return { json: { data: unread.splice(0, 10), next } };
    },
    { ...UNFILTERED, pagination },
  );
  expect(ids(await shop.sync())).toEqual(range(1, count));
  expect(ids(await shop.sync())).toEqual([]);
});

test("a token that names an id is never rewritten, although the ids have no gaps and long ties", async () => {
  const rows = range(1, 400).map((id) => ({ id, updated_at: at(Math.ceil(id / 35) * 3600) }));
  const issued = new Set<string | undefined>([undefined]);
  const shop = await connect(
    ({ query }) => {
      const after = query.after ? JSON.parse(atob(query.after)).id : 0;
      const rest = matching(rows, query).filter(({ id }) => id > after);
      const next = rest.length > 10 ? base64(JSON.stringify({ t: rest[9].updated_at, id: rest[9].id })) : undefined;
      issued.add(next);
      return { json: { data: rest.slice(0, 10), next } };
    },
    { pagination: TOKENS },
  );
  expect(ids(await shop.sync())).toEqual(range(1, 400));
  expect(shop.requests.filter(({ query }) => !issued.has(query.after))).toEqual([]);
  expect(shop.requests.length).toBeLessThanOrEqual(44);
});

test("a token that holds only the number of a key is known to mark that row, and costs no second read", async () => {
  const rows = orders(330).filter(({ id }) => id < 45 || id % 11 > 0);
  const shop = await connect(
    ({ query }) => {
      const rest = rows.filter(({ id }) => id > (query.after ? JSON.parse(atob(query.after)).last_id : 0));
      const data = rest.slice(0, 10).map((row) => ({ ...row, id: `gid://shop/Order/${row.id}` }));
      return { json: { data, next: rest.length > 10 ? btoa(JSON.stringify({ last_id: rest[9].id })) : null } };
    },
    { path: "/orders", pagination: TOKENS },
  );
  expect((await shop.sync()).records).toHaveLength(rows.length);
  expect(shop.requests.length).toBeLessThanOrEqual(Math.ceil(rows.length / 10) + 2);
});

test("links that filter from the last row's own time cost no second read", async () => {
  const shop = await connect(
    (request) => {
      const { data, total } = list(orders(300), request).json;
      return { json: { data, next: total > 10 ? `/orders?since=${data.at(-1).updated_at}` : null } };
    },
    { pagination: { type: "link", from: "next" } },
  );
  expect(ids(await shop.sync())).toEqual(range(1, 300));
  expect(shop.requests.length).toBeLessThanOrEqual(Math.ceil(300 / 9) + 3);
});

test.each(["offset", "o"])("a token that holds `%s` beside the last id loses no row to a delete", async (name) => {
  const rows = orders(45);
  const shop = await connect(
    ({ query }) => {
      const offset = query.cursor ? decoded(query.cursor) : 0;
      if (offset === 20 && rows.length === 45) rows.shift();
      const rest = rows.slice(offset);
      return reply(rest, () => base64(JSON.stringify({ [name]: offset + 10, last_id: rest[9].id })));
    },
    { ...UNFILTERED, pagination: BY_CURSOR.token },
  );
  expect(ids(await shop.sync())).toEqual(range(1, 45));
});

test("a list is read although a token that has been used gets an error in a 200", async () => {
  const used = new Set<string>();
  const before = (_: number, { query: { after } }: any) =>
    after && used.size === used.add(after).size
      ? { json: { data: null, errors: [{ message: "No cursor" }] } }
      : undefined;
  const shop = await connectPaged(orders(45), "tokens that hide an offset", { before });
  expect(ids(await shop.sync())).toEqual(range(1, 45));
});
