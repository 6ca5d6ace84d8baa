// The two panels under the timeline, and their tabs.
import { LISTS, PANELS } from "#viewer/state/store.js";
import { measureDetails, subjectDetails } from "#viewer/ui/details.js";
import { byId, el, refill } from "#viewer/ui/dom.js";
import { explanation } from "#viewer/ui/explain.js";
import { introduction } from "#viewer/ui/help.js";
import { instructionListing } from "#viewer/ui/instructions.js";
import { Lists } from "#viewer/ui/lists.js";
/** @import { Finder } from "#viewer/state/finder.js" */
/** @import { Session } from "#viewer/state/session.js" */

/** @param {Session} session @param {"list" | "panel"} key @param {string[]} names */
function startTabs({ store }, key, names) {
  store.watch([key], () => {
    const tabs = names.map((name) => {
      const click = () => store.set({ [key]: name });
      const attributes = {
        role: "tab",
        "aria-selected": store.state[key] === name,
        "data-key": name,
        click,
      };
      return el("button", attributes, name[0].toUpperCase() + name.slice(1));
    });
    refill(byId(`${key}-tabs`), ...tabs);
    byId(key).scrollTop = 0;
  });
}

/** @param {Session} session @param {Finder} finder */
function panelContent(session, finder) {
  const { panel, measure, subject } = session.state;
  if (measure) return measureDetails(session, measure);
  if (panel === "explain") return explanation(session, finder);
  if (panel === "instructions") return instructionListing(session);
  return subject ? subjectDetails(session, finder, subject) : introduction(session);
}

/** In a list, the arrow keys move from row to row. @param {KeyboardEvent} event */
function moveInList(event) {
  const row = event.target instanceof Element ? event.target.closest("tr.action") : null;
  if (!row || (event.key !== "ArrowUp" && event.key !== "ArrowDown")) return;
  const rows = [...byId("list").querySelectorAll("tr.action")];
  rows[rows.indexOf(row) + (event.key === "ArrowUp" ? -1 : 1)]?.querySelector("button")?.focus();
  event.preventDefault();
}

/** @param {Session} session @param {Finder} finder */
export function startPanels(session, finder) {
  const { store, tasks, recording } = session;
  const showList = tasks.latest(() => {
    refill(byId("list"), ...lists.content());
    if (store.state.list === "search")
      byId("list").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  });
  const lists = new Lists(session, finder, showList);
  const showPanel = tasks.latest(async () => {
    refill(byId("panel"), ...(await panelContent(session, finder)));
    byId("panel").scrollTop = 0;
  });

  startTabs(session, "list", LISTS);
  startTabs(
    session,
    "panel",
    PANELS.filter((name) => name !== "instructions" || recording.summary.hasCalls),
  );
  store.watch(["list", "results", "queryError", "subject"], showList);
  store.watch(["panel"], () => store.state.panel !== "details" && store.set({ measure: null }));
  store.watch(["measure"], () => store.state.measure && store.set({ panel: "details" }));
  store.watch(["panel", "subject", "measure"], showPanel);
  byId("list").addEventListener("keydown", moveInList);
}
