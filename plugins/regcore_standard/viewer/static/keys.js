// The keyboard, which steers the viewer that fills most of the window.

import { element } from "regcore/dom.js";
import { galleriesOf } from "regcore/gallery.js";

/** @import { Viewer } from "regcore/viewer.js" */

/** @template T @param {T[]} items @param {T} item */
const after = (items, item) => items[(items.indexOf(item) + 1) % items.length];

/** @param {Viewer} viewer */
const nextKeyFrame = ({ view, state }) =>
  after(
    view.keyFrames.map((own) => own.frame),
    state.frame,
  ) ?? state.frame;

/** @type {[string[], string, string, (viewer: Viewer, place: number) => void][]} Keys, their names, and their work. */
const KEYS = [
  [["ArrowLeft", "ArrowRight"], "← →", "frame", (viewer, n) => viewer.stepFrame(2 * n - 1)],
  [
    ["ArrowUp", "ArrowDown"],
    "↑ ↓",
    "slice; or click the image, then scroll",
    (viewer, n) => viewer.stepSlice(2 * n - 1),
  ],
  [[" "], "Space", "play or pause", (viewer) => viewer.set({ playing: !viewer.state.playing })],
  [["k"], "K", "next named frame", (viewer) => viewer.set({ frame: nextKeyFrame(viewer), playing: false })],
  [["v"], "V", "next view", (viewer) => viewer.openView((viewer.state.view + 1) % viewer.views.length)],
  [
    ["g"],
    "G",
    "all slices, frames or maps",
    (viewer) => viewer.set({ gallery: after(["", ...galleriesOf(viewer)], viewer.state.gallery) }),
  ],
  [
    ["m"],
    "M",
    "next map",
    (viewer) => viewer.openMap(after(["", ...viewer.view.maps.map((own) => own.scale.label)], viewer.state.map)),
  ],
  [["b"], "B", "before or after", (viewer) => viewer.set({ blend: viewer.state.blend < 0.5 ? 1 : 0 })],
  [[..."123456789"], "1 2 …", "outlines on or off", (viewer, n) => viewer.toggle(viewer.groups[n])],
  [
    ["-", "+", "="],
    "− +",
    "zoom; or Ctrl and scroll, and drag to pan",
    (viewer, n) => viewer.set({ zoom: viewer.state.zoom * (n ? 1.25 : 0.8) }),
  ],
  [
    ["[", "]"],
    "[ ]",
    "darker or brighter; or drag with Shift or the right button",
    (viewer, n) => viewer.set({ level: viewer.state.level + (n ? -0.05 : 0.05) }),
  ],
  [["0"], "0", "reset the zoom and window; or double-click", (viewer) => viewer.reset()],
  [["Escape"], "Esc", "choose no segment", (viewer) => viewer.set({ region: "" })],
];

export const keyHelp = () =>
  element("dl", {}, ...KEYS.flatMap(([, name, work]) => [element("dt", {}, name), element("dd", {}, work)]));

/** @param {Viewer[]} viewers @returns {Viewer | undefined} */
export function steered(viewers) {
  const seen = (/** @type {Viewer} */ viewer) => {
    const { top, bottom } = viewer.images?.getBoundingClientRect() ?? { top: 0, bottom: 0 };
    return Math.min(bottom, innerHeight) - Math.max(top, 0);
  };
  return viewers.filter((own) => seen(own) > 100).sort((a, b) => seen(b) - seen(a))[0];
}

/** @param {KeyboardEvent} event @param {Viewer[]} viewers An editor keeps a key with `preventDefault`. */
export function pressKey(event, viewers) {
  const target = /** @type {HTMLElement} */ (event.target);
  const typing = target.matches("textarea, select, [contenteditable], input:not([type=range], [type=checkbox])");
  const native = event.key === " " ? "button, summary, [type=checkbox], [role=button]" : "[type=range]:not(.position)";
  const taken = /^( |Arrow\w+)$/.test(event.key) && target.matches(native) && target.matches(":focus-visible");
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || typing || taken) return;
  const viewer = steered(viewers);
  const key = event.key.length > 1 ? event.key : event.key.toLowerCase();
  const found = KEYS.find(([keys]) => keys.includes(key));
  if (!viewer || !found) return;
  event.preventDefault();
  found[3](viewer, found[0].indexOf(key));
}
