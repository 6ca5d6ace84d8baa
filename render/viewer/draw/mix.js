// Columns that each show a mix of kinds: a stack of bands, as thick as each kind's share.
import { KINDS, isBusy } from "#viewer/model/types.js";
/** @import { Look } from "#viewer/draw/theme.js" */

/**
 * @typedef {object} Mix
 * @property {ArrayLike<number>} shares For each column, one for each kind, out of 255.
 * @property {number} columns
 * @property {Look[]} looks For each kind.
 * @property {boolean} [grounded] The stack stands on the bottom edge, and is not centred.
 * @property {OffscreenCanvas} [image]
 */

/** From the top of a stack down. */
const ORDER = /** @type {const} */ ([
  "lost",
  "irq",
  "softirq",
  "fault",
  "syscall",
  "kernel",
  "user",
  "mark",
  "request",
  "runnable",
  "blocked",
  "idle",
  "unknown",
  "untraced",
]).map((kind) => KINDS.indexOf(kind));
const LOST = KINDS.indexOf("lost");
const ACTIVE = KINDS.map((kind) => isBusy(kind) || kind === "mark" || kind === "request");
/** However little ran in a column, or was lost, it shows: as these parts of the height. */
const LEAST_ACTIVE = 0.14;
const LEAST_LOST = 0.5;

/**
 * Gives the edges of a column's bands, from 0 at the top to 1.
 * @param {Mix} mix
 * @param {number} column
 * @param {(kind: number, top: number, bottom: number) => void} visit
 */
export function eachBand({ shares, looks, grounded }, column, visit) {
  const first = column * KINDS.length;
  let active = 0;
  let quiet = 0;
  for (let kind = 0; kind < KINDS.length; kind++) {
    const thickness = (shares[first + kind] / 255) * looks[kind].height;
    if (ACTIVE[kind]) active += thickness;
    else if (kind !== LOST) quiet += thickness;
  }
  const lost = shares[first + LOST] && Math.max(shares[first + LOST] / 255, LEAST_LOST);
  const boost = active && Math.max((grounded ? LEAST_ACTIVE / 4 : LEAST_ACTIVE) / active, 1);
  const total = active * boost + quiet + lost;
  const scale = Math.min(1 / total, 1);
  let top = (1 - total * scale) / (grounded ? 1 : 2);
  for (const kind of ORDER) {
    if (!shares[first + kind]) continue;
    const own = (shares[first + kind] / 255) * looks[kind].height * (ACTIVE[kind] ? boost : 1);
    const bottom = top + (kind === LOST ? lost : own) * scale;
    visit(kind, top, bottom);
    top = bottom;
  }
}

/**
 * A mix as pixels, one wide for each column. A band thinner than a pixel tints it.
 * @param {Mix} mix
 * @param {number} height
 */
export function mixImage(mix, height) {
  if (mix.image?.height === height) return mix.image;

  const { columns } = mix;
  const pixels = new ImageData(columns, height);
  const words = new Uint32Array(pixels.data.buffer);
  const colours = mix.looks.map((look) => parseInt(look.fill.slice(1), 16));
  let [column, row, red, green, blue, cover] = [0, 0, 0, 0, 0, 0];

  const flush = () => {
    if (cover > 0 && row < height)
      words[row * columns + column] =
        (red / cover) |
        ((green / cover) << 8) |
        ((blue / cover) << 16) |
        (Math.min(cover * 256, 255) << 24);
    red = green = blue = cover = 0;
  };
  /** @param {number} kind @param {number} top @param {number} bottom */
  const paint = (kind, top, bottom) => {
    const colour = colours[kind];
    for (let at = Math.max(top * height, 0), end = bottom * height; at < end;) {
      if (Math.floor(at) !== row) flush();
      row = Math.floor(at);
      const part = Math.min(end, row + 1) - at;
      red += part * (colour >> 16);
      green += part * ((colour >> 8) & 255);
      blue += part * (colour & 255);
      cover += part;
      at = row + 1;
    }
  };
  for (; column < columns; column++) {
    eachBand(mix, column, paint);
    flush();
  }
  mix.image = new OffscreenCanvas(columns, height);
  mix.image.getContext("2d")?.putImageData(pixels, 0, 0);
  return mix.image;
}
