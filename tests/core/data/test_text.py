import pytest
from hypothesis import example, given, settings, strategies as st

from regcore import read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@settings(max_examples=100)
@given(text=st.text("01,;\t\r\n azéüß°µ−€心"))
@example(text="0\t1\t−0,6\n")
@example(text="# coding: cp1252\nKöln")
def test_unicode_reads_back_however_short(tmp_path, encoding, text):
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a.txt") == text


@pytest.mark.parametrize("text", ["é", "ÄÖÜäöü", "a°;µ;±;€\n", "id,input\n1,Müller\n", "1,Ångström–Ørsted “x”\n"])
def test_windows_1252_reads_back_however_short(tmp_path, text):
    (tmp_path / "a.txt").write_bytes(text.encode("cp1252"))
    assert read_text(tmp_path / "a.txt") == text
