// A real task on any recording: find the slowest read, zoom to it, and follow its wake-up.
import assert from "node:assert/strict";
import { WAYS, given, scenario } from "./harness.js";

const { read, waker } = given;

scenario("find the slowest read", { input: given.arguments, ways: WAYS }, async (viewer) => {
  await viewer.click('[role="tab"]:text-is("Latency")');
  await viewer.click('#list button:has(:text-is("read"))');
  const view = await viewer.range();
  assert.equal((await viewer.link()).get("op"), String(read.op));
  assert.ok(view.from <= read.ts && read.end <= view.to && view.width < 2 * (read.end - read.ts));
  assert.match(await viewer.text("#panel"), /^read .* Rank slowest of \d/);

  if (waker === null)
    return assert.match(await viewer.text("#panel"), /wake-ups were not recorded/);
  await viewer.click('#panel dt:text-is("Woken by") + dd button');
  assert.match(await viewer.text("#panel"), new RegExp(`^write .* Where \\S+ \\(${waker}\\)`));
  await viewer.do((page) => page.goBack());
  assert.equal((await viewer.link()).get("op"), String(read.op));
  assert.match(await viewer.text("#panel"), /^read /);
});
