import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robustnlp.data._source import open_source, open_text

WESTERN = ["é", "£1.50", "€5", "½ × ¾", "Grüße", "¿Qué?", "ÉÈÀ", "…", "“so” – so", "smörgåsbord"]
UNUSUAL = ["🙂🙂", "z̷̢a̶l̸g̵o", "a\u200bb", "\x1b[0m", '<meta charset="latin-1"> é', "очень хорошо", "这部电影很好看"]


@pytest.fixture
def decode(write):
    def decode(content, charset=None):
        with open_source(write("a.txt", content)) as source:
            return "".join(open_text(source, charset).lines())

    return decode


@pytest.mark.parametrize("text", WESTERN)
def test_short_western_files_are_read_with_a_warning(decode, guessing, text):
    for content in (text, f"{text}\n", f"text,label\r\n{text},1\r\n"):
        with guessing("cp1252"):
            assert decode(content.encode("cp1252")) == content
        assert decode(content.encode("cp1252"), "cp1252") == content


@pytest.mark.parametrize("charset", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_unicode_is_read_in_silence(decode, charset):
    for text in WESTERN + UNUSUAL:
        content = f"text,label\n{text},1\n"
        assert decode(content.encode(charset)) == content
    assert decode("word".encode(charset)) == "word"


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_any_utf8_is_read_as_utf8(decode, text):
    with warnings.catch_warnings():
        # A text made of control characters looks garbled.
        warnings.filterwarnings("ignore", ".*the character set is utf-8")
        assert decode(f"{text}\n".encode()) == f"{text}\n"


@pytest.mark.parametrize(
    ("text", "charset"),
    [
        ("Señor Müller à la fenêtre", "cp850"),
        ("Señor Müller à la fenêtre", "mac-roman"),
        ("zażółć gęślą jaźń", "cp1250"),
        ("очень хороший фильм", "koi8-r"),
        ("πολύ καλή ταινία", "cp1253"),
        ("とても良い映画", "shift_jis"),
        ("아주 좋은 영화", "cp949"),
    ],
)
def test_another_legacy_charset_is_never_garbled_in_silence(decode, guessing, text, charset):
    content = f"text,label\r\n{text},pos\r\n"
    with guessing(charset):
        decode(content.encode(charset))
    assert decode(content.encode(charset), charset) == content


@pytest.mark.parametrize(
    "content",
    ["café\nthé\n".encode() + b"caf\xe9\n", "a fine film\na dull one\n".encode("utf-16-le")[:-1]],
    ids=["utf-8", "utf-16"],
)
def test_damaged_unicode_is_warned_of(decode, content):
    with pytest.warns(UserWarning, match="--charset"):
        decode(content)


def test_damage_outside_the_sample_is_an_error(decode):
    with pytest.raises(ValueError, match=r"line 50001, is not valid utf-8.*--charset"):
        decode("café\n".encode() * 50_000 + b"caf\xc3\n")


def test_a_late_byte_that_cp1252_lacks_means_latin1(decode, guessing):
    content = "café noir\n" * 50_000 + "\x81\n"
    with guessing("latin-1"):
        assert decode(content.encode("latin-1")) == content


@pytest.mark.parametrize("charset", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("shift", range(4))
def test_the_sample_cuts_no_character_in_two(decode, charset, shift):
    content = "a" * shift + "🙂🙂🙂 好好, fine\n" * 20_000 + "é\n"
    assert decode(content.encode(charset)) == content
