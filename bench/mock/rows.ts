import { DateTime } from "luxon";

export const FIRST_TIME_MS = Date.UTC(2024, 0, 1);
export const SPAN_DAYS = 360;
export const SPAN_MS = SPAN_DAYS * 86_400_000;
export const LOCAL_TIME = { field_format: "dd/MM/yyyy HH:mm:ss", field_timezone: "Asia/Tokyo" };

export const isoTime = (ms: number): string => `${new Date(ms).toISOString().slice(0, 19)}Z`;

const STATUSES = ["paid", "packed", "shipped", "delivered", "returned"];
const CITIES = ["Lisbon", "Rotterdam", "Turin", "Gothenburg", "Leeds", "Graz", "Porto"];
const PRODUCTS = ["Desk lamp", "Notebook, ruled", 'Shelf, 24" wide', "Kettle", "Cable tidy", "Wall clock"];
const LONG_TEXT = 'Left at the "side" door.\nSigned for at reception, as agreed by phone. '.repeat(1400);
const WIDE_COLUMNS = Array.from({ length: 497 }, (_, index) => `column_${index}`);

function order(id: number, ms: number, isEdited: boolean): object {
  const scattered = Math.imul(id, 2654435761) >>> 0;
  const item = (seed: number): object => ({
    sku: `SKU-${(seed % 9000) + 1000}`,
    name: PRODUCTS[seed % PRODUCTS.length],
    quantity: (seed % 4) + 1,
    price: (seed % 9999) / 100,
  });
  return {
    id,
    created_at: isoTime(FIRST_TIME_MS - (scattered % 1_000_000) * 1000),
    updated_at: isoTime(ms),
    status: isEdited ? "edited" : STATUSES[scattered % STATUSES.length],
    reference: `ORD-${scattered.toString(16).padStart(8, "0")}-${id}`,
    total: (scattered % 99_999) / 100,
    currency: "EUR",
    carrier: "Parcel post, tracked and insured",
    is_gift: scattered % 7 === 0,
    coupon: scattered % 3 === 0 ? `SPRING${scattered % 50}` : null,
    note: `Leave parcel ${scattered % 977} with the neighbour if nobody answers.`,
    customer: {
      id: scattered % 50_000,
      name: `Customer ${scattered % 50_000}`,
      email: `customer${scattered % 50_000}@example.com`,
      address: {
        street: `${scattered % 300} Harbour Road`,
        city: CITIES[scattered % CITIES.length],
        zip: `Z${scattered % 99_999}`,
      },
    },
    items: [item(scattered >>> 3), item(scattered >>> 9)],
  };
}

type Render = (id: number, ms: number, isEdited: boolean) => string;

function orderWith(changes: (ms: number) => object): Render {
  return (id, ms, isEdited) => JSON.stringify({ ...order(id, ms, isEdited), ...changes(ms) });
}

/** Each kind of row as JSON text. An order takes about 600 bytes. */
export const ROW_KINDS = {
  order: (...row) => JSON.stringify(order(...row)),
  pretty: (...row) => JSON.stringify(order(...row), null, 2),
  tiny: (id, ms) => JSON.stringify({ id, updated_at: isoTime(ms) }),
  huge: orderWith(() => ({ note: LONG_TEXT })),
  nonAscii: orderWith(() => ({ note: "不在の場合は隣人に預けてください。Оставьте у соседа. Παρακαλώ 📦 ".repeat(3) })),
  unixTime: orderWith((ms) => ({ updated_at: ms / 1000 })),
  localTime: orderWith((ms) => ({
    updated_at: DateTime.fromMillis(ms, { zone: "UTC+9" }).toFormat(LOCAL_TIME.field_format),
  })),
  wide(id, ms) {
    const cells = WIDE_COLUMNS.map((name, index) => `"${name}":${index % 2 ? id + index : `"v${id % (index + 1)}"`}`);
    return `{"id":${id},"updated_at":"${isoTime(ms)}","status":"paid",${cells.join(",")}}`;
  },
} satisfies Record<string, Render>;
