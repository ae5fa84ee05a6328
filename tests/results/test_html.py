import re

from hypothesis import given, settings
from hypothesis import strategies as st

from robustnlp.results.views._report import visible

FRAGMENTS = ["<script>", "</div>", "<!--", '"', "'", "&lt;", "$", "\\(", "{0}", "\u202e", "\x00", "\n", " ", "א", "a"]


def test_the_page_has_every_part(mixed, page):
    shown = page(mixed)
    assert shown.inside("h2") == [
        "Classes",
        "Certified accuracy by budget",
        "Encodings within the attacker's reach, |Bα|",
        "Unknown by text length",
        "Words that most often cause a break",
        "Bounds",
        "Counterexamples",
    ]
    assert shown.inside("strong") == ["50.0%", "90.0%"]
    assert shown.inside("mark") == ["good", "godo"] * 2
    for phrase in ("23.7% to 76.3%", "some typos", "these are lower bounds", "examples[5], 1 word respelt"):
        assert phrase in shown.text
    bars = [attributes["width"] for tag, attributes in shown.tags if tag == "rect" and "opacity" not in attributes]
    assert bars[:4] == ["90.00%", "70.00%", "50.00%", "50.00%"]


def test_the_page_runs_and_fetches_nothing(real, page):
    shown = page(real)
    assert not {tag for tag, _ in shown.tags} & {"script", "img", "iframe", "object", "a"}
    assert [a[name] for _, a in shown.tags for name in a if name in ("src", "href") or name[:2] == "on"] == ["data:,"]
    assert not re.search(r"url\(|@import|//", "".join(shown.inside("style")))
    assert "default-src 'none'" in shown.source


def test_each_respelt_word_is_marked_in_both_texts(real, page):
    assert len(page(real).inside("mark")) == 2 * sum(example.words_changed or 0 for example in real.examples)


@settings(max_examples=30)
@given(st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=6).map("".join))
def test_users_text_stays_text(result, example, page, text):
    def report(text):
        broken = example("broken", text=f"{text} x{text}", counterexample=f"{text} y{text}")
        names = {"model": text, "encoder": text, "surface": text, "classes": ("bad", text), "protect": (text,)}
        return page(result(broken, warnings=(text,), **names))

    def structure(shown):
        return [tag for tag in shown.tags if tag[0] not in ("span", "bdi")]

    shown = report(text)
    assert structure(shown) == structure(report("plain"))
    assert visible(f"{text} y{text}") in shown.text
    assert shown.source.replace("\n", "").isprintable()


def test_a_notebook_gets_scoped_styles_and_no_formulas(result, example, parse):
    broken = example("broken", text=r"$5 or $6 \(good\)", counterexample=r"$5 or $6 \(godo\)")
    shown = parse(result(broken)._repr_html_())
    assert shown.tags[0][1]["class"].split() == ["robustnlp-report", "tex2jax_ignore", "mathjax_ignore"]
    assert {data for _, data in shown.nodes if "$" in data or "\\" in data} == {"$", "\\"}
    styles = re.sub(r"/\*.*?\*/|:is\(.*?\)|@media [^{]*\{", "", "".join(shown.inside("style")))
    selectors = [selector.strip() for group in re.findall(r"([^{}]+)\{", styles) for selector in group.split(",")]
    assert {selector.split()[0] for selector in selectors} == {".robustnlp-report"}
    assert set(re.findall(r"\bcolor: (\w+|#)", styles)) == {"inherit"}


def test_many_examples_make_a_small_page_that_says_what_it_leaves_out(result, example, page):
    costly = example("broken", counterexample="a godo flim", words_changed=2)
    shown = page(result(*[costly] * 200, *[example("broken")] * 200, *[example()] * 99_600))
    assert len(shown.source) < 60_000
    assert "the 100 of 400 with the fewest edits" in shown.text
    assert "2 words respelt" not in shown.text


def test_a_huge_text_is_cut_around_its_edit(result, example, page):
    words, letters = "and so on " * 50_000, "z" * 500_000
    shown = page(
        result(
            example("broken", text=f"{words}good {words}", counterexample=f"{words}godo {words}"),
            example("broken", text=f"{letters}a{letters}", counterexample=f"{letters}b{letters}"),
        )
    )
    assert shown.inside("mark") == ["good", "godo", "a", "b"]
    assert "[499,760 characters left out]" in shown.text
    assert len(shown.source) < 20_000


def test_edits_that_do_not_fit_are_owned_up_to(result, example, page):
    assert "with edits, left out" in page(result(example("broken", text="ab " * 999, counterexample="ba " * 999))).text
