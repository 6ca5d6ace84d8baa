// A lane of an offline page. It answers as timeline/index_query.c does.
import { KINDS, TILE_BUCKETS, bisect, holdsValues } from "#viewer/model/types.js";
/** @import { Buckets, Lane, Range, Slice, Tile } from "#viewer/model/types.js" */
/** @import { TableReader } from "#viewer/load/bundle.js" */

export const LANE_LAYOUT = "vvvnvvvvv";

const MOST_LISTED = 192;
const WIDE_STEPS = 4;
const QUIET_KINDS = ["user", "idle", "untraced", "blocked", "unknown"];
const CAN_PEAK = Uint8Array.from(KINDS, (kind) => Number(!QUIET_KINDS.includes(kind)));
const scratchShares = new Float64Array(TILE_BUCKETS * KINDS.length);

export class LaneData {
  /** @param {Lane} lane @param {TableReader} reader @param {string[]} names */
  constructor(lane, reader, names) {
    const [ts, dur, kind, name, tid, cpu, ref, value, cut] = reader.read(LANE_LAYOUT);
    for (let i = 0, end = 0, lastRef = 0; i < ts.length; i++) {
      ts[i] += end;
      end = ts[i] + dur[i];
      if (ref[i]) lastRef = ref[i] += lastRef - Number(ref[i] > 0);
    }
    this.names = names;
    this.holdsValues = holdsValues(lane);
    this.length = ts.length;
    this.ts = ts;
    this.dur = dur;
    this.value = value;
    this.kind = new Uint8Array(kind);
    this.name = new Uint32Array(name);
    this.tid = new Int32Array(tid);
    this.cpu = new Int32Array(cpu);
    this.ref = new Uint32Array(ref);
    this.cut = new Uint8Array(cut);
  }

  /** @param {number} i @returns {Slice} */
  slice(i) {
    return {
      ts: this.ts[i],
      dur: this.dur[i],
      kind: KINDS[this.kind[i]],
      name: this.names[this.name[i]],
      tid: this.tid[i],
      cpu: this.cpu[i],
      ref: this.ref[i],
      value: this.value[i],
      cut: this.cut[i] !== 0,
    };
  }

  /** The positions of what touches a range. @param {Range} range */
  within({ from, to }) {
    const { ts, dur, length } = this;
    const first = bisect(length, (i) => ts[i] + dur[i] > from || ts[i] >= from);
    return { first, end: bisect(length, (i) => ts[i] >= to) };
  }

  /** @param {number} i @param {Range} range */
  overlap(i, range) {
    return Math.min(this.ts[i] + this.dur[i], range.to) - Math.max(this.ts[i], range.from);
  }

  /** @param {number} i */
  #peak(i) {
    if (this.holdsValues) return this.value[i];
    return CAN_PEAK[this.kind[i]] ? this.dur[i] : -Infinity;
  }

  /** @param {Range} range @param {number} limit */
  slices(range, limit) {
    const { first, end } = this.within(range);
    return Array.from({ length: Math.min(end - first, limit) }, (_, i) => this.slice(first + i));
  }

  /** @param {Range} range */
  pick(range) {
    const { first, end } = this.within(range);
    let best = first;
    for (let i = first; i < end; i++) if (this.#peak(i) > this.#peak(best)) best = i;
    return best < end ? this.slice(best) : null;
  }

  /** @param {number} step @param {number} column @returns {Tile} */
  tile(step, column) {
    const from = column * step * TILE_BUCKETS;
    const range = { from, to: from + step * TILE_BUCKETS };
    const { first, end } = this.within(range);
    if (end - first <= MOST_LISTED) return { slices: this.slices(range, Infinity), buckets: null };

    const { ts, dur, kind } = this;
    const wide = step === 1 ? 1 : step * WIDE_STEPS;
    const slices = [];
    const peaks = new Float32Array(TILE_BUCKETS).fill(-Infinity);
    const peakKinds = new Uint8Array(TILE_BUCKETS);
    const shares = scratchShares.fill(0);
    const scale = 1 / step;
    for (let i = first; i < end; i++) {
      if (dur[i] >= wide) {
        slices.push(this.slice(i));
        continue;
      }
      const start = (ts[i] - from) * scale;
      const stop = Math.min(start + dur[i] * scale, TILE_BUCKETS);
      let bucket = start > 0 ? start | 0 : 0;
      const peak = this.#peak(i);
      if (peak > peaks[bucket] && start >= 0) {
        peaks[bucket] = peak;
        peakKinds[bucket] = kind[i];
      }
      for (let at = Math.max(start, 0); at < stop; at = ++bucket)
        shares[bucket * KINDS.length + kind[i]] += Math.min(stop, bucket + 1) - at;
    }
    return { slices, buckets: finishBuckets(shares, peaks, peakKinds) };
  }
}

/**
 * @param {Float64Array} exact
 * @param {Float32Array} peaks
 * @param {Uint8Array} peakKinds
 * @returns {Buckets}
 */
function finishBuckets(exact, peaks, peakKinds) {
  const shares = new Uint8Array(exact.length);
  for (let i = 0; i < exact.length; i++)
    if (exact[i] > 0) shares[i] = Math.min(Math.max(exact[i] * 255 + 0.5, 1), 255);
  for (let i = 0; i < peaks.length; i++) if (peaks[i] === -Infinity) peaks[i] = NaN;
  return { shares, peaks, peakKinds };
}
