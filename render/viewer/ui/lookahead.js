// A zoom or a pan tends to go on. An offline page makes its own tiles, so between frames it makes
// those that the next few steps will need.
import { prepareLanes } from "#viewer/draw/lanes.js";
import { viewsAhead } from "#viewer/model/tiles.js";
/** @import { Scene } from "#viewer/draw/scene.js" */
/** @import { Range } from "#viewer/model/types.js" */

const ROWS_AT_A_TIME = 4;
/** What that many rows may take, in ms. */
const LEAST_TIME = 2;

/** Returns whether it finished. @param {Scene[]} scenes @param {IdleDeadline} deadline */
async function prepare(scenes, deadline) {
  for (const scene of scenes) {
    const { tiles, state, step, laneIds } = scene;
    for (let at = 0; at < scene.rows.length; at += ROWS_AT_A_TIME) {
      const rows = scene.rows.slice(at, at + ROWS_AT_A_TIME);
      const lanes = rows.flatMap(({ row }) => row.lane?.id ?? []);
      const missing = tiles.missing(lanes, state.view, step);
      if (!missing.length) continue;
      if (deadline.timeRemaining() < LEAST_TIME) return false;
      await tiles.load(missing, step, laneIds.length);
      prepareLanes(scene, rows);
    }
  }
  return true;
}

/**
 * Returns a function to call with each view that has been drawn.
 * @param {(view: Range) => Scene} sceneFor
 */
export function startLookahead(sceneFor) {
  /** @type {Range | undefined} */
  let before;
  /** @type {Range[]} */
  let wanted = [];
  let isScheduled = false;

  const schedule = () => {
    if (isScheduled || !wanted.length) return;
    isScheduled = true;
    // Safari has no idle callbacks, and goes without.
    window.requestIdleCallback?.(async (deadline) => {
      isScheduled = false;
      if (!(await prepare(wanted.map(sceneFor), deadline))) schedule();
    });
  };
  return (/** @type {Range} */ view) => {
    if (before && before !== view) wanted = viewsAhead(before, view);
    before = view;
    schedule();
  };
}
