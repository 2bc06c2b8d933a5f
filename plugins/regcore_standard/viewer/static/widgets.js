// Buttons, sliders and colour bars that follow a viewer's state.

import { contextOf, element } from "regcore/dom.js";

/** @import { Scale } from "regcore/unpack.js" */
/** @import { Viewer } from "regcore/viewer.js" */

/** @param {Viewer} viewer @param {(Node | string)[]} label @param {() => boolean} pressed @param {() => void} press */
export function toggleButton(viewer, label, pressed, press) {
  const button = element("button", { type: "button" }, ...label);
  button.onclick = (event) => {
    press();
    if (event.detail) button.blur(); // after a mouse's click, Space should play and not press again
  };
  viewer.watch(() => (button.ariaPressed = String(Boolean(pressed()))));
  return button;
}

/**
 * @param {Viewer} viewer @param {string} name @param {() => number[]} read Its value, least, most and step.
 * @param {(value: number) => void} write
 */
export function slider(viewer, name, read, write) {
  const input = element("input", { type: "range", ariaLabel: name });
  input.oninput = () => write(input.valueAsNumber);
  viewer.watch(() => {
    const [value, min, max, step] = read().map(String);
    Object.assign(input, { min, max, step }, { value });
  });
  return input;
}

/** @param {string} name @param {string[][]} options Values and texts. @param {(value: string) => void} choose */
export function choice(name, options, choose) {
  const select = element("select", { ariaLabel: name }, ...options.map(([value, text]) => new Option(text, value)));
  let clicked = false;
  select.onpointerdown = () => (clicked = true);
  select.onkeydown = () => (clicked = false);
  select.onchange = () => {
    choose(select.value);
    if (clicked) select.blur(); // so that the arrow keys go on steering the image
  };
  return select;
}

/** @param {Scale} scale @param {string} label */
export function colourBar({ low, high, colours }, label = "") {
  const image = new ImageData(255, 1);
  for (let level = 0; level < 255; level++)
    image.data.set([...colours.subarray(3 * level, 3 * level + 3), 255], 4 * level);
  const canvas = element("canvas", { width: 255, height: 1 });
  contextOf(canvas).putImageData(image, 0, 0);
  const [first, last] = [low, high].map((end) => String(+end.toPrecision(3)));
  return element("div", { className: "bar" }, first, canvas, last, element("span", {}, label));
}
