import { blockText } from "#viewer/load/bundle.js";
import { openOffline } from "#viewer/load/offline.js";
import { openServed } from "#viewer/load/served.js";

/** Opens the page's own data if it has any, and else asks the server. */
export async function openSource() {
  const embedded = blockText("summary");
  const source = await (embedded ? openOffline(JSON.parse(embedded)) : openServed());
  source.summary.lanes.forEach((lane, id) => (lane.id = id));
  return source;
}
