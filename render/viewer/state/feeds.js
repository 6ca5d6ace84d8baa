// Keeps the parts of the state that follow the view up to date: arrows, active rows and calls.
import { chartsOf, emptyChart } from "#viewer/model/charts.js";
import { isBusy, KINDS } from "#viewer/model/types.js";
/** @import { Member } from "#viewer/model/recording.js" */
/** @import { Range } from "#viewer/model/types.js" */
/** @import { Session } from "#viewer/state/session.js" */

const MOST_ARROWS = 48;
/** Calls shorter than this part of the view are merged with their neighbours. */
const CALL_GRAIN = 1 / 1500;
/** The most running time, in ns, whose calls a server is asked for: unbidden, and at all. */
const DECODED_UNBIDDEN = 3e6;
const DECODED_AT_MOST = 5e7;

/** @param {Range} range */
export const widened = ({ from, to }) => ({ from: Math.floor(from), to: Math.ceil(to) });

/** @param {Session} session */
async function feedArrows({ recording, state, store }) {
  const wakeups = await recording.source.wakeups(widened(state.view), MOST_ARROWS + 1);
  const arrows = wakeups.length > MOST_ARROWS ? [] : wakeups;
  if (arrows.length || store.state.arrows.length) store.set({ arrows });
}

/** @param {Session} session */
async function feedActive({ recording, state, store }) {
  const lanes = state.onlyActive ? await recording.source.active(widened(state.view)) : null;
  store.set({ active: lanes && new Set(lanes) });
}

/** The threads whose calls were asked for, and the selected one. @param {Session} session */
function chosenThreads({ recording, state }) {
  const slice = state.subject?.slice;
  const chosen = state.callers.map((key) => recording.members.get(key));
  if (slice) chosen.push(recording.runner(slice, slice.ts));
  return /** @type {Member[]} */ ([...new Set(chosen)].filter(Boolean));
}

/** @param {Session} session @param {Range} range @param {Member[]} threads */
async function isAffordable({ recording }, range, threads) {
  const { source, clock, cpus, extent } = recording;
  if (!source.served) return true;
  // With no clock to estimate by, the server's own limit decides once the user has moved.
  if (!clock.isTime) return threads.length > 0 || range.to - range.from < extent.to - extent.from;
  const lanes = (threads.length ? threads : cpus.members).flatMap((each) => each.main?.id ?? []);
  const most = threads.length ? DECODED_AT_MOST : DECODED_UNBIDDEN;
  if ((range.to - range.from) * lanes.length <= most) return true;
  if (range.to - range.from > 100 * most) return false;
  const { totals } = await source.breakdown(lanes, range);
  return KINDS.reduce((sum, kind, i) => sum + (isBusy(kind) ? totals[i] : 0), 0) <= most;
}

/** @param {Session} session */
async function feedCalls(session) {
  const { recording, state, store } = session;
  const range = widened(state.view);
  const threads = chosenThreads(session);
  const tids = threads.flatMap(({ tid }) => (tid > 0 ? tid : [0, -1]));
  const grain = Math.floor((range.to - range.from) * CALL_GRAIN);
  const calls = (await isAffordable(session, range, threads))
    ? await recording.source.calls(range, tids, grain)
    : null;
  const charts = calls
    ? chartsOf(recording, calls, threads)
    : new Map(threads.map((thread) => [thread, emptyChart("Zoom in to see the calls")]));
  keepRowInPlace(session, () => store.set({ charts }));
}

/** Scrolls so that a change of layout does not move the selected row. @param {Session} session @param {() => void} change */
function keepRowInPlace(session, change) {
  const lane = session.state.subject?.lane;
  const top = () => session.layout.rest.rows.find((row) => lane && row.lane === lane)?.top ?? 0;
  const before = top();
  change();
  session.scrollTo(session.state.scroll + top() - before);
}

/** @param {Session} session */
export function startFeeds(session) {
  const { store, tasks, recording } = session;
  const active = tasks.latest(() => feedActive(session), 100);
  store.watch(
    ["view"],
    tasks.latest(() => feedArrows(session)),
  );
  store.watch(
    ["view", "onlyActive"],
    () => (store.state.onlyActive || store.state.active) && active(),
  );
  if (recording.summary.hasCalls)
    store.watch(
      ["view", "subject", "callers"],
      tasks.latest(() => feedCalls(session), 80),
    );
}
