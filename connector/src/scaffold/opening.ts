// From a pasted request, which may point into the middle of a list, to the list's first page.
import { OptionError } from "../authoring/option-error.ts";
import { snakeCase } from "../authoring/words.ts";
import { boundsIn, EARLIEST_MS, raiseEnd, timeText, type Bound } from "./bounds.ts";
import { askAllPaging, isLong } from "./bulk.ts";
import { formatOfResponse } from "./decode.ts";
import { Endpoint, NONSENSE, type Address } from "./endpoint.ts";
import { unsteadyLocations } from "./flicker.ts";
import { pageableVersions, variablesOf } from "./graphql.ts";
import { camelCase, leafOf, OFFSET_PARAMS, PAGE_PARAMS, PAGING_PARAMS, SIZE_PARAMS } from "./names.ts";
import { readPage, type Page } from "./page.ts";
import type { Prober } from "./prober.ts";
import type { Query } from "./query.ts";
import { chooseRecords, ROOT } from "./records.ts";
import type { Finding } from "./result.ts";
import { mentionedNames } from "./search.ts";
import { linkedParams } from "./signs.ts";
import { UPDATE_WORD } from "./times.ts";

export interface Opening {
  endpoint: Endpoint;
  finding: Finding;
  /** The pasted parameters that were dropped or lowered, so that the list is read from its start. */
  rewound: string[];
}

interface FirstPage {
  first: Page;
  finding: Finding;
  records: string | undefined;
}

/** By name, the values to try for a parameter, lowest first. `undefined` drops it. */
type Rewinding = [name: string, values: (string | undefined)[]][];

const SINCE = /(^|_)(since|oldest|newer_than)(_|$)|^(after|start_time)$/;
/** A refusal may list every field as a parameter, and each name costs a request. */
const MOST_OFFERED = 10;
const CREATED = 201;
const COUNTERS = [...PAGE_PARAMS, ...OFFSET_PARAMS];

/** Nothing for a parameter that selects rows. The start of a range that has an end is one of those. */
function lowestValues(query: Query, name: string, value: string, bounds: Bound[]): Rewinding[0][1] | undefined {
  const isInteger = /^\d*$/.test(value);
  if (isInteger && value.length < 9 && COUNTERS.includes(name)) return [undefined, "0", "1"];
  if (isInteger && SIZE_PARAMS.includes(name)) return [undefined];
  const bound = bounds.find((it) => it.name === name && it.side !== "upper");
  const words = bound?.words ?? snakeCase(name);
  const isSince = SINCE.test(words) || (UPDATE_WORD.test(words) && (bound?.side ?? /_(after|min|gte?)$/.test(words)));
  if (!bound) {
    if (isSince && isInteger) return [undefined, "0", "1"];
    return PAGING_PARAMS.includes(name) && ![...COUNTERS, ...SIZE_PARAMS].includes(name) ? [undefined] : undefined;
  }
  if (!isSince || bounds.some(({ side }) => side === "upper")) return undefined;
  const lowered = bound.before + timeText(EARLIEST_MS, bound.format) + bound.after;
  const standsAlone = /^(gte?\.)?$/.test(bound.before + bound.after) && query.pathOf(name) === undefined;
  return standsAlone ? [undefined, lowered] : [lowered];
}

async function readFirst(prober: Prober, address: Address): Promise<FirstPage> {
  const { query } = address;
  const raw = await prober.insist(query);
  if (prober.format === "json") await prober.readAs(formatOfResponse(raw));
  const finding = chooseRecords(await prober.ask(query), address.records, prober.format);
  const records = finding.value === ROOT ? undefined : finding.value;
  // Only `records` tells a list of one element from a lone element.
  if (prober.format === "xml") await prober.readAs("xml", records);
  const first = readPage(await prober.ask(query), records);
  if (first.status === CREATED && !first.isList) {
    const problem =
      "The server answers 201 Created and no list, so the request has made something, and is not repeated.";
    throw new OptionError("--body", `${problem} Give the URL and --body of a search.`);
  }
  return { first, finding, records };
}

async function open(prober: Prober, address: Address): Promise<Omit<Opening, "rewound">> {
  const { first, finding, records } = await readFirst(prober, address);
  if (first.refused) {
    throw new OptionError("--records", `The response has no list or object at "${finding.value}". Correct --records.`);
  }
  return { endpoint: new Endpoint(prober, { ...address, records }, first), finding };
}

/** Gives each parameter in turn the lowest value that works. */
async function lowerEach(
  pasted: Query,
  rewinding: Rewinding,
  works: (query: Query) => Promise<boolean>,
): Promise<Query> {
  let query = pasted;
  for (const [name, values] of rewinding) {
    for (const attempt of values.map((value) => query.with({ [name]: value }))) {
      if (!(await works(attempt))) continue;
      query = attempt;
      break;
    }
  }
  return query;
}

async function rewind(prober: Prober, address: Address, rewinding: Rewinding): Promise<Query> {
  const { query: pasted } = address;
  async function listsRows(query: Query): Promise<boolean> {
    if (!(await prober.accepts(query))) return false;
    const { first } = await readFirst(prober, { ...address, query });
    return first.isList && first.rows.length > 0;
  }
  const lowest = pasted.with(Object.fromEntries(rewinding.map(([name, [value]]) => [name, value])));
  if (rewinding.length === 0 || (await listsRows(lowest))) return lowest;
  const isAccepted = await prober.accepts(lowest);
  if (!isAccepted) await prober.insist(pasted);
  // A server that needs a parameter may answer its absence with no rows rather than with an error.
  const lowered = await lowerEach(pasted, rewinding, listsRows);
  if (await listsRows(lowered)) return lowered;
  return isAccepted ? lowest : lowerEach(pasted, rewinding, (query) => prober.accepts(query));
}

/** A number under a name that we do not know is a position if the list starts at 0 or 1 and moves on from there. */
async function isPosition(endpoint: Endpoint, name: string, value: string): Promise<boolean> {
  const { first, address, prober } = endpoint;
  const isShared = (location: string): boolean => first.rows.every((row) => row.text(location) === value);
  if (/id$|\.\d+$/i.test(name) || !/^\d{1,6}$/.test(value) || first.locations.some(isShared)) return false;
  const plain = new Endpoint(
    prober,
    address,
    readPage(await prober.ask(address.query.with({ [name]: undefined })), address.records),
  );
  if (plain.first.rows.length === 0 || plain.positionOf(first) === 0) return false;
  return (
    plain.isUnchanged(await endpoint.get({ [name]: "1" })) || plain.isUnchanged(await endpoint.get({ [name]: "0" }))
  );
}

async function learnHowItTakesParams(endpoint: Endpoint, pasted: Query): Promise<void> {
  const { first, hints, address } = endpoint;
  if (address.pageParam) hints.add(address.pageParam);
  const numbers = pasted.entries
    .filter(([name, value]) => /^\d+$/.test(value) && !/id$/i.test(name))
    .map(([name]) => name);
  const answer = isLong(first) && !address.pageParam ? await askAllPaging(endpoint, numbers) : undefined;
  const control = answer?.rows.length ? answer : await endpoint.get({ [NONSENSE]: "1" });
  endpoint.isStrict = control.refused || (control.rows.length === 0 && first.rows.length > 0);
  endpoint.complaint = control.complaint;
  const again = endpoint.isStrict ? await endpoint.getAnew({}) : control;
  endpoint.overlook(unsteadyLocations(first, again));
  endpoint.isShuffled = endpoint.hasSameRows(again) && !endpoint.isUnchanged(again);
  endpoint.ignoresPaging = answer !== undefined && endpoint.isUnchanged(answer);
  const offered = /(allowed|supported|accepted|valid)\W+(.*)/is.exec(control.complaint)?.[2] ?? "";
  const named = mentionedNames(offered).filter((name) => name !== NONSENSE);
  endpoint.numbered.push(...named.slice(0, MOST_OFFERED), ...address.declared);
  const echoed = [...first.values.keys()].map(leafOf).flatMap((name) => [name, snakeCase(name), camelCase(name)]);
  for (const [name] of [...pasted.entries, ...linkedParams(first)]) hints.add(name);
  for (const name of [...echoed, ...address.declared, ...mentionedNames(control.complaint)]) hints.add(name);
}

async function pageableGraphQl(prober: Prober, address: Address): Promise<Query> {
  const { query } = address;
  const { first, address: found } = (await open(prober, address)).endpoint;
  for (const text of first.isList ? pageableVersions(query.get("query") ?? "", found.records ?? "") : []) {
    if (await prober.accepts(query.with({ query: text }))) return query.with({ query: text });
  }
  return query;
}

export async function openEndpoint(prober: Prober, given: Address): Promise<Opening> {
  const asked = given.query.isGraphQl ? await pageableGraphQl(prober, given) : given.query;
  const { query: pasted, end } = await raiseEnd(prober, asked);
  const declared = [...given.declared, ...(pasted.isGraphQl ? variablesOf(pasted.get("query") ?? "") : [])];
  const address = { ...given, query: pasted, end, declared, bounds: boundsIn(pasted) };
  const positions = pasted.entries.flatMap(([name, value]): Rewinding => {
    const values = lowestValues(pasted, name, value, address.bounds);
    return values ? [[name, values]] : [];
  });
  let opened = await open(prober, { ...address, query: await rewind(prober, address, positions) });
  const numbers = pasted.entries.filter(
    ([name, text]) =>
      /^\d+$/.test(text) && ![...positions.flat(), ...address.bounds.map((it) => it.name)].includes(name),
  );
  const counters: Rewinding = [];
  for (const [name, value] of numbers.slice(0, 3)) {
    if (await isPosition(opened.endpoint, name, value)) counters.push([name, [undefined]]);
  }
  // `size=10` is a filter where rows have a size.
  const isFilter = (name: string): boolean => opened.endpoint.hasField(name) && !UPDATE_WORD.test(snakeCase(name));
  const rewinding = [...positions.filter(([name]) => !isFilter(name)), ...counters];
  if (rewinding.join() !== positions.join())
    opened = await open(prober, { ...address, query: await rewind(prober, address, rewinding) });
  const { endpoint } = opened;
  if (endpoint.first.isList && endpoint.first.rows.length > 0) await learnHowItTakesParams(endpoint, pasted);
  endpoint.numbered.push(...[...counters, ...numbers].map(([name]) => name));
  const isRewound = (name: string): boolean => endpoint.address.query.get(name) !== pasted.get(name);
  return { ...opened, rewound: rewinding.map(([name]) => name).filter(isRewound) };
}
