import pytest

from regcore_standard.dicom.reader import DicomReader
from tests.standard.dicom.scanner import write


@pytest.fixture
def read(tmp_path):
    """Write images into the test's folder, and read all that it then holds."""

    def write_and_read(images=(), **options):
        write(tmp_path, images)
        return DicomReader(**options).read(tmp_path)

    return write_and_read
