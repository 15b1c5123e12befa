// A Parquet file is row groups and a footer that lists them, so groups can be copied between files unread.
import { deserializeTCompactProtocol } from "hyparquet/src/thrift.js";
import { ByteWriter } from "hyparquet-writer/src/bytewriter.js";
import { serializeTCompactProtocol } from "hyparquet-writer/src/thrift.js";
import { closeSync, fstatSync, openSync, readSync, writeFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";

const MAGIC = "PAR1";
const TRAILER_BYTES = 8;
const COPY_BYTES = 4 * 2 ** 20;

// The fields of parquet.thrift that matter here, under the names that hyparquet gives to their numbers.
const [SCHEMA, ROW_COUNT, ROW_GROUPS, KEY_VALUES, CREATED_BY] = [
  "field_2",
  "field_3",
  "field_4",
  "field_5",
  "field_6",
] as const;
const [KEY, VALUE, LOGICAL_TYPE, INTEGER_TYPE] = ["field_1", "field_2", "field_10", "field_10"] as const;
const [CHUNKS, GROUP_OFFSET, CHUNK_OFFSET, CHUNK_DETAILS] = ["field_1", "field_5", "field_2", "field_3"] as const;
const [CHUNK_BYTES, DATA_OFFSET, DICTIONARY_OFFSET] = ["field_7", "field_9", "field_11"] as const;

interface ChunkDetails {
  [CHUNK_BYTES]: bigint;
  [DATA_OFFSET]: bigint;
  [DICTIONARY_OFFSET]?: bigint;
}

interface RowGroup {
  [CHUNKS]: { [CHUNK_OFFSET]: bigint; [CHUNK_DETAILS]: ChunkDetails }[];
  [ROW_COUNT]: bigint;
  [GROUP_OFFSET]?: bigint;
}

interface Footer {
  [SCHEMA]: { [LOGICAL_TYPE]?: { [INTEGER_TYPE]?: unknown } }[];
  [ROW_COUNT]: bigint;
  [ROW_GROUPS]: RowGroup[];
  [KEY_VALUES]?: { [KEY]: Uint8Array; [VALUE]?: Uint8Array }[];
  [CREATED_BY]?: Uint8Array;
}

const decode = (bytes: Uint8Array | undefined): string | undefined => bytes && new TextDecoder().decode(bytes);

/** Holds the file open, so that it stays the same file when another takes its name. */
export class ParquetFile {
  private readonly footer: Footer;
  readonly descriptor: number;

  constructor(readonly path: string) {
    this.descriptor = openSync(path, "r");
    try {
      this.footer = this.readFooter();
    } catch (cause) {
      this.close();
      throw new Error(`${path} is not a whole Parquet file`, { cause });
    }
  }

  private read(position: number, into: Buffer): Buffer {
    if (position < 0 || readSync(this.descriptor, into, 0, into.length, position) < into.length) {
      throw new Error(`${this.path} is cut short`);
    }
    return into;
  }

  private readFooter(): Footer {
    const end = fstatSync(this.descriptor).size - TRAILER_BYTES;
    const trailer = this.read(end, Buffer.alloc(TRAILER_BYTES));
    const length = trailer.readUInt32LE();
    if (trailer.toString("latin1", 4) !== MAGIC || length > end) throw new Error("no footer");
    const view = new DataView(this.read(end - length, Buffer.alloc(length)).buffer);
    return deserializeTCompactProtocol({ view, offset: 0 }) as unknown as Footer;
  }

  get rowCount(): number {
    return Number(this.footer[ROW_COUNT]);
  }

  get groupRowCounts(): number[] {
    return this.footer[ROW_GROUPS].map((group) => Number(group[ROW_COUNT]));
  }

  get isFromDuckdb(): boolean {
    return decode(this.footer[CREATED_BY])?.startsWith("DuckDB") ?? false;
  }

  metadata(key: string): string | undefined {
    return decode(this.footer[KEY_VALUES]?.find((entry) => decode(entry[KEY]) === key)?.[VALUE]);
  }

  hasSchemaOf(other: ParquetFile): boolean {
    return isDeepStrictEqual(this.footer[SCHEMA], other.footer[SCHEMA]);
  }

  /** Writes a file with the chosen groups of `earlier`, then this file's groups and its metadata. */
  writeAfter(earlier: ParquetFile, chosen: (index: number) => boolean, path: string): void {
    const output = openSync(path, "w");
    try {
      writeFileSync(output, MAGIC);
      const buffer = Buffer.allocUnsafe(COPY_BYTES);
      let position = BigInt(MAGIC.length);
      const copy = (file: ParquetFile, group: RowGroup): RowGroup => {
        const chunks = group[CHUNKS].map((chunk) => chunk[CHUNK_DETAILS]);
        const start = chunkStart(chunks[0]!);
        const end = chunkStart(chunks.at(-1)!) + chunks.at(-1)![CHUNK_BYTES];
        for (let at = Number(start); at < end; at += COPY_BYTES) {
          writeFileSync(output, file.read(at, buffer.subarray(0, Math.min(COPY_BYTES, Number(end) - at))));
        }
        const moved = shifted(group, position - start);
        position += end - start;
        return moved;
      };
      const groups = [
        ...earlier.footer[ROW_GROUPS].filter((_, index) => chosen(index)).map((group) => copy(earlier, group)),
        ...this.footer[ROW_GROUPS].map((group) => copy(this, group)),
      ];
      writeFileSync(output, this.footerWith(groups));
    } finally {
      closeSync(output);
    }
  }

  private footerWith(groups: RowGroup[]): Uint8Array {
    const footer: Footer = {
      ...this.footer,
      // An integer's logical type holds a byte, which would be written back wider. Its converted type says the same.
      [SCHEMA]: this.footer[SCHEMA].map((element) =>
        element[LOGICAL_TYPE]?.[INTEGER_TYPE] ? { ...element, [LOGICAL_TYPE]: undefined } : element,
      ),
      [ROW_COUNT]: groups.reduce((total, group) => total + group[ROW_COUNT], 0n),
      [ROW_GROUPS]: groups,
    };
    const writer = new ByteWriter();
    serializeTCompactProtocol(writer, { ...footer });
    writer.appendUint32(writer.offset);
    writer.appendBytes(Buffer.from(MAGIC));
    return new Uint8Array(writer.getBuffer());
  }

  close(): void {
    closeSync(this.descriptor);
  }
}

function chunkStart(chunk: ChunkDetails): bigint {
  return chunk[DICTIONARY_OFFSET] || chunk[DATA_OFFSET];
}

/** Page indexes and bloom filters lie outside a group, and are left behind with the fields that point at them. */
function shifted(group: RowGroup, by: bigint): RowGroup {
  const shift = (offset: bigint | undefined): bigint | undefined => offset && offset + by;
  const chunks = group[CHUNKS].map(({ [CHUNK_DETAILS]: details }) => ({
    [CHUNK_OFFSET]: 0n,
    [CHUNK_DETAILS]: {
      ...fieldsUpTo(details, 13),
      [DATA_OFFSET]: details[DATA_OFFSET] + by,
      ...(details[DICTIONARY_OFFSET] && { [DICTIONARY_OFFSET]: shift(details[DICTIONARY_OFFSET]) }),
    },
  }));
  const offset = group[GROUP_OFFSET] && { [GROUP_OFFSET]: shift(group[GROUP_OFFSET]) };
  return { ...fieldsUpTo(group, 6), [CHUNKS]: chunks, ...offset };
}

function fieldsUpTo<Struct extends object>(struct: Struct, last: number): Struct {
  return Object.fromEntries(
    Object.entries(struct).filter(([name]) => Number(name.slice("field_".length)) <= last),
  ) as Struct;
}
