// Calls and instructions from a branch trace, around one getpid.
import assert from "node:assert/strict";
import { given, scenario } from "./harness.js";

const { op } = given;
const window = ["--calls", "--time", `${op.ts - 2000}ns,${op.end + 2000}ns`];

for (const [way, flags] of [
  ["served", []],
  ["offline", window],
])
  scenario(
    "a system call's functions",
    { input: [...given.arguments, ...flags], ways: [way], at: `op=${op.op}` },
    async (viewer) => {
      assert.ok((await viewer.drawnTexts()).some((text) => text.startsWith("do_syscall_64")));
      const work = `Instructions ${op.instructions}, ${(op.instructions / op.cycles).toFixed(2)} per cycle`;
      assert.ok((await viewer.text("#panel")).includes(work), work);
      await viewer.press("i");
      assert.match(await viewer.text("#panel"), /swapgs .*__\w+_sys_getpid .*sysret/);
    },
  );
