// Light or dark: as the system has it, until the user chooses.
import { THEMES, lookOf } from "#viewer/draw/theme.js";
import { KINDS } from "#viewer/model/types.js";
/** @import { Session } from "#viewer/state/session.js" */

const SETTING = "hwtrace-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

/** A page in a sandbox, as bug trackers show attachments, may not use storage. */
function storage() {
  try {
    return localStorage;
  } catch {
    return null;
  }
}

function preferredTheme() {
  const chosen = storage()?.getItem(SETTING);
  return (chosen ? chosen === "dark" : systemIsDark.matches) ? "dark" : "light";
}

/** Gives the style sheet its colours. @param {"light" | "dark"} name */
export function applyTheme(name = preferredTheme()) {
  const theme = THEMES[name];
  const { style } = document.documentElement;
  style.colorScheme = name;
  for (const [role, colour] of Object.entries(theme.roles)) style.setProperty(`--${role}`, colour);
  for (const kind of KINDS) style.setProperty(`--${kind}`, lookOf(theme, kind).fill);
}

/** @param {Session} session */
export function switchTheme({ store }) {
  const theme = store.state.theme === "dark" ? "light" : "dark";
  storage()?.setItem(SETTING, theme);
  store.set({ theme });
}

/** @param {Session} session */
export function startTheme({ store }) {
  const follow = () => store.set({ theme: preferredTheme() });
  follow();
  systemIsDark.addEventListener("change", follow);
  store.watch(["theme"], () => applyTheme(store.state.theme));
}
