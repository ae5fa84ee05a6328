"""``robustnlp audit``, what it prints, and the command that it recommends."""

import csv
import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest

import robustnlp as rn
from robustnlp.cli import _parser, main
from robustnlp.workflows.audit import _commands, _defences
from robustnlp.workflows.audit._quoting import quoted_for_cmd
from tests.workflows.audit.support import SYNONYMS, as_the_shell_reads, audit, messages

HOSTILE = "<script>alert(1)</script>\x1b[2J\u202e"
DATA = "it's $HOME  \x1b[0m.csv"
LAYOUT = ["--data", DATA, "--text-column", "my text", "--label-column=-verdict", "--separator", ";"]


@pytest.fixture
def run(time, monkeypatch, capsys):
    """Runs a command on a file with an awkward name and columns, and on a model that can be said to be saved."""
    texts, labels = messages(400, signs=3, fillers=1, spam_share=0.15)
    with open(DATA, "w", newline="") as stream:
        rows = zip(texts, ["about"] * len(texts), labels, strict=True)
        csv.writer(stream, delimiter=";").writerows([("my text", "text", "-verdict"), *rows])
    Path("synonyms.tsv").write_text("".join(f"{word}\t{others[0]}\n" for word, others in SYNONYMS.items()))

    def load(name, **options):
        return time.model(**{key: options.get(key) for key in ("encoder", "window", "combine", "flag")})

    monkeypatch.setattr(rn.Classifier, "from_pretrained", load)
    monkeypatch.setattr(rn.Classifier, "save", lambda self, folder: Path(folder).mkdir())

    def command(*arguments, status=0):
        assert main(arguments) == status
        return capsys.readouterr()[status != 0]

    return command


@pytest.mark.parametrize("model", ["", "--flag spam --window 2 --combine max"])
def test_the_recommended_command_runs_as_printed_and_gives_the_audits_figures(run, monkeypatch, model):
    monkeypatch.setattr(_defences, "_FEWEST_CORPUS_ROWS", 20)
    monkeypatch.setattr(_defences.Encoded, "obstacle", lambda self: None if "typo" in self.name else "no")
    Path("defended").mkdir()
    flags = ["--substitutions", "synonyms.tsv", "--seed", "2", "--max-length", "9", "--output", "audit.json"]
    printed = run("audit", "--model", "my model", *LAYOUT, *model.split(), *flags)
    result = json.loads(Path("audit.json").read_text())
    advice, line = result["recommendation"], printed.splitlines()[-1]
    assert line == advice["command"], printed
    assert line.startswith("robustnlp certify")
    assert "--max-length 9" in line
    assert model in line

    certificate = json.loads(run(*as_the_shell_reads(line), "--json"))
    figure = certificate["certified_accuracy"]
    assert (certificate["proof"] == "windows") == bool(model)
    assert figure == advice["expected"]["value"]
    assert certificate["clean_accuracy"] == result["defences"][advice["defence"]]["clean"]["value"]
    assert len(certificate["examples"]) == 200
    assert Path("defended-2").is_dir()


@pytest.mark.parametrize("names", [["-neg", "pos"], ["++", "--"], ["--help", "-1e-3"]])
def test_a_value_that_starts_with_a_dash_reaches_the_command(names):
    flags = {"model": names[0], "data": names[1], "classes": names, "text_column": names, "protect": names[1:]}
    parsed = vars(_parser().parse_args(as_the_shell_reads(_commands._line("certify", flags))))
    assert {name: parsed[name] for name in flags} == flags


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["audit", "--model", "m", "--minutes", "-1"], "minutes must be"),
        (["audit", "--model", "m", "--html", DATA], "would overwrite"),
        (["certify", "--model", "m", "--rows", "300", "200"], "fit the file: of its 400 rows"),
        (["certify", "--model", "m", "--rows", "9", "9", "--no-encoder"], "leave out --corpus"),
        (["certify", "--model", "m", "--seed", "1"], "--seed draws the --rows"),
        (["train", "--model", "m", "--output", "o", "--rows", "9", "9"], "has no --rows"),
        (["train", "--method", "votes", "--output", "o", "--rows", "9", "9", "--held-out", "h"], "give one of them"),
    ],
)
def test_a_mistake_is_named(run, arguments, message):
    assert message in run(*arguments, *LAYOUT, status=2)


def test_no_message_names_a_flag_that_an_audit_lacks(run):
    Path("two.csv").write_text("text,a,b\n" + "lunch today,ham,x\nprize today,spam,y\n" * 9)
    message = run("audit", "--model", "m", "--data", "two.csv", status=2)
    assert "--label-column" in message
    assert "--no-labels" not in message


@pytest.mark.parametrize(
    ("word", "written"),
    [
        (r"C:\data\dev-2.csv", r"C:\data\dev-2.csv"),
        ("", '""'),
        ("R&D|<a>^;,=(b)'s.csv", '"R&D|<a>^;,=(b)\'s.csv"'),
        ("my folder\\", r'"my folder\\"'),
        (r'say "a & b\"', r'"say ""a & b\\"""'),
        (r"%PATH%\ 5%", r'^%"PATH"^%"\ 5"^%'),
    ],
)
def test_cmd_is_given_no_character_to_act_on(word, written):
    assert quoted_for_cmd(word) == written


def test_on_windows_the_command_is_for_cmd(run, monkeypatch):
    monkeypatch.setattr(_commands, "SHELL_IS_CMD", True)
    Path("R&D.csv").write_text("text,label\n" + "".join(map("{},{}\n".format, *messages(40, signs=1))))
    assert ' --data "R&D.csv" ' in run("audit", "--model", "m", "--data", "R&D.csv", "--substitutions", "synonyms.tsv")


class Tags(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags = []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))


def test_users_text_stays_text_in_every_view(time):
    texts, labels = messages(100, signs=2)
    model = time.model(classes=["ham", HOSTILE])
    labels = [int(label == "spam") for label in labels]
    result = audit(model, [f"{text} {HOSTILE[:-1]}" for text in texts], labels, protect=[1])
    result.save_html("page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    for view in (page, result._repr_html_()):
        assert "script" not in {tag for tag, _ in Tags(view).tags}
        assert "&lt;script&gt;" in view
    for view in (page, repr(result)):
        assert view.replace("\n", "").isprintable()
    assert repr(result).endswith(result.recommendation.command)
    assert max(map(len, repr(result).removesuffix(result.recommendation.command).splitlines())) <= 100

    intervals = [(a["x1"], a["x2"]) for tag, a in Tags(page).tags if tag == "line"]
    assert intervals[:6] == [tuple(f"{x:.2%}" for x in one.attacked.interval) for one in result.attackers.values()]
    assert set(re.findall(r'rn-example"><p class="rn-note">(\w+)', page)) == set(result.attackers)
