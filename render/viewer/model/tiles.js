// A bounded cache of tiles, so that the browser's memory follows the screen, not the recording.
import { TILE_BUCKETS } from "#viewer/model/types.js";
/** @import { Range, Source, Tile, TilePlace } from "#viewer/model/types.js" */

/** @typedef {{tile: Tile, from: number, step: number}} PlacedTile */

const LEAST_CAPACITY = 400;
const TILES_PER_LANE = 16;
const STEPS_AHEAD = 3;
/** How many doublings away a tile may be, to stand in for one that has not arrived. */
const STAND_INS = [2, 0.5, 4, 0.25, 8, 16, 32];

/** The step of the tiles for a scale: a power of two, of one to two pixels. @param {number} timePerPixel */
export const stepFor = (timePerPixel) => 2 ** Math.max(Math.ceil(Math.log2(timePerPixel)), 0);

/** @param {Range} range @param {number} step */
function columnsOf({ from, to }, step) {
  const first = Math.floor(from / (step * TILE_BUCKETS));
  const last = Math.floor(to / (step * TILE_BUCKETS));
  return Array.from({ length: last - first + 1 }, (_, i) => first + i);
}

/** Whether a view is a small zoom or pan away from the one before. @param {Range} before @param {Range} view */
export function isStep(before, view) {
  const scale = (view.to - view.from) / (before.to - before.from);
  return scale > 0.5 && scale < 2 && view.from < before.to && before.from < view.to;
}

/** The views that follow if a move is repeated; none after a jump. @param {Range} before @param {Range} view */
export function viewsAhead(before, view) {
  const scale = (view.to - view.from) / (before.to - before.from);
  /** @param {number} ts */
  const moved = (ts) => view.from + (ts - before.from) * scale;
  const views = [];
  for (let last = view; isStep(before, view) && views.length < STEPS_AHEAD; views.push(last))
    last = { from: moved(last.from), to: moved(last.to) };
  return views;
}

export class TileCache {
  /** @type {Map<string, PlacedTile>} The least recently used first. */
  #tiles = new Map();

  /** @param {Source} source */
  constructor(source) {
    this.source = source;
  }

  /** @param {number} lane @param {number} step @param {number} column */
  #get(lane, step, column) {
    const key = `${lane} ${step} ${column}`;
    const placed = this.#tiles.get(key);
    if (placed && this.#tiles.delete(key)) this.#tiles.set(key, placed);
    return placed;
  }

  /** @param {number[]} lanes @param {Range} range @param {number} step */
  missing(lanes, range, step) {
    const columns = columnsOf(range, step);
    const places = lanes.flatMap((lane) => columns.map((column) => ({ lane, column })));
    return places.filter(({ lane, column }) => !this.#get(lane, step, column));
  }

  /** @param {TilePlace[]} places @param {number} step @param {number} lanes How many are in view. */
  async load(places, step, lanes) {
    const tiles = await this.source.tiles(step, places);
    places.forEach(({ lane, column }, i) => {
      const from = column * step * TILE_BUCKETS;
      this.#tiles.set(`${lane} ${step} ${column}`, { tile: tiles[i], from, step });
    });
    for (const key of this.#tiles.keys()) {
      if (this.#tiles.size <= Math.max(lanes * TILES_PER_LANE, LEAST_CAPACITY)) break;
      this.#tiles.delete(key);
    }
  }

  /**
   * The best tiles at hand for a range: those of `step`, or else of a step near it.
   * @param {number} lane
   * @param {Range} range
   * @param {number} step
   */
  covering(lane, range, step) {
    /** @type {PlacedTile[]} */
    let best = [];
    let bestShare = 0;
    for (const factor of [1, ...STAND_INS]) {
      const columns = columnsOf(range, step * factor);
      const found = columns.flatMap((column) => this.#get(lane, step * factor, column) ?? []);
      if (found.length === columns.length) return found;
      if (found.length / columns.length <= bestShare) continue;
      best = found;
      bestShare = found.length / columns.length;
    }
    return best;
  }
}
