// What drawing needs of a canvas or of an SVG file. Lengths are CSS pixels.
import { obtain } from "#viewer/model/types.js";
/** @import { Mix } from "#viewer/draw/mix.js" */
/** @import { Look } from "#viewer/draw/theme.js" */

/** @typedef {{x: number, y: number, width: number, height: number}} Box */
/** @typedef {{fill?: string, stroke?: string, width?: number}} PathStyle */

/**
 * @typedef {object} Surface
 * @property {number} ratio Device pixels to one CSS pixel.
 * @property {(opacity: number) => void} setOpacity
 * @property {(x: number, y: number, width: number, height: number, fill: string,
 *   pattern?: Look["pattern"]) => void} rect
 * @property {(text: string, x: number, middle: number, fill: string, bold?: boolean) => void} text
 * @property {(data: string, style: PathStyle) => void} path
 * @property {(placed: {mix: Mix, box: Box}[]) => void} mixes
 * @property {(box: Box, draw: () => void) => void} clipped
 */

export const FONT_FAMILY = '-apple-system, "Segoe UI", Roboto, "Liberation Sans", sans-serif';
export const FONT_SIZE = 11;
export const PATTERN_SIZE = 6;

/** One cell of each pattern, as a path to fill. */
export const PATTERN_CELLS = {
  hatched: "M0 0h1.2L0 1.2zM0 6V4.8L4.8 0H6v1.2L1.2 6zM6 6H4.8L6 4.8z",
  dashed: "M0 0h3v6H0z",
};

const ruler = /** @type {OffscreenCanvasRenderingContext2D} */ (
  new OffscreenCanvas(1, 1).getContext("2d")
);
ruler.font = `${FONT_SIZE}px ${FONT_FAMILY}`;

/** @type {Map<string, number>} */
const letterWidths = new Map();

/** @param {string} letter */
const letterWidth = (letter) => obtain(letterWidths, letter, () => ruler.measureText(letter).width);

/** @param {string} text */
export function textWidth(text) {
  let width = 0;
  for (const letter of text) width += letterWidth(letter);
  return width;
}

/** As much of a text as fits; or nothing, if that would say too little. @param {string} text @param {number} room */
export function fitted(text, room) {
  const roomBeforeDots = room - letterWidth("…");
  let width = 0;
  let kept = 0;
  for (const letter of text) {
    width += letterWidth(letter);
    if (width > room) return kept < 3 ? "" : `${text.slice(0, kept)}…`;
    if (width <= roomBeforeDots) kept += letter.length;
  }
  return text;
}

/** @param {Surface} surface @param {Box} box @param {string} stroke */
export function outline(surface, { x, y, width, height }, stroke, thickness = 1.5) {
  surface.path(`M${x} ${y}h${width}v${height}h${-width}z`, { stroke, width: thickness });
}
