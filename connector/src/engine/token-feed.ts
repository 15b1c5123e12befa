// Reads a `token` cursor's feed from the saved token or link.
import { isWholeNumber, type TemplateValue } from "../config/template.ts";
import { HttpStatusError } from "../http/errors.ts";
import type { ApiRequest } from "../http/types.ts";
import { CutShort } from "../pagination/types.ts";
import { readFrom, type Batches, type Scope } from "./query.ts";

const GONE = 410;

export function isLink(token: string): boolean {
  return /^(https?:\/\/|\/)/.test(token);
}

function tokenValue(text: string | undefined): TemplateValue | undefined {
  return text === undefined ? undefined : { text, unquoted: isWholeNumber(text) };
}

function tokenQuery({ reader, values }: Scope, token: string | undefined): ApiRequest {
  const { incremental } = reader.stream;
  const start = incremental.type === "token" ? incremental.start : undefined;
  const follows = token !== undefined && !reader.sendsCursor;
  const query = reader.query({ ...values, cursor: tokenValue(follows ? start : (token ?? start)) });
  return follows ? { ...query, url: token } : query;
}

export async function* readFromToken(scope: Scope, token: string | undefined): Batches {
  const { reader, listing } = scope;
  if (token !== undefined) {
    try {
      // A saved link holds its own page size.
      const pagination = reader.sendsCursor
        ? listing.stream.pagination
        : { ...listing.stream.pagination, sizeParam: undefined };
      const linked = { ...scope, listing: { ...listing, stream: { ...listing.stream, pagination } } };
      return yield* readFrom(linked, undefined, tokenQuery(scope, token));
    } catch (error) {
      const hasExpired =
        error instanceof CutShort ? error.mayPass : error instanceof HttpStatusError && error.status === GONE;
      if (!hasExpired) throw error;
      reader.warnOnce("expired", "the server no longer accepts the saved token, so every row is read again.");
    }
  }
  return yield* readFrom(scope, undefined, tokenQuery(scope, undefined));
}
