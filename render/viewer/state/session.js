// One open recording, and the moves that change what is shown of it.
import { isBare, layOutRows, startsOpen } from "#viewer/model/rows.js";
import { hitSubject, sliceSubject, wakeupsOf } from "#viewer/model/subject.js";
import { wakerSubject, wokenSubject } from "#viewer/model/subject.js";
import { Store, toggled } from "#viewer/state/store.js";
/** @import { Recording } from "#viewer/model/recording.js" */
/** @import { Row } from "#viewer/model/rows.js" */
/** @import { Subject } from "#viewer/model/subject.js" */
/** @import { Hit, Lane, Range, Wakeup } from "#viewer/model/types.js" */
/** @import { Tasks } from "#viewer/state/tasks.js" */

const NARROWEST = 1;
/** What is shown on each side of a thing, as a part of its length. */
const MARGIN = 0.35;
const MOST_NEIGHBOURS = 2000;

export class Session {
  #selections = 0;
  /** The room for rows, in pixels. */
  height = 0;

  /** @param {Recording} recording @param {Tasks} tasks */
  constructor(recording, tasks) {
    this.recording = recording;
    this.tasks = tasks;
    this.store = new Store(recording.extent);
    this.layout = layOutRows(recording, this.state);
    this.store.watch(["pinned", "flipped", "filter", "active", "charts"], () => {
      this.layout = layOutRows(recording, this.state);
    });
  }

  get state() {
    return this.store.state;
  }

  /** Keeps a range within the recording, and no narrower than NARROWEST. @param {Range} range */
  clamped({ from, to }) {
    const { extent } = this.recording;
    const narrowest = Math.max(NARROWEST, extent.to * 2 ** -44);
    const width = Math.min(Math.max(to - from, narrowest), extent.to - extent.from);
    const start = Math.max(Math.min((from + to - width) / 2, extent.to - width), extent.from);
    return { from: start, to: start + width };
  }

  /** @param {Range} range */
  setView(range) {
    this.store.set({ view: this.clamped(range) });
  }

  /** @param {number} factor Of the width. @param {number} anchor The part of the view that stays. */
  zoom(factor, anchor) {
    const { from, to } = this.state.view;
    const allowed = this.clamped({ from: 0, to: (to - from) * factor });
    const width = allowed.to - allowed.from;
    const start = from + (to - from - width) * anchor;
    this.setView({ from: start, to: start + width });
  }

  /** @param {number} part Of the view's width. */
  pan(part) {
    const { from, to } = this.state.view;
    this.setView({ from: from + (to - from) * part, to: to + (to - from) * part });
  }

  /** @param {number} top */
  scrollTo(top) {
    const { pinned, rest } = this.layout;
    const most = Math.max(pinned.height + rest.height - this.height, 0);
    this.store.set({ scroll: Math.round(Math.min(Math.max(top, 0), most)) });
  }

  /** Says that the next change is one that Back should undo. */
  jump() {
    this.store.set({ jumps: this.state.jumps + 1 });
  }

  /** @param {Range} range */
  frame({ from, to }) {
    const margin = Math.max(
      (to - from) * MARGIN,
      to > from ? 1 : 20 * this.recording.summary.resolution,
    );
    this.setView({ from: from - margin, to: to + margin });
  }

  zoomToSelection() {
    const { measure, subject } = this.state;
    this.jump();
    if (measure) this.setView(measure);
    else if (subject) this.frame({ from: subject.slice.ts, to: subject.end });
  }

  zoomOut() {
    this.jump();
    this.setView(this.recording.extent);
  }

  /** Pans only if a time is out of view. @param {number} ts */
  bringIntoView(ts) {
    const { from, to } = this.state.view;
    if (ts < from || ts > to)
      this.setView({ from: ts - (to - from) / 2, to: ts + (to - from) / 2 });
  }

  /** Opens, unhides and scrolls to a lane's row. @param {Lane} lane */
  reveal(lane) {
    const { section } = this.recording.homeOf(lane);
    /** @param {Row} each */
    const shows = (each) => each.lane === lane;
    if (this.layout.pinned.rows.some(shows)) return;
    if (!this.layout.rest.rows.some(shows)) {
      const flipped = this.state.flipped.filter((key) => key !== section.key && key !== "threads");
      if (!isBare(section) && !startsOpen(this.recording, section)) flipped.push(section.key);
      this.store.set({ flipped, filter: "" });
    }
    const row = this.layout.rest.rows.find(shows);
    const room = this.height - this.layout.pinned.height;
    const { scroll } = this.state;
    if (row && (row.top < scroll || row.top + row.height > scroll + room))
      this.scrollTo(row.top - room / 3);
  }

  /**
   * Selects what `find` gives, unless another selection is made meanwhile.
   * @param {() => Promise<Subject | null> | Subject | null} find
   * @param {"stay" | "pan" | "zoom" | "restore" | "restore and zoom"} move
   */
  select(find, move) {
    const turn = ++this.#selections;
    return this.tasks.run(async () => {
      const subject = await find();
      const wakeups = subject ? await wakeupsOf(this.recording, subject) : { got: [], gave: [] };
      const restoring = move.startsWith("restore");
      if (turn !== this.#selections || (!subject && move !== "stay" && !restoring)) return;
      if (!restoring) this.jump();
      this.store.set({ subject, wakeups, measure: restoring ? this.state.measure : null });
      if (!subject || move === "stay") return;
      if (move.endsWith("zoom")) this.frame({ from: subject.slice.ts, to: subject.end });
      if (move === "pan") this.#keepInView(subject);
      if (subject.lane && (move !== "restore" || !this.state.scroll)) this.reveal(subject.lane);
    });
  }

  /** @param {Subject} subject */
  #keepInView({ piece, slice }) {
    const { ts, dur } = piece ?? slice;
    if (ts + dur < this.state.view.from) this.bringIntoView(ts + dur);
    else if (ts > this.state.view.to) this.bringIntoView(ts);
  }

  /** @param {Hit} hit */
  goTo(hit) {
    return this.select(() => hitSubject(this.recording, hit), "zoom");
  }

  /** @param {Wakeup | undefined} wakeup @param {"waker" | "woken"} side */
  follow(wakeup, side) {
    if (!wakeup) return;
    const find = side === "waker" ? wakerSubject : wokenSubject;
    this.select(() => find(this.recording, wakeup), "pan");
  }

  /** Selects the next slice on the subject's row, or the one before. @param {1 | -1} direction */
  stepAlong(direction) {
    const { subject } = this.state;
    const lane = subject?.lane;
    if (!subject || !lane) return this.stepAcross(1);
    const here = subject.piece ?? subject.slice;
    return this.select(async () => {
      const slice = await (direction > 0 ? this.#after(lane, here) : this.#before(lane, here.ts));
      return slice ? sliceSubject(this.recording, lane, slice) : null;
    }, "pan");
  }

  /** @param {Lane} lane @param {{ts: number, dur: number}} here */
  async #after(lane, { ts, dur }) {
    const range = { from: ts + Math.max(dur, 1), to: this.recording.extent.to + 1 };
    const slices = await this.recording.source.slices(lane.id, range, 2);
    return slices.find((slice) => slice.ts > ts);
  }

  /** @param {Lane} lane @param {number} ts */
  async #before(lane, ts) {
    for (let reach = 1; reach < 8 * (ts - this.recording.extent.from); reach *= 8) {
      const range = { from: ts - reach, to: ts };
      const slices = await this.recording.source.slices(lane.id, range, MOST_NEIGHBOURS);
      if (slices.length) return slices.at(-1);
    }
    return undefined;
  }

  /** Selects what is at the same time on the nearest row below, or above. @param {1 | -1} direction */
  stepAcross(direction) {
    const { subject, view } = this.state;
    const rows = [...this.layout.pinned.rows, ...this.layout.rest.rows];
    const lanes = rows.flatMap((row) => row.lane ?? []);
    if (direction < 0) lanes.reverse();
    const start = Math.max((subject?.piece ?? subject?.slice)?.ts ?? 0, view.from);
    const ts = Math.ceil(subject ? start : (view.from + view.to) / 2);
    return this.select(async () => {
      for (const lane of lanes.slice(subject?.lane ? lanes.indexOf(subject.lane) + 1 : 0)) {
        const range = { from: ts, to: Math.max(Math.ceil(view.to), ts + 1) };
        const [slice] = await this.recording.source.slices(lane.id, range, 1);
        if (slice) return sliceSubject(this.recording, lane, slice);
      }
      return null;
    }, "pan");
  }

  /** @param {"pinned" | "flipped" | "callers"} list @param {string | undefined} key */
  toggle(list, key) {
    if (key) this.store.set({ [list]: toggled(this.state[list], key) });
  }
}
