import { resolveHeaders } from "./headers.ts";
import { under, type Complain } from "./problems.ts";
import { checkLocation, resolveCondition } from "./resolve-condition.ts";
import { resolveDeletes, resolveIncremental } from "./resolve-incremental.ts";
import { resolvePagination } from "./resolve-pagination.ts";
import { addBodySecrets, addUrlSecrets, type Secrets } from "./secrets.ts";
import type { Stream, StreamConfig } from "./settings.ts";
import { checkTemplates } from "./template-check.ts";
import { joinUrl } from "./urls.ts";

interface Shared {
  base: URL;
  headers: Record<string, string>;
  secrets: Secrets;
}

function resolveRules({ response_rules: rules = [], parent }: StreamConfig, complain: Complain): Stream["rules"] {
  return rules.map(({ when: written, action }, index) => {
    const when = resolveCondition(written, under(complain, index, "when"));
    if (!when) complain([index, "when"], 'is missing. Say which responses the rule is for, such as {"status": [404]}.');
    if (action === "skip_parent" && !parent?.stream && !parent?.values) {
      complain([index, "action"], 'is skip_parent, but the stream has no "parent".');
    }
    return { when: when ?? {}, action };
  });
}

function checkRepeats(names: string[], complain: Complain): void {
  const seen = new Set<string>();
  for (const [index, name] of names.entries()) {
    if (seen.has(name)) complain([index], `repeats "${name}". Remove one of the two.`);
    seen.add(name);
  }
}

function checkCombination(stream: Stream, { parent }: StreamConfig, complain: Complain): void {
  const { primaryKey, incremental, deletes, pagination, method, body } = stream;
  if (primaryKey.length === 0 && (incremental.type === "snapshot" || deletes.type !== "none")) {
    const user = incremental.type === "snapshot" ? "A snapshot needs" : '"deletes" needs';
    complain(["primary_key"], `is missing. ${user} it to tell rows apart, such as ["id"].`);
  }
  if (parent?.stream && parent.values) complain(["parent"], 'has both "stream" and "values". Remove one of the two.');
  if (parent?.values && parent.only_changed) complain(["parent", "only_changed"], 'needs a parent "stream".');
  if (pagination.in === "body" && body === undefined && method === "GET") {
    complain(["pagination", "in"], 'is body, but the request is a GET without one. Set "method" to POST.');
  }
  if (pagination.in === "body" && body !== undefined && !/^\s*\{/.test(body)) {
    complain(["body"], "must be a JSON object, so that paging parameters can go in it.");
  }
}

/** A parent stream is linked afterwards, once all streams exist. */
export function resolveStream(written: StreamConfig, { base, headers, secrets }: Shared, complain: Complain): Stream {
  const incremental = resolveIncremental(written.incremental, under(complain, "incremental"));
  const pagination = resolvePagination(written.pagination, under(complain, "pagination"));
  const body = written.body ?? (pagination.in === "body" && written.method !== "GET" ? "{}" : undefined);
  const values = written.parent?.values;
  const stream: Stream = {
    name: written.name,
    url: joinUrl(base, written.path, under(complain, "path")),
    method: written.method ?? (body === undefined ? "GET" : "POST"),
    body,
    headers: { ...headers, ...resolveHeaders(written.headers, secrets, under(complain, "headers")) },
    records: written.records === "$" || written.records === "." ? undefined : written.records,
    primaryKey: written.primary_key ?? [],
    fields: written.fields ?? [],
    incremental,
    pagination,
    deletes: resolveDeletes(written.deletes, incremental, under(complain, "deletes")),
    parent: values && { values: [...new Set(values.map(String))] },
    rules: resolveRules(written, under(complain, "response_rules")),
    maxResults: written.max_results,
    conditionalRequests: written.conditional_requests ?? true,
  };
  if (/\p{Cc}/u.test(stream.name)) complain(["name"], "holds a line break or another control character. Remove it.");
  addUrlSecrets(stream.url, secrets);
  addBodySecrets(body ?? "", secrets);
  checkLocation(stream.records, under(complain, "records"), true);
  for (const [index, part] of stream.primaryKey.entries())
    checkLocation(part, under(complain, "primary_key", index), true);
  checkRepeats(stream.primaryKey, under(complain, "primary_key"));
  checkRepeats(
    stream.fields.map(({ name }) => name),
    under(complain, "fields"),
  );
  checkCombination(stream, written, complain);
  checkTemplates(stream, written, complain);
  return stream;
}
