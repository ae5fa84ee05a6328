"""An attack on a data set."""

import warnings
from collections.abc import Iterable
from typing import Any

from robustnlp._files import PathLike
from robustnlp._texts import Input, as_batch, as_whole_number
from robustnlp.attacks._attempt import Attempt, Settings
from robustnlp.attacks._beam import BeamSearch
from robustnlp.attacks._engine import attempt_all
from robustnlp.attacks._interface import Attack, Run
from robustnlp.attacks._victim import Victim
from robustnlp.classifier._classifier import Classifier
from robustnlp.data._truths import Truths, class_indices, match_truths
from robustnlp.encoding._foreign import foreign_text_doubts
from robustnlp.jobs._checkpoint import Identity
from robustnlp.jobs._inputs import digest, length, spread
from robustnlp.jobs._runner import run_job
from robustnlp.results._attack import AttackResult
from robustnlp.results._attack_example import NOT_REPLAYED, AttackedExample
from robustnlp.results._example import example_fields
from robustnlp.results._report import counted
from robustnlp.surfaces._typos import ED1

_IDENTIFYING_PROBES = 32


def attack(
    classifier: Classifier,
    texts: Iterable[Any],
    labels: Iterable[Any] | None = None,
    method: Attack | None = None,
    max_queries: int | None = None,
    protect: Iterable[str | int] | None = None,
    seed: int = 0,
    *,
    checkpoint: PathLike | None = None,
    distributed: bool = True,
    progress: bool = True,
) -> AttackResult:
    """Search for texts that fool the classifier. What survives is an upper bound: another search may break more.

    Args:
        classifier: A `Classifier`, bare or behind an encoder or a corrector.
        texts: Texts, or pairs of texts.
        labels: Class names or indices. Without them, the attacker tries to change the prediction.
        method: An `Attack`. By default, `BeamSearch()`.
        max_queries: The most texts to ask about for one example, counting the clean one and those answered from memory.
        protect: The classes that the attacker wants to escape. Examples of the others are scored clean only.
        seed: With the text, it fixes every random choice for an example.
        checkpoint: A file that gets each outcome as it comes, and from which the same call resumes.
        distributed: Whether processes under torchrun share the work. All must then make the same call.
        progress: Whether to show a progress bar.
    """
    if not isinstance(classifier, Classifier):
        raise ValueError(f"attack takes a Classifier(model, ...), not a {type(classifier).__name__}")
    if method is not None and not isinstance(method, Attack):
        raise ValueError(f"method must be an Attack, such as BeamSearch() or DeepWordBug(), not {method!r:.60}")
    max_queries = None if max_queries is None else as_whole_number(max_queries, "max_queries", 1)
    seed, inputs, encoder = as_whole_number(seed, "seed", 0), as_batch(texts), classifier.encoder
    if not inputs:
        raise ValueError("there are no texts to attack")

    victim = Victim(classifier)
    outputs = victim.scores(inputs[:1]).shape[1]
    classes = classifier.classes or tuple(map(str, range(max(2, outputs))))
    truths = match_truths(labels, len(inputs), classes, classifier.thresholds is not None and outputs > 1)
    protected = None if protect is None else class_indices(protect, classes, "protect")
    method = (method or BeamSearch())._for_run(Run(inputs, seed, None if encoder is None else encoder.surface))
    settings = Settings(method, classifier._rule, max_queries, protected, seed)

    records = run_job(
        lambda indices: attempt_all(
            victim, ((index, Attempt(settings, inputs[index], truths[index])) for index in indices)
        ),
        sorted(range(len(inputs)), key=lambda index: -length(inputs[index])),
        lambda: _identity(settings, victim, inputs, truths),
        checkpoint=checkpoint,
        distributed=distributed,
        progress="attacking" if progress else None,
    )
    examples = tuple(
        AttackedExample(**example_fields(text, truth, record))
        for text, truth, record in zip(inputs, truths, records, strict=True)
    )
    doubts = [*method._doubts(), *_doubts(examples)]
    if encoder is not None:
        doubts += foreign_text_doubts(encoder, inputs)
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=2)
    return AttackResult(
        examples=examples,
        classes=classes,
        model=classifier._name,
        defence=classifier._defence,
        method=method.description,
        surface=None if method.surface is None else method.surface.description,
        budget=method._budget,
        resources=method._resources(),
        max_queries=max_queries,
        protect=None if protected is None else tuple(classes[index] for index in sorted(protected)),
        seed=seed,
        warnings=tuple(doubts),
    )


def _doubts(examples: tuple[AttackedExample, ...]) -> Iterable[str]:
    if lost := sum(example.reason == NOT_REPLAYED for example in examples):
        yield (
            f"the search found {counted(lost, 'text')} that predict then got right, counted as failures: the model is "
            "random, or the margins are within its rounding, or the attack returned a text that was not fooled"
        )


def _identity(settings: Settings, victim: Victim, inputs: list[Input], truths: Truths) -> Identity:
    classifier, method = victim.classifier, settings.method
    probes = spread(inputs, _IDENTIFYING_PROBES)
    # Two correctors can agree on every clean text.
    misspelt = classifier._encode(ED1().sample(probes, seed=0))
    parts = {
        "data": digest(zip(inputs, truths, strict=True)),
        "model": classifier._backend.fingerprint(),
        "defence": [classifier._defence, digest(misspelt)],
        "seed": settings.seed,
        "surface": None if method.surface is None else method.surface.description,
        "method": [method.description, method._resources(), digest(method._behaviour(probes))],
        "max_queries": settings.max_queries,
        "protect": None if settings.protect is None else sorted(settings.protect),
        "threshold": classifier.thresholds,
    }
    return Identity(parts, victim.scores(probes).tolist(), classifier._backend.tolerance)
