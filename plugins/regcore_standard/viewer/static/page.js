// The page, which is drawn from one document and can be given another.

import { all } from "regcore/dom.js";
import { playFilm } from "regcore/film.js";
import { pressKey } from "regcore/keys.js";
import { linkPoints, sortAndFilter } from "regcore/listing.js";
import { loadView } from "regcore/view.js";
import { Viewer } from "regcore/viewer.js";

/** @import { PageDocument } from "regcore/types.js" */

/** It sends "show" once a document is drawn, with the one before it as `detail`. Its viewers are new each time. */
class Page extends EventTarget {
  /** @type {Viewer[]} */
  viewers = [];
  /** @type {PageDocument | undefined} */
  document;
  /** Settles when all that was given to `show` has been drawn. */
  ready = Promise.resolve();

  /** @param {PageDocument} next Draw it in place of the last. Each viewer keeps its state. */
  show(next) {
    return (this.ready = this.ready.catch(() => {}).then(() => this.#draw(next)));
  }

  /** @param {PageDocument} next */
  async #draw(next) {
    const views = await Promise.all(next.viewers.map((viewer) => Promise.all(viewer.views.map(loadView))));
    const [[main], earlier, before, scrolled] = [all(document, "main"), this.viewers, this.document, scrollY];
    for (const viewer of earlier) viewer.dispatchEvent(new Event("close"));
    if (next.html !== undefined) main.innerHTML = next.html; // escaped by the template, and the policy runs no script in it
    [this.document, document.title] = [next, next.title];
    all(main, ".film").forEach(playFilm);
    all(main, ".listing").forEach(sortAndFilter);
    all(main, "[data-points]").forEach(linkPoints);
    this.viewers = all(main, ".viewer").map((holder, n) => new Viewer(holder, views[n], earlier[n]?.state));
    await Promise.all(this.viewers.map((viewer, n) => viewer.mount(next.viewers[n].panels)));
    if (before) scrollTo(0, scrolled);
    main.dataset.drawn = "true";
    this.dispatchEvent(new CustomEvent("show", { detail: before }));
  }
}

export const page = new Page();

/** @type {HTMLDetailsElement[]} */
let openedForPrint = [];
addEventListener("keydown", (event) => pressKey(event, page.viewers));
addEventListener("beforeprint", () => {
  openedForPrint = /** @type {HTMLDetailsElement[]} */ (all(document, "details.flagged:not([open])"));
  for (const details of openedForPrint) details.open = true;
  for (const viewer of page.viewers) viewer.dispatchEvent(new Event("print"));
});
addEventListener("afterprint", () => {
  for (const details of openedForPrint) details.open = false;
  for (const viewer of page.viewers) viewer.dispatchEvent(new Event("printed"));
});
page.show(JSON.parse(document.getElementById("document")?.textContent ?? ""));
