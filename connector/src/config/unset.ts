import type { Node } from "jsonc-parser/lib/esm/main.js";
import type { Path } from "./problems.ts";
import { memberOf, membersOf, type Member } from "./tree.ts";

function isEmpty({ type, value, children }: Node): boolean {
  return type === "null" || children?.length === 0 || (type === "string" && String(value).trim() === "");
}

/** Empty, yet meant: dropping `equals` would turn its condition into the opposite, and an empty path is base_url. */
function isMeant({ step, value }: Member, parent: Node): boolean {
  const hasOther = (key: string): boolean => {
    const other = memberOf(parent, key);
    return other !== undefined && !isEmpty(other.value);
  };
  if (step === "path") return value.type === "string" && hasOther("name");
  return step === "equals" && hasOther("field") && !hasOther("exists") && !hasOther("contains");
}

/** Removes, in place, what Airbyte's form and platform add to a config without anyone having set it. */
export function dropUnset(node: Node, path: Path = []): void {
  if (!node.children) return;
  const kept = membersOf(node).filter((member) => {
    const { step, value } = member;
    if (String(step).startsWith("__injected")) return false;
    const isRule = path.at(-1) === "response_rules" && memberOf(value, "when") !== undefined;
    dropUnset(value, [...path, step]);
    if (isRule && membersOf(value).every((other) => other.step === "action")) return false;
    return !isEmpty(value) || isMeant(member, node);
  });
  node.children.length = 0;
  for (const { holder } of kept) node.children.push(holder);
}
