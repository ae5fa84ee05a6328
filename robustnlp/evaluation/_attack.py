"""An attack on a data set."""

import warnings
from collections.abc import Iterable
from typing import Any

from robustnlp._files import PathLike
from robustnlp._texts import as_batch, as_whole_number, digest, spread
from robustnlp.encoding._encoder import stages_of
from robustnlp.encoding._losses import lost_word_doubts
from robustnlp.evaluation._checkpoint import Identity
from robustnlp.evaluation._doubts import doubts_about
from robustnlp.evaluation._runner import Workload, run_job
from robustnlp.evaluation.attacks._attempt import AttackSettings, Attempt
from robustnlp.evaluation.attacks._beam import BeamSearch
from robustnlp.evaluation.attacks._interface import Attack, Run
from robustnlp.models._classifier import Classifier, scorer_of
from robustnlp.models._scorer import Cache
from robustnlp.results._examples import NOT_REPLAYED, AttackedExample
from robustnlp.results._result import AttackResult
from robustnlp.results.views._report import counted
from robustnlp.surfaces._typos import ED1

_IDENTIFYING_PROBES = 32
# A first question is one text, and the next may be thousands: this bounds what is held, and what a kill loses.
_AT_ONCE = 128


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
            By default all, or the class that one-sided votes are for.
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

    scorer = scorer_of(classifier)
    cache = Cache(scorer)
    workload = Workload.of(scorer, len(cache.for_texts(inputs[:1])[0].scores), inputs, labels, protect)
    if protect is None and scorer.backend.protect is not None:
        workload = workload._replace(protect=frozenset({scorer.backend.protect}))
    own_surface = scorer.backend.surface if encoder is None else encoder.surface
    method = (method or BeamSearch())._for_run(Run(inputs, seed, own_surface))
    settings = AttackSettings(classifier, method, max_queries, workload.protect, seed)
    records = run_job(
        workload,
        lambda text, truth: Attempt(settings, text, truth).run(),
        cache.for_texts,
        lambda: _identity(settings, cache, workload),
        at_once=_AT_ONCE,
        checkpoint=checkpoint,
        distributed=distributed,
        progress="attacking" if progress else None,
    )
    examples = tuple(AttackedExample(**fields) for fields in workload.fields(records))
    messages = [*method._warnings(), *_warnings(examples), *doubts_about(examples)]
    if encoder is not None:
        messages += lost_word_doubts(stages_of(encoder), inputs, scorer.backend.unknown_token)
    for warning in messages:
        warnings.warn(warning, stacklevel=2)
    return AttackResult(
        examples=examples,
        classes=workload.classes,
        model=scorer.name,
        defence=scorer.defence,
        method=method.description,
        surface=None if method.surface is None else method.surface.description,
        budget=method._budget,
        resources=method._resources(),
        max_queries=max_queries,
        protect=workload.protected_names,
        seed=seed,
        warnings=tuple(messages),
    )


def _warnings(examples: tuple[AttackedExample, ...]) -> Iterable[str]:
    if lost := sum(example.reason == NOT_REPLAYED for example in examples):
        yield (
            f"the search found {counted(lost, 'text')} that predict then got right, counted as failures: the model is "
            "random, or the margins are within its rounding, or the attack returned a text that was not fooled"
        )


def _identity(settings: AttackSettings, cache: Cache, workload: Workload) -> Identity:
    scorer, method = cache.scorer, settings.method
    probes = spread(workload.inputs, _IDENTIFYING_PROBES)
    # Two correctors can agree on every clean text.
    misspelt = scorer.encode(ED1().sample(probes, seed=0))
    parts = workload.identity | {
        **scorer.identity(),
        "defence": [scorer.defence, digest(misspelt)],
        "seed": settings.seed,
        "surface": None if method.surface is None else method.surface.description,
        "method": [method.description, method._resources(), digest(method._behaviour(probes))],
        "max_queries": settings.max_queries,
        "threshold": settings.classifier.thresholds,
    }
    return Identity(parts, [reply.scores.tolist() for reply in cache.for_texts(probes)], scorer.backend.tolerance)
