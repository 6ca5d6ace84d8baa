// The view as the fragment of the URL, so that links can be shared and Back works.
import { linkSubject } from "#viewer/model/subject.js";
import { LISTS, PANELS, linkDefaults } from "#viewer/state/store.js";
/** @import { Clock } from "#viewer/model/clock.js" */
/** @import { Range } from "#viewer/model/types.js" */
/** @import { Session } from "#viewer/state/session.js" */
/** @import { State } from "#viewer/state/store.js" */

const SUBJECT_KEYS = ["op", "region", "request", "span"];
const SETTLE_MS = 200;

/** @param {Range} range */
function rangeText({ from, to }) {
  const digits = to - from < 1000 ? 3 : 0;
  return [from, to].map((time) => Number(time.toFixed(digits))).join();
}

/** @param {string | null} text @param {Clock} clock */
function parseRange(text, clock) {
  const [from, to] = (text ?? "").split(",").map((part) => Number(part) || clock.parse(part));
  return from < to && Number.isFinite(to - from) ? { from, to } : null;
}

/** @param {State} state @param {Range} extent */
function fragmentOf(state, extent) {
  const { view, measure, subject } = state;
  const whole = view.from === extent.from && view.to === extent.to;
  const pairs = Object.entries({
    time: whole && !subject ? "" : rangeText(view),
    ...Object.fromEntries(subject?.link ? [subject.link] : []),
    measure: measure ? rangeText(measure) : "",
    on: measure?.rows.join() ?? "",
    q: state.query,
    filter: state.filter,
    active: state.onlyActive ? "1" : "",
    pin: state.pinned.join(),
    flip: state.flipped.join(),
    calls: state.callers.join(),
    y: state.scroll ? String(state.scroll) : "",
    list: state.list === LISTS[0] ? "" : state.list,
    panel: state.panel === PANELS[0] ? "" : state.panel,
  });
  return String(new URLSearchParams(pairs.filter(([, value]) => value))).replaceAll("%2C", ",");
}

/** Whatever cannot be read keeps its default. @param {Session} session @param {URLSearchParams} link */
function stateOf(session, link) {
  const { clock, extent } = session.recording;
  const defaults = linkDefaults(extent);
  const { pinned, flipped, callers } = session.state;
  /** An unchanged list is kept, so that the rows are not laid out again. @param {string} key @param {string[]} old */
  const keys = (key, old = []) => {
    const text = link.get(key);
    return (text ?? "") === old.join() ? old : (text?.split(",") ?? []);
  };
  const measure = parseRange(link.get("measure"), clock);
  const measured = measure && session.clamped(measure);
  return {
    view: session.clamped(parseRange(link.get("time"), clock) ?? extent),
    measure: measured && {
      from: Math.round(measured.from),
      to: Math.round(measured.to),
      rows: keys("on"),
    },
    query: link.get("q") ?? "",
    filter: link.get("filter") ?? "",
    onlyActive: link.has("active"),
    pinned: keys("pin", pinned),
    flipped: keys("flip", flipped),
    callers: keys("calls", callers),
    scroll: Math.max(Number(link.get("y")) || 0, 0),
    list: LISTS.find((list) => list === link.get("list")) ?? defaults.list,
    panel: PANELS.find((panel) => panel === link.get("panel")) ?? defaults.panel,
  };
}

/** @param {Session} session */
async function openLink(session) {
  const link = new URLSearchParams(location.hash.slice(1));
  const named = [...link].find(([key]) => SUBJECT_KEYS.includes(key));
  session.store.set(stateOf(session, link));
  await session.select(
    async () => {
      const subject = named ? await linkSubject(session.recording, named) : null;
      if (named && !subject) session.tasks.onFailure(`This recording has no ${named.join(" ")}.`);
      return subject;
    },
    link.has("time") ? "restore" : "restore and zoom",
  );
}

/**
 * A jump gets an entry of its own in the history, and so does all the panning and zooming between
 * two jumps.
 * @param {Session} session
 */
export async function keepLink(session) {
  const { store, tasks, recording } = session;
  const current = () => fragmentOf(store.state, recording.extent);
  let written = "";
  let jumped = false;
  let entryIsKept = true;
  let opening = 0;

  const write = () => {
    if (opening || store.state.dragging || current() === written) return;
    written = current();
    history[jumped || entryIsKept ? "pushState" : "replaceState"](null, "", `#${written}`);
    entryIsKept = jumped;
    jumped = false;
  };
  const open = async () => {
    opening++;
    await openLink(session);
    opening--;
    written = current();
    jumped = false;
    entryIsKept = true;
  };

  await open();
  addEventListener("hashchange", open);
  const writeSoon = tasks.latest(write, SETTLE_MS);
  const linked = /** @type {(keyof State)[]} */ (Object.keys(linkDefaults(recording.extent)));
  store.watch(
    [...linked, "subject", "dragging"],
    () => !opening && current() !== written && writeSoon(),
  );
  store.watch(["jumps"], () => {
    write();
    jumped = store.state.jumps > 0;
  });
}
