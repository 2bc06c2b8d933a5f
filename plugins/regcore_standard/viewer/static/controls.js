// The large image with its tabs, sliders and key, and the galleries that can take its place.

import { capitalised, element } from "regcore/dom.js";
import { addGestures } from "regcore/gestures.js";
import { GALLERIES, galleriesOf, gallery } from "regcore/gallery.js";
import { keyHelp } from "regcore/keys.js";
import { mapOf, placeOf } from "regcore/view.js";
import { choice, colourBar, slider, toggleButton } from "regcore/widgets.js";

/** @import { Stage } from "regcore/stage.js" */
/** @import { State } from "regcore/types.js" */
/** @import { Viewer } from "regcore/viewer.js" */

/** @param {string} className @param {(Node | string)[]} children */
const row = (className, ...children) => element("div", { className }, ...children);

/** @param {Viewer} viewer @param {Stage} stage */
export function controls(viewer, stage) {
  const readout = element("span", { className: "readout" });
  stage.element.append(readout);
  addGestures(stage, readout);
  const slices = slider(
    viewer,
    "slice",
    () => [placeOf(viewer.view, viewer.state.slice), 0, viewer.view.slices.length - 1, 1],
    (place) => viewer.set({ slice: viewer.view.slices[place].index }),
  );
  slices.className = "position upright";
  const single = row("single", stage.element, slices);
  const bar = row("scale");
  viewer.watch(() => {
    slices.disabled = viewer.view.slices.length < 2;
    single.hidden = Boolean(viewer.state.gallery);
    if (!single.hidden) stage.draw();
    const map = viewer.state.gallery !== "maps" && mapOf(viewer.view, viewer.state);
    bar.replaceChildren(...(map ? [colourBar(map.scale, map.scale.label)] : []));
  });
  const tools = row(
    "tools",
    timeline(viewer),
    ...blending(viewer),
    key(viewer),
    row("choices", ...choices(viewer)),
    bar,
  );
  return [tabs(viewer), single, tools, viewer.editing, ...galleriesOf(viewer).map((kind) => gallery(viewer, kind))];
}

/** @param {Viewer} viewer */
function tabs(viewer) {
  const views = viewer.views.map((view, place) =>
    toggleButton(
      viewer,
      [view.title],
      () => viewer.state.view === place && !viewer.state.gallery,
      () => viewer.openView(place),
    ),
  );
  const galleries = galleriesOf(viewer).map((kind) =>
    toggleButton(
      viewer,
      [GALLERIES[kind]],
      () => viewer.state.gallery === kind,
      () => viewer.set({ gallery: kind, playing: false }),
    ),
  );
  return row("tabs", ...views, ...galleries);
}

/** @param {Viewer} viewer Play, and the frames with a tick for each that is named or flagged. */
function timeline(viewer) {
  const play = toggleButton(
    viewer,
    [],
    () => viewer.state.playing,
    () => viewer.set({ playing: !viewer.state.playing, gallery: "" }),
  );
  const frames = slider(
    viewer,
    "frame",
    () => [viewer.state.frame, 0, viewer.view.times.length - 1, 1],
    (frame) => viewer.set({ frame, playing: false }),
  );
  [play.className, frames.className] = ["play", "position"];
  const [ticks, named] = [row("ticks"), row("named")];
  const line = row("timeline", play, row("track", frames, ticks), named);
  viewer.watch(() => (play.textContent = viewer.state.playing ? "Pause" : "Play"));
  viewer.watch(() => {
    const { view, state } = viewer;
    line.hidden = view.times.length < 2 || ["slices", "frames", "maps"].includes(state.gallery);
    const marks = [...view.times.keys()].flatMap((frame) => {
      const flagged = view.flagged.includes(`${frame} ${state.slice}`);
      if (!flagged && !view.keyFrames.some((own) => own.frame === frame)) return [];
      const tick = element("i", { className: flagged ? "marked" : "" });
      tick.style.left = `${(100 * frame) / (view.times.length - 1)}%`;
      return [tick];
    });
    ticks.replaceChildren(...marks);
    const jump = (/** @type {number} */ frame) => () => viewer.set({ frame, playing: false });
    named.replaceChildren(...view.keyFrames.map((own) => element("button", { onclick: jump(own.frame) }, own.name)));
  }, ["view", "slice", "gallery"]);
  return line;
}

/** @param {Viewer} viewer */
function blending(viewer) {
  const names = viewer.views.find((view) => view.images.length > 1)?.images.map((own) => own.name);
  if (!names) return [];
  const set = (/** @type {number} */ blend) =>
    viewer.set({ blend, layer: viewer.state.layer === "still" ? "frames" : viewer.state.layer });
  const [first, second] = names.map((name, end) =>
    toggleButton(
      viewer,
      [capitalised(name)],
      () => viewer.state.blend === end && viewer.state.layer !== "still",
      () => set(end),
    ),
  );
  return [
    row(
      "blend",
      first,
      slider(viewer, "blend", () => [viewer.state.blend, 0, 1, 0.02], set),
      second,
    ),
  ];
}

/** @param {Viewer} viewer A switch for each group of outlines, with its colours. */
function key(viewer) {
  const buttons = viewer.groups.map((group) => {
    const colours = new Map(
      viewer.views
        .flatMap((view) => view.outlines)
        .filter((own) => own.group === group)
        .map((own) => [own.colour, own.name]),
    );
    const swatches = [...(colours.size ? colours : [["#fff", ""]])].flatMap(([colour, name]) => {
      const swatch = element("i");
      swatch.style.color = colour;
      return [swatch, ...(colours.size > 1 ? [element("small", {}, name)] : [])];
    });
    const button = toggleButton(
      viewer,
      [group, ...swatches],
      () => viewer.state.shown[group],
      () => viewer.toggle(group),
    );
    viewer.watch(() => {
      button.hidden = colours.size > 0 && !viewer.view.outlines.some((own) => own.group === group);
    }, ["view"]);
    return button;
  });
  return row("key", ...buttons);
}

/** @param {Viewer} viewer The map, the layer, the window and the help. */
function choices(viewer) {
  const maps = choice("map", [], (label) => viewer.openMap(label));
  const still = viewer.views.find((view) => view.still)?.still?.name;
  const options = [
    ["frames", "Frames"],
    ["overlaid", "Overlay"],
    ["still", capitalised(`${still}`)],
  ];
  const layers = choice("layer", options, (layer) => viewer.set({ layer: /** @type {State["layer"]} */ (layer) }));
  viewer.watch(() => {
    const labels = viewer.view.maps.map((own) => own.scale.label);
    maps.replaceChildren(new Option("No map", ""), ...labels.map((label) => new Option(capitalised(label), label)));
    [maps.hidden, layers.hidden] = [!labels.length, !viewer.view.still];
  }, ["view"]);
  viewer.watch(() => {
    [maps.value, layers.value] = [mapOf(viewer.view, viewer.state)?.scale.label ?? "", viewer.state.layer];
  });
  const labelled = (
    /** @type {string} */ name,
    /** @type {() => number[]} */ read,
    /** @type {(value: number) => Partial<State>} */ change,
  ) =>
    element(
      "label",
      {},
      name,
      slider(viewer, name, read, (value) => viewer.set(change(value))),
    );
  const display = [
    labelled(
      "Zoom",
      () => [Math.log2(viewer.state.zoom), 0, 3, 0.05],
      (value) => ({ zoom: 2 ** value }),
    ),
    labelled(
      "Brightness",
      () => [1 - viewer.state.level, 0, 1, 0.01],
      (value) => ({ level: 1 - value }),
    ),
    labelled(
      "Contrast",
      () => [-Math.log2(viewer.state.width), -1, 3, 0.05],
      (value) => ({ width: 2 ** -value }),
    ),
    element("button", { onclick: () => viewer.reset() }, "Reset"),
  ];
  const menu = (/** @type {string} */ title, /** @type {Node[]} */ ...items) =>
    element("details", { name: "menu" }, element("summary", {}, title), row("menu", ...items));
  return [layers, maps, menu("Zoom, window", ...display), menu("Keys", keyHelp())];
}
