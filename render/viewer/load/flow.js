// The calls and instructions that an offline page carries.
import { joined } from "#viewer/load/bundle.js";
import { bisect } from "#viewer/model/types.js";
/** @import { TableReader } from "#viewer/load/bundle.js" */
/** @import { Call, Instruction, Range, Stretch } from "#viewer/model/types.js" */

export class Flow {
  /** @param {TableReader} reader @param {string[]} names */
  constructor(reader, names) {
    this.names = names;
    this.calls = reader.read("dvvvvdnv");
    this.instructions = reader.read("dddvvvnnn");
    this.work = reader.read("dvvvvv");
  }

  /** @param {Range} range @param {number[]} tids */
  callsWithin({ from, to }, tids) {
    const [ts, dur, self, tid, cpu, depth, name, flags] = this.calls;
    /** @type {Call[]} */
    const calls = [];
    for (let i = 0; i < ts.length; i++) {
      if (ts[i] >= to || ts[i] + dur[i] < from || (tids.length && !tids.includes(tid[i]))) continue;
      calls.push({
        ts: ts[i],
        dur: dur[i],
        self: self[i],
        tid: tid[i],
        cpu: cpu[i],
        depth: depth[i],
        name: this.names[name[i]],
        flags: flags[i],
      });
    }
    return calls;
  }

  /** Known only for a stretch of whole spans. @param {Stretch} stretch */
  workWithin(stretch) {
    const [ts, dur, tid, cpu, instructions, cycles] = this.work;
    const sum = { instructions: 0, cycles: 0 };
    for (let i = 0; i < ts.length; i++) {
      if (tid[i] !== stretch.tid || (stretch.cpu ?? cpu[i]) !== cpu[i]) continue;
      if (ts[i] >= stretch.to || ts[i] + dur[i] <= stretch.from) continue;
      if (ts[i] < stretch.from || ts[i] + dur[i] > stretch.to) return null;
      sum.instructions += instructions[i];
      sum.cycles += cycles[i];
    }
    return sum.instructions ? sum : null;
  }

  /** @param {Stretch} stretch @param {number} limit */
  instructionsWithin(stretch, limit) {
    const [ts, high, low, tid, cpu, flags, name, text, source] = this.instructions;
    if (!ts.length) return null;
    /** @type {Instruction[]} */
    const listed = [];
    const first = bisect(ts.length, (i) => ts[i] >= stretch.from);
    for (let i = first; ts[i] < stretch.to && listed.length < limit; i++) {
      if (tid[i] !== stretch.tid || (stretch.cpu ?? cpu[i]) !== cpu[i]) continue;
      listed.push({
        ts: ts[i],
        address: joined(high[i], low[i]).toString(16),
        flags: flags[i],
        function: this.names[name[i]],
        text: this.names[text[i]],
        source: this.names[source[i]],
      });
    }
    return listed;
  }
}
