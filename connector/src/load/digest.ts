// Tells whether a stream that is replaced whole has the rows that it had last time.
import { createHash, type Hash } from "node:crypto";
import type { Stream } from "../config/settings.ts";

export class RowDigest {
  private readonly hash: Hash;
  /** Parents are read side by side, so their pages come in any order. A sum does not depend on it. */
  private sumOfPages: bigint | undefined;

  constructor({ fields, parent }: Stream) {
    this.hash = createHash("sha1").update(JSON.stringify(fields));
    if (parent) this.sumOfPages = 0n;
  }

  add(page: Buffer): void {
    if (this.sumOfPages === undefined) this.hash.update(page);
    else this.sumOfPages += BigInt(`0x${createHash("sha1").update(page).digest("hex")}`);
  }

  finish(): string {
    return this.hash.update(String(this.sumOfPages ?? "")).digest("hex");
  }
}
