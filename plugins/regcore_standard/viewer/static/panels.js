// The tabs beside the image, with their bullseyes, charts and tables.

import { drawBullseye } from "regcore/bullseye.js";
import { chartLibrary, drawChart } from "regcore/chart.js";
import { all, capitalised, element } from "regcore/dom.js";
import { choice, toggleButton } from "regcore/widgets.js";

/** @import { PanelData } from "regcore/types.js" */
/** @import { Viewer } from "regcore/viewer.js" */

/** @param {Viewer} viewer @param {PanelData[]} panels */
export async function addPanels(viewer, panels) {
  const holders = all(viewer.element, ".panel");
  const tabs = panels.map(({ name }, panel) =>
    toggleButton(
      viewer,
      [name],
      () => viewer.state.panel === panel,
      () => viewer.set({ panel, bullseye: 0 }),
    ),
  );
  holders[0]?.before(element("div", { className: "tabs" }, ...tabs));
  viewer.watch(() => holders.forEach((holder, panel) => (holder.hidden = panel !== viewer.state.panel)), ["panel"]);
  linkRows(viewer, panels);
  await Promise.all(panels.map((panel, place) => fill(viewer, panel, holders[place])));
}

/** @param {Viewer} viewer @param {PanelData} panel @param {HTMLElement} holder */
async function fill(viewer, { name, bullseyes, charts }, holder) {
  const [discs, plots] = [all(holder, ".bullseye"), all(holder, ".chart > div")];
  bullseyes.forEach((data, place) => drawBullseye(viewer, data, discs[place]));
  if (charts.length) {
    const library = await chartLibrary();
    /** @type {(() => void)[] | undefined} */
    let drawn; // once they are first seen
    const draw = () =>
      (drawn ??= charts.map((data, n) => drawChart(library, viewer, data, plots[n], () => !holder.hidden)));
    viewer.watch(() => holder.hidden || draw(), ["panel"]);
    viewer.addEventListener("print", () => draw().forEach((fitToPaper) => fitToPaper()));
  }
  if (discs.length < 2) return;
  const short = (/** @type {string} */ label) => label.replace(` ${name.toLowerCase()} `, " "); // the tab says that
  const options = bullseyes.map((own, place) => [String(place), capitalised(short(own.scale.label))]);
  const select = choice("bullseye", options, (value) => viewer.set({ bullseye: +value }));
  const frame = element("div", { className: "discs" }, select, ...discs);
  all(holder, ".plots")[0].prepend(frame);
  viewer.watch(() => {
    select.selectedIndex = Math.min(viewer.state.bullseye, discs.length - 1);
    discs.forEach((disc, place) => (disc.hidden = place !== select.selectedIndex));
  }, ["bullseye"]);
}

/** @param {Viewer} viewer @param {PanelData[]} panels A row that starts with a region's name chooses it. */
function linkRows(viewer, panels) {
  const names = new Set([
    ...viewer.views.flatMap((view) => view.regions.map((own) => own.name)),
    ...panels.flatMap((panel) => panel.bullseyes.flatMap((own) => own.rings.flat())),
    ...panels
      .flatMap((panel) => panel.charts.flatMap((own) => (own.byRegion ? own.curves.slice(1) : [])))
      .map((own) => own.name),
  ]);
  for (const row of all(viewer.element, "tbody tr")) {
    const name = row.firstElementChild?.textContent ?? "";
    if (!names.has(name)) continue;
    const choose = () => viewer.openRegion(name === viewer.state.region ? "" : name);
    Object.assign(row, {
      tabIndex: 0,
      onclick: choose,
      onkeydown: (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && choose(),
    });
    viewer.watch(() => row.classList.toggle("chosen", name === viewer.state.region), ["region"]);
  }
}
