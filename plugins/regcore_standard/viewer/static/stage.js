// One image on a canvas, under its map and lines, and the way between the screen and the voxels.

import { contextOf, element } from "regcore/dom.js";
import { colouredMap, imageOf, mapOf, placeOf } from "regcore/view.js";

/** @import { Point, State } from "regcore/types.js" */
/** @import { Viewer } from "regcore/viewer.js" */

export const REGIONS = "Segments";
const UNSEEN_PX = 240; // of a stage that is hidden until the page is printed

export class Stage {
  /** @param {Viewer} viewer @param {() => Partial<State>} own How it differs from the viewer's state, as a tile does. */
  constructor(viewer, own = () => ({})) {
    this.viewer = viewer;
    this.own = own;
    this.canvas = element("canvas");
    this.labels = ["top", "bottom"].map((className) => element("span", { className }));
    this.element = element("div", { className: "stage" }, this.canvas, ...this.labels);
    for (const type of ["pointerdown", "pointermove", "pointerup", "pointercancel", "click", "dblclick"]) {
      this.element.addEventListener(type, (event) => this.#announce(/** @type {MouseEvent} */ (event)));
    }
  }

  /** @returns {State} */
  get state() {
    return { ...this.viewer.state, ...this.own() };
  }

  get view() {
    return this.viewer.views[this.state.view];
  }

  /** From the voxels' x and y to CSS pixels of the canvas. */
  get matrix() {
    const { view, state } = this;
    const side = this.element.clientWidth || UNSEEN_PX;
    const [a, b, c, d] = view.toScreen;
    const longest = Math.max(view.size[0] * Math.hypot(a, b), view.size[1] * Math.hypot(c, d));
    const [x, y] = view.corner.map((own, axis) => own + (view.size[axis] - 1) / 2);
    return new DOMMatrix()
      .translate(side / 2, side / 2)
      .scale((state.zoom * side) / longest)
      .translate(...state.pan)
      .multiply(new DOMMatrix([a, b, c, d, 0, 0]))
      .translate(-x, -y);
  }

  /** @param {{clientX: number, clientY: number}} event @returns {Point} Continuous voxel indices in x and y. */
  pointAt({ clientX, clientY }) {
    const box = this.canvas.getBoundingClientRect();
    const { x, y } = this.matrix.inverse().transformPoint({ x: clientX - box.left, y: clientY - box.top });
    return [x, y];
  }

  /** @param {Point} point @returns {Point} Where it lies in the window. */
  clientOf([x, y]) {
    const [box, place] = [this.canvas.getBoundingClientRect(), this.matrix.transformPoint({ x, y })];
    return [box.left + place.x, box.top + place.y];
  }

  /** @param {Point} point Its three indices into the series' arrays. */
  voxelOf(point) {
    const indices = [this.state.slice, ...point];
    return [0, 1, 2].map((axis) => indices[this.view.axes.indexOf(axis)]);
  }

  /** @param {Point[][]} lines In voxels. @returns {Path2D} In CSS pixels. */
  pathOf(lines) {
    const [voxels, path] = [new Path2D(), new Path2D()];
    for (const line of lines) line.forEach(([x, y], place) => (place ? voxels.lineTo(x, y) : voxels.moveTo(x, y)));
    path.addPath(voxels, this.matrix);
    return path;
  }

  /** @param {Point} point The name of the region there, or empty. */
  regionAt([x, y]) {
    const [{ frame, slice }, context] = [this.state, contextOf(this.canvas)];
    const place = this.matrix.transformPoint({ x, y });
    context.resetTransform();
    const holds = (/** @type {Point[][]} */ lines) =>
      context.isPointInPath(this.pathOf(lines), place.x, place.y, "evenodd");
    return this.view.regions.findLast((region) => holds(region.lines(frame, slice)))?.name ?? "";
  }

  draw() {
    const { view, state, canvas } = this;
    const side = this.element.clientWidth || UNSEEN_PX;
    canvas.width = canvas.height = Math.round(side * Math.max(2, devicePixelRatio));
    const [context, map] = [contextOf(canvas), mapOf(view, state)];
    context.scale(canvas.width / side, canvas.width / side);
    context.fillRect(0, 0, side, side);
    this.#lay(imageOf(view, state), view.step, true);
    if (map) this.#lay(colouredMap(view, map, state.slice), map.step, map.step > 1);
    context.lineJoin = "round";
    for (const region of view.regions) this.#drawRegion(region.name, region.lines(state.frame, state.slice), side);
    for (const { lines, colour, width } of view.outlines.filter((own) => state.shown[own.group]).reverse()) {
      context.strokeStyle = colour;
      context.lineWidth = width * Math.min(1, (side / 400) ** 0.5);
      context.stroke(this.pathOf(lines(state.frame, state.slice)));
    }
    this.#label();
    this.viewer.dispatchEvent(new CustomEvent("draw", { detail: { stage: this, context } }));
  }

  /** @param {HTMLCanvasElement} image @param {number} step @param {boolean} smooth */
  #lay(image, step, smooth) {
    const [context, { a, b, c, d, e, f }, [x, y]] = [contextOf(this.canvas), this.matrix, this.view.corner];
    context.save();
    context.transform(a, b, c, d, e, f);
    context.imageSmoothingEnabled = smooth;
    context.drawImage(image, x - 0.5, y - 0.5, image.width * step, image.height * step);
    context.restore();
  }

  /** @param {string} name @param {Point[][]} lines @param {number} side */
  #drawRegion(name, lines, side) {
    const [context, chosen] = [contextOf(this.canvas), name === this.state.region];
    if (!lines.length || !(chosen || this.state.shown[REGIONS])) return;
    const path = this.pathOf(lines);
    Object.assign(context, {
      fillStyle: "#ff9f1c66",
      strokeStyle: chosen ? "#ff9f1c" : "#fff",
      lineWidth: chosen ? 2.5 : 1,
    });
    if (chosen && !mapOf(this.view, this.state)) context.fill(path, "evenodd");
    context.stroke(path);
    const line = lines.reduce((longest, own) => (own.length > longest.length ? own : longest));
    const [x, y] = [0, 1].map((axis) => line.reduce((sum, point) => sum + point[axis], 0) / line.length);
    const [place, word] = [this.matrix.transformPoint({ x, y }), name.split(" ")[0]];
    const font = `600 ${side > 300 ? 13 : 10}px system-ui, sans-serif`;
    Object.assign(context, { font, textAlign: "center", textBaseline: "middle" });
    Object.assign(context, { fillStyle: "#fff", strokeStyle: "#000", lineWidth: 3 });
    context.strokeText(word, place.x, place.y);
    context.fillText(word, place.x, place.y);
  }

  #label() {
    const { view, state } = this;
    const [key, still] = [`${state.frame} ${state.slice}`, state.layer === "still" && view.still];
    const phase = view.keyFrames.find((own) => own.frame === state.frame)?.name;
    const frame = still
      ? [
          still.name,
          mapOf(view, state)?.frame === state.frame && view.times.length > 1 && `map of frame ${state.frame}`,
        ]
      : [view.times.length > 1 && `frame ${state.frame}`, phase, view.notes[key]];
    const images = !still && view.images.length > 1 && view.images[state.blend]?.name;
    this.labels[0].textContent = [view.slices[placeOf(view, state.slice)].name, images].filter(Boolean).join(" · ");
    this.labels[1].textContent = frame.filter(Boolean).join(" · ");
    this.element.classList.toggle("marked", !still && view.flagged.includes(key));
  }

  /** A listener that calls `preventDefault` on the viewer's "pointer" event keeps the viewer from acting on it. */
  #announce(/** @type {MouseEvent} */ event) {
    const [point, { frame, slice }] = [this.pointAt(event), this.state];
    const detail = { event, stage: this, series: this.view.series, frame, slice, point, voxel: this.voxelOf(point) };
    if (!this.viewer.dispatchEvent(new CustomEvent("pointer", { detail, cancelable: true })))
      event.stopImmediatePropagation();
  }
}
