// Edits a URL's query without encoding it anew, since a link must be followed exactly as it was given.

/** A link says where to go on, so it must not get back where the request began. */
const POSITION = /^[$_]?(page\[)?(page|number|offset|skip|start|from)\]?=\d{1,7}$/i;

export interface Parameter {
  name: string;
  value: string;
  /** `name=value`, as written. */
  text: string;
}

export function parameterOf(text: string): Parameter {
  const [[name, value] = ["", ""]] = new URLSearchParams(text);
  return { name, value, text };
}

export function parametersOf(url: string): Parameter[] {
  const query = /\?([^#]*)/.exec(url)?.[1];
  return query ? query.split("&").map(parameterOf) : [];
}

export function withParameters(url: string, parameters: Parameter[]): string {
  const address = url.replace(/[?#].*/s, "");
  return parameters.length === 0 ? address : `${address}?${parameters.map(({ text }) => text).join("&")}`;
}

/** A link with those parameters of a request that it lacks, if both have the same address. */
export function withParametersOf(request: string, link: string): string {
  const own = parametersOf(link);
  const lacking = parametersOf(request).filter(
    ({ name, value }) => !POSITION.test(`${name}=${value}`) && !own.some((other) => other.name === name),
  );
  const isSameList = withParameters(request, []) === withParameters(link, []);
  return isSameList && lacking.length > 0 ? withParameters(link, [...lacking, ...own]) : link;
}
