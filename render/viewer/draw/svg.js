// Drawing into an SVG file. It is built as a document, so that names stay text.
import { Stack } from "#viewer/draw/mix.js";
import { FONT_FAMILY, FONT_SIZE, PATTERN_CELLS, PATTERN_SIZE } from "#viewer/draw/surface.js";
import { obtain } from "#viewer/model/types.js";
/** @import { Mix } from "#viewer/draw/mix.js" */
/** @import { Box, Surface } from "#viewer/draw/surface.js" */

/** @param {number} value */
const short = (value) => Number(value.toFixed(2));

/** @param {Element | null} parent @param {string} tag @param {Record<string, string | number | undefined>} attributes */
function add(parent, tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes))
    if (value !== undefined)
      element.setAttribute(name, String(typeof value === "number" ? short(value) : value));
  parent?.append(element);
  return element;
}

/** A path for each kind in a mix. @param {Mix} mix @param {Box} box @param {number} right */
function mixPaths(mix, { x, y, width, height }, right) {
  const step = width / mix.columns;
  const stack = new Stack(mix);
  /** @type {Map<number, string>} */
  const paths = new Map();
  for (let column = 0; column < mix.columns; column++) {
    const left = x + column * step;
    const count = left + step < 0 || left > right ? 0 : stack.fill(column);
    for (let i = 0; i < count; i++) {
      const [top, bottom] = [i, i + 1].map((edge) => short(y + stack.edges[edge] * height));
      const band = `M${short(left)} ${top}h${short(step)}V${bottom}h${-short(step)}z`;
      paths.set(stack.kinds[i], (paths.get(stack.kinds[i]) ?? "") + band);
    }
  }
  return paths;
}

/** @param {{width: number, height: number}} size @returns {Surface & {finish: () => string}} */
export function svgSurface(size) {
  const viewBox = `0 0 ${size.width} ${size.height}`;
  const root = add(null, "svg", {
    ...size,
    viewBox,
    "font-family": FONT_FAMILY,
    "font-size": FONT_SIZE,
  });
  const definitions = add(root, "defs", {});
  /** @type {Map<string, string>} */
  const patterns = new Map();
  let parent = root;
  /** @type {number | undefined} */
  let opacity;

  /** @param {string} tag @param {Record<string, string | number>} attributes */
  function define(tag, attributes) {
    const id = `d${definitions.childElementCount}`;
    return { element: add(definitions, tag, { id, ...attributes }), url: `url(#${id})` };
  }

  /** @param {"hatched" | "dashed"} name @param {string} fill */
  const patternOf = (name, fill) =>
    obtain(patterns, name + fill, () => {
      const cell = { width: PATTERN_SIZE, height: PATTERN_SIZE, patternUnits: "userSpaceOnUse" };
      const { element, url } = define("pattern", cell);
      add(element, "path", { d: PATTERN_CELLS[name], fill });
      return url;
    });

  return {
    ratio: 1,
    setOpacity: (value) => (opacity = value < 1 ? value : undefined),
    rect(x, y, width, height, colour, pattern = "solid") {
      const fill = pattern === "solid" ? colour : patternOf(pattern, colour);
      add(parent, "rect", { x, y, width: Math.max(width, 1), height, fill, opacity });
    },
    text(text, x, middle, fill, bold) {
      const place = { x, y: middle + FONT_SIZE * 0.36, "font-weight": bold ? 600 : undefined };
      // XML has no way to write most control characters.
      const clean = text.replace(/[\p{Cc}\ufffe\uffff]/gu, "\ufffd");
      add(parent, "text", { ...place, fill, opacity }).textContent = clean;
    },
    path(d, { fill = "none", stroke, width }) {
      add(parent, "path", { d, fill, stroke, "stroke-width": width, opacity });
    },
    mixes(placed) {
      for (const { mix, box } of placed)
        for (const [kind, d] of mixPaths(mix, box, size.width))
          add(parent, "path", { d, fill: mix.looks[kind].fill, opacity });
    },
    clipped(box, draw) {
      const { element, url } = define("clipPath", {});
      const outer = parent;
      add(element, "rect", box);
      parent = add(outer, "g", { "clip-path": url });
      draw();
      parent = outer;
    },
    finish: () => new XMLSerializer().serializeToString(root),
  };
}
