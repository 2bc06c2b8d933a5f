"""A review's server in a thread of this process, and its pages in the browser."""

import asyncio
import threading
from contextlib import ExitStack, contextmanager

import attrs
import numpy as np

from regcore_review.server import Server
from regcore_review.session import Session
from tests.pages import Report


@contextmanager
def serving(folder, reader=""):
    async def start():
        return Server(session)

    async def stop():
        server.http.stop()
        await server.http.close_all_connections()
        await loop.shutdown_default_executor()

    session, loop = Session(folder, reader, threads=1), asyncio.new_event_loop()
    (thread := threading.Thread(target=loop.run_forever)).start()
    server = asyncio.run_coroutine_threadsafe(start(), loop).result()
    try:
        yield server
    finally:
        asyncio.run_coroutine_threadsafe(stop(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
        server.worker.shutdown()
        session.close()


class Reviews(ExitStack):
    def __init__(self, browser):
        super().__init__()
        self.browser, self.faults = browser, []

    def start(self, folder, reader=""):
        return self.open(self.enter_context(serving(folder, reader)).address)

    def open(self, address):
        page = self.browser.new_page(viewport={"width": 1366, "height": 768})
        self.callback(page.close)
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(address)
        return Review(page)


class Review(Report):
    def __init__(self, page):
        super().__init__(page)
        self.settle()

    def settle(self):
        """Wait for the server's answer, and return what went wrong."""
        self.page.wait_for_selector("body:not([aria-busy=true])")
        return self.page.locator(".review output").text_content()

    def do(self, *keys):
        self.press(*keys)
        assert self.settle() == ""

    def go(self, *keys):
        """With keys that lead to another page."""
        with self.page.expect_navigation():
            self.press(*keys)
        self.__init__(self.page)

    def set(self, **state):
        self.ask("viewer.set(given)", state)

    def measure(self, name):
        """As the page shows it now, and what it says that it was."""
        own = self.page.locator(f"[data-measure={name}]")
        return float(own.locator("b").inner_text()), "".join(own.locator(".was").all_inner_texts())

    def line(self, group, name):
        return np.concatenate(self.ask("viewer.outlines(given)", group)[name])

    def draw(self, *lines):
        for line in lines:
            for point in line:
                self.page.mouse.click(*self.place_of(point))
            self.press("Enter")
        return self.settle()

    def drag(self, start, end):
        self.page.mouse.move(*self.place_of(start))
        self.page.mouse.down()
        self.page.mouse.move(*self.place_of(end), steps=3)
        self.page.mouse.up()
        return self.settle()


def circle(centre, radius, count=8):
    turns = np.arange(count) * 2 * np.pi / count
    return np.add(centre, np.c_[np.cos(turns), np.sin(turns)] * radius)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def as_from_a_file(series, labels):
    """In NIfTI's memory order, so that sums round alike when a result's stored frames are registered again."""
    return attrs.evolve(series, frames=list(map(np.asfortranarray, series.frames)), labels=labels)
