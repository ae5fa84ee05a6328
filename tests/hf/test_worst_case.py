import datasets
import pytest
import torch
import transformers

import robustnlp as rn
from tests.hf.support import arguments
from tests.small_transformers import small_model, small_tokenizer
from tests.training.support import flat_weights
from tests.worlds import FICKLE_WEIGHTS, fickle_texts

ROWS = [{"text": text, "label": row % 2, "spare": "x"} for row, text in enumerate(fickle_texts(8, 3))]


def model():
    return small_model(hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)


@pytest.fixture
def adversary():
    return rn.WorstCase(rn.Encoder.build(FICKLE_WEIGHTS, gamma=0.85), samples=999)


@pytest.mark.parametrize("as_dataset", [list, datasets.Dataset.from_list])
@pytest.mark.parametrize("give", ["processing_class", "data_collator"])
def test_trainer_does_what_a_plain_loop_does_and_saves_the_defence(adversary, tmp_path, as_dataset, give):
    collator = adversary.collator(small_tokenizer())
    trainer = rn.hf.Trainer(
        model(),
        arguments(tmp_path),
        train_dataset=as_dataset(ROWS),
        eval_dataset=as_dataset(ROWS),
        adversary=adversary,
        monitor=rn.Monitor(attack=False),
        **{give: collator if give == "data_collator" else small_tokenizer()},
    )
    trainer.train()

    twin = model()
    optimizer = torch.optim.SGD(twin.parameters(), 0.1)
    adversary.attach(twin)
    for start in (0, 4):
        adversary.backward(collator(ROWS[start : start + 4]))
        optimizer.step()
        optimizer.zero_grad()
    assert torch.allclose(flat_weights(trainer.model), flat_weights(twin), atol=1e-5)

    (record,) = trainer.monitor.history
    assert trainer.evaluate()["eval_loss"] == pytest.approx(record["held_out_clean_loss"], abs=1e-4)
    assert record["held_out_certified_loss"] > record["held_out_clean_loss"]
    assert trainer.callback_handler.processing_class.encoder == adversary.encoder
    trainer.save_model(tmp_path / "saved")
    assert transformers.AutoTokenizer.from_pretrained(tmp_path / "saved").encoder == adversary.encoder


@pytest.mark.parametrize("as_dataset", [list, datasets.Dataset.from_list])
@pytest.mark.parametrize("strategy", ["group_by_length", "batch_rebalance"])
def test_raw_texts_are_grouped_by_length(adversary, tmp_path, as_dataset, strategy):
    word = ROWS[0]["text"].split()[0]
    rows = as_dataset([{"text": " ".join([word] * length), "label": 0} for length in (1, 4, 2, 3)])
    settings = arguments(tmp_path, train_sampling_strategy=strategy)
    trainer = rn.hf.Trainer(
        model(), settings, train_dataset=rows, processing_class=small_tokenizer(), adversary=adversary
    )
    (batch,) = trainer.get_train_dataloader()
    assert [len(text.split()) for text in batch["members"].texts] == [4, 3, 2, 1]
    assert trainer.train().global_step == 1
    assert trainer.evaluate(rows)["eval_loss"] > 0


def test_it_needs_a_tokenizer(adversary, tmp_path):
    with pytest.raises(ValueError, match="processing_class=tokenizer"):
        rn.hf.Trainer(model(), arguments(tmp_path), train_dataset=ROWS, adversary=adversary)
