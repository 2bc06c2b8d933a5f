"""A report in the browser, seen through the hooks that an editor has."""

import io

import numpy as np
from PIL import Image


class Report:
    def __init__(self, page):
        self.page = page
        page.wait_for_selector("main[data-drawn]")
        # Of a page's own scripts, the policy lets only those with its nonce import.
        page.evaluate("""() => new Promise((resolve) => {
            window.resolve = resolve;
            document.head.append(Object.assign(document.createElement("script"), {
                type: "module", nonce: document.querySelector("script[nonce]").nonce,
                text: `import { page } from "regcore/page.js"; window.report = page; resolve();`}));
        })""")

    def ask(self, expression, given=None):
        """JavaScript that may use the first `viewer`, and `given`."""
        return self.page.evaluate(f"(given) => {{ const [viewer] = report.viewers; return {expression}; }}", given)

    @property
    def state(self):
        return self.ask("viewer.state")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def click(self, name):
        self.page.get_by_role("button", name=name).first.click()

    def text(self, selector):
        return self.page.locator(f"{selector} >> visible=true").first.inner_text()

    def place_of(self, point):
        """Where voxel indices within the slice lie in the window."""
        return self.ask("viewer.stage.clientOf(given)", np.asarray(point, float).tolist())

    def colours_at(self, *points):
        """(N, 3) as the screen shows them."""
        screen = np.asarray(Image.open(io.BytesIO(self.page.screenshot())).convert("RGB"), int)
        return np.array([screen[int(y), int(x)] for x, y in map(self.place_of, points)])
