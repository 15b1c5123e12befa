import xxhash from "xxhash-wasm";
import type { Row } from "./types.ts";

// Hashes are stored in state, so the function (XXH64, its top 53 bits) is part of the state format.
const hasher = await xxhash();

export function hashText(text: string): number {
  return Number(hasher.h64(text) >> 11n);
}

export function hashRow({ body, start, end }: Row): number {
  return Number(hasher.h64Raw(new Uint8Array(body.buffer, body.byteOffset + start, end - start)) >> 11n);
}

/** Makes a hash particular to a second one, such as a parent's. A `salt` of 0 leaves it as it is. */
export function salted(hash: number, salt: number): number {
  return hash >= salt ? hash - salt : hash - salt + 2 ** 53;
}

export function packHashes(hashes: readonly number[]): string {
  const bytes = Buffer.allocUnsafe(hashes.length * 8);
  hashes.forEach((hash, index) => bytes.writeDoubleLE(hash, index * 8));
  return bytes.toString("base64");
}

export function unpackHashes(packed: string): number[] {
  const bytes = Buffer.from(packed, "base64");
  return Array.from({ length: bytes.length >> 3 }, (_, index) => bytes.readDoubleLE(index * 8));
}
