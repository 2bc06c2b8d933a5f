// The bar above a report, the earlier numbers beside the new, and the review's keys.

import { all, element } from "regcore/dom.js";
import { galleriesOf } from "regcore/gallery.js";
import { steered } from "regcore/keys.js";
import { page } from "regcore/page.js";
import { button, session } from "review/session.js";
import { Tools } from "review/tools.js";

/** @import { Viewer } from "regcore/viewer.js" */
/** @import { Queue, Review } from "review/session.js" */

const bar = element("div", { className: "review", role: "toolbar", ariaLabel: "review" });
/** @type {Tools[]} */
let tools = [];

/** @param {(Node | string | false)[]} items */
const group = (...items) => element("div", {}, ...items.filter((item) => item !== false));

/** @param {string} subject */
const open = (subject) => location.assign(`../${encodeURIComponent(subject)}/report.html`);

/** @param {string} action @param {object} [more] Then go on to the next subject that is left. */
const decide = (action, more) =>
  session.send(action, more, ({ queue }) => (queue?.nextLeft ? (open(queue.nextLeft), true) : false));

/** @param {Queue} queue */
function askForReason({ reason }) {
  const input = element("input", { type: "text", value: reason, ariaLabel: "reason", maxLength: 300 });
  const exclude = () => input.value.trim() && (dialog.close(), decide("exclude", { reason: input.value }));
  /** @type {HTMLDialogElement} */
  const dialog = element(
    "dialog",
    { onclose: () => dialog.remove() },
    element("p", {}, "Why is this subject excluded? The cohort's tables show the reason, so name nobody."),
    input,
    group(
      button("Exclude", "Enter", exclude),
      button("Cancel", "Esc", () => dialog.close()),
    ),
  );
  input.onkeydown = (event) => void (event.key === "Enter" && (event.preventDefault(), exclude()));
  document.body.append(dialog);
  dialog.showModal();
}

/** @param {Review} review @param {Queue} queue */
function queueing({ reader, hasResult }, queue) {
  const status = element("span", { className: "verdict" }, [queue.status, queue.reason].filter(Boolean).join(": "));
  status.dataset.status = queue.status;
  const [place, total, left] = [queue.place, queue.total, queue.left || "none"].map((n) => n.toLocaleString("en"));
  return [
    group(
      button("Previous", "p", () => open(queue.previous)),
      button("Next", "n", () => open(queue.next)),
      element("a", { href: "../.queue", className: "count" }, `${place} of ${total}, ${left} left`),
      !reader && element("a", { href: "../cohort.html" }, "Cohort"),
    ),
    group(
      Object.assign(
        button("Accept", "a", () => decide("accept")),
        { className: "wanted", disabled: !hasResult },
      ),
      button("Exclude", "x", () => askForReason(queue)),
      queue.status !== "left" && status,
      queue.decided && button("Take back", "", () => session.send("undecide")),
    ),
  ];
}

/** @param {Review} review */
function editing({ before, edited, reanalysed }) {
  const undo = button("Undo", "u", () => session.send("undo"));
  const track = button("Track again", "t", () => session.send("track"));
  const question = "Drop all edits of this subject, and run it again? Undo brings them back until the server stops.";
  const reset = button("Back to automatic", "", () => confirm(question) && session.send("reset"));
  [undo.disabled, track.disabled, reset.disabled] = [!before, !reanalysed, !edited && !reanalysed];
  track.title = "An edit is measured in the motion that was found before it. This finds the motion again.";
  return group(undo, track, reset);
}

/** @param {Review} review */
function addEarlierNumbers({ before }) {
  for (const place of before ? all(document, "[data-measure]") : []) {
    const [old, now] = [before, page.document?.measures].map(
      (measures) => measures?.find((own) => own.name === place.dataset.measure)?.text,
    );
    if (old && old !== now) place.append(element("dd", { className: "was" }, `was ${old}`));
  }
}

/** @param {Viewer} viewer Who looks at all slices of one subject wants all slices of the next. */
function keepGallery(viewer) {
  viewer.set({ gallery: galleriesOf(viewer).find((kind) => kind === sessionStorage.gallery) ?? "" });
  viewer.watch(() => (sessionStorage.gallery = viewer.state.gallery), ["gallery"]);
}

page.addEventListener("show", () => {
  const review = session.reviewOf();
  document.title = all(document, "h1")[0].textContent = review.subject;
  const reader = review.reader ? [element("b", {}, `Reader ${review.reader}`)] : [];
  bar.replaceChildren(
    ...reader,
    ...(review.queue ? queueing(review, review.queue) : []),
    editing(review),
    session.status,
  );
  addEarlierNumbers(review);
  tools = page.viewers.flatMap((viewer, place) => (viewer.views.length ? [new Tools(viewer, place)] : []));
  for (const viewer of page.viewers) viewer.redraw();
  if (review.queue && page.viewers[0]?.views.length) keepGallery(page.viewers[0]);
  if (review.unstarted) session.send("start");
});

addEventListener(
  "keydown",
  (event) => {
    const typing = /** @type {HTMLElement} */ (event.target).matches("dialog, dialog *, select, input[type=search]");
    const undoing = (event.ctrlKey || event.metaKey) && !event.shiftKey && event.key === "z";
    if (typing || (!undoing && (event.ctrlKey || event.metaKey || event.altKey))) return;
    if (tools.some((own) => own.press(event.key))) return event.preventDefault();
    const key = undoing ? "U" : event.key.toUpperCase();
    const found = [bar, steered(page.viewers)?.editing]
      .flatMap((own) => (own ? all(own, "button") : []))
      .find((own) => own.ariaKeyShortcuts === key);
    if (!found) return;
    event.preventDefault();
    if (!event.repeat) found.click(); // a key that is held down accepts nobody unseen
  },
  { capture: true },
);
addEventListener("pageshow", (event) => event.persisted && location.reload());
document.body.prepend(bar);
