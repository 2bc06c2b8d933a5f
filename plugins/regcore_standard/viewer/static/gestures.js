// The mouse on the large image.

import { mapOf, valueAt } from "regcore/view.js";

/** @import { Stage } from "regcore/stage.js" */

const CLICK_PX = 4;
const WHEEL_STEP_PX = 50;

/** @param {Stage} stage @param {HTMLElement} readout For the value and the region under the pointer. */
export function addGestures(stage, readout) {
  const { viewer, element } = stage;
  /** @type {{x: number, y: number, windowing: boolean, state: typeof viewer.state} | null} */
  let drag = null;
  let [dragged, turned] = [false, 0];
  element.tabIndex = 0;
  element.addEventListener("contextmenu", (event) => event.preventDefault());
  element.addEventListener("pointerdown", (event) => {
    drag = { x: event.clientX, y: event.clientY, windowing: event.button === 2 || event.shiftKey, state: viewer.state };
    dragged = false;
    element.setPointerCapture(event.pointerId);
  });
  element.addEventListener("lostpointercapture", () => (drag = null));
  element.addEventListener("pointerleave", () => (readout.textContent = ""));
  element.addEventListener("pointermove", (event) => {
    if (!drag) {
      const [point, map] = [stage.pointAt(event), mapOf(stage.view, stage.state)];
      const words = [stage.regionAt(point), map && valueAt(stage.view, map, stage.state.slice, point)];
      readout.textContent = words.filter(Boolean).join(": ");
      return;
    }
    const [right, down, { level, width, pan }] = [event.clientX - drag.x, event.clientY - drag.y, drag.state];
    dragged ||= Math.hypot(right, down) > CLICK_PX;
    const mm = Math.hypot(...stage.view.toScreen.slice(0, 2)) / Math.hypot(stage.matrix.a, stage.matrix.b);
    if (dragged && drag.windowing) viewer.set({ level: level + down / 400, width: width * 2 ** (right / 200) });
    else if (dragged) viewer.set({ pan: [pan[0] + right * mm, pan[1] + down * mm] });
  });
  element.addEventListener("click", (event) => dragged || viewer.set({ region: stage.regionAt(stage.pointAt(event)) }));
  element.addEventListener("dblclick", () => viewer.reset());
  element.addEventListener(
    "wheel",
    (event) => {
      if (!event.ctrlKey && document.activeElement !== element) return; // the page scrolls until the image is clicked
      event.preventDefault();
      if (event.ctrlKey) return viewer.set({ zoom: viewer.state.zoom * 2 ** (-event.deltaY / 300) });
      turned += event.deltaMode ? WHEEL_STEP_PX * event.deltaY : event.deltaY;
      if (Math.abs(turned) < WHEEL_STEP_PX) return;
      viewer.stepSlice(Math.sign(turned));
      turned = 0;
    },
    { passive: false },
  );
}
