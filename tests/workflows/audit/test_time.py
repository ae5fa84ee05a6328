"""An audit keeps to a clock that only its model moves, and is resumed and shared."""

import json
import multiprocessing
import signal
import sys
from pathlib import Path

import pytest
import torch.distributed

import robustnlp as rn
from robustnlp.data._split import split_rows
from robustnlp.workflows.audit._clock import Clock
from tests.workflows.audit.support import audit, count_signs, messages


@pytest.mark.parametrize(
    ("seconds", "fillers"),
    [
        pytest.param(lambda text: 0.05, 4, id="quick"),
        pytest.param(lambda text: 4, 4, id="slow"),
        pytest.param(lambda text: len(text) / 2000, 400, id="long texts"),
        pytest.param(lambda text: 0.02 if text.isascii() and "\n" not in text else 0.2, 4, id="slow under attack"),
    ],
)
def test_it_uses_its_time_and_little_more(time, seconds, fillers):
    result = audit(time.model(seconds), *messages(79, fillers=fillers), minutes=1)
    assert 60 <= result.seconds <= time.now <= 72


def test_with_no_time_it_says_so_and_recommends_nothing(time):
    result = audit(time.model(lambda text: 100), *messages(100), minutes=1)
    assert (result.clean, result.recommendation.defence, time.asked) == (None, None, 1)
    assert "no attack was measured" in repr(result)
    assert "skipped for time: typos, obfuscation, edits, synonyms, padding, the obfuscation" in result.warnings[0]


def test_a_build_that_would_not_fit_is_not_started(time, monkeypatch):
    monkeypatch.setattr(Clock, "slowness", lambda self: 6)
    result = audit(time.model(), *messages(10), minutes=1)
    assert result.defences["typo encoder"].skipped is None
    assert "skipped for time: the obfuscation encoder." in result.warnings[0]


def test_one_pause_does_not_make_the_machine_seem_slow(monkeypatch):
    clock, readings = Clock(1), iter([0, 5, 5, 5.045, 5.045, 5.09])
    monkeypatch.setattr(Clock, "elapsed", property(lambda self: next(readings)))
    assert clock.slowness() == pytest.approx(1)


def test_windows_get_a_limit_for_each_as_they_cost_less_than_a_text(time):
    def limit(**options):
        model = time.model(lambda text: len(text.split()) / 400, **options)
        return audit(model, *messages(6, fillers=12), minutes=1).defences["typo encoder"].limit

    assert (limit(), limit(window=4)) == (40, 150)


def test_the_bar_names_a_build_before_it_starts(time, monkeypatch, capsys):
    shown, build = [], rn.Encoder.build
    monkeypatch.setattr(rn.Encoder, "build", lambda **k: shown.append(capsys.readouterr().err) or build(**k))
    audit(time.model(), *messages(4), progress=True)
    assert shown[1].rstrip().endswith("preparing typo encoder")


def test_the_sample_is_the_first_rows_of_one_order_however_long_each_takes(time):
    texts, labels = messages(600, signs=1)
    # Ham survives typos after a whole search, and here each of its queries is slow too.
    result = audit(time.model(lambda text: 0.01 if count_signs([text])[0][1] else 0.05), texts, labels, minutes=1)
    figure = result.attackers["typos"].attacked
    first = split_rows(texts, 200, seed=0)[0][: figure.rows]
    assert 5 < figure.rows < 200
    assert figure.value == sum(labels[row] == "ham" for row in first) / figure.rows


def test_a_row_that_is_cut_short_counts_and_widens_the_interval(time):
    texts, labels = messages(12, signs=1, spam_share=1)
    texts[:6] = [text + " " * 20_000 for text in texts[:6]]
    result = audit(time.model(), texts, labels)
    figure = result.attackers["typos"].attacked
    assert (figure.rows, figure.unfinished, figure.value, figure.interval[0]) == (12, 6, 0.5, 0)
    assert any("cut short" in warning for warning in result.warnings)


def test_a_long_text_that_survives_the_random_tries_is_not_searched_and_not_called_safe(time):
    result = audit(time.model(), ["lunch" + " " * 6000, "lunch"], ["ham", "ham"])
    assert [one.attacked.unfinished for one in result.attackers.values()] == [1, 1, 0, 0, 0]


def test_the_end_of_the_time_cuts_a_search_short_and_more_time_finishes_it(time):
    texts, labels = messages(30)
    model = time.model(lambda text: 12.5 if "\n" in text else 0.6 if text in texts else 0)
    short = audit(model, texts, labels, minutes=1, checkpoint="checkpoint")
    assert time.now < 72
    assert "every row was cut short" in short.attackers["padding"].verdict
    assert (
        audit(model, texts, labels, minutes=60, checkpoint="checkpoint").attackers["padding"].attacked.unfinished == 0
    )


def test_an_interrupted_audit_resumes_within_the_same_time(time):
    def seconds(text):
        if time.now > stop:
            raise KeyboardInterrupt
        return 0.05

    stop, model, data = 40, time.model(seconds), messages(300)
    with pytest.raises(KeyboardInterrupt):
        audit(model, *data, minutes=1, checkpoint="checkpoint")
    stop, time.now = 1000, 0
    resumed = audit(model, *data, minutes=1, checkpoint="checkpoint")
    assert 15 < time.now < 30 < 60 <= resumed.seconds
    assert resumed.recommendation.defence is not None

    time.asked = 0
    assert audit(model, *data, minutes=1, checkpoint="checkpoint") == resumed
    assert time.asked < 10
    longer = audit(model, *data, minutes=1.5, checkpoint="checkpoint")
    assert longer.attackers["typos"].attacked.rows > resumed.attackers["typos"].attacked.rows
    for change, name in (({"seed": 1}, "seed"), ({"protect": "spam"}, "protect")):
        with pytest.raises(ValueError, match=f"whose {name} was different"):
            audit(model, *data, checkpoint="checkpoint", **change)


@pytest.mark.parametrize("step", ['"the model", "start": 0', '"typos", "start": 1', '"part": "typo encoder"'])
def test_a_step_that_was_deleted_as_damaged_is_redone_though_the_time_is_up(time, step):
    def figures(result):
        encoder = result.defences["typo encoder"]
        return result.clean, result.attackers, result.recommendation.defence, encoder.clean, encoder.certified

    model, data = time.model(lambda text: 0.05), messages(300)
    whole = audit(model, *data, minutes=1, checkpoint="checkpoint")
    lines = Path("checkpoint").read_text().splitlines(keepends=True)
    lines.remove(next(line for line in lines if step in line))
    Path("checkpoint").write_text("".join(lines))
    time.now = 0
    mended = audit(model, *data, minutes=1, checkpoint="checkpoint")
    assert figures(mended) == figures(whole)
    assert 0 < time.now < 10
    time.asked = 0
    assert audit(model, *data, minutes=1, checkpoint="checkpoint") == mended
    assert time.asked < 10


@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on a file's size")
def test_a_full_disk_names_the_checkpoint_which_then_resumes(time):
    import resource

    model, data = time.model(), messages(20)
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large") as caught:
            audit(model, *data, checkpoint="my-steps")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert caught.value.filename == "my-steps"
    assert audit(model, *data, checkpoint="my-steps") == audit(model, *data)


def test_processes_of_different_speeds_agree(time, monkeypatch, tmp_path):
    def work(rank):
        store = torch.distributed.FileStore(str(tmp_path / "store"), 2)
        torch.distributed.init_process_group("gloo", store=store, rank=rank, world_size=2)
        # The second is slower, and alone would not build the obfuscation encoder.
        monkeypatch.setattr(Clock, "slowness", lambda self: 6 * rank)
        result = audit(time.model(lambda text: 0.02 + 0.04 * rank), *messages(600), minutes=1, checkpoint="checkpoint")
        Path(f"{rank}.json").write_text(json.dumps([result.to_dict(), time.now, time.asked]))

    # Forked, they need not import PyTorch again.
    processes = [multiprocessing.get_context("fork").Process(target=work, args=[rank], daemon=True) for rank in (0, 1)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(timeout=150)
    (first, _, asked), (second, slowest, also_asked) = (json.loads(Path(f"{n}.json").read_text()) for n in (0, 1))
    assert first == second
    assert "time" in first["defences"]["obfuscation encoder"]["skipped"]
    assert 60 <= slowest <= 72
    assert min(asked, also_asked) > 500
    assert audit(time.model(), *messages(600), minutes=1, checkpoint="checkpoint").to_dict() == first
