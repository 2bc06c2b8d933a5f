// A plugin's `Film`: fixed pictures that play in a loop.

import { all, element } from "regcore/dom.js";

const [LOOP_MS, LEAST_FRAME_MS] = [1400, 60];

/** @param {HTMLElement} figure */
export function playFilm(figure) {
  const pictures = /** @type {HTMLImageElement[]} */ (all(figure, "img"));
  const [button, label] = [element("button", { className: "play" }), element("output")];
  const slider = element("input", { type: "range", ariaLabel: "frame", max: String(pictures.length - 1) });
  let playing = !matchMedia("(prefers-reduced-motion: reduce)").matches;
  const show = (/** @type {number} */ place) => {
    pictures.forEach((picture, other) => (picture.hidden = other !== place));
    slider.valueAsNumber = place;
    label.textContent = pictures[place]?.alt || String(place);
    button.textContent = playing ? "Pause" : "Play";
  };
  button.onclick = () => ((playing = !playing), show(slider.valueAsNumber));
  slider.oninput = () => ((playing = false), show(slider.valueAsNumber));
  const timer = setInterval(
    () => (figure.isConnected ? playing && show((slider.valueAsNumber + 1) % pictures.length) : clearInterval(timer)),
    Math.max(LEAST_FRAME_MS, LOOP_MS / pictures.length),
  );
  figure.lastElementChild?.before(element("div", { className: "timeline" }, button, slider, label));
  show(0);
}
