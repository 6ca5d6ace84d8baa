// The operations, requests and stack frames of an offline page.
import { joined } from "#viewer/load/bundle.js";
import { KINDS } from "#viewer/model/types.js";
/** @import { Frame, Key, OpRecord, RequestRecord, Slice } from "#viewer/model/types.js" */
/** @import { TableReader } from "#viewer/load/bundle.js" */

/** As `enum op_flags`. */
export const OP = { cut: 1, unselected: 2, partial: 4 };

export class Records {
  /** @type {Float64Array[] | undefined} */
  #words;

  /** @param {TableReader} reader @param {string[]} names */
  constructor(reader, names) {
    const [ts, dur, kind, name, tid, cpu, flags, id, argCount, hasResult] =
      reader.read("dvvnvvvdvv");
    this.names = names;
    this.ops = { ts, dur, kind, name, tid, cpu, flags, id, argCount, hasResult };
    this.wordReader = reader.skip(2);
    this.requests = reader.read("dvvvvdn");
    this.frames = reader.read("dnv");
  }

  /** @param {number} i @returns {Slice} */
  opSlice(i) {
    const { ts, dur, kind, name, tid, cpu, flags } = this.ops;
    return {
      ts: ts[i],
      dur: dur[i],
      kind: KINDS[kind[i]],
      name: this.names[name[i]],
      tid: tid[i],
      cpu: cpu[i],
      ref: i + 1,
      value: 0,
      cut: (flags[i] & OP.cut) !== 0,
    };
  }

  /** @param {Key} key @returns {OpRecord | null} */
  op(key) {
    const { id, flags, argCount, hasResult } = this.ops;
    const at = "id" in key ? id.indexOf(Number(key.id)) : key.ref - 1;
    if (at < 0) return null;

    const [high, low] = (this.#words ??= this.wordReader.read("vv"));
    let first = 0;
    for (let i = 0; i < at; i++) first += argCount[i] + hasResult[i];
    /** @param {number} i */
    const word = (i) => String(BigInt.asIntN(64, joined(high[first + i], low[first + i])));
    return {
      id: String(id[at]),
      partial: (flags[at] & OP.partial) !== 0,
      args: Array.from({ length: argCount[at] }, (_, i) => word(i)),
      result: hasResult[at] ? word(argCount[at]) : null,
      slice: this.opSlice(at),
    };
  }

  get requestCount() {
    return this.requests[0].length;
  }

  /** @param {number} i @returns {Slice} */
  requestSlice(i) {
    const [ts, dur, tid, cut, high, low, name] = this.requests;
    return {
      ts: ts[i],
      dur: dur[i],
      kind: "request",
      name: this.names[name[i]],
      tid: tid[i],
      cpu: -1,
      ref: i + 1,
      value: (high[i] | 0) * 2 ** 32 + low[i],
      cut: cut[i] !== 0,
    };
  }

  /** @param {Key} key @returns {RequestRecord | null} */
  request(key) {
    const [, , , , high, low] = this.requests;
    const id = "id" in key ? BigInt(key.id) : 0n;
    const [idHigh, idLow] = [Number(id >> 32n), Number(id & 0xffffffffn)];
    const at =
      "id" in key ? low.findIndex((half, i) => half === idLow && high[i] === idHigh) : key.ref - 1;
    return at < 0 ? null : { id: String(joined(high[at], low[at])), slice: this.requestSlice(at) };
  }

  /** @param {number} frame @returns {Frame[]} */
  stack(frame) {
    const [caller, name, kernel] = this.frames;
    const frames = [];
    for (let ref = frame; ref; ref = caller[ref - 1])
      frames.push({ name: this.names[name[ref - 1]], kernel: kernel[ref - 1] !== 0 });
    return frames;
  }
}
