import { DAY_MS } from "../../config/duration.ts";
import type { StreamConfig } from "../../config/settings.ts";
import { formatInstant, parseInstant } from "../../config/time.ts";
import { isMapping } from "../document.ts";
import { Unsupported } from "../draft.ts";
import type { Component } from "./component.ts";
import type { Scope } from "./expression.ts";
import { textual } from "./operators.ts";
import { put, slotOf, symbolsOf, type Request } from "./request.ts";
import { offsetText, spanMs, spanText, timeFormat } from "./times.ts";
import { explained, inexpressible, isScalar, Setting, Time, type Value } from "./values.ts";
import { Writer } from "./writer.ts";

type Incremental = NonNullable<StreamConfig["incremental"]>;

/** Patterns that Highwater reads in rows without being told. */
const RECOGNISED = /^(%Y-%m-%d|%Y\/%m\/%d|%s|%ms|%epoch|%a, %d %b %Y)/;

/** A stream's `incremental_sync`. */
export class Cursor {
  readonly field: string | undefined;
  /** The formats in which the request holds the cursor. */
  private readonly formats = new Set<string>();
  private readonly format: string;

  constructor(
    private readonly component: Component,
    private readonly scope: Scope,
  ) {
    if (![undefined, "DatetimeBasedCursor", "IncrementingCountCursor"].includes(component.type))
      throw component.unknown();
    component.refuse("clamping");
    this.field = scope.text(component, "cursor_field");
    this.format = scope.text(component, "datetime_format") ?? "%Y-%m-%dT%H:%M:%SZ";
  }

  /** What `stream_slice` holds of the span that is asked for. */
  get slice(): [string, Value][] {
    const name = (key: string, usual: string): string => this.scope.text(this.component, key) ?? usual;
    return [
      [name("partition_field_start", name("stream_state_field_start", "start_time")), new Time("cursor")],
      [name("partition_field_end", name("stream_state_field_end", "end_time")), new Time("cursor_end")],
    ];
  }

  addTo(request: Request): void {
    const options = {
      start_time_option: "cursor",
      start_value_option: "cursor",
      end_time_option: "cursor_end",
    } as const;
    for (const [key, base] of Object.entries(options)) {
      const option = this.component.child(key);
      if (option) put(request, slotOf(option, this.scope), new Time(base));
    }
  }

  /** Whether the client leaves out older rows. Many cursors are only declared, and neither sent nor applied. */
  get isApplied(): boolean {
    return ["is_client_side_incremental", "is_data_feed"].some((key) => this.component.get(key) === true);
  }

  template({ base, offsetMs, format }: Time): string {
    this.formats.add(timeFormat(format ?? this.format));
    if (offsetMs !== 0 || this.formats.size > 1) throw inexpressible();
    return `{{${base}}}`;
  }

  /** What stands for a bound in a stream whose cursor does not work. */
  fixedBound({ base, format }: Time): Value {
    const bound = this.bound(base === "cursor" ? "start_datetime" : "end_datetime") ?? new Time("now");
    if (bound instanceof Time) return new Time(bound.base, bound.offsetMs, format ?? this.format);
    if (bound instanceof Setting) return new Setting(bound.path, bound.fallback, format ?? this.format);
    return formatInstant(this.instant(bound), { format: timeFormat(format ?? this.format), timezone: "UTC" });
  }

  private bound(key: string): Value {
    const { component, scope } = this;
    if (!isMapping(component.get(key))) return scope.value(component, key) || undefined;
    const limited = component.need(key);
    limited.refuse("min_datetime", "max_datetime");
    const bound = scope.value(limited, "datetime") || undefined;
    // A bound may be written in another format than the cursor.
    const own = typeof bound === "string" && scope.text(limited, "datetime_format");
    const ms = own ? parseInstant(bound, { zone: "UTC", format: timeFormat(own) }) : undefined;
    return ms === undefined ? bound : new Date(ms).toISOString();
  }

  private instant(bound: Value): number {
    const text = textual(bound, this.scope.settings);
    const ms =
      parseInstant(text, { zone: "UTC", format: timeFormat(this.format) }) ?? parseInstant(text, { zone: "UTC" });
    if (ms === undefined) throw new Unsupported(`"${text}" is not a time that can be read. Write it as 2026-01-31.`);
    return ms;
  }

  private boundText(key: string): string | undefined {
    const bound = this.bound(key);
    const isStart = key === "start_datetime";
    if (bound instanceof Time) return bound.offsetMs < 0 ? offsetText(bound) : isStart ? "-1d" : undefined;
    if (bound instanceof Setting)
      return this.scope.settings.reference(new Setting(bound.path, bound.fallback), isStart);
    if (bound === undefined) return undefined;
    // A day is often a variable, with its midnight written out behind it.
    if (!isScalar(bound)) return new Writer(this.scope.settings).needed(bound);
    return new Date(this.instant(bound)).toISOString().replace(".000", "");
  }

  private span(key: string): string | undefined {
    const value = this.scope.value(this.component, key);
    if (!value) return undefined;
    // A window must not be longer than the shortest month.
    const text = textual(value, this.scope.settings).replace(/^(P1M|1m)$/, key === "step" ? "P28D" : "P31D");
    const ms = /\d/.test(text) ? spanMs(text) : 0;
    return ms > 0 ? spanText(ms) : undefined;
  }

  /** To be called once the request is written. `field` is where rows hold the cursor, if they do. */
  incremental(request: Request, field: string | undefined): Incremental {
    const { component, scope } = this;
    if (component.type === "IncrementingCountCursor") {
      if (field === undefined) throw new Unsupported("Its cursor is a column that cannot be carried over.");
      const start = new Writer(scope.settings).text(scope.value(component, "start_value"));
      return { type: "id", field, start: start || undefined };
    }
    const rowFormats = scope.texts(
      component,
      component.has("cursor_datetime_formats") ? "cursor_datetime_formats" : "datetime_format",
    );
    const [format = "iso"] = this.formats;
    const step = explained("Its step", () => this.span("step"));
    const isStepped = sends(request, "cursor") && (sends(request, "cursor_end") || step === spanText(DAY_MS));
    return {
      type: "timestamp",
      field,
      start: explained("Its start", () => this.boundText("start_datetime")),
      end: explained("Its end", () => this.boundText("end_datetime")),
      window: isStepped ? step : undefined,
      lookback: explained("Its lookback", () => this.span("lookback_window")),
      format: format === "iso" ? undefined : format,
      field_format:
        field === undefined || rowFormats.length === 0 || rowFormats.some((it) => RECOGNISED.test(it))
          ? undefined
          : timeFormat(rowFormats[0]!),
      order: component.get("is_data_feed") === true ? "descending" : undefined,
    };
  }
}

export function sends(request: Request, base: Time["base"]): boolean {
  return symbolsOf(request).some((symbol) => symbol instanceof Time && symbol.base === base);
}
