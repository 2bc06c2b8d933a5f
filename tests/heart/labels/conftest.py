from tests.standard.dicom.conftest import read

__all__ = ["read"]
