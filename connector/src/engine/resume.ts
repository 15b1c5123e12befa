// What an interrupted read leaves for the next one: where to go on, and in steps of what size.
import type { Bookmark } from "../cover/coverage.ts";
import type { Source } from "../pages/source.ts";
import type { Cursor } from "../progress/cursor.ts";
import { packBookmark, unpackBookmark } from "./bookmark.ts";
import type { Track } from "./positions.ts";
import type { Resume } from "./state.ts";

/** A stretch may have to be read twice, and a run must first find its place, so it gets this share of a quota. */
const STRETCHES_A_QUOTA = 4;

function offsetOf(bookmark: Bookmark | undefined): number | undefined {
  return (bookmark?.reached ?? bookmark?.proven)?.place.offset;
}

function hasStalled(source: Source, { bookmark, resume }: Track): boolean {
  const earlier = resume?.bookmark === undefined ? undefined : unpackBookmark(source, resume.bookmark);
  return !bookmark || (offsetOf(bookmark) === offsetOf(earlier) && bookmark.range.from === earlier?.range.from);
}

/** For a read that a quota has cut off. If its stretches were too long to get it any further, they are halved. */
export function stretchPagesAfter(source: Source, track: Track | undefined): number {
  const earlier = track?.resume?.stretchPages;
  if (earlier !== undefined && hasStalled(source, track!)) return Math.ceil(earlier / 2);
  return Math.max(2, Math.floor(source.requests.all / STRETCHES_A_QUOTA));
}

export function placeIn(source: Source, track: Track, isCutByQuota: boolean): Partial<Resume> {
  const { scale, stream } = source;
  const { frontier, pendingToken, bookmark, resume, partition, forgottenThrough } = track;
  const textOf = (cursor: Cursor | undefined): string | undefined =>
    cursor === undefined ? undefined : scale?.toText(cursor);
  // Reading every page twice would use up the next quota, so a sample must do there, as it does in a long list.
  const reached = isCutByQuota || !bookmark?.reached?.isSampled ? bookmark?.reached : undefined;
  const seeksLateRows = source.order === "ascending" && source.canSeek && !stream.parent;
  const needsCeiling = scale !== undefined && !(seeksLateRows && scale.settings.type === "id");
  const knowsLatestRows = forgottenThrough === undefined || forgottenThrough < frontier!.finalFloor!;
  return {
    partition: partition.id,
    highest: textOf(frontier?.highest),
    bookmark: bookmark ? packBookmark(source, { ...bookmark, reached }) : resume?.bookmark,
    ceiling: resume?.ceiling ?? (needsCeiling ? (textOf(frontier?.ceiling) ?? "") : undefined),
    lateFrom: seeksLateRows && knowsLatestRows ? (textOf(frontier?.finalFloor) ?? resume?.lateFrom) : undefined,
    token: pendingToken,
  };
}
