import pytest

from tests.review.reviewing import Reviews


@pytest.fixture
def reviews(browser):
    """The test fails if a page's script does."""
    with Reviews(browser) as own:
        yield own
    assert own.faults == []
