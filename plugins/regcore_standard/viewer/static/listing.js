// A `Listing`, which sorts and filters, and a `Plot`, whose points name their subjects and lead there.

import { all, element } from "regcore/dom.js";

const REACH_PX = 9;

/** @param {HTMLElement} holder */
export function sortAndFilter(holder) {
  const [table] = /** @type {HTMLTableElement[]} */ (all(holder, "table"));
  const rows = [...table.tBodies[0].rows].map((row) => ({ row, cells: [...row.cells].map((own) => own.textContent) }));
  const [filter, count] = [element("input", { type: "search", ariaLabel: "filter" }), element("span")];
  const more = element("button", {}, "Show all");
  let most = rows.filter(({ row }) => !row.hidden).length; // a long table takes seconds to lay out

  function show() {
    const words = filter.value.toLowerCase().split(/\s+/);
    const found = rows.filter(({ cells }) => words.every((word) => cells.join(" ").toLowerCase().includes(word)));
    const shown = found.slice(0, most).map(({ row }) => Object.assign(row, { hidden: false }));
    table.tBodies[0].replaceChildren(...shown);
    more.hidden = shown.length === found.length;
    count.textContent = ` ${found.length} of ${rows.length}${more.hidden ? "" : `; the first ${most} are shown`} `;
  }

  const heads = all(table, "th");
  heads.forEach((head, column) => {
    const sort = () => {
      const sign = head.ariaSort === "ascending" ? -1 : 1;
      for (const other of heads) other.ariaSort = other === head ? (sign > 0 ? "ascending" : "descending") : null;
      const blank = (/** @type {string} */ text) => Number(["", "–"].includes(text));
      const words = new Intl.Collator(undefined, { numeric: true });
      const numbers = rows.every(({ cells }) => blank(cells[column]) || Number.isFinite(+cells[column]));
      rows.sort(({ cells: { [column]: a } }, { cells: { [column]: b } }) =>
        blank(a) || blank(b) ? blank(a) - blank(b) : sign * (numbers ? +a - +b : words.compare(a, b)),
      );
      show();
    };
    head.replaceChildren(element("button", { onclick: sort }, head.textContent));
  });
  filter.placeholder = "Filter by any words";
  [filter.oninput, more.onclick] = [show, () => ((most = Infinity), show())];
  holder.prepend(element("p", { className: "quiet" }, filter, count, more));
  show();
}

/** @param {HTMLElement} figure */
export function linkPoints(figure) {
  /** @type {{names: string[], links: string[], points: number[][]}} */
  const { names, links, points } = JSON.parse(figure.dataset.points ?? "");
  const [[image], label] = [all(figure, "img"), element("span", { hidden: true })];
  const link = element("a", { className: "points" });
  image.replaceWith(link);
  link.append(image, label);
  link.onpointermove = link.onpointerdown = ({ clientX, clientY }) => {
    const { left, top, width, height } = image.getBoundingClientRect();
    let [nearest, reach] = [/** @type {number[] | null} */ (null), REACH_PX];
    for (const point of points) {
      const apart = Math.hypot(left + point[1] * width - clientX, top + point[2] * height - clientY);
      if (apart < reach) [nearest, reach] = [point, apart];
    }
    label.hidden = !nearest;
    if (!nearest) return link.removeAttribute("href");
    [link.href, label.textContent] = [links[nearest[0]], names[nearest[0]]];
    Object.assign(label.style, { left: `${100 * nearest[1]}%`, top: `${100 * nearest[2]}%` });
  };
  link.onpointerleave = () => (label.hidden = true);
}
