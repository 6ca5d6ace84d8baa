// screenshot.js INPUT FILE.png: the viewer on the slowest thing in INPUT, with its explanation.
import { launch, serve, settle } from "./browser.js";

const [input, picture] = process.argv.slice(2);
const server = await serve(["--no-cache", input]);
const browser = await launch();
try {
  const page = await browser.newPage({
    viewport: { width: 1280, height: 720 },
    deviceScaleFactor: 1.5,
  });
  await page.goto(server.url);
  await page.click("button.primary");
  await settle(page);
  await page.keyboard.press("e");
  await page.mouse.move(0, 0);
  await settle(page);
  await page.screenshot({ path: picture });
} finally {
  await browser.close();
  await server.stop();
}
