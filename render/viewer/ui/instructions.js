// The instructions that ran in the selection.
import { countText } from "#viewer/model/clock.js";
import { CALL } from "#viewer/model/types.js";
import { el, quiet, table } from "#viewer/ui/dom.js";
import { subjectTitle } from "#viewer/ui/details.js";
/** @import { Session } from "#viewer/state/session.js" */

const MOST_LISTED = 1000;

/** @param {Session} session */
export async function instructionListing({ recording, state: { subject } }) {
  const { source, clock } = recording;
  if (!subject) return [el("p.quiet", {}, "Select a span or a call to list its instructions.")];

  const { tid, cpu } = subject.piece ?? subject.slice;
  // The instruction that ends it may bear the very time of its end.
  const range = { from: subject.slice.ts, to: subject.end + 1 };
  const stretch = { ...range, tid, cpu: tid <= 0 && cpu >= 0 ? cpu : undefined };
  const listed = await source.instructions(stretch, MOST_LISTED, true);
  if (!listed)
    return [
      el(
        "p.quiet",
        {},
        "This page holds no instructions. Render a shorter window with --calls, or open the recording with hwtrace view.",
      ),
    ];

  const rows = listed.map((each, i) => ({
    cells: [
      quiet(`${each.flags & CALL.interpolated ? "~" : ""}+${clock.duration(each.ts - range.from)}`),
      quiet(each.flags & CALL.hole ? "" : each.address),
      each.function === listed[i - 1]?.function ? "" : each.function,
      each.flags & CALL.hole ? el("span.warning", {}, "missing code") : each.text,
      quiet(each.source === listed[i - 1]?.source ? "" : each.source.replace(/.*\//, "")),
    ],
  }));
  const columns = [
    { title: "" },
    { title: "" },
    { title: "", share: 25 },
    { title: "", share: 42 },
    { title: "", share: 15 },
  ];
  const scope =
    listed.length < MOST_LISTED
      ? "all that ran in its time"
      : `the first ${countText(MOST_LISTED)}`;
  return [
    el(
      "div.headline",
      {},
      el("h2", {}, subjectTitle(subject)),
      quiet(`${scope}; ~ is an interpolated time`),
    ),
    el("div.listing", {}, table(columns, rows)),
  ];
}
