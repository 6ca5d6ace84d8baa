import { blockText, inflateBlock } from "#viewer/load/bundle.js";
import { openOffline } from "#viewer/load/offline.js";
import { openServed } from "#viewer/load/served.js";

/** Opens the page's own data if it has any, and else asks the server. */
export async function openSource() {
  const isOffline = blockText("summary") !== null;
  const source = await (isOffline
    ? openOffline(await inflateBlock("summary").json())
    : openServed());
  source.summary.lanes.forEach((lane, id) => (lane.id = id));
  return source;
}
