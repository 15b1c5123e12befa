export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

export function quoteText(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

/** A list of files for one of DuckDB's readers, which would take `*`, `?` and `[` in a path for a pattern. */
export function fileList(paths: readonly string[]): string {
  return `[${paths.map((path) => quoteText(path.replaceAll(/[*?[]/g, "[$&]"))).join(", ")}]`;
}

/** Names that fold to the same text clash in SQL, and on some file systems. */
export function foldName(name: string): string {
  return name.normalize().toLowerCase();
}
