"""Two CPU ranks under torchrun, in a plain loop and in Trainer, against one process."""

import subprocess
import sys

import pytest
import torch

import robustnlp as rn
from tests.hf.support import trained
from tests.hf.two_ranks import BATCH, SPLIT_TASKS, deterministic, evaluation_loss, half_gradient, task_update
from tests.small_transformers import small_tokenizer
from tests.training import swaps
from tests.training.staircase import LEVEL
from tests.training.support import METHODS, adversarial_gradient, assert_close, flat_gradient, flat_weights, tiny


@pytest.fixture(scope="module")
def ranks(tmp_path_factory, pytestconfig):
    folder = tmp_path_factory.mktemp("ranks")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*torchrun, "--nproc-per-node=2", "-m", "tests.hf.two_ranks", folder]
    run = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stderr
    return [torch.load(folder / f"rank{rank}.pt") for rank in range(2)]


@pytest.mark.parametrize("method", [*METHODS, rn.AWP])
def test_the_ranks_agree_exactly(ranks, method):
    torch.testing.assert_close(ranks[0][method.__name__], ranks[1][method.__name__], rtol=0, atol=0)


@pytest.mark.parametrize("method", [rn.PGD, rn.FGM, rn.FreeLB, rn.TAVAT, rn.Consistency])
def test_two_ranks_give_one_processs_gradient(ranks, method):
    found, adversary = ranks[0][method.__name__]["loop"], deterministic(method)
    assert_close(found["gradient"], adversarial_gradient(adversary, tiny(), BATCH))
    assert_close(found["state"], adversary.state_dict())


@pytest.mark.parametrize("method", [rn.InfoBERT, rn.SMART, rn.AWP])
def test_terms_that_depend_on_the_batch_are_averaged_over_ranks(ranks, method):
    found, models = ranks[0][method.__name__]["loop"], [tiny(), tiny()]
    adversaries = [half_gradient(method, model, rank) for rank, model in enumerate(models)]
    assert_close(found["gradient"], sum(map(flat_gradient, models)) / 2)
    if method is rn.InfoBERT:
        with_anchors, without = (flat_gradient(adversary.critic) for adversary in adversaries)
        assert with_anchors.any()
        assert not without.any()
        assert_close(found["critic"], with_anchors / 2, 1e-9)


@pytest.mark.parametrize("method", [*METHODS, rn.AWP])
def test_ranks_exchange_gradients_once_a_step_and_not_under_no_sync(ranks, method):
    assert ranks[0][method.__name__]["loop"]["rounds"] == [1, 1]


@pytest.mark.parametrize("method", [rn.PGD, rn.FGM, rn.FreeLB, rn.TAVAT, rn.Consistency])
def test_trainer_on_two_ranks_matches_one_process(ranks, tmp_path, method):
    alone = trained(tiny(), deterministic(method), tmp_path, gradient_accumulation_steps=2)
    assert_close(ranks[0][method.__name__]["trainer"]["weights"], flat_weights(alone.model))


@pytest.mark.parametrize("name", ["TAVAT", "InfoBERT"])
def test_trainer_resumes_on_two_ranks(ranks, name):
    assert_close(ranks[1][name]["resumed"], ranks[1][name]["trainer"], 1e-7)


def test_attaching_the_unwrapped_model_is_refused(ranks):
    assert "call attach() after DistributedDataParallel" in ranks[0]["unwrapped"]


@pytest.mark.parametrize("name", SPLIT_TASKS)
def test_ranks_with_different_numbers_of_labels_give_the_whole_batchs_update(ranks, tmp_path, name):
    assert_close(ranks[1]["tasks"][name], [task_update(name, method, tmp_path, 4, 1) for method in (None, rn.FGM)])


def test_the_evaluation_loss_does_not_grow_with_the_ranks(ranks, tmp_path):
    assert ranks[0]["evaluation"] == pytest.approx(evaluation_loss(tmp_path))


def test_each_rank_restores_the_weights_that_it_moved(ranks):
    assert all(torch.equal(rank["AWP"]["loop"]["weights"], flat_weights(tiny())) for rank in ranks)


def test_the_ranks_choose_one_flood_level_from_their_mean_loss(ranks):
    assert ranks[0]["levels"] == ranks[1]["levels"]
    assert ranks[0]["levels"][-1] == pytest.approx(2 * LEVEL, rel=1e-4)


def test_ranks_that_swap_words_agree_with_each_other_and_with_one_process(ranks):
    adversary = rn.WordSwaps(swaps.TABLE)
    batch = adversary.collator(small_tokenizer())(swaps.HALF_SWAPPABLE)
    assert torch.equal(ranks[0]["swaps"], ranks[1]["swaps"])
    assert_close(ranks[0]["swaps"], adversarial_gradient(adversary, swaps.model(), batch))
