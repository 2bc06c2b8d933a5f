import pytest

from tests.core.toys import write_case


@pytest.fixture
def case(tmp_path):
    return write_case(tmp_path / "Jane Doe")
