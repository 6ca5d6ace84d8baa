// One lane in its row: the mix where slices are narrow, and named bars where they are wide.
import { fitted, outline, textWidth } from "#viewer/draw/surface.js";
import { lookOf } from "#viewer/draw/theme.js";
import { couldMatch } from "#viewer/model/query.js";
import { KINDS, TILE_BUCKETS, holdsSpans, holdsValues } from "#viewer/model/types.js";
import { sliceText } from "#viewer/model/words.js";
/** @import { Mix } from "#viewer/draw/mix.js" */
/** @import { Scene } from "#viewer/draw/scene.js" */
/** @import { Surface } from "#viewer/draw/surface.js" */
/** @import { Look, Theme } from "#viewer/draw/theme.js" */
/** @import { PlacedTile } from "#viewer/model/tiles.js" */
/** @import { Buckets, Lane, Slice } from "#viewer/model/types.js" */

/** @typedef {{y: number, height: number}} Band The part of a row that bars may fill. */

export const DIMMED = 0.25;
const LEAST_LABELLED = 22;
const TEXT_HEIGHT = 11;
/** A peak stands out if it is this many times the median of its tile's peaks. */
const STANDS_OUT = 6;
const MOST_STANDOUTS = 4;

/** @type {WeakMap<Buckets, {theme: Theme, mix: Mix, standouts: number[]}>} */
const prepared = new WeakMap();

/** The buckets in which a rare long slice begins. @param {Buckets} buckets */
function standoutsOf({ peaks }) {
  const sorted = peaks.filter((peak) => peak >= 0).sort();
  const usual = Math.max(sorted[(sorted.length - 1) >> 1], 1);
  const least = Math.max(usual * STANDS_OUT, (sorted.at(-1 - MOST_STANDOUTS) ?? 0) * 1.5);
  const found = [];
  for (let i = 0; i < peaks.length; i++) if (peaks[i] >= least) found.push(i);
  return found;
}

/** Slices that last no time have no share, and yet must show. @param {Buckets} buckets */
function withInstants({ shares, peaks, peakKinds }) {
  for (let i = 0; i < TILE_BUCKETS; i++)
    if (peaks[i] === 0) shares[i * KINDS.length + peakKinds[i]] ||= 1;
  return shares;
}

/** @param {Buckets} buckets @param {Lane} lane @param {Theme} theme */
function prepare(buckets, lane, theme) {
  let known = prepared.get(buckets);
  if (known?.theme !== theme) {
    const looks = KINDS.map((kind) => lookOf(theme, kind, lane.type));
    const mix = { shares: withInstants(buckets), columns: TILE_BUCKETS, looks };
    known = { theme, mix, standouts: lane.type === "samples" ? [] : standoutsOf(buckets) };
    prepared.set(buckets, known);
  }
  return known;
}

/** @param {Surface} surface @param {Scene} scene @param {Lane} lane @param {PlacedTile} placed @param {Band} band */
function drawBuckets(surface, scene, lane, { tile: { buckets }, from, step }, { y, height }) {
  if (!buckets) return;
  const { mix, standouts } = prepare(buckets, lane, scene.theme);
  const [x, bucketWidth] = [scene.farX(from), step / scene.timePerPixel];
  surface.setOpacity(scene.state.results ? 2 * DIMMED : 1);
  if (step > 1) surface.mix(mix, { x, y, width: bucketWidth * TILE_BUCKETS, height });
  else
    buckets.peaks.forEach((peak, i) => {
      if (peak === 0)
        surface.rect(x + i * bucketWidth, y, 1, height, mix.looks[buckets.peakKinds[i]].fill);
    });
  surface.setOpacity(1);
  for (const i of standouts) {
    const left = x + i * bucketWidth;
    const { fill } = mix.looks[buckets.peakKinds[i]];
    surface.rect(left, y, 2, height, fill);
    surface.path(`M${left - 3} ${y - 1.5}h8l-4 5z`, { fill: scene.theme.roles.text });
  }
}

/** @param {Scene} scene @param {{ts: number, dur: number}} slice @param {Look} look @param {Band} band */
export function boxOf(scene, { ts, dur }, look, band) {
  const x = scene.x(ts);
  const height = Math.max(Math.round((band.height * look.height) / 2) * 2, 2);
  return { x, y: band.y + (band.height - height) / 2, width: scene.x(ts + dur) - x, height };
}

/** @param {Surface} surface @param {Scene} scene @param {Lane} lane @param {Slice} slice @param {Band} band @param {Slice} [next] */
function drawBar(surface, scene, lane, slice, band, next) {
  const look = lookOf(scene.theme, slice.kind, lane.type);
  const { x, y, width, height } = boxOf(scene, slice, look, band);
  if (lane.type === "instants") {
    surface.path(`M${x} ${y + height / 2 - 5}l5 5l-5 5l-5 -5z`, { fill: look.fill });
    return;
  }
  // Neighbours of one colour need a seam to be told apart.
  const seam = next?.kind === slice.kind && next.ts === slice.ts + slice.dur;
  const gap = seam && width > 3 && height > 4 ? 1 / surface.ratio : 0;
  surface.rect(x, y, width - gap, height, look.fill, width < 4 ? "solid" : look.pattern);
  if (slice.cut && width > 12)
    surface.rect(x + width - 6, y, 6, height, scene.theme.roles.background, "hatched");
}

/**
 * @param {Surface} surface
 * @param {Scene} scene
 * @param {Lane} lane
 * @param {Slice} slice
 * @param {number} end Where the room for the label ends.
 * @param {Band} band
 */
function drawLabel(surface, scene, lane, slice, end, band) {
  const x = Math.max(scene.x(slice.ts), scene.left) + (lane.type === "instants" ? 8 : 4);
  const room = Math.min(end, scene.width) - x - 3;
  if (room < LEAST_LABELLED - 7 || slice.kind === "idle" || slice.kind === "unknown") return;

  const { roles } = scene.theme;
  const look = lookOf(scene.theme, slice.kind, lane.type);
  const middle = band.y + band.height / 2;
  const name = sliceText(slice, lane);
  if (look.pattern === "solid" && band.height * look.height >= TEXT_HEIGHT - 1 && slice.dur) {
    const timed =
      room > 90 &&
      lane.type !== "samples" &&
      `${name}  ${scene.recording.clock.duration(slice.dur)}`;
    surface.text(
      timed && textWidth(timed) < room ? timed : fitted(name, room),
      x,
      middle,
      look.ink,
    );
  } else if (lane.type === "instants") {
    surface.text(fitted(name, room - 5), x, middle, roles.text);
  } else if (textWidth(name) + 24 < room) {
    // A thin or patterned bar is interrupted for its label.
    const left = x + (room - textWidth(name)) / 2;
    surface.rect(left - 4, middle - 6, textWidth(name) + 8, 12, roles.background);
    surface.text(name, left, middle, slice.kind === "lost" ? look.fill : roles.muted);
  }
}

/** @param {Surface} surface @param {Scene} scene @param {Lane} lane @param {Slice[]} slices @param {Band} band */
function drawSlices(surface, scene, lane, slices, band) {
  const { results, subject } = scene.state;
  const labelled = LEAST_LABELLED * scene.timePerPixel;
  slices.forEach((slice, i) => {
    if (results) surface.setOpacity(couldMatch(results.search, slice) ? 1 : DIMMED);
    drawBar(surface, scene, lane, slice, band, slices[i + 1]);
    const end = lane.type === "instants" ? (slices[i + 1]?.ts ?? Infinity) : slice.ts + slice.dur;
    if (end - slice.ts >= labelled) drawLabel(surface, scene, lane, slice, scene.x(end), band);
  });
  surface.setOpacity(1);
  // A slice of no length would be lost under the one that follows it.
  for (const slice of slices)
    if (!slice.dur && !results) drawBar(surface, scene, lane, slice, band);
  if (subject?.type !== "op" || !holdsSpans(lane) || lane === subject.lane) return;
  for (const slice of slices.filter(({ ref }) => ref === subject.slice.ref)) {
    const box = boxOf(scene, slice, lookOf(scene.theme, slice.kind), band);
    if (box.height > 4) outline(surface, box, scene.theme.roles.text, 1);
  }
}

/** @param {Surface} surface @param {Scene} scene @param {Lane} lane @param {PlacedTile[]} tiles @param {Slice[]} slices @param {Band} band */
function drawValues(surface, scene, lane, tiles, slices, band) {
  const { low = 0, high = 0 } = lane;
  const { fill } = lookOf(scene.theme, "mark", lane.type);
  /** @param {number} value */
  const yOf = (value) => band.y + (band.height - 1) * (1 - (value - low) / (high - low || 1));
  /** @param {number} x @param {number} width @param {number} value */
  const drawStep = (x, width, value) => {
    const y = yOf(value);
    surface.setOpacity(lane.type === "frequency" ? 0.07 : 0.2);
    surface.rect(x, Math.min(y, yOf(0)), width, Math.abs(yOf(0) - y) + 1, fill);
    surface.setOpacity(lane.type === "frequency" ? 0.45 : 1);
    surface.rect(x, y, width, 1, fill);
    surface.setOpacity(1);
  };
  for (const { tile, from, step } of tiles) {
    let value = NaN;
    for (let i = 0; tile.buckets && i < TILE_BUCKETS; i++) {
      const { peaks, shares } = tile.buckets;
      if (!Number.isNaN(peaks[i])) value = peaks[i];
      if (!Number.isNaN(value) && shares[i * KINDS.length + KINDS.indexOf("mark")])
        drawStep(scene.farX(from + i * step), step / scene.timePerPixel, value);
    }
  }
  for (const slice of slices) {
    const [x, end] = [Math.max(scene.x(slice.ts), scene.left), scene.x(slice.ts + slice.dur)];
    const text = sliceText(slice, lane);
    drawStep(x, end - x, slice.value);
    if (textWidth(text) + 8 < end - x)
      surface.text(text, x + 4, band.y + band.height / 2, scene.theme.roles.muted);
  }
}

/** The listed slices in view. One that crosses tiles is in each of them. @param {Scene} scene @param {PlacedTile[]} tiles */
function slicesInView(scene, tiles) {
  const { from, to } = scene.state.view;
  return tiles.flatMap((placed, i) =>
    placed.tile.slices.filter(
      ({ ts, dur }) => ts <= to && ts + dur >= from && (!i || ts >= placed.from),
    ),
  );
}

/** @param {Surface} surface @param {Scene} scene @param {Lane} lane @param {Band} band */
export function drawLane(surface, scene, lane, band) {
  const tiles = scene.tiles.covering(lane.id, scene.state.view, scene.step);
  const slices = slicesInView(scene, tiles);
  if (holdsValues(lane)) return drawValues(surface, scene, lane, tiles, slices, band);
  for (const placed of tiles) drawBuckets(surface, scene, lane, placed, band);
  drawSlices(surface, scene, lane, slices, band);
}
