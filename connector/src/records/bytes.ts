// The bundler writes these into the hot loops as literals, but only while this file holds nothing but literals.
export const QUOTE = 0x22;
export const COMMA = 0x2c;
export const OPEN_ARRAY = 0x5b;
export const CLOSE_ARRAY = 0x5d;
export const OPEN_OBJECT = 0x7b;
export const CLOSE_OBJECT = 0x7d;
export const SPACE = 0x20;
export const LINE_FEED = 0x0a;
export const CARRIAGE_RETURN = 0x0d;
export const TAB = 0x09;
export const COLON = 0x3a;
export const BACKSLASH = 0x5c;
export const MINUS = 0x2d;
export const PLUS = 0x2b;
export const POINT = 0x2e;
export const ZERO = 0x30;
export const NINE = 0x39;
export const LOWER_CASE = 0x20;
export const LETTER_A = 0x61;
export const LETTER_E = 0x65;
export const LETTER_F = 0x66;
export const LETTER_N = 0x6e;
export const LETTER_U = 0x75;

// "true", "null" and "fals" as little-endian words.
export const TRUE = 0x65757274;
export const NULL = 0x6c6c756e;
export const FALS = 0x736c6166;
