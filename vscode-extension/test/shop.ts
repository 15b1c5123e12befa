import { startServer, type Reply, type SeenRequest, type TestServer } from "../../acceptance-tests/support/server.ts";

export const TOKEN = "tok_5f1c9a7e42d8b630";
const CUSTOMERS = ["Northwind", "Contoso", "Fabrikam", "Tailspin", "Litware", "Woodgrove", "Proseware"];
const STATUSES = ["paid", "shipped", "paid", "open", "refunded"];
const CITIES = ["Lisbon", "Kraków", "Osaka", "Nairobi"];

export interface Order {
  number: number;
  status: string;
  updatedAt: string;
  note?: string;
}

export interface Shop extends TestServer {
  orders: Order[];
  /** Answers in place of the shop, if it gives a reply or a promise of one. */
  intercept?: (request: SeenRequest) => Reply | Promise<Reply> | undefined;
}

/** Above 2^53, where a double would change the last digit. */
export function orderId(number: number): string {
  return String(9007199254740992n + BigInt(number));
}

function wholeSeconds(time: number | string): string {
  return new Date(time).toISOString().replace(/\.\d+/, "");
}

function orderJson({ number, status, updatedAt, note }: Order): string {
  const total = (((number * 7919) % 40_000) / 100 + 5).toFixed(2);
  const rest = {
    gift: number % 4 === 0,
    updated_at: updatedAt,
    address: { city: CITIES[number % CITIES.length] },
    note: note ?? null,
  };
  const customer = CUSTOMERS[number % CUSTOMERS.length];
  return `{"id":${orderId(number)},"customer":"${customer}","status":"${status}","total":${total},${JSON.stringify(rest).slice(1)}`;
}

/** An API that wants a bearer token, pages by number and filters by update time. */
export async function openShop(size: number, maxPageSize = 100): Promise<Shop> {
  const orders = Array.from({ length: size }, (_, index) => ({
    number: index + 1,
    status: STATUSES[index % STATUSES.length]!,
    updatedAt: wholeSeconds(Date.UTC(2024, 0, 1) + index * 437_000),
  }));
  const answer = ({ url, query, headers }: SeenRequest): Reply => {
    if (headers.authorization !== `Bearer ${TOKEN}`) return { status: 401, json: { error: "Sign in first." } };
    if (!/^\/api\/(orders|returns)$/.test(url.pathname)) return { status: 404, json: { error: "No such list." } };
    const since = query.updated_after ? wholeSeconds(query.updated_after) : "";
    const matching = orders.filter(({ updatedAt }) => updatedAt >= since);
    const limit = Math.min(Number(query.limit ?? 50), maxPageSize);
    const start = (Number(query.page ?? 1) - 1) * limit;
    return {
      body: `{"data":[${matching
        .slice(start, start + limit)
        .map(orderJson)
        .join(",")}],"total":${matching.length}}`,
    };
  };
  const shop: Shop = { orders, ...(await startServer((request) => shop.intercept?.(request) ?? answer(request))) };
  return shop;
}

export function shopConfig({ url }: TestServer, pageSize = 100): Record<string, unknown> & { streams: object[] } {
  const orders = {
    name: "orders",
    path: "/api/orders?updated_after={{cursor}}",
    records: "data",
    primary_key: ["id"],
    incremental: { type: "timestamp", field: "updated_at" },
    pagination: { type: "page", param: "page", size_param: "limit", size: pageSize, total: "total" },
  };
  return { base_url: url, auth: { type: "bearer", token: "${HIGHWATER_TOKEN}" }, streams: [orders] };
}

export function edit(order: Order, change: Partial<Order>): void {
  Object.assign(order, { updatedAt: wholeSeconds(Date.now()), ...change });
}
