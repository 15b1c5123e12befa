import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { connectPaged, EXACT } from "../support/paged-api.ts";
import { requestBudget } from "../support/plain-client.ts";
import {
  at,
  connect,
  EVERY_SYNC,
  ids,
  list,
  newestFirst,
  oneOrAll,
  orders,
  range,
  secondsAgo,
  SNAPSHOT,
  UNFILTERED,
  UNPAGED,
  warnings,
} from "../support/shop.ts";

test("a sync ends when all rows but one differ on every request", async () => {
  const shop = await connect((request) => {
    const { data } = list(orders(45), request).json;
    return { json: { data: data.map((row: any) => (row.id === 5 ? row : { ...row, url: crypto.randomUUID() })) } };
  }, UNFILTERED);
  expect(new Set(ids(await shop.sync()))).toEqual(new Set(range(1, 45)));
});

const signed = (row: any) => ({ ...row, url: `https://files.example/${row.id}?signature=${crypto.randomUUID()}` });

/** Writes a row's members, and those of its address, forwards and backwards in turn. */
function inVaryingOrder() {
  const turns = new Map<number, number>();
  return (row: any) => {
    turns.set(row.id, (turns.get(row.id) ?? 0) + 1);
    const turned = (members: object) =>
      turns.get(row.id)! % 2 ? members : Object.fromEntries(Object.entries(members).reverse());
    return turned({ ...row, address: turned({ city: "Graz", zip: "8010" }) });
  };
}

describe("rows whose bytes differ on every request", () => {
  const ONE_AT_A_TIME = { limits: { concurrency: 1 } };

  describe.each(oneOrAll(["offsets", "page numbers", "pages of a fixed size"] as const))("under %s", (paginator) => {
    test.each([
      ["one row in twenty holds a signed URL", (row: any) => (row.id % 20 === 0 ? signed(row) : row)],
      ["three rows in ten do", (row: any) => (row.id % 10 < 3 ? signed(row) : row)],
      ["only later rows do", (row: any) => (row.id > 450 ? signed(row) : row)],
      ["the order of keys varies", inVaryingOrder()],
    ])("arrive once, and cost no more than steady ones, if %s", async (_, render) => {
      const [steady, shop] = await Promise.all(
        [undefined, render].map((render) =>
          connectPaged(orders(1000), paginator, { size: 100, render }, UNFILTERED, ONE_AT_A_TIME),
        ),
      );
      await steady.sync();
      expect(ids(await shop.sync())).toEqual(range(1, 1000));
      expect(shop.requests.length).toBeLessThanOrEqual(steady.requests.length);
    });
  });

  test("arrive once although new rows keep pushing them onto the next page", async () => {
    const rows = orders(1200);
    const before = () =>
      void rows.push(...range(rows.length + 1, rows.length + 30).map((id) => ({ id, updated_at: secondsAgo(0) })));
    const shop = await connectPaged(rows, "page numbers", {
      size: 100,
      order: newestFirst,
      total: EXACT,
      render: signed,
      before,
    });
    const run = await shop.sync();
    expect(
      ids(run)
        .filter((id) => id <= 1200)
        .toSorted((a, b) => a - b),
    ).toEqual(range(1, 1200));
    expect(warnings(run)).toContain('"ignore_changes"');
  });

  test.each(["offsets", "page numbers", "tokens that hide an offset"] as const)(
    "arrive once although a row is deleted during the read, under %s",
    async (paginator) => {
      const rows = orders(1000);
      const before = (number: number) => {
        if (number === 4) rows.shift();
      };
      const shop = await connectPaged(rows, paginator, { size: 100, render: signed, before }, {}, ONE_AT_A_TIME);
      expect(ids(await shop.sync())).toEqual(range(1, 1000));
      expect(shop.requests.length).toBeLessThanOrEqual(requestBudget(11));
    },
  );
});

describe.each([
  ["a snapshot", SNAPSHOT],
  ["a scan for deletes", { deletes: EVERY_SYNC }],
  ["the lookback of a cursor", {}],
])("in %s", (_, stream) => {
  let views = 0;
  const counted = (row: any) => ({ ...row, content: { rendered: `<p id="block-${views++}">`, raw: row.text ?? "" } });

  test.each([
    ["url", signed],
    ["content.rendered", counted],
  ])("a warning names the flickering field %s, with the line that ignores it", async (name, render) => {
    const shop = await connectPaged(orders(25, 1), "offsets", { render }, stream);
    const said = [await shop.sync(), await shop.sync()].map(warnings).join("\n");
    expect(said).toContain(`"${name}"`);
    expect(said).toContain("ignore_changes");
  });

  test("a field under ignore_changes is delivered, and only a change beside it is an edit", async () => {
    const rows = orders(25, 1);
    const fields = ["url", "content.rendered"].map((name) => ({ name, action: "ignore_changes" }));
    const shop = await connectPaged(rows, "offsets", { render: (row) => signed(counted(row)) }, { ...stream, fields });
    expect(ids(await shop.sync())).toEqual(range(1, 25));
    const idle = await shop.sync();
    expect([ids(idle), warnings(idle)]).toEqual([[], ""]);
    rows[20].text = "Edited";
    expect((await shop.sync()).records).toMatchObject([
      { id: 21, url: expect.stringContaining("signature"), content: { rendered: expect.any(String), raw: "Edited" } },
    ]);
  });

  test("another order of keys is no edit", async () => {
    const render = inVaryingOrder();
    const shop = await connect(() => ({ json: { data: orders(25, 1).map(render) } }), {
      ...stream,
      pagination: UNPAGED,
    });
    await shop.sync();
    expect([ids(await shop.sync()), ids(await shop.sync())]).toEqual([[], []]);
  });
});

test("a real edit brings no warning about a flickering field", async () => {
  const rows = orders(25);
  const shop = await connectPaged(rows, "offsets", {}, SNAPSHOT);
  await shop.sync();
  rows[3].status = "paid";
  const run = await shop.sync();
  expect([ids(run), warnings(run)]).toEqual([[4], ""]);
});

describe("a key that is listed twice with different content is named in a warning", () => {
  test.each([
    ["on one page of a snapshot", 5, SNAPSHOT],
    ["on two pages of a snapshot", 22, SNAPSHOT],
    ["in a scan for deletes", 22, { deletes: EVERY_SYNC }],
    ["under a cursor", 5, {}],
  ])("%s", async (_, position, stream) => {
    const rows = orders(25, 1).map((row) => ({ ...row, id: 7700 + row.id }));
    rows.splice(position, 0, { ...rows[2], status: "paid" });
    const shop = await connectPaged(rows, "offsets", {}, stream);
    expect(warnings(await shop.sync())).toContain("7703");
  });
});

test("a bulk edit of a whole page during a snapshot is not named as a field that flickers", async () => {
  const rows = orders(60);
  const before = (number: number): void => {
    if (number === 3) for (const row of rows) Object.assign(row, { updated_at: secondsAgo(0), status: "paid" });
  };
  const shop = await connectPaged(rows, "tokens that hide an offset", { before }, SNAPSHOT);
  expect(warnings(await shop.sync())).not.toContain("ignore_changes");
});

test("a URL that is signed anew each second is named in a warning", async () => {
  const render = (row: any) => ({ ...row, file: `https://files.test/${row.id}?at=${Math.floor(Date.now() / 1000)}` });
  const shop = await connectPaged(orders(25), "page numbers", { render }, { deletes: EVERY_SYNC });
  const first = await shop.sync();
  await sleep(1000);
  expect(warnings(first) + warnings(await shop.sync())).toContain('{"name": "file", "action": "ignore_changes"}');
});

test("a URL that stays the same between two requests, but not between two scans, is named in a warning", async () => {
  let hour = 1;
  const render = (row: any) => ({
    ...row,
    site: "https://a.test/?p=1",
    file: { url: `https://a.test/?Expires=${hour}` },
  });
  const shop = await connectPaged(orders(25), "page numbers", { render }, { deletes: EVERY_SYNC });
  await shop.sync();
  hour = 2;
  expect(warnings(await shop.sync())).toContain('Add {"name": "file.url", "action": "ignore_changes"} to');
});

test("a field that flickers inside an object which is keyed by ids is named with a wildcard", async () => {
  const render = (row: any) => ({ ...row, files: { [`f${row.id}`]: { url: crypto.randomUUID() } } });
  const shop = await connectPaged(orders(25), "page numbers", { render }, { deletes: EVERY_SYNC });
  const said = warnings(await shop.sync()) + warnings(await shop.sync());
  expect(said).toContain('Add {"name": "files.*.url", "action": "ignore_changes"} to');
});

test("a field that flickers fails no snapshot of a list that keeps growing at its end", async () => {
  const rows = orders(1270);
  const before = () => void rows.push({ id: rows.length + 1, updated_at: at(0) });
  const render = (row: any) => ({ ...row, url: crypto.randomUUID() });
  const shop = await connectPaged(rows, "offsets", { before, render, size: 100, total: EXACT }, SNAPSHOT);
  expect(ids(await shop.sync()).slice(0, 1270)).toEqual(range(1, 1270));
  expect(warnings(await shop.sync())).toContain('"url"');
});

test("one edit of a whole page of rows without a time is not named as flicker", async () => {
  const rows = range(1, 55).map((id) => ({ id, status: "open" }));
  const before = (number: number) => {
    if (number === 2) for (const row of rows.slice(0, 10)) row.status = "paid";
  };
  const shop = await connectPaged(rows, "page numbers", { before, total: EXACT }, SNAPSHOT);
  expect(warnings(await shop.sync())).toBe("");
  await shop.sync();
  expect(shop.rows()).toMatchObject(rows);
});
