// The operators, filters and methods that manifests use, applied to symbols. Any other is refused.
import { DAY_MS } from "../../config/duration.ts";
import { formatInstant, parseInstant } from "../../config/time.ts";
import { withoutLastSlashes } from "../../config/urls.ts";
import type { Settings } from "./settings.ts";
import { spanMs, timeFormat } from "./times.ts";
import { inexpressible, isScalar, joined, Junction, Lookup, Place, Position, printed } from "./values.ts";
import { Setting, Span, Test, Text, Time, type Truth, type Value } from "./values.ts";

export function constant(value: Value, settings: Settings): Value {
  return value instanceof Setting ? constant(settings.fix(value), settings) : value;
}

export function textual(value: Value, settings: Settings): string {
  const known = constant(value, settings);
  if (known instanceof Text) return known.parts.map((part) => textual(part, settings)).join("");
  if (!isScalar(known)) throw inexpressible();
  return printed(known);
}

export function truthOf(value: Value, settings: Settings): Truth {
  if (value instanceof Test || value instanceof Junction) return value;
  if (value instanceof Setting) return settings.isAlwaysSet(value) || truthOf(settings.fix(value), settings);
  if (value instanceof Place) return typeof value.root !== "string" || new Test(value, "truthy");
  if (value instanceof Position) throw inexpressible();
  if (value instanceof Map) return value.size > 0;
  return Array.isArray(value) ? value.length > 0 : Boolean(value);
}

export function not(truth: Truth): Truth {
  return typeof truth === "boolean" ? !truth : truth.negated;
}

export function junction(kind: Junction["kind"], truths: Truth[]): Truth {
  if (truths.includes(kind === "or")) return kind === "or";
  const terms = truths.flatMap((it) =>
    typeof it === "boolean" ? [] : it instanceof Junction && it.kind === kind ? it.terms : [it],
  );
  return terms.length > 1 ? new Junction(kind, terms) : (terms[0] ?? kind === "and");
}

export function member(owner: Value, key: Value, settings: Settings): Value {
  const name = constant(key, settings);
  if (typeof name !== "string" && typeof name !== "number") throw inexpressible();
  if (owner instanceof Setting && typeof name === "string") return settings.at([...owner.path, name]);
  if (owner instanceof Place) return new Place(owner.root, [...owner.path, name]);
  const known = constant(owner, settings);
  if (known instanceof Lookup || known instanceof Map) return known.get(String(name));
  if (typeof name === "number" && (Array.isArray(known) || typeof known === "string")) return known.at(name);
  if (isScalar(known)) return undefined;
  throw inexpressible();
}

/** `value or fallback`, and its other spellings. */
export function orElse(value: Value, fallback: () => Value, settings: Settings): Value {
  if (value instanceof Position) return new Position(Number(textual(fallback(), settings)), value.plus);
  if (value instanceof Setting && settings.typeOf(value) !== "boolean") {
    const other = settings.isAlwaysSet(value) ? undefined : fallback();
    const isWritable = isScalar(other) || Array.isArray(other) || other instanceof Map || other instanceof Time;
    if (isWritable) return new Setting(value.path, value.fallback ?? other, value.format, value.isJoined);
  }
  const truth = truthOf(value, settings);
  if (typeof truth === "boolean") return truth ? value : fallback();
  const other = truthOf(fallback(), settings);
  if (other === true) throw inexpressible();
  return other === false ? value : junction("or", [truth, other]);
}

function membership(item: Value, holder: Value, settings: Settings): Truth {
  if (holder instanceof Setting && typeof item === "string" && settings.typeOf(holder) !== "array") {
    if (settings.typeOf(holder) !== "string") return truthOf(member(holder, item, settings), settings);
  }
  if (holder instanceof Place && typeof item === "string") {
    // Python asks a mapping for a key, and a text for a part. Only the spelling tells which is meant.
    const isKey = holder.path.length === 0 || /^[\w@.-]+$/.test(item);
    return isKey
      ? new Test(new Place(holder.root, [...holder.path, item]), "present")
      : new Test(holder, "containing", item);
  }
  const known = constant(holder, settings);
  if (Array.isArray(known))
    return junction(
      "or",
      known.map((other) => comparison("==", item, other, settings)),
    );
  if (known instanceof Map) return known.has(textual(item, settings));
  return textual(known, settings).includes(textual(item, settings));
}

export function comparison(operator: string, first: Value, second: Value, settings: Settings): Truth {
  if (operator === "not in") return not(membership(first, second, settings));
  if (operator === "in") return membership(first, second, settings);
  const opposite = { "!=": "==", "<=": ">", ">=": "<" }[operator];
  if (opposite) return not(comparison(opposite, first, second, settings));
  const [left, right] = [constant(first, settings), constant(second, settings)];
  if (left instanceof Place) {
    if (operator !== "==") return new Test(left, operator === ">" ? "above" : "below", right);
    return right === null ? new Test(left, "present").negated : new Test(left, "equal", right);
  }
  // A list's length, which stands for whether it has any item.
  if (left instanceof Test && right === 0 && operator !== "<") return operator === "==" ? left.negated : left;
  if (!isScalar(left) || !isScalar(right)) throw inexpressible();
  return operator === "=="
    ? left === right
    : operator === "<"
      ? (left ?? NaN) < (right ?? NaN)
      : (left ?? NaN) > (right ?? NaN);
}

function formatted(time: Value, format: string, settings: Settings): Value {
  if (time instanceof Time) return new Time(time.base, time.offsetMs, format);
  if (time instanceof Setting) return new Setting(time.path, time.fallback, format);
  const ms = parseInstant(textual(time, settings), { zone: "UTC" });
  if (ms === undefined) throw inexpressible();
  return formatInstant(ms, { format: timeFormat(format), timezone: "UTC" });
}

export function arithmetic(operator: string, left: Value, right: Value, settings: Settings): Value {
  const sign = { "+": 1, "-": -1 }[operator];
  if (sign && left instanceof Time && right instanceof Span)
    return new Time(left.base, left.offsetMs + sign * right.ms);
  if (sign && left instanceof Position && typeof right === "number")
    return new Position(left.first, left.plus + sign * right);
  const isSeconds = (left instanceof Time || left instanceof Setting) && left.format === "%s";
  if (operator === "*" && isSeconds && right === 1000) return formatted(left, "%ms", settings);
  const isText = (it: Value): boolean =>
    typeof it === "string" || it instanceof Text || (it instanceof Setting && settings.typeOf(it) === "string");
  const isList = (it: Value): boolean =>
    Array.isArray(it) || (it instanceof Setting && settings.typeOf(it) === "array");
  const isJoin = operator === "~" || (operator === "+" && [left, right].some(isText));
  if (isJoin && ![left, right].some(isList)) return joined([left, right]);
  const [a, b] = [constant(left, settings), constant(right, settings)];
  if (typeof a === "number" && typeof b === "number" && (sign || operator === "*")) return sign ? a + sign * b : a * b;
  if (operator === "+" && Array.isArray(a) && Array.isArray(b)) return [...a, ...b];
  throw inexpressible();
}

function join(list: Value, separator: string, settings: Settings): Value {
  // A list's variable is written with commas already.
  if (list instanceof Setting && separator === ",") return new Setting(list.path, list.fallback, undefined, true);
  const items = constant(list, settings) ?? [];
  if (!Array.isArray(items)) throw inexpressible();
  return joined(items.flatMap((item, index) => (index > 0 ? [separator, item] : [item])));
}

/** Applies a function, a filter or a method. The subject of a filter or a method is its first argument. */
export function apply(name: string, args: Value[], settings: Settings): Value {
  const [subject, first, second] = args;
  const text = (value: Value): string => textual(value, settings);
  switch (name) {
    case "now_utc":
    case "today_utc":
      return new Time(name === "now_utc" ? "now" : "today");
    case "day_delta":
      return new Time("now", Number(text(subject)) * DAY_MS, text(first ?? "%Y-%m-%dT%H:%M:%S.%f%z"));
    case "duration":
      return new Span(spanMs(text(subject)));
    case "format_datetime":
    case "strftime":
      return formatted(subject, text(first), settings);
    case "isoformat":
      return formatted(subject, `%Y-%m-%dT%H:%M:%S${second === "seconds" ? "" : ".%f"}+00:00`, settings);
    case "timestamp":
      return formatted(subject, "%s", settings);
    case "get": {
      const value = member(subject, first, settings);
      // Unlike `or`, it keeps a flag that is false.
      if (value instanceof Setting && isScalar(second)) return new Setting(value.path, second);
      return value instanceof Setting || value instanceof Place
        ? orElse(value, () => second, settings)
        : (value ?? second ?? null);
    }
    case "default":
      return orElse(subject, () => first, settings);
    case "join":
      return typeof subject === "string" ? join(first, subject, settings) : join(subject, text(first ?? ""), settings);
    case "length": {
      const list = constant(subject, settings);
      return Array.isArray(list) ? list.length : list instanceof Place ? new Test(list, "truthy") : text(list).length;
    }
    case "min":
    case "max": {
      const known = args.map((it) => constant(it, settings));
      if (!known.every((it) => typeof it === "number")) throw inexpressible();
      return Math[name](...known);
    }
    case "regex_search": {
      // The pattern is only looked at, for the one use of cutting a parameter out of a link.
      const parameter = /^\\?(\$?\w+)=\([^()]*\)$/.exec(text(first))?.[1];
      if (!(subject instanceof Place) || parameter === undefined) throw inexpressible();
      return new Test(subject, "link", parameter);
    }
    case "selectattr":
      if (!(subject instanceof Place) || !["equalto", "eq", "=="].includes(text(second))) throw inexpressible();
      return new Place(subject.root, [...subject.path, `[${text(first)}=${text(args[3])}]`]);
    case "map":
      return member(subject, first, settings);
    case "first":
    case "list":
      // Picking from a list has given one item already.
      if (subject instanceof Place && subject.path.some((step) => String(step).startsWith("["))) return subject;
      return name === "first" ? member(subject, 0, settings) : constant(subject, settings);
    default:
      return convert(name, args, settings);
  }
}

/** Conversions that a symbol needs none of, since the config writes and escapes each value for its place. */
function convert(name: string, [subject, ...args]: Value[], settings: Settings): Value {
  const isFlag = subject instanceof Setting && settings.typeOf(subject) === "boolean";
  const isIdle =
    ["string", "int", "str_to_datetime", "urlencode", "sanitize_url", "trim"].includes(name) ||
    (name === "lower" && isFlag) ||
    (name === "rstrip" && args[0] === "/");
  if (isIdle && [Setting, Place, Time, Position, Text].some((kind) => subject instanceof kind)) return subject;
  const text = textual(subject instanceof Setting ? settings.fix(subject, true) : subject, settings);
  const [first, second] = args.map((arg) => textual(arg, settings));
  if (name === "string" || name === "str_to_datetime") return text;
  if (name === "int" || name === "float") return name === "int" ? Math.trunc(Number(text)) || 0 : Number(text) || 0;
  if (name === "lower" || name === "upper") return name === "lower" ? text.toLowerCase() : text.toUpperCase();
  if (name === "urlencode" || name === "sanitize_url") return encodeURIComponent(text);
  if ((name === "trim" || name === "strip") && first === undefined) return text.trim();
  if (name === "rstrip" && first === "/") return withoutLastSlashes(text);
  if (name === "split" && first) return text.split(first);
  if (name === "replace" && first)
    return joined(text.split(first).flatMap((part, index) => (index > 0 ? [second, part] : [part])));
  throw inexpressible();
}
