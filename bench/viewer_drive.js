// viewer_drive.js zoom|views URL: measures the viewer in Chromium, and prints the figures as JSON.
import { launch, settle } from "../tests/viewer/browser.js";

const ZOOM_STEPS = 60;
const RANDOM_VIEWS = 150;

/** In the page: notes when the first whole picture has been drawn. */
function watchFirstPicture() {
  const look = () => {
    if (document.getElementById("plot")?.ariaBusy !== "false") requestAnimationFrame(look);
    else setTimeout(() => (window.firstPicture = performance.now()));
  };
  requestAnimationFrame(look);
}

/**
 * In the page: the work of each turn of the wheel, in to the nanosecond and out again. That is the
 * handler, the new tiles, the drawing and its rasterizing, and not the wait for the next frame.
 */
async function zoomSteps(count) {
  const plot = document.getElementById("plot");
  const box = plot.getBoundingClientRect();
  const context = plot.getContext("2d");
  const nextFrame = () => new Promise(requestAnimationFrame);
  const times = [];
  for (const part of [0.5, 0.3, 0.8]) {
    for (let step = 0; step < 2 * count; step++) {
      const wheel = { deltaY: step < count ? -120 : 120, clientX: box.width * part, clientY: 300 };
      const frameBegins = nextFrame().then(() => performance.now());
      const began = performance.now();
      plot.dispatchEvent(new WheelEvent("wheel", { ...wheel, cancelable: true }));
      for (let turn = 0; turn < 20; turn++) await null;
      const handled = performance.now() - began;
      await nextFrame();
      // Reading a pixel makes the browser rasterize what it has only recorded so far.
      context.getImageData(0, 0, 1, 1);
      const drawn = performance.now();
      if (plot.ariaBusy !== "false") throw new Error("the picture was not whole in one frame");
      times.push(handled + drawn - (await frameBegins));
    }
  }
  return times;
}

/** In the page: from following a link to any view, to the frame in which it is whole. */
async function randomViews({ count, end }) {
  const plot = document.getElementById("plot");
  const scroller = document.getElementById("scroller");
  let seed = 1;
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const times = [];
  for (let i = 0; i < count; i++) {
    const width = Math.round(end * (1000 / end) ** random());
    const from = Math.round((end - width) * random());
    const y = i % 2 && Math.round(random() * (scroller.scrollHeight - scroller.clientHeight));
    const began = performance.now();
    location.hash = `time=${from},${from + width}&y=${y}`;
    await new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
    do await new Promise(requestAnimationFrame);
    while (plot.ariaBusy !== "false");
    await new Promise((resolve) => setTimeout(resolve));
    times.push(performance.now() - began);
  }
  return times;
}

async function heapBytes(page) {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("HeapProfiler.collectGarbage");
  const { usedSize, backingStorageSize = 0 } = await devtools.send("Runtime.getHeapUsage");
  return usedSize + backingStorageSize;
}

async function lastTime(url) {
  const { summary } = await (await fetch(url.replace("/?", "/api/summary?"))).json();
  return summary.end;
}

const [mode, url] = process.argv.slice(2);
const browser = await launch();
try {
  const page = await browser.newPage({ viewport: { width: 1600, height: 1000 } });
  await page.addInitScript(watchFirstPicture);
  await page.goto(url);
  const first = await (await page.waitForFunction(() => window.firstPicture)).jsonValue();
  await settle(page);
  const times = await (mode === "zoom"
    ? page.evaluate(zoomSteps, ZOOM_STEPS)
    : page.evaluate(randomViews, { count: RANDOM_VIEWS, end: await lastTime(url) }));
  times.sort((a, b) => a - b);
  const percentile = (percent) => times[Math.ceil((times.length * percent) / 100) - 1];
  const figures = { first, p50: percentile(50), p95: percentile(95), max: percentile(100) };
  console.log(JSON.stringify({ ...figures, heap: await heapBytes(page) }));
} finally {
  await browser.close();
}
