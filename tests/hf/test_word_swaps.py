import pytest

import robustnlp as rn
from tests.hf.support import arguments
from tests.small_transformers import small_tokenizer
from tests.training.support import adversarial_gradient, assert_close, flat_weights
from tests.training.swaps import TABLE, examples, model

ROWS = [{"premise": first, "hypothesis": second, "label": label} for (first, second), label in examples(8, pairs=True)]


def trainer_for(folder, monitor=None, **changes):
    datasets = {"train_dataset": ROWS, "eval_dataset": ROWS, "processing_class": small_tokenizer()}
    return rn.hf.Trainer(
        model(), arguments(folder, **changes), adversary=rn.WordSwaps(TABLE), monitor=monitor, **datasets
    )


def test_trainer_makes_the_update_of_a_plain_loop(tmp_path):
    trainer, adversary = trainer_for(tmp_path, gradient_accumulation_steps=2), rn.WordSwaps(TABLE)
    trainer.train()
    gradient = adversarial_gradient(adversary, model(), adversary.collator(small_tokenizer())(ROWS))
    assert_close(flat_weights(trainer.model), flat_weights(model()) - 0.1 * gradient)
    assert trainer.evaluate()["eval_loss"] > 0


@pytest.mark.parametrize("attack", [None, rn.WordSwaps({"aa": ["wa", "about"]})])
def test_the_monitor_follows_the_training_table_or_another(tmp_path, attack):
    trainer = trainer_for(tmp_path, rn.Monitor(attack=attack))
    trainer.train()
    attack = attack or trainer.adversary
    expected = rn.robust_loss(trainer.model, [attack.collator(small_tokenizer())(ROWS)], attack)
    assert trainer.monitor.best["held_out_robust_loss"] == pytest.approx(expected.loss, rel=1e-4)


def test_flood_auto_is_refused_for_a_run_in_which_it_cannot_flood(tmp_path):
    trainer = trainer_for(tmp_path, num_train_epochs=3)
    trainer.adversary.flood = "auto"
    with pytest.raises(ValueError, match="train for more epochs"):
        trainer.train()
