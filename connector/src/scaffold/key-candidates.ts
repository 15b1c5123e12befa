// Ranks the fields that may identify a row by their names, which takes no more than the first page.
import { snakeCase } from "../authoring/words.ts";
import { depthOf, leafOf, ranked } from "./names.ts";
import { locationsOf, type SampleRow } from "./page.ts";

const OWN_KEY = /^(id|uuid|guid|uid|pk|oid|gid|sid|ulid|rowid|objectid|object_id|sys_id|identifier)$/;
const KEY_WORD =
  /(^|_)(key|sku|sha|slug|code|number|num|no|nr|ref|reference|isbn|handle|ts|hash|serial|seq|urn|arn|symbol|username|login)$/;
const ID_WORD = /(id|uuid|guid)$/;
const NOT_AN_ID = /(paid|valid|void|grid|hybrid|liquid|bid)$/;
/** What wraps a row's own fields, as opposed to naming something that the row refers to. */
const WRAPPER =
  /^(_?id|sys|meta|metadata|node|data|attributes|properties|fields|source|record|resource|item|doc|value|key|keys|info|identity|ids|header)$/;
/** A row's own address, as HAL, JSON-LD, OData, SCIM and Django's hyperlinks give it. */
const SELF_LINK =
  /^(_?links?(\.self|\[rel=self\])(\.href)?|_?self|self_?(link|url)|@id|@odata\.id|resource_uri|meta\.location|__metadata\.uri)$/i;
const ADDRESS = /^(url|uri|href|link|permalink|location|(full|api|html|web)_?url)$/i;

export interface Candidate {
  location: string;
  score: number;
}

export function isNamedAsId(location: string): boolean {
  const words = snakeCase(leafOf(location));
  return ID_WORD.test(words) && !NOT_AN_ID.test(words);
}

export function allMatch(rows: readonly SampleRow[], location: string, pattern: RegExp): boolean {
  return rows.every((row) => pattern.test(row.json(location) ?? ""));
}

export function isUnique(rows: readonly SampleRow[], key: string[]): boolean {
  const seen = new Set<string>();
  return rows.every((row, index) => {
    const parts = key.map((location) => row.text(location));
    return parts.every(Boolean) && seen.add(parts.length === 1 ? parts[0]! : JSON.stringify(parts)).size > index;
  });
}

function namesResource(words: string, resource: string): boolean {
  const stem = words.replace(/_?(id|uuid|guid|key|number|no|code|ref)$/, "").replace(/y$/, "");
  return stem.length > 1 && (resource.startsWith(stem) || resource.includes(`_${stem}`));
}

/** Whether the values are one address but for an id at its end, as `/posts/7` and `/posts/8` are. */
function holdsAddresses(rows: readonly SampleRow[], location: string): boolean {
  const stemOf = (row: SampleRow): string | undefined =>
    /^(.*[/=])(\d+|[\da-f-]{16,})\/?$/i.exec(row.text(location) ?? "")?.[1];
  return rows.every((row) => stemOf(row) !== undefined && stemOf(row) === stemOf(rows[0]!));
}

/** 6 and up: the row's own id. 3 to 5: likely its key. 1 or 2: an id that may be of something else. */
function scoreOf(rows: readonly SampleRow[], location: string, resource: string, isOnlyBranch: boolean): number {
  // The name of an entry in a map cannot repeat.
  if (location === "_key") return 7.5;
  if (SELF_LINK.test(location)) return 6;
  // An address that ends in an id outlasts a slug or a login. Any other may be one that the row only mentions.
  if (ADDRESS.test(location)) return holdsAddresses(rows, location) ? 4.5 : /^(url|uri|href)$/.test(location) ? 2.5 : 0;
  const words = snakeCase(leafOf(location));
  const parents = location.split(".").slice(0, -1).map(snakeCase);
  const isOwn = parents.every(
    (name, depth) => WRAPPER.test(name) || namesResource(name, resource) || (depth === 0 && isOnlyBranch),
  );
  const isId = isNamedAsId(location);
  if (!isId && !KEY_WORD.test(words) && !OWN_KEY.test(words)) return 0;
  if (!isOwn) return 1;
  const guessed = isId ? (/uuid|guid/.test(words) ? 5 : 2) : words.includes("_") ? 3 : 4;
  const named = words === "id" ? 9 : OWN_KEY.test(words) ? 8 : namesResource(words, resource) ? 7 : undefined;
  return (named ?? guessed) - depthOf(location) / 10;
}

export function rankedKeys(rows: readonly SampleRow[], resource: string, unsteady: string[]): Candidate[] {
  const locations = locationsOf(rows).filter((location) => !unsteady.includes(location));
  const isOnlyBranch = new Set(locations.map((location) => location.split(".")[0])).size === 1;
  const scored = locations.map((location) => ({
    location,
    score: scoreOf(rows, location, snakeCase(resource), isOnlyBranch),
  }));
  return ranked(
    scored.filter(({ score }) => score > 0),
    ({ score }) => score,
  );
}

export function likelyKey(rows: readonly SampleRow[], resource: string, unsteady: string[]): string | undefined {
  return rankedKeys(rows, resource, unsteady).find(({ location, score }) => score > 2 && isUnique(rows, [location]))
    ?.location;
}
