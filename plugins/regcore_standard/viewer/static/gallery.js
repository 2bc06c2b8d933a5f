// Many small images at once: all slices in the named frames, all frames of a slice, or all its maps.

import { capitalised, element } from "regcore/dom.js";
import { Stage } from "regcore/stage.js";
import { colourBar } from "regcore/widgets.js";

/** @import { State } from "regcore/types.js" */
/** @import { Viewer } from "regcore/viewer.js" */
/** @typedef {keyof typeof GALLERIES} Kind */

export const GALLERIES = { slices: "All slices", frames: "All frames", maps: "All maps" };
const MOST_PRINTED = 72;

/** @param {Viewer} viewer @returns {Kind[]} */
export function galleriesOf({ views }) {
  const useful = {
    slices: views.length > 1 || views[0].slices.length > 1 || (views[0].keyFrames.length > 1 && !views[0].still),
    frames: views.some((view) => view.times.length > 2 && view.images.length > 1),
    maps: views.some((view) => view.maps.length > 1 && view.still),
  };
  return /** @type {Kind[]} */ (Object.keys(GALLERIES)).filter((kind) => useful[kind]);
}

/** @param {Viewer} viewer @returns {Partial<State>[][]} The still and both images, then the map and both overlays. */
function comparedCards({ view, state }) {
  const [map] = view.maps.map((own) => ({ map: own.scale.label, frame: own.frame ?? state.frame }));
  const both = (/** @type {State["layer"]} */ layer) => [0, 1].map((blend) => [{ layer, blend, map: "" }]);
  return [
    [{ layer: "still", map: "" }],
    ...both("frames"),
    ...both("overlaid"),
    ...(map ? [[{ layer: /** @type {const} */ ("still"), ...map }]] : []),
  ];
}

/** @param {Viewer} viewer @param {Kind | "compared"} kind @returns {Partial<State>[][]} Cards, each with its tiles. */
function cardsOf(viewer, kind) {
  if (kind === "compared") return comparedCards(viewer);
  const { views, view, state } = viewer;
  const layer = state.layer === "still" ? "frames" : state.layer;
  if (kind === "frames") return view.times.map((_, frame) => [{ frame, layer, map: "" }]);
  if (kind === "maps")
    return view.maps.map((own) => [{ map: own.scale.label, frame: own.frame ?? state.frame, layer: "still" }]);
  return views.flatMap((own, place) => {
    const frames = own.keyFrames.length
      ? own.keyFrames.map(({ frame }) => frame)
      : [Math.min(state.frame, own.times.length - 1)];
    return own.slices.map(({ index }) => frames.map((frame) => ({ view: place, slice: index, frame })));
  });
}

/** @param {Viewer} viewer @param {Kind | "compared"} kind That one stands beside the large image. */
export function gallery(viewer, kind) {
  const cards = element("div", { className: "cards" });
  const title = kind === "compared" ? "" : GALLERIES[kind];
  const whole = element("div", { className: `gallery of-${kind}` }, element("h3", {}, title), cards);
  let [stages, built] = [/** @type {Stage[]} */ ([]), ""];

  function tile(/** @type {Partial<State>} */ own) {
    const stage = new Stage(viewer, () => own);
    stages.push(stage);
    stage.element.addEventListener("click", () => viewer.set({ ...own, gallery: "", playing: false }));
    return stage.element;
  }

  function card(/** @type {Partial<State>[]} */ tiles) {
    const scale = viewer.view.maps.find((own) => own.scale.label === tiles[0].map)?.scale;
    return element("figure", {}, ...tiles.map(tile), ...(scale ? [colourBar(scale, capitalised(scale.label))] : []));
  }

  function draw() {
    const wanted = cardsOf(viewer, kind);
    if (built !== (built = JSON.stringify(wanted))) {
      stages = [];
      cards.replaceChildren(...wanted.map(card));
    }
    for (const stage of stages) stage.draw();
  }

  viewer.watch(() => {
    whole.hidden = viewer.state.gallery !== (kind === "compared" ? "" : kind);
    if (!whole.hidden) draw();
  });
  viewer.addEventListener("print", () => {
    if (whole.classList.toggle("printed", cardsOf(viewer, kind).flat().length <= MOST_PRINTED)) draw();
  });
  return whole;
}
