// A view, decoded: its pixels in any state, and its lines.

import { clamp, contextOf, element } from "regcore/dom.js";
import { unpack, unpackPaths, unpackScale, unpackSheet } from "regcore/unpack.js";

/** @import { Point, Sheets, State, ViewData } from "regcore/types.js" */
/** @typedef {Awaited<ReturnType<typeof loadView>>} View */
/** @typedef {View["maps"][number]} ColourMap */

/** @param {ViewData} data */
export async function loadView(data) {
  const sheetsOf = async (/** @type {Sheets} */ own) => ({
    ...own,
    sheets: await Promise.all(own.sheets.map(unpackSheet)),
  });
  const [images, still, outlines, regions, maps] = await Promise.all([
    Promise.all(data.images.map(sheetsOf)),
    data.still && sheetsOf(data.still),
    Promise.all(data.outlines.map(async (own) => ({ ...own, lines: await unpackPaths(own.paths) }))),
    Promise.all(data.regions.map(async (own) => ({ name: own.name, lines: await unpackPaths(own.paths) }))),
    Promise.all(
      data.maps.map(async (own) => ({ ...own, scale: unpackScale(own.scale), levels: await unpack(own.levels) })),
    ),
  ]);
  return { ...data, images, still, outlines, regions, maps };
}

/** @param {View} view @param {number} slice Its place among those that are shown. */
export const placeOf = (view, slice) => view.slices.findIndex((own) => own.index === slice);

/** @param {View} view @param {State} state The chosen map, if it fits the frame. */
export const mapOf = (view, state) =>
  view.maps.find((own) => own.scale.label === state.map && (own.frame ?? state.frame) === state.frame);

/** @param {View} view @param {number} step @returns {Point} */
const sizeOf = (view, step) => [Math.ceil(view.size[0] / step), Math.ceil(view.size[1] / step)];

/** @param {Point} size @param {(colours: Uint8ClampedArray, at: number, x: number, y: number) => void} paint */
function painted([width, height], paint) {
  const image = new ImageData(width, height);
  for (let y = 0, at = 0; y < height; y++) for (let x = 0; x < width; x++, at += 4) paint(image.data, at, x, y);
  const canvas = element("canvas", { width, height });
  contextOf(canvas).putImageData(image, 0, 0);
  return canvas;
}

/** @param {View} view @param {State} state The image, windowed and blended, with x to the right and y down. */
export function imageOf(view, state) {
  const place = placeOf(view, state.slice);
  const reader = (/** @type {View["images"][number]} */ { frames, slices, columns, sheets }) => {
    const { pixels, width } = sheets[Math.floor(place / slices)];
    const cell = (place % slices) * frames + Math.min(state.frame, frames - 1);
    const start = Math.floor(cell / columns) * view.cell[1] * width + (cell % columns) * view.cell[0];
    return (/** @type {number} */ x, /** @type {number} */ y) => pixels[start + y * width + x];
  };
  const [first, second = first] = view.images.map(reader);
  const still = view.still && state.layer !== "frames" ? reader(view.still) : null;
  const windowed = (/** @type {number} */ level) => (level - 255 * state.level) / state.width + 127.5;
  return painted(sizeOf(view, view.step), (colours, at, x, y) => {
    const own = first(x, y) + state.blend * (second(x, y) - first(x, y));
    const other = still ? still(x, y) : own;
    colours[at] = colours[at + 2] = windowed(other);
    colours[at + 1] = windowed(state.layer === "still" ? other : own);
    colours[at + 3] = 255;
  });
}

/** @param {View} view @param {ColourMap} map @param {number} slice @param {number} x @param {number} y */
function levelOf(view, map, slice, x, y) {
  const [width, height] = sizeOf(view, map.step);
  return map.levels[(placeOf(view, slice) * height + y) * width + x];
}

/** @param {View} view @param {ColourMap} map @param {number} slice Transparent where it has no value. */
export function colouredMap(view, map, slice) {
  const [width, height] = sizeOf(view, map.step);
  const start = placeOf(view, slice) * height * width;
  return painted([width, height], (colours, at) => {
    const level = map.levels[start + at / 4];
    if (!level) return;
    colours.set(map.scale.colours.subarray(3 * level - 3, 3 * level), at);
    colours[at + 3] = 255;
  });
}

/** @param {View} view @param {ColourMap} map @param {number} slice @param {Point} point A map's value in words. */
export function valueAt(view, map, slice, point) {
  const [x, y] = point.map((own, axis) => clamp(Math.round(own) - view.corner[axis], 0, view.size[axis] - 1));
  const level = levelOf(view, map, slice, Math.floor(x / map.step), Math.floor(y / map.step));
  const { low, high } = map.scale;
  const value = (low + ((level - 1) / 254) * (high - low)).toFixed(high - low > 20 ? 0 : 2);
  return level ? `${{ 1: "≤ ", 255: "≥ " }[level] ?? ""}${value}` : "";
}
