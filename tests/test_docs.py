import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["surfaces", "encoders", "certification", "decoders", "attacks", "baselines"])
def test_a_pages_samples_run(page, tmp_path, monkeypatch):
    samples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text(), re.DOTALL)
    assert samples
    monkeypatch.chdir(tmp_path)
    exec("\n".join(samples), {"__name__": "sample"})


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name} links to {target}"
            if heading:
                headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
                assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
