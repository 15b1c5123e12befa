import { parameterOf, parametersOf, withParameters, type Parameter } from "../config/query.ts";

export type Params = Record<string, string>;

/** Leaves readable what servers accept unescaped, and placeholders intact. */
function escaped(text: string): string {
  return encodeURIComponent(text)
    .replace(/%7B%7Bcursor%7D%7D|%24%7BHIGHWATER_\w+%7D/g, decodeURIComponent)
    .replace(/%(5B|5D|24|3A|2C)/g, decodeURIComponent);
}

/** A query string that keeps the order, repeats and spelling of the parameters that it does not touch. */
export class Query {
  private constructor(readonly parameters: readonly Parameter[]) {}

  static of(url: string): Query {
    return new Query(parametersOf(url).filter(({ text }) => text !== ""));
  }

  get entries(): [name: string, value: string][] {
    return this.parameters.map(({ name, value }) => [name, value]);
  }

  get(name: string): string | undefined {
    return this.parameters.find((parameter) => parameter.name === name)?.value;
  }

  without(names: readonly (string | undefined)[]): Query {
    return new Query(this.parameters.filter(({ name }) => !names.includes(name)));
  }

  with(params: Params): Query {
    const added = Object.entries(params).map(([name, value]) => parameterOf(`${escaped(name)}=${escaped(value)}`));
    return new Query([...this.without(Object.keys(params)).parameters, ...added]);
  }

  toString(): string {
    return withParameters("", [...this.parameters]);
  }
}
