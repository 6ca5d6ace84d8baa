// A counter or a frequency, as steps. Zoomed out, a pixel shows its greatest value.
import { textWidth } from "#viewer/draw/surface.js";
import { lookOf } from "#viewer/draw/theme.js";
import { KINDS, TILE_BUCKETS } from "#viewer/model/types.js";
import { sliceText } from "#viewer/model/words.js";
/** @import { Band, Scene } from "#viewer/draw/scene.js" */
/** @import { Surface } from "#viewer/draw/surface.js" */
/** @import { PlacedTile } from "#viewer/model/tiles.js" */
/** @import { Lane, Slice } from "#viewer/model/types.js" */

/** @typedef {{ts: number, dur: number, value: number}} Step */

const MARK = KINDS.indexOf("mark");

/** @param {PlacedTile} placed */
function stepsOf({ tile: { buckets }, from, step }) {
  /** @type {Step[]} */
  const steps = [];
  for (let i = 0; buckets && i < TILE_BUCKETS; i++) {
    const [ts, value, last] = [from + i * step, buckets.peaks[i], steps.at(-1)];
    const goesOn = Number.isNaN(value)
      ? buckets.shares[i * KINDS.length + MARK]
      : value === last?.value;
    if (goesOn && last && last.ts + last.dur === ts) last.dur += step;
    else if (!Number.isNaN(value)) steps.push({ ts, dur: step, value });
  }
  return steps;
}

/** @param {Surface} surface @param {Scene} scene @param {Lane} lane @param {PlacedTile[]} tiles @param {Slice[]} slices @param {Band} band */
export function drawValues(surface, scene, lane, tiles, slices, band) {
  const { low = 0, high = 0 } = lane;
  const { fill } = lookOf(scene.theme, "mark", lane.type);
  const isCounter = lane.type === "counter";
  /** @param {number} value */
  const yOf = (value) => band.y + (band.height - 1) * (1 - (value - low) / (high - low || 1));
  const boxes = [...tiles.flatMap(stepsOf), ...slices].map(({ ts, dur, value }) => ({
    x: scene.x(ts),
    width: scene.x(ts + dur) - scene.x(ts),
    y: yOf(value),
  }));
  surface.setOpacity(isCounter ? 0.2 : 0.11);
  for (const { x, y, width } of boxes)
    surface.rect(x, Math.min(y, yOf(0)), width, Math.abs(yOf(0) - y) + 1, fill);
  surface.setOpacity(1);
  if (isCounter) for (const { x, y, width } of boxes) surface.rect(x, y, width, 1, fill);
  for (const slice of slices) {
    const x = Math.max(scene.x(slice.ts), scene.left);
    const room = scene.x(slice.ts + slice.dur) - x - 8;
    const text = room > 0 ? sliceText(slice, lane) : "";
    // The text keeps clear of the line.
    const middle = isCounter
      ? yOf(slice.value) + (yOf(slice.value) - band.y < band.height / 2 ? 7 : -7)
      : band.y + band.height / 2;
    if (text && textWidth(text) < room) surface.text(text, x + 4, middle, scene.theme.roles.muted);
  }
}
