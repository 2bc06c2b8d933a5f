// A viewer's state, and the ways to change it.

import { controls } from "regcore/controls.js";
import { all, clamp, element } from "regcore/dom.js";
import { gallery } from "regcore/gallery.js";
import { addPanels } from "regcore/panels.js";
import { REGIONS, Stage } from "regcore/stage.js";
import { placeOf } from "regcore/view.js";

/** @import { PanelData, State } from "regcore/types.js" */
/** @import { View } from "regcore/view.js" */

const [LOOP_MS, LEAST_FRAME_MS, MOST_FRAME_MS] = [1000, 33, 400];
const CONTRAST_FRAME_MS = 150; // for frames that are compared, and are no film of a motion

/** @returns {Pick<State, "zoom" | "pan" | "level" | "width">} */
const atRest = () => ({ zoom: 1, pan: [0, 0], level: 0.5, width: 1 });

/**
 * For an editor, it sends these events, with their `detail`:
 * - "change": the keys of the state that changed.
 * - "pointer": `{event, stage, series, frame, slice, point, voxel}` for the large image and for every tile. It can be
 *   cancelled, so that the viewer does not pan or choose.
 * - "draw": `{stage, context}` once a stage is drawn, to add to it in CSS pixels; see `Stage.pathOf`.
 * - "close", when a new document takes its place.
 */
export class Viewer extends EventTarget {
  /** @type {[() => void, (keyof State)[] | undefined][]} */
  #watchers = [];
  #timer = 0;

  /** @param {HTMLElement} holder @param {View[]} views @param {State} [earlier] That of the viewer which it replaces. */
  constructor(holder, views, earlier) {
    super();
    this.element = holder;
    this.views = views;
    /** @type {HTMLElement | undefined} */
    this.images = all(holder, ".images")[0];
    /** Empty, under the image's controls, for an editor's own. */
    this.editing = element("div", { className: "editing" });
    const outlines = views.flatMap((view) => view.outlines);
    /** The names by which outlines are switched. */
    this.groups = [
      ...new Set(outlines.map((own) => own.group)),
      ...(views.some((view) => view.regions.length) ? [REGIONS] : []),
    ];
    /** @type {State} */
    this.state = {
      ...{
        view: 0,
        slice: views[0]?.middleSlice ?? 0,
        frame: views[0]?.keyFrames[0]?.frame ?? 0,
        playing: false,
        ...atRest(),
      },
      ...{
        blend: 1,
        layer: views[0]?.overlaid ? "overlaid" : "frames",
        map: "",
        region: "",
        gallery: "",
        panel: 0,
        bullseye: 0,
      },
      ...earlier,
      shown: { ...Object.fromEntries(outlines.map((own) => [own.group, own.shown])), ...earlier?.shown },
    };
    this.state = this.#possible(this.state);
    /** The large image. */
    this.stage = new Stage(this);
  }

  /** @param {PanelData[]} panels */
  async mount(panels) {
    if (this.state.panel >= panels.length) this.state.panel = 0;
    this.watch(() => this.element.classList.toggle("wide", Boolean(this.state.gallery)), ["gallery"]);
    if (this.images) {
      this.images.prepend(...controls(this, this.stage));
      if (!panels.length && this.views.every((view) => view.still && view.images.length > 1))
        this.element.append(gallery(this, "compared"));
      const sizes = new ResizeObserver(() => this.redraw());
      sizes.observe(this.stage.element);
      this.watch(() => this.#play(), ["playing", "view"]);
      this.addEventListener("print", () => this.stage.draw());
      this.addEventListener("close", () => (sizes.disconnect(), clearInterval(this.#timer)));
    }
    await addPanels(this, panels);
  }

  get view() {
    return this.views[this.state.view];
  }

  /** @param {() => void} update Called now, and when any of `keys`, or else any key, changes. @param {(keyof State)[]} [keys] */
  watch(update, keys) {
    this.#watchers.push([update, keys]);
    update();
  }

  /** @param {Partial<State>} changes */
  set(changes) {
    const before = this.state;
    const moved = changes.playing || ("frame" in changes && !("layer" in changes));
    this.state = this.#possible({
      ...before,
      ...(moved && before.layer === "still" && { layer: "frames" }),
      ...changes,
    });
    const changed = /** @type {(keyof State)[]} */ (Object.keys(before)).filter(
      (key) => before[key] !== this.state[key],
    );
    if (!changed.length) return;
    for (const [update, keys] of this.#watchers) if (keys?.some((key) => changed.includes(key)) ?? true) update();
    this.dispatchEvent(new CustomEvent("change", { detail: changed }));
  }

  /** Draw the images again, as after an editor has changed what it adds to them. */
  redraw() {
    for (const [update, keys] of this.#watchers) if (!keys) update();
  }

  /**
   * @param {string} group @param {number} frame @param {number} slice
   * @returns {Record<string, number[][][]>} The lines of each of the group's outlines, as voxel indices in x and y.
   */
  outlines(group, frame = this.state.frame, slice = this.state.slice, view = this.view) {
    return Object.fromEntries(
      view.outlines.filter((own) => own.group === group).map((own) => [own.name, own.lines(frame, slice)]),
    );
  }

  reset() {
    this.set(atRest());
  }

  /** @param {string | undefined} group */
  toggle(group) {
    if (group) this.set({ shown: { ...this.state.shown, [group]: !this.state.shown[group] } });
  }

  /** @param {number} by */
  stepFrame(by) {
    this.set({ frame: (this.state.frame + by + this.view.times.length) % this.view.times.length, playing: false });
  }

  /** @param {number} by */
  stepSlice(by) {
    const { slices } = this.view;
    this.set({ slice: slices[clamp(placeOf(this.view, this.state.slice) + by, 0, slices.length - 1)].index });
  }

  /** @param {number} time The frame that lies nearest. */
  frameAt(time, { times } = this.view) {
    return times.reduce((best, own, frame) => (Math.abs(own - time) < Math.abs(times[best] - time) ? frame : best), 0);
  }

  /** @param {number} place Another view, in the same phase. */
  openView(place) {
    const [view, { frame, layer }] = [this.views[place], this.state];
    if (place === this.state.view) return this.set({ gallery: "" });
    const phase = this.view.keyFrames.find((own) => own.frame === frame)?.name;
    const matched =
      view.keyFrames.find((own) => own.name === phase)?.frame ?? this.frameAt(this.view.times[frame], view);
    this.set({ view: place, slice: view.middleSlice, frame: matched, layer, gallery: "", pan: [0, 0] });
  }

  /** @param {string} label A map, over the image that it fits; or none. */
  openMap(label) {
    const map = this.view.maps.find((own) => own.scale.label === label);
    const layer = map && this.view.still ? "still" : this.view.overlaid ? "overlaid" : "frames";
    this.set({ map: label, layer, frame: map?.frame ?? this.state.frame, playing: this.state.playing && !map });
  }

  /** @param {string} name Choose a region, and go to a slice that shows it if this one does not. */
  openRegion(name) {
    for (const view of this.views.length && name ? [this.view, ...this.views] : []) {
      const frame = view === this.view ? this.state.frame : this.frameAt(this.view.times[this.state.frame], view);
      const region = view.regions.find((own) => own.name === name);
      const lengths = view.slices.map(({ index }) => region?.lines(frame, index).flat().length ?? 0);
      const best = view.slices.filter((_, place) => lengths[place] > Math.max(...lengths) / 2).map((own) => own.index);
      if (!best.length) continue;
      const stays = view === this.view && best.includes(this.state.slice);
      const slice = stays ? this.state.slice : best[Math.floor(best.length / 2)];
      return this.set({ region: name, view: this.views.indexOf(view), slice, frame, layer: this.state.layer });
    }
    this.set({ region: name });
  }

  /** @param {State} state @returns {State} */
  #possible(state) {
    if (!this.views.length) return state;
    const place = Math.min(state.view, this.views.length - 1);
    const view = this.views[place];
    return {
      ...state,
      view: place,
      slice: placeOf(view, state.slice) < 0 ? view.middleSlice : state.slice,
      frame: clamp(state.frame, 0, view.times.length - 1),
      zoom: clamp(state.zoom, 1, 8),
      level: clamp(state.level, 0, 1),
      width: clamp(state.width, 1 / 8, 2),
    };
  }

  #play() {
    clearInterval(this.#timer);
    const count = this.view.times.length;
    const frameMs = clamp(LOOP_MS / count, this.view.still ? CONTRAST_FRAME_MS : LEAST_FRAME_MS, MOST_FRAME_MS);
    if (this.state.playing)
      this.#timer = setInterval(() => this.set({ frame: (this.state.frame + 1) % count }), frameMs);
  }
}
