import pytest
from hypothesis import given
from hypothesis import strategies as st

from robustnlp.data._source import open_source, open_text

WESTERN = ["un été", "it cost £1.50", "Grüße aus Köln", "“so” – so", "smörgåsbord"]
UNUSUAL = ["€5", "🙂🙂", "z̷̢a̶l̸g̵o", "a\u200bb", "\u202eabc", "\x1b[0m", '<meta charset="latin-1"> é', "这部电影很好看"]


@pytest.fixture
def decode(write):
    def decode(content, charset=None):
        with open_source(write("a.txt", content)) as source:
            return "".join(open_text(source, charset).lines())

    return decode


@pytest.mark.parametrize("text", WESTERN)
def test_western_files_are_read_with_a_warning(decode, guessing, text):
    content = f"text,label\r\n{text},1\r\nsee you on the train,0\r\n"
    with guessing("cp1252"):
        assert decode(content.encode("cp1252")) == content
    assert decode(content.encode("cp1252"), "cp1252") == content


@pytest.mark.parametrize("charset", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_is_read_in_silence_whatever_the_flag(decode, charset):
    for text in WESTERN + UNUSUAL:
        content = f"text,label\n{text},1\n"
        assert decode(content.encode(charset)) == decode(content.encode(charset), "cp1251") == content


@pytest.mark.parametrize("charset", ["utf-16-le", "utf-16-be"])
def test_utf16_without_its_mark(decode, charset):
    content = "text,label\nun très bon film,1\nsee you on the train,0\n"
    assert decode(content.encode(charset)) == decode(content.encode(charset), charset) == content


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_any_utf8_is_read_as_utf8(decode, text):
    assert decode(f"{text}\n".encode()) == f"{text}\n"


@pytest.mark.parametrize(
    ("text", "charset"),
    [
        ("Señor Müller à la fenêtre", "cp850"),
        ("zażółć gęślą jaźń", "cp1250"),
        ("очень хороший фильм", "cp1251"),
        ("очень хороший фильм", "koi8-r"),
        ("πολύ καλή ταινία", "cp1253"),
        ("とても良い映画", "shift_jis"),
        ("아주 좋은 영화", "cp949"),
        ("café \x81", "latin-1"),
    ],
)
def test_another_legacy_charset_is_asked_for(decode, text, charset):
    content = "text,label\r\n" + f"{text},pos\r\n" * 3
    with pytest.raises(ValueError, match=r"a\.txt is not UTF-8 .see line 2.*--charset"):
        decode(content.encode(charset))
    assert decode(content.encode(charset), charset) == content


@pytest.mark.parametrize("plain_lines", [0, 50_000])
def test_a_damaged_byte_does_not_turn_utf8_into_another_set(decode, plain_lines):
    content = ("a café\n" + "see you on the train\n" * plain_lines).encode() + b"caf\xe9\n"
    with pytest.raises(ValueError, match=rf"line {plain_lines + 2}, is not valid utf-8.*--charset"):
        decode(content)


def test_a_named_charset_must_fit(decode):
    with pytest.raises(ValueError, match="line 2, is not valid cp1252"):
        decode(b"fine\nso \x81\n", "cp1252")
    with pytest.raises(ValueError, match="not a character set"):
        decode(b"fine\n", "hex")
