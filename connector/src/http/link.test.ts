import { expect, test } from "vitest";
import { nextLink } from "./link.ts";

test.each([
  ['</r?p=1>; rel="prev", </r?p=2>; rel="next"', "/r?p=2"],
  ["</a>; rel=preload; nopush, </r?p=2>; rel=next", "/r?p=2"],
  ["</r?p=2>; crossorigin; REL = Next", "/r?p=2"],
  ["</r?p=2>; rel='next'", "/r?p=2"],
  ['</r?a=1,2;b>; title="a, <b>; rel=prev"; rel="last next"', "/r?a=1,2;b"],
  ['</other?p=2>; rel=next; anchor="/other"', undefined],
  ['</r>; title="rel=next"; rel=next-archive', undefined],
  ["garbage", undefined],
])("the next link in %s is %s", (header, link) => {
  expect(nextLink(header)).toBe(link);
});
