// The language of the search box.
import { FOREVER, KINDS, isWait } from "#viewer/model/types.js";
/** @import { Clock } from "#viewer/model/clock.js" */
/** @import { Kind, Search, Slice } from "#viewer/model/types.js" */

/** A wait bears the name of its operation, so it is found only when asked for. */
const USUAL_KINDS = KINDS.filter((kind) => !isWait(kind) && kind !== "idle" && kind !== "untraced");
const WORDS = /-?"(?:[^"\\]|\\.)*"|-?\/(?:[^/\\]|\\.)+\/|\S+/g;

/** @param {string} word @returns {(name: string) => boolean} */
function nameTest(word) {
  if (word.length > 1 && word.startsWith("-")) {
    const test = nameTest(word.slice(1));
    return (name) => !test(name);
  }
  if (/^".*"$/.test(word)) {
    const exact = word.slice(1, -1).replace(/\\(.)/g, "$1");
    return (name) => name === exact;
  }
  const literal = word.replace(/[\\^$.+?()[\]{}|]/g, "\\$&");
  const glob = word.includes("*") ? `^${literal.replace(/\*+/g, ".*")}$` : literal;
  const pattern = new RegExp(/^\/.+\/$/.test(word) ? word.slice(1, -1) : glob, "i");
  return (name) => pattern.test(name);
}

/** @param {Search} search @param {string} sign @param {string} text @param {Clock} clock */
function limitDuration(search, sign, text, clock) {
  const value = clock.parse(text);
  if (!(Math.abs(value) < FOREVER))
    throw new SyntaxError(`"${text}" is not a duration, such as ${clock.isTime ? "250us" : "250"}`);
  const strict = Number(!sign.endsWith("="));
  if (sign.startsWith(">")) search.shortest = value + strict;
  else search.longest = value - strict;
}

/** @param {string} text */
function kindNamed(text) {
  const kind = KINDS.find((each) => each === text.toLowerCase());
  if (!kind) throw new SyntaxError(`"${text}" is not a kind. There are ${KINDS.join(", ")}`);
  return kind;
}

/**
 * Throws a SyntaxError that says what is wrong.
 * @param {string} text
 * @param {Clock} clock
 * @returns {Search}
 */
export function parseQuery(text, clock) {
  /** @type {Search} */
  const search = { names: null, kinds: USUAL_KINDS, tid: null, shortest: 0, longest: FOREVER };
  /** @type {((name: string) => boolean)[]} */
  const tests = [];
  const words = (text.match(WORDS) ?? []).flatMap((word) =>
    /^-?["/]/.test(word) ? word : word.split(/(?=[<>]=?[\d.])/),
  );
  while (words.length) {
    const word = words.shift() ?? "";
    const [, sign, amount] = /^([<>]=?)([\d.].*)?$/.exec(word) ?? [];
    if (sign) {
      const number = amount ?? words.shift() ?? "";
      const unit = /^([nuµm]?s)$/.test(words[0]) ? words.shift() : "";
      limitDuration(search, sign, number + unit, clock);
    } else if (word.startsWith("kind:")) search.kinds = word.slice(5).split(",").map(kindNamed);
    else if (/^tid:-?\d{1,9}$/.test(word)) search.tid = Number(word.slice(4));
    else tests.push(nameTest(word));
  }
  if (tests.length) {
    /** @type {Map<string, boolean>} */
    const known = new Map();
    search.names = (name) => {
      if (!known.has(name))
        known.set(
          name,
          tests.every((test) => test(name)),
        );
      return known.get(name) === true;
    };
  }
  return search;
}

/** The query for exactly one kind and name. @param {{kind: Kind, name: string}} thing */
export const queryFor = ({ kind, name }) => `"${name.replace(/["\\]/g, "\\$&")}" kind:${kind}`;

/** Whether a slice may be, or be a piece of, a match. @param {Search} search @param {Slice} slice */
export const couldMatch = (search, slice) =>
  (search.kinds.includes(slice.kind) || (isWait(slice.kind) && slice.ref !== 0)) &&
  (search.names?.(slice.name) ?? true) &&
  (search.tid ?? slice.tid) === slice.tid;
