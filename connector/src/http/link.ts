// The Link header of RFC 8288. `http-link-header` drops the links after a parameter that has no value, which would
// end paging in silence.

const LINK = /<([^>]*)>((?:[^,"<]|"(?:[^"\\]|\\.)*")*)/g;
const PARAMETER = /;\s*([^\s;=]+)\s*(?:=\s*(?:"((?:[^"\\]|\\.)*)"|([^;]*)))?/g;

export function nextLink(header: string | undefined): string | undefined {
  for (const [, target = "", rest = ""] of header?.matchAll(LINK) ?? []) {
    const parameters = [...rest.matchAll(PARAMETER)];
    const valueOf = (wanted: string): string | undefined => {
      const found = parameters.find(([, name]) => name!.toLowerCase() === wanted);
      return found?.[2] ?? found?.[3];
    };
    // With an anchor, the link leads on from another resource.
    if (/(^|[\s'])next($|[\s'])/i.test(valueOf("rel") ?? "") && !valueOf("anchor")) return target.trim();
  }
  return undefined;
}
