// Values by region on a disc, in which a click chooses a region.

import { capitalised, clamp, element, fixed, svg } from "regcore/dom.js";
import { unpackScale } from "regcore/unpack.js";
import { colourBar } from "regcore/widgets.js";

/** @import { BullseyeData } from "regcore/types.js" */
/** @import { Viewer } from "regcore/viewer.js" */

const [RADIUS, REACH] = [100, 114];
const UNKNOWN = [226, 229, 233];

/** @param {number} turns Anticlockwise from the top. @param {number} radius */
const placeAt = (turns, radius) => [-radius * Math.sin(2 * Math.PI * turns), -radius * Math.cos(2 * Math.PI * turns)];

/** @param {number} middle @param {number} width In turns. @param {number} inner @param {number} outer */
function wedge(middle, width, inner, outer) {
  const arc = (/** @type {number} */ r, /** @type {number} */ way) =>
    `${placeAt(middle - (way * width) / 2, r)}` +
    [0, 1].map((end) => `A${r} ${r} 0 0 ${+(way < 0)} ${placeAt(middle + (end * way * width) / 2, r)}`).join("");
  return `M${arc(outer, 1)}${width < 1 ? "L" : "M"}${arc(inner, -1)}Z`;
}

/** @param {Viewer} viewer @param {BullseyeData} data @param {HTMLElement} figure */
export function drawBullseye(viewer, data, figure) {
  const [scale, depth] = [unpackScale(data.scale), RADIUS / data.rings.length];
  const textOf = (/** @type {string} */ name) =>
    Object.hasOwn(data.values, name) ? fixed(data.values[name], data.decimals) : "";
  const wedges = data.rings.flatMap((names, ring) =>
    names.map((name, place) => {
      const level = Math.round(254 * clamp((data.values[name] - scale.low) / (scale.high - scale.low), 0, 1));
      const [red, green, blue] = textOf(name) ? scale.colours.subarray(3 * level) : UNKNOWN;
      const d = wedge(place / names.length, 1 / names.length, ring * depth, (ring + 1) * depth);
      const [x, y] = placeAt(place / names.length, ring || names.length > 1 ? (ring + 0.55) * depth : 0);
      const ink = 0.3 * red + 0.6 * green + 0.1 * blue < 128 ? "#fff" : "#000";
      const group = svg(
        "g",
        { role: "button", tabindex: -1, "aria-label": name },
        svg("title", {}, name),
        svg("path", { d, fill: `rgb(${red} ${green} ${blue})` }),
        svg("text", { x, y, fill: ink }, textOf(name)),
      );
      group.addEventListener("click", () => viewer.openRegion(name === viewer.state.region ? "" : name));
      return { name, d, group };
    }),
  );
  const sides = data.sides.map((side, place) => {
    const [x, y] = placeAt(place / data.sides.length, (RADIUS + REACH) / 2 + 1);
    const turn = Math.abs(x) > Math.abs(y) ? 90 * Math.sign(x) : 0;
    return svg("text", { class: "side", transform: `translate(${x} ${y}) rotate(${turn})` }, side);
  });
  const [ring, words] = [svg("path", { class: "chosen" }), element("p", { className: "reading", ariaLive: "polite" })];
  const box = { viewBox: `${-REACH} ${-REACH} ${2 * REACH} ${2 * REACH}` };
  const disc = svg("svg", box, ...wedges.map((own) => own.group), ...sides, ring);
  figure.prepend(element("h4", {}, capitalised(scale.label)), disc, colourBar(scale), words);
  viewer.watch(() => {
    const name = viewer.state.region || Object.keys(data.values)[0];
    ring.setAttribute("d", wedges.find((own) => own.name === viewer.state.region)?.d ?? "");
    const value = textOf(name)
      ? fixed(data.values[name], data.decimals || +(scale.high - scale.low < 250))
      : "not measured";
    words.replaceChildren(
      `${capitalised(name ?? "")}: `,
      element("b", {}, value),
      element("small", {}, data.remarks[name] ?? ""),
    );
  }, ["region"]);
}
