// The geometry of drawing and dragging lines. Points are in voxels.

/** @import { Point } from "regcore/types.js" */

const STEPS_BETWEEN_CLICKS = 12;
const [BEND_OF_LENGTH, BEND_OF_DRAG] = [0.06, 1.2]; // how far along a line a drag reaches, as a Gaussian's SD

/** @param {Point} a @param {Point} b */
export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/** @param {Point[]} clicks @param {boolean} closed @returns {Point[]} A cubic Hermite spline through them. */
export function through(clicks, closed) {
  const count = clicks.length;
  const at = (/** @type {number} */ n) => clicks[closed ? (n + count) % count : Math.min(Math.max(n, 0), count - 1)];
  /** @type {Point[]} */
  const line = [];
  for (let n = 0; n < count - (closed ? 0 : 1); n++) {
    const [a, b, c, d] = [-1, 0, 1, 2].map((step) => at(n + step));
    const chord = distance(b, c); // tangents scale with it, so that uneven clicks make no loops
    const [leaving, arriving] = [distance(a, b), distance(c, d)].map((other) => chord / (chord + other || 1));
    for (let step = 0; step < STEPS_BETWEEN_CLICKS; step++) {
      const [t, s] = [step / STEPS_BETWEEN_CLICKS, 1 - step / STEPS_BETWEEN_CLICKS];
      const [x, y] = [0, 1].map(
        (i) =>
          s * s * ((1 + 2 * t) * b[i] + t * leaving * (c[i] - a[i])) +
          t * t * ((1 + 2 * s) * c[i] - s * arriving * (d[i] - b[i])),
      );
      line.push([x, y]);
    }
  }
  return count ? [...line, at(closed ? 0 : count - 1)] : [];
}

/** @param {Point[]} line @param {number} held @param {Point} by @returns {Point[]} The neighbours follow smoothly. */
export function dragged(line, held, by) {
  let length = 0;
  const along = line.map((point, n) => (length += n && distance(point, line[n - 1])));
  const closed = distance(line[0], line[line.length - 1]) < 1e-6;
  const reach = Math.max(BEND_OF_LENGTH * length, BEND_OF_DRAG * Math.hypot(...by), 1);
  return line.map(([x, y], n) => {
    const apart = Math.abs(along[n] - along[held]);
    const share = Math.exp(-0.5 * ((closed ? Math.min(apart, length - apart) : apart) / reach) ** 2);
    return [x + share * by[0], y + share * by[1]];
  });
}
