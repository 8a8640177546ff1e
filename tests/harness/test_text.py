import pytest

from doctorial.errors import Refusal
from doctorial.text import read_file


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("start", ["# ", "É", "“", "一上", "# 上手", "😀", "────"])
def test_a_page_is_read_and_written_back_whatever_it_begins_with(tmp_path, encoding, mark, start):
    text = f"{start}\n\n```bash\necho é\n```\n"
    data = (mark + text.replace("\n", "\r\n")).encode(encoding)
    (tmp_path / "page.md").write_bytes(data)
    if not mark and encoding != "utf-8" and ord(start[0]) > 0xFF:
        with pytest.raises(Refusal, match="Save the file as UTF-8"):
            read_file(tmp_path / "page.md")
        return
    file = read_file(tmp_path / "page.md")
    assert file.text == text
    assert file.encode(file.raw) == data


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("one\ncafé\n".encode("cp1252"), "byte 0xe9 is not UTF-8"),
        (b"\xef\xbb\xbfone\n\xff\n", "byte 0xff is not UTF-8"),
        ("first\ntwo".encode("utf-16-be")[:-1], "is not UTF-16-BE"),
        (b"one\n\0two", "NUL"),
    ],
)
def test_what_is_not_text_is_refused_at_its_line(tmp_path, data, words):
    (tmp_path / "page.md").write_bytes(data)
    with pytest.raises(Refusal, match=words) as caught:
        read_file(tmp_path / "page.md")
    assert caught.value.line == 2
