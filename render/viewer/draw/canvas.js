// Drawing on the screen, or for a PNG.
import { paintMixes } from "#viewer/draw/mix.js";
import { FONT_FAMILY, FONT_SIZE, PATTERN_CELLS, PATTERN_SIZE } from "#viewer/draw/surface.js";
import { obtain } from "#viewer/model/types.js";
/** @import { Surface } from "#viewer/draw/surface.js" */

/** @type {Map<string, CanvasPattern>} */
const patterns = new Map();

/** @param {"hatched" | "dashed"} name @param {string} fill @param {number} ratio */
function patternOf(name, fill, ratio) {
  return obtain(patterns, `${name} ${fill} ${ratio}`, () => {
    const size = Math.round(PATTERN_SIZE * ratio);
    const cell = new OffscreenCanvas(size, size);
    const context = /** @type {OffscreenCanvasRenderingContext2D} */ (cell.getContext("2d"));
    context.scale(size / PATTERN_SIZE, size / PATTERN_SIZE);
    context.fillStyle = fill;
    context.fill(new Path2D(PATTERN_CELLS[name]));
    const pattern = /** @type {CanvasPattern} */ (context.createPattern(cell, "repeat"));
    pattern.setTransform(new DOMMatrix().scale(1 / ratio));
    return pattern;
  });
}

/**
 * Sizes a canvas, and gives a surface on it.
 * @param {HTMLCanvasElement} canvas
 * @param {{width: number, height: number}} size
 * @param {number} ratio
 * @returns {Surface}
 */
export function canvasSurface(canvas, size, ratio) {
  const pixels = { width: Math.round(size.width * ratio), height: Math.round(size.height * ratio) };
  if (canvas.width !== pixels.width || canvas.height !== pixels.height)
    Object.assign(canvas, pixels);

  const context = /** @type {CanvasRenderingContext2D} */ (
    canvas.getContext("2d", { alpha: false })
  );
  const font = `${FONT_SIZE}px ${FONT_FAMILY}`;
  context.setTransform(ratio, 0, 0, ratio, 0, 0);
  context.font = font;
  context.textBaseline = "middle";
  context.imageSmoothingEnabled = false;

  /** @type {string | CanvasPattern} Setting a style costs more than comparing it. */
  let currentFill = "";
  /** @param {string | CanvasPattern} fill */
  const use = (fill) => fill !== currentFill && (context.fillStyle = currentFill = fill);
  /** @param {number} length */
  const snap = (length) => Math.round(length * ratio) / ratio;

  return {
    ratio,
    setOpacity: (opacity) => (context.globalAlpha = opacity),
    rect(x, y, width, height, fill, pattern = "solid") {
      const left = snap(x);
      const top = snap(y);
      use(pattern === "solid" ? fill : patternOf(pattern, fill, ratio));
      const least = 1 / ratio;
      context.fillRect(
        left,
        top,
        Math.max(snap(x + width) - left, least),
        Math.max(snap(y + height) - top, least),
      );
    },
    text(text, x, middle, fill, bold) {
      use(fill);
      if (bold) context.font = `600 ${font}`;
      context.fillText(text, snap(x), snap(middle + 0.5));
      if (bold) context.font = font;
    },
    path(data, { fill, stroke, width = 1 }) {
      const path = new Path2D(data);
      if (fill) {
        use(fill);
        context.fill(path);
      }
      if (stroke) {
        context.strokeStyle = stroke;
        context.lineWidth = width;
        context.stroke(path);
      }
    },
    mixes(placed) {
      paintMixes(placed, ratio);
      for (const { mix, box } of placed) {
        if (!mix.image) continue;
        const { sheet, top, height } = mix.image;
        const [left, right] = [snap(box.x), snap(box.x + box.width)];
        context.drawImage(
          sheet,
          0,
          top,
          mix.columns,
          height,
          left,
          snap(box.y),
          right - left,
          height / ratio,
        );
      }
    },
    clipped({ x, y, width, height }, draw) {
      context.save();
      context.beginPath();
      context.rect(snap(x), snap(y), width, height);
      context.clip();
      draw();
      context.restore();
      currentFill = "";
    },
  };
}
