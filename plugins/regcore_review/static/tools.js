// A viewer's tools: their buttons, and the pointer and keys while one is in use.

import { all, element } from "regcore/dom.js";
import { distance, dragged, through } from "review/lines.js";
import { button, session } from "review/session.js";

/** @import { Stage } from "regcore/stage.js" */
/** @import { Point, State, Tool } from "regcore/types.js" */
/** @import { Viewer } from "regcore/viewer.js" */
/** @typedef {{event: PointerEvent, stage: Stage, point: Point, voxel: number[]}} Pointer */
/** @typedef {{tool: Tool, lines: Point[][][], own: number, piece: number, held: number}} Grip */

const [GRIP_PX, CLICK_PX, FREEHAND_PX] = [7, 4, 14];
const FEWEST_CLICKS = 3;
const SIDE_BY_SIDE = "(min-width: 1041px)"; // as in page.css; the tools then leave the height to the image

export class Tools {
  /** @type {{tool: Tool, clicks: Point[][], shown: State["shown"]} | null} The tool in use, and each line's clicks. */
  #use = null;
  /** @type {(Grip & {from: Point, moved: boolean}) | null} */
  #drag = null;
  /** @type {Point[][]} Lines that the server has not drawn yet. */
  #draft = [];
  #ownsClick = false;

  /** @param {Viewer} viewer @param {number} place Among the page's. */
  constructor(viewer, place) {
    this.viewer = viewer;
    this.place = place;
    if (!viewer.views.some((view) => view.tools?.length)) return;
    if (!all(viewer.element, ".panels").length) viewer.element.append(element("div", { className: "panels" }));
    const [[image], [panels]] = [".single", ".panels"].map((selector) => all(viewer.element, selector));
    if (matchMedia(SIDE_BY_SIDE).matches) panels.prepend(viewer.editing);
    else image.after(viewer.editing);
    viewer.watch(() => this.cancel(), ["view", "slice", "frame", "gallery", "playing"]);
    viewer.addEventListener("pointer", (event) => this.#point(/** @type {CustomEvent} */ (event)));
    viewer.addEventListener("draw", (event) => this.#draw(/** @type {CustomEvent} */ (event).detail));
  }

  cancel() {
    this.#putDown();
    this.#draft = [];
    this.#show();
  }

  #putDown() {
    if (this.#use) this.viewer.set({ shown: this.#use.shown });
    this.#use = this.#drag = null;
  }

  /** @param {string} key @returns {boolean} Whether it was a key of the tool in use. */
  press(key) {
    if (!this.#use || session.busy) return false;
    if (key === "Escape") this.cancel();
    else if (key === "Enter") this.#finishLine();
    else if (key === "Backspace") (this.#use.clicks.at(-1)?.pop(), this.#show());
    else return false;
    return true;
  }

  /** @param {Stage} stage Those that it offers. */
  #offered({ view, state } = this.viewer.stage) {
    const here = (/** @type {(number | null)[]} */ [frame, slice]) =>
      (frame ?? state.frame) === state.frame && (slice ?? state.slice) === state.slice;
    return state.playing ? [] : (view.tools ?? []).filter((tool) => tool.places.some(here));
  }

  /** @param {Tool} tool @param {object} more @param {Stage} stage */
  async #send(tool, more = {}, { view, state } = this.viewer.stage) {
    const [place, { frame, slice }] = [[this.place, state.view, view.tools?.indexOf(tool)], state];
    this.#putDown();
    await session.send("edit", { tool: place, frame, slice, ...more });
    this.cancel();
  }

  /** @param {Tool} tool */
  #choose(tool) {
    const { viewer } = this;
    if (tool.kind === "press") return this.#send(tool);
    if (viewer.view.still) viewer.set({ layer: "still" });
    this.#use = { tool, clicks: [[]], shown: viewer.state.shown };
    viewer.set({ shown: Object.fromEntries(viewer.groups.map((group) => [group, group === tool.group])) });
    this.#show();
    for (const own of [viewer.editing, viewer.stage.element]) own.scrollIntoView({ block: "nearest" });
  }

  #finishLine() {
    if (!this.#use || (this.#use.clicks.at(-1)?.length ?? 0) < FEWEST_CLICKS) return;
    const { tool, clicks } = this.#use;
    if (clicks.length < tool.lines.length) return (clicks.push([]), this.#show());
    this.#send(tool, { lines: clicks.map((own) => [through(own, tool.closed).flat()]), changed: tool.lines });
  }

  /** The buttons, the hint and the lines so far. */
  #show() {
    const [{ viewer }, use] = [this, this.#use];
    if (use) this.#draft = use.clicks.map((own) => through(own, use.tool.closed && own.length >= FEWEST_CLICKS));
    const tools = viewer.state.gallery ? [] : this.#offered();
    const buttons = use
      ? [
          ...(use.tool.kind === "draw" ? [button("Finish the line", "Enter", () => this.#finishLine())] : []),
          button("Cancel", "Esc", () => this.cancel()),
        ]
      : tools
          .filter((tool) => tool.kind !== "drag")
          .map((tool) =>
            Object.assign(
              button(tool.label, tool.key, () => this.#choose(tool)),
              { title: tool.hint },
            ),
          );
    viewer.editing.hidden = !viewer.view.tools?.length || Boolean(viewer.state.gallery);
    viewer.editing.replaceChildren(...buttons, element("p", {}, this.#hint(tools)));
    viewer.stage.element.classList.toggle("drawing", Boolean(use));
    if (!viewer.state.gallery && !viewer.state.playing) viewer.stage.draw();
  }

  /** @param {Tool[]} tools */
  #hint(tools) {
    if (this.#use) {
      const { tool, clicks } = this.#use;
      const next = tool.kind === "draw" && `Click along the ${tool.lines[clicks.length - 1]}.`;
      return [next, tool.hint, next && "Backspace takes a click back."].filter(Boolean).join(" ");
    }
    const drag = tools.find((tool) => tool.kind === "drag");
    if (drag && this.#linesOf(drag).flat().length) return `Drag ${drag.label} to move it.`;
    const drawing = this.viewer.view.tools?.filter((tool) => tool.lines.length) ?? [];
    if (tools.some((tool) => drawing.includes(tool)) || !drawing.length) return "";
    const frames = new Set(drawing.flatMap((tool) => tool.places.map(([frame]) => frame)));
    return frames.has(null) ? "Pause to edit." : `Outlines are drawn in frame ${[...frames].join(" or ")}.`;
  }

  /** @param {Tool} tool */
  #linesOf(tool) {
    const lines = this.viewer.outlines(tool.group);
    return tool.lines.map((name) => /** @type {Point[][]} */ (lines[name] ?? []));
  }

  /** @param {Point} point @param {number} reach @returns {Grip | null} The nearest point of a line that can be dragged. */
  #gripAt(point, reach) {
    let grip = null;
    for (const tool of this.#offered().filter((own) => own.kind === "drag" && this.viewer.state.shown[own.group])) {
      const lines = this.#linesOf(tool);
      for (const [own, pieces] of lines.entries())
        for (const [piece, line] of pieces.entries())
          for (const [held, other] of line.entries())
            if (distance(point, other) < reach)
              [grip, reach] = [{ tool, lines, own, piece, held }, distance(point, other)];
    }
    return grip;
  }

  /** @param {CustomEvent<Pointer>} announced */
  #point(announced) {
    const { event, stage, point, voxel } = announced.detail;
    if (stage !== this.viewer.stage || event.shiftKey || event.button > 0 || event.buttons > 1) return;
    const pixel = 1 / Math.hypot(stage.matrix.a, stage.matrix.b);
    if (event.type === "pointerdown") this.#ownsClick = Boolean(this.#use);
    if (this.#use || this.#drag || (this.#ownsClick && event.type.endsWith("click"))) announced.preventDefault();
    if (session.busy) return;
    if (this.#use?.tool.kind === "point") {
      if (event.type === "pointerdown") this.#send(this.#use.tool, { voxel });
    } else if (this.#use) this.#click(event, point, pixel);
    else if (this.#drag) this.#move(event, point, pixel);
    else {
      const grip = this.#gripAt(point, Math.max(GRIP_PX * pixel, 0.6));
      stage.element.classList.toggle("gripping", Boolean(grip));
      if (!grip || event.type !== "pointerdown") return;
      this.#drag = { ...grip, from: point, moved: false };
      stage.element.setPointerCapture(event.pointerId);
      announced.preventDefault();
    }
  }

  /** @param {PointerEvent} event @param {Point} point @param {number} pixel In voxels. */
  #click(event, point, pixel) {
    const clicks = this.#use?.clicks.at(-1) ?? [];
    const [fromFirst, fromLast] = [clicks[0], clicks.at(-1)].map((own) =>
      own ? distance(own, point) / pixel : Infinity,
    );
    const down = event.type === "pointerdown";
    const closes = down && this.#use?.tool.closed && fromFirst < GRIP_PX && clicks.length >= FEWEST_CLICKS;
    if (closes || (event.type === "dblclick" && fromLast <= CLICK_PX)) return this.#finishLine();
    if (down ? fromLast > CLICK_PX : event.buttons && clicks.length && fromLast > FREEHAND_PX) {
      clicks.push(point);
      this.#show();
    }
  }

  /** @param {PointerEvent} event @param {Point} point @param {number} pixel In voxels. */
  #move(event, point, pixel) {
    if (!this.#drag) return;
    const { tool, lines, own, piece, held, from } = this.#drag;
    this.#ownsClick = this.#drag.moved ||= distance(point, from) > CLICK_PX * pixel;
    this.#draft = [dragged(lines[own][piece], held, [point[0] - from[0], point[1] - from[1]])];
    this.viewer.stage.draw();
    if (event.type === "pointermove") return;
    if (event.type !== "pointerup" || !this.#drag.moved) return this.cancel();
    const edited = lines.with(own, lines[own].with(piece, this.#draft[0]));
    this.#send(tool, { lines: edited.map((pieces) => pieces.map((line) => line.flat())), changed: [tool.lines[own]] });
  }

  /** @param {{stage: Stage, context: CanvasRenderingContext2D}} drawn */
  #draw({ stage, context }) {
    if (stage !== this.viewer.stage) return this.#addToTile(stage);
    const clicks = this.#use?.clicks.flat().map((point) => [point, point]) ?? [];
    Object.assign(context, { strokeStyle: "#fff", lineWidth: 2, lineCap: "round" });
    context.stroke(stage.pathOf(this.#draft));
    Object.assign(context, { strokeStyle: "#ff9f1c", lineWidth: 7 });
    context.stroke(stage.pathOf(clicks.map(([[x, y], same]) => [[x + 1e-3, y], same])));
  }

  /** @param {Stage} stage A tile of all slices or frames gets the buttons that concern its one image. */
  #addToTile(stage) {
    for (const old of all(stage.element, "button")) old.remove();
    if (!["slices", "frames"].includes(stage.state.gallery)) return;
    for (const tool of this.#offered(stage).filter((own) => own.kind === "press" && !own.places[0].includes(null))) {
      const own = button(tool.label.split(" ")[0], "", () => this.#send(tool, {}, stage));
      own.addEventListener("click", (event) => event.stopPropagation());
      stage.element.append(own);
    }
  }
}
