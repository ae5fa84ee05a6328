"""Runs every sample in the README and the docs as it is printed."""

import contextlib
import dataclasses
import http.client
import io
import json
import re
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import datasets
import pytest
import torch

import robustnlp as rn
from robustnlp.cli import main
from tests.hf.support import arguments
from tests.pages import PAGES, ROOT, samples
from tests.small_transformers import small_model
from tests.stand_ins import SENTIMENT
from tests.workflows.audit.support import use_few_words

pytestmark = pytest.mark.filterwarnings("ignore:the model (is constant|does no better)")

# In tests/training/test_docs.py and tests/workflows/test_harden.py.
RUN_ELSEWHERE = ("docs/training.md", "docs/hardening.md")
# These load large models, or go on from objects of the reader's own.
WITH_STAND_INS = (
    "README.md",
    "docs/audit.md",
    "docs/data.md",
    "docs/moderation.md",
    "docs/reports.md",
    "docs/serving.md",
)
AS_THEY_ARE = [page for page in PAGES if samples(page, "python") and page not in (*RUN_ELSEWHERE, *WITH_STAND_INS)]

LINES = [
    line.strip() for page in PAGES for sample in samples(page, "sh") for line in sample.replace("\\\n", "").splitlines()
]
# Pipes and launchers have tests of their own, so what follows one is run alone.
OURS = re.compile(r"(?:^|\| |-m )robustnlp (.*)")


def run(page, **names):
    # tests/evaluation/attacks/test_models.py runs the one that needs TextAttack.
    exec("\n".join(sample for sample in samples(page, "python") if "textattack" not in sample), names)
    return names


@pytest.mark.parametrize("page", AS_THEY_ARE)
def test_a_pages_own_assertions_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "rn" in run(page, __name__="sample")


@pytest.mark.usefixtures("among_stand_ins")
def test_the_readme():
    model = small_model()
    before = model.classifier.weight.clone()
    batch = {"input_ids": torch.tensor([[2, 7, 3]]), "labels": torch.tensor([1])}
    names = run("README.md", model=model, optimizer=torch.optim.SGD(model.parameters()), loader=[batch])
    assert rn.Classifier.from_pretrained("defended").encoder.fingerprint == names["result"].encoder_fingerprint
    assert not torch.equal(model.classifier.weight, before)


@pytest.mark.usefixtures("among_stand_ins")
@pytest.mark.filterwarnings("ignore:the (data is too small|synonyms are)")
def test_the_page_on_the_audit(monkeypatch):
    use_few_words(monkeypatch)
    report = run("docs/audit.md")["report"]
    assert json.loads(Path("audit.json").read_text())["attackers"]["typos"]["attacked"]["rows"] == report.rows == 4


@pytest.mark.usefixtures("among_stand_ins")
def test_the_page_on_data():
    # tests/data/test_processes.py runs the others.
    exec(samples("docs/data.md", "python")[0], names := {})
    assert names["labels"] == ["1", "0", "1", "0"]


@pytest.mark.usefixtures("among_stand_ins")
def test_the_page_on_moderation():
    names = run("docs/moderation.md")
    assert (names["guard"].report.protect, names["answer"].label in ("fine", "offensive")) == ("offensive", True)


@pytest.mark.usefixtures("among_stand_ins")
def test_the_page_on_reports():
    classifier = rn.Classifier.from_pretrained(SENTIMENT, encoder=rn.Encoder.load("task.encoder"))
    texts, labels = rn.read_data("dev.tsv")
    rn.certify(classifier, texts, labels).save("baseline.json")
    result = run("docs/reports.md", classifier=classifier, texts=texts, labels=labels)["result"]
    assert rn.CertificationResult.load("result.json") == result
    assert "Certified accuracy" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.usefixtures("among_stand_ins")
def test_the_page_on_serving():
    data = datasets.Dataset.from_dict({"text": ["a film", "the end"], "label": [0, 1]})
    model, (texts, labels) = small_model(max_position_embeddings=128), rn.demo_reviews()
    given = {"texts": texts, "labels": labels, "held_out_texts": ["a", "at"] * 19, "held_out_labels": labels[:2] * 19}
    names = run("docs/serving.md", data=data, model=model, arguments=arguments(Path("run")), **given)
    served = rn.Classifier.from_pretrained("defended")
    assert served.encoder == names["tokenizer"].encoder
    assert served.tokenizer.model_max_length == 128
    assert names["moderator"].flag == "negative"
    assert (names["result"].model, names["prompted"](["a", "at"]).shape) == ("prompted", (2, 2))
    assert rn.Classifier.from_pretrained("fast").encoder == names["faster"].encoder

    def post(body):
        connection = http.client.HTTPConnection(*server.server_address, timeout=60)
        connection.request("POST", "/", body)
        with contextlib.closing(connection), connection.getresponse() as response:
            return response.status, json.load(response)

    with names["make_server"](port=0) as server, ThreadPoolExecutor(7) as pool:
        pool.submit(server.serve_forever)
        try:
            replies = list(pool.map(post, [*(json.dumps([text]) for text in texts[:12]), "{", "[7]", ""]))
        finally:
            server.shutdown()
    expected = rn.verify(names["classifier"], texts[:12], limit=1000)
    # A score's last digits depend on its batch mates.
    assert replies[:12] == [(200, [pytest.approx(dataclasses.asdict(answer), abs=1e-5)]) for answer in expected]
    assert [status for status, _ in replies[12:]] == [400] * 3


@pytest.mark.usefixtures("among_stand_ins")
@pytest.mark.parametrize("command", dict.fromkeys(found[1] for found in map(OURS.search, LINES) if found))
def test_a_command_runs(command, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"a mvoie\n")))
    if "--output guard" in command:
        shutil.rmtree("guard")
    # A random model may fall short of a required figure.
    assert main(shlex.split(command, comments=True)) in ((0, 1) if "--fail-under" in command else (0,))


def test_the_targets_and_scripts_that_other_commands_name_exist():
    targets = re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text())
    assert {target for line in LINES for target in re.findall(r"^make ([a-z-]+)", line)} <= set(targets)
    scripts = {
        name for page in PAGES for name in re.findall(r"(?:benchmarks|tools)/[\w/]+\.py", (ROOT / page).read_text())
    }
    assert scripts
    assert [script for script in scripts if not (ROOT / script).exists()] == []


@pytest.mark.parametrize("page", PAGES)
def test_no_sample_escapes_under_another_name(page):
    fences = re.findall(r"(?m)^```(.*)", (ROOT / page).read_text(encoding="utf-8"))[::2]
    assert set(fences) <= {"python", "sh", "text"} or page in RUN_ELSEWHERE


def test_the_readme_lists_every_page_and_notebook():
    linked = set(re.findall(r"\]\(([^)#]*)", (ROOT / "README.md").read_text(encoding="utf-8")))
    assert {*PAGES[1:], *(f"notebooks/{path.name}" for path in ROOT.glob("notebooks/*.ipynb"))} <= linked


def test_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("notebooks/*.ipynb"), *(ROOT / name for name in reversed(PAGES))]:
        for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name} links to {target}"
            if heading:
                headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
                assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
