// Curves, drawn by Chart.js and linked to the chosen region and frame.

import { element } from "regcore/dom.js";
import { unpack } from "regcore/unpack.js";

/** @import { Chart, ChartDataset, Plugin } from "chart.js" */
/** @import { ChartData, CurveData } from "regcore/types.js" */
/** @import { Viewer } from "regcore/viewer.js" */

const [INK, FAINT, CHOSEN, QUIET, GRID] = ["#1c2430", "#b9c4d0", "#d55e00", "#566170", "#edf0f3"];
const NEAR_PX = 10;
const PRINTED_PX = /** @type {const} */ ([380, 230]);

/** @type {Promise<void> | undefined} */
let loading;

/** @returns {Promise<typeof Chart>} The library, which the page holds deflated. */
export async function chartLibrary() {
  const { nonce, text } = /** @type {HTMLScriptElement} */ (document.getElementById("chart-library"));
  await (loading ??= unpack(text).then((bytes) => {
    document.head.append(element("script", { nonce, text: new TextDecoder().decode(bytes) }));
  }));
  return Reflect.get(window, "Chart");
}

/** @param {Viewer} viewer @param {ChartData} data @param {CurveData} curve @param {number} place */
function styleOf({ state }, data, curve, place) {
  if (curve.dots) return { showLine: false, pointRadius: 1.5, backgroundColor: FAINT, borderWidth: 0, order: 3 };
  const [chosen, first] = [curve.name === state.region && place > 0, place === 0];
  const colour = !data.byRegion ? curve.colour : chosen ? CHOSEN : first ? INK : FAINT;
  const borderWidth = !data.byRegion ? 2 : chosen || first ? 2.5 : 1;
  return { borderColor: colour, backgroundColor: colour, borderWidth, order: chosen ? 0 : first ? 1 : 2 };
}

/** @param {Viewer} viewer @param {ChartData} data @returns {Plugin<"scatter">} The frame's cursor, and error bars. */
function marks(viewer, data) {
  return {
    id: "marks",
    afterDatasetsDraw({ ctx, scales: { x, y }, chartArea }) {
      const line = (/** @type {string} */ colour, /** @type {number} */ width, /** @type {number[][]} */ ...parts) => {
        Object.assign(ctx, { strokeStyle: colour, lineWidth: width });
        ctx.stroke(new Path2D(parts.map(([a, b, c, d]) => `M${a} ${b}L${c} ${d}`).join("")));
      };
      ctx.save();
      if (data.timed && viewer.views.length) {
        const at = x.getPixelForValue(viewer.view.times[viewer.state.frame]);
        line("#0063a033", 5, [at, chartArea.top, at, chartArea.bottom]);
      }
      data.curves.forEach((curve, place) => {
        const { borderColor = FAINT } = styleOf(viewer, data, curve, place);
        if (!curve.interval || borderColor === FAINT) return;
        const [at, low, high] = curve.interval.map((value, n) => (n ? y : x).getPixelForValue(value));
        line(borderColor, 1.5, [at, low, at, high], [at - 4, low, at + 4, low], [at - 4, high, at + 4, high]);
      });
      ctx.restore();
    },
  };
}

/**
 * @param {typeof Chart} Library @param {Viewer} viewer @param {ChartData} data @param {HTMLElement} holder
 * @param {() => boolean} visible
 * @returns {() => void} What gives it its size on paper.
 */
export function drawChart(Library, viewer, data, holder, visible) {
  Object.assign(Library.defaults, { color: QUIET, borderColor: GRID });
  Object.assign(Library.defaults.font, { family: "system-ui, sans-serif", size: 11 });
  /** @type {ChartDataset<"scatter">[]} */
  const datasets = data.curves.map((curve, place) => ({
    label: curve.name,
    data: curve.x.map((x, n) => ({ x, y: curve.y[n] ?? NaN })),
    ...{ showLine: true, pointRadius: curve.x.length > 5 ? 0 : 2, pointHitRadius: NEAR_PX },
    ...styleOf(viewer, data, curve, place),
  }));
  const ends = data.curves.flatMap((curve) => curve.interval?.slice(1) ?? []);
  const stressed = (/** @type {number} */ place) =>
    !data.byRegion || !place || data.curves[place].name === viewer.state.region;
  const canvas = element("canvas", { role: "img", ariaLabel: data.title });
  holder.replaceChildren(canvas);
  const chart = new Library(canvas, {
    type: "scatter",
    data: { datasets },
    plugins: [marks(viewer, data)],
    options: {
      animation: false,
      maintainAspectRatio: false,
      devicePixelRatio: Math.max(2, devicePixelRatio),
      interaction: { mode: "nearest", intersect: true },
      scales: {
        x: {
          title: { display: true, text: data.xLabel },
          ...(data.timed && { min: Math.min(...data.curves[0].x), max: Math.max(...data.curves[0].x) }),
          ticks: { includeBounds: false, maxRotation: 0 },
        },
        y: {
          title: { display: true, text: data.yLabel },
          ...(ends.length && { suggestedMin: Math.min(...ends), suggestedMax: Math.max(...ends) }),
        },
      },
      plugins: {
        legend: {
          display: data.curves.length > 1,
          align: "end",
          ...(data.byRegion && { onClick: () => {} }),
          labels: { boxWidth: 14, boxHeight: 1, padding: 8, filter: (item) => stressed(item.datasetIndex ?? 0) },
        },
        tooltip: {
          displayColors: false,
          callbacks: {
            label: ({ dataset, parsed }) =>
              `${dataset.label}: ${+parsed.y.toPrecision(3)} at ${+parsed.x.toPrecision(3)}`,
          },
        },
      },
      onClick({ x, y }, [hit]) {
        if (x === null || y === null || y < chart.chartArea.top) return;
        if (data.byRegion && hit) viewer.openRegion(hit.datasetIndex ? data.curves[hit.datasetIndex].name : "");
        if (data.timed && viewer.views.length)
          viewer.set({ frame: viewer.frameAt(chart.scales.x.getValueForPixel(x) ?? 0), playing: false });
      },
    },
  });
  viewer.watch(() => {
    data.curves.forEach((curve, place) => Object.assign(datasets[place], styleOf(viewer, data, curve, place)));
    if (data.byRegion) chart.update();
  }, ["region"]);
  viewer.watch(() => data.timed && visible() && chart.draw(), ["frame", "view", "panel"]);
  viewer.addEventListener("printed", () => chart.resize());
  viewer.addEventListener("close", () => chart.destroy());
  return () => chart.resize(...PRINTED_PX);
}
