type Child = Node | string | false | undefined;
type Attributes = Record<string, string | number | boolean | undefined>;

/** Strings become text nodes, so nothing that an API sends is ever read as markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) node.setAttribute(name, String(value));
  }
  node.append(...children.filter((child) => child !== false && child !== undefined));
  return node;
}

export function button(label: string, onClick: () => void, attributes: Attributes = {}): HTMLButtonElement {
  const node = element("button", { type: "button", ...attributes }, label);
  node.addEventListener("click", onClick);
  return node;
}

export function empty(title: string, ...more: Child[]): HTMLElement {
  return element(
    "div",
    { class: "empty" },
    element("strong", {}, title),
    ...more.map((part) => element("p", {}, part)),
  );
}

interface TableColumn {
  title: string;
  class?: string;
}

export function table(label: string, columns: TableColumn[], rows: Child[][]): HTMLElement {
  const heads = columns.map((column) => element("th", { scope: "col", class: column.class }, column.title));
  const lines = rows.map((cells) =>
    element("tr", {}, ...cells.map((cell, at) => element("td", { class: columns[at]?.class }, cell))),
  );
  return element(
    "table",
    { "aria-label": label },
    element("thead", {}, element("tr", {}, ...heads)),
    element("tbody", {}, ...lines),
  );
}
