import { once } from "node:events";
import type { AddressInfo } from "node:net";
import jsonServer from "json-server";

export const ORDER_COUNT = 2000;
export const CUSTOMER_COUNT = 50;

const CITIES = ["Lisbon", "Rotterdam", "Turin", "Gothenburg", "Kraków"];
const HOUR_MS = 3_600_000;

function generateData(): object {
  const customers = Array.from({ length: CUSTOMER_COUNT }, (_, index) => ({
    id: index + 1,
    name: `Customer ${index + 1}`,
    city: CITIES[index % CITIES.length],
  }));
  const orders = Array.from({ length: ORDER_COUNT }, (_, index) => ({
    id: index + 1,
    // The last customer has no order, so deleting it leaves none orphaned.
    customerId: ((index * 11) % (CUSTOMER_COUNT - 1)) + 1,
    status: "paid",
    total: 5 + ((index * 37) % 200),
    updated_at: new Date(Date.now() - (ORDER_COUNT - index) * HOUR_MS).toISOString(),
  }));
  return { customers, orders };
}

export interface Shop {
  url: string;
  /** How many GET requests came since the last call. */
  takeRequestCount(): number;
  send(method: string, path: string, body?: object): Promise<void>;
  close(): void;
}

/** json-server on loopback, with its data in memory. */
export async function startShop(): Promise<Shop> {
  let requests = 0;
  const app = jsonServer.create();
  app.use((request, _response, next) => {
    if (request.method === "GET") requests++;
    next();
  });
  app.use(jsonServer.router(generateData()));
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    url,
    takeRequestCount() {
      const count = requests;
      requests = 0;
      return count;
    },
    async send(method, path, body) {
      const headers = { "content-type": "application/json" };
      const response = await fetch(url + path, { method, headers, body: JSON.stringify(body) });
      if (!response.ok) throw new Error(`${method} ${path} gave ${response.status}.`);
    },
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
