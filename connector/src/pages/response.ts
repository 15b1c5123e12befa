import type { Subject } from "../config/condition.ts";
import type { RuleAction } from "../config/settings.ts";
import type { PageReader } from "../formats/page-reader.ts";
import type { ApiResponse } from "../http/types.ts";
import { createScanner, InvalidJson } from "../records/scanner.ts";
import type { Scanned } from "../records/types.ts";
import { jsonToText } from "../records/values.ts";

const HEADER = "header:";
const LAST_ROW = "last:";
const scanWhole = createScanner({ rowFields: [] });

export function isInHeader(location: string | undefined): boolean {
  return location?.startsWith(HEADER) ?? false;
}

/** A response whose values can be looked up by location. Its body is scanned once, when first needed. */
export class ResponseView implements Subject {
  readonly response: ApiResponse;
  readonly #scan: PageReader;
  #result: Scanned | InvalidJson | undefined;

  constructor(response: ApiResponse, scan: PageReader) {
    this.response = response;
    this.#scan = scan;
  }

  get status(): number {
    return this.response.status;
  }

  get result(): Scanned | InvalidJson {
    try {
      return (this.#result ??= this.#scan(this.response));
    } catch (error) {
      if (!(error instanceof InvalidJson)) throw error;
      return (this.#result = error);
    }
  }

  get scanned(): Scanned | undefined {
    return this.result instanceof InvalidJson ? undefined : this.result;
  }

  json(location: string): string | undefined {
    if (isInHeader(location)) {
      const value = this.response.headers[location.slice(HEADER.length).trim().toLowerCase()];
      return value === undefined ? undefined : JSON.stringify(value);
    }
    if (!location.startsWith(LAST_ROW)) return this.scanned?.json(location);
    const row = this.scanned?.rows.at(-1);
    return row && scanWhole(row.body.subarray(row.start, row.end)).json(location.slice(LAST_ROW.length));
  }

  text(location: string): string | undefined {
    return jsonToText(this.json(location));
  }

  isNull(location: string): boolean {
    return this.json(location) === "null";
  }

  wholeText(): string {
    return this.response.body.toString();
  }
}

/** A response that has been accepted as a page. */
export interface Judged {
  view: ResponseView;
  /** Absent if the response holds no rows and a rule or its status allows that. */
  scanned?: Scanned;
  action?: RuleAction;
}
