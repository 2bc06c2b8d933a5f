// Talking to the server, one request at a time.

import { element } from "regcore/dom.js";
import { page } from "regcore/page.js";

/** @import { Measure, PageDocument } from "regcore/types.js" */
/**
 * @typedef {{place: number, total: number, left: number, previous: string, next: string, nextLeft: string | null,
 *   status: string, decided: boolean, reason: string}} Queue
 * @typedef {{subject: string, reader: string, revision: string, unstarted: boolean, hasResult: boolean,
 *   edited: boolean, reanalysed: boolean, before: Measure[] | null, queue: Queue | null}} Review As in `session.py`.
 */

const POLL_MS = 400;
/** @type {Record<string, string>} */
const DOING = { edit: "Measuring", track: "Tracking", reset: "Going back", start: "Making your copy" };
const STOPPED = "The server does not answer. Your earlier edits are saved; start regcore review again.";

/** @param {string} label @param {string} key It presses the button too. @param {() => unknown} press */
export function button(label, key, press) {
  const shortcut = key.length > 1 ? key : key.toUpperCase();
  const made = element("button", { type: "button" }, label, key && element("kbd", { ariaHidden: "true" }, shortcut));
  if (key) made.ariaKeyShortcuts = shortcut;
  made.onclick = () => (made.blur(), session.busy || press());
  return made;
}

class Session {
  busy = false;
  /** Says what is going on, or what went wrong. */
  status = element("output", { role: "status" });

  /** @param {PageDocument | undefined} document */
  reviewOf = (document = page.document) => /** @type {PageDocument & {review: Review}} */ (document).review;

  /**
   * @param {string} action @param {object} [more]
   * @param {(review: Review) => boolean} [leave] Called on success. True says that the answer need not be drawn.
   */
  async send(action, more = {}, leave = () => false) {
    if (this.busy) return;
    const bar = element("progress", { max: 100 });
    const doing = element("span", {}, `${DOING[action] ?? "Saving"}…`);
    this.#setBusy(true, bar, doing);
    const timer = setInterval(async () => {
      const { stage, percent } = await fetch("?progress").then(
        (answer) => answer.json(),
        () => ({}),
      );
      if (stage) [bar.value, doing.textContent] = [percent, `${DOING[action] ?? "Waiting"}: ${stage}`];
      else bar.removeAttribute("value");
    }, POLL_MS);
    const { document, problem } = await this.#post({ action, revision: this.reviewOf().revision, ...more });
    clearInterval(timer);
    if (document && !problem && leave(this.reviewOf(document))) return;
    if (document) await page.show(document);
    this.#setBusy(false, problem ? element("strong", {}, problem.charAt(0).toUpperCase() + problem.slice(1)) : "");
  }

  /** @param {object} request @returns {Promise<{document?: PageDocument, problem?: string}>} */
  async #post(request) {
    try {
      const answer = await fetch(location.pathname, { method: "POST", body: JSON.stringify(request) });
      if (answer.status >= 500) return { problem: "That failed, and the server's terminal says why." };
      return answer.ok ? await answer.json() : { problem: await answer.text() };
    } catch {
      return { problem: STOPPED };
    }
  }

  /** @param {boolean} busy @param {(Node | string)[]} status */
  #setBusy(busy, ...status) {
    document.body.ariaBusy = String((this.busy = busy));
    this.status.replaceChildren(...status.filter(Boolean));
  }
}

export const session = new Session();
