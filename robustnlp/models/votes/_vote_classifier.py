"""The classifier whose score is a sum of bounded votes."""

from collections.abc import Iterable
from typing import Any, Self

from robustnlp._files import PathLike
from robustnlp._texts import as_batch, as_text, as_whole_number
from robustnlp.data._labels import match_truths
from robustnlp.encoding._encoder import Encoder
from robustnlp.models._backend import Scores
from robustnlp.models._classifier import Classifier
from robustnlp.models._decision import as_flag, as_probability
from robustnlp.models.votes import _vote_file
from robustnlp.models.votes._vote_training import train_votes, with_rate
from robustnlp.models.votes._votes import VoteExplanation, Votes, single_texts
from robustnlp.surfaces._surface import Surface


class VoteClassifier(Classifier):
    """A classifier whose score is a sum of bounded votes, so that one pass gives a text's certified radius.

    Make one with `train` or `load`. Each word votes, and it is certified against `WordEdits` and `Edits`. With
    `protect`, that class scores as the best stretch of the text's skeleton does, and is certified against `Padding`,
    `Obfuscations` and `Edits` at once. It suits texts whose evidence is spread out, and fails where one word decides.
    """

    def __init__(self, votes: Votes) -> None:
        if not isinstance(votes, Votes):
            raise ValueError("a VoteClassifier comes from VoteClassifier.train(texts, labels) or VoteClassifier.load")
        super().__init__(votes)
        self._votes = votes

    @classmethod
    def train(
        cls,
        texts: Iterable[Any],
        labels: Iterable[Any] | None = None,
        surface: Surface | None = None,
        *,
        protect: str | int | None = None,
        false_positive_rate: float | None = None,
        teacher: Classifier | None = None,
        classes: Iterable[str] | None = None,
        seed: int = 0,
    ) -> Self:
        """Fit votes for a surface. Their settings, and any threshold, are chosen on rows that are held out of `texts`.

        Args:
            texts: Single texts.
            labels: Class names or indices.
            surface: `WordEdits` or `Edits`: by default ``WordEdits(3)``. With `protect`, any of `Padding`,
                `Obfuscations` and `Edits`, nested in that order: by default ``Padding(Obfuscations(Edits(3)))``.
            protect: Of two classes, the one that the attacker wants to escape. It makes the votes one-sided.
            false_positive_rate: With `protect`, the most of new harmless texts to flag, on average. By default 0.01.
            teacher: In place of `labels`, a `Classifier` whose answers are learnt.
            classes: The classes' names, in order. By default the teacher's, or those in the labels.
            seed: It chooses the held-out rows.
        """
        inputs = single_texts(as_batch(texts))
        if (labels is None) == (teacher is None):
            raise ValueError("votes learn from labels or from a teacher's answers: give one of labels= and teacher=")
        if teacher is not None:
            if not isinstance(teacher, Classifier):
                raise ValueError(f"teacher must be a Classifier(model, ...), not a {type(teacher).__name__}")
            labels, classes = teacher.predict(list(inputs)), teacher.classes if classes is None else classes
            if labels.ndim > 1 or (labels < 0).any():
                raise ValueError("the teacher must give one class for each text: it is multi-label, or gave NaN")
            if classes is not None:
                classes = list(classes)
                labels = [classes[index] if index < len(classes) else index for index in labels.tolist()]
        seed = as_whole_number(seed, "seed", 0)
        return cls(train_votes(inputs, labels, classes, surface, protect, false_positive_rate, seed))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read what `save` or ``robustnlp train --method votes`` wrote. A damaged file is refused."""
        return cls(_vote_file.load(path))

    @classmethod
    def from_pretrained(cls, name: PathLike, *, device: str | None = None, **options: Any) -> Self:
        """As `load`. Votes are counted on the processor, and their file holds all of their settings."""
        if given := [option for option, value in options.items() if value is not None]:
            raise ValueError(f"a VoteClassifier has no {given[0]} to set: leave it out")
        return cls.load(name)

    def save(self, folder: PathLike) -> None:
        """Write one file: at this path or, if that is a folder, in it as ``robustnlp.votes``."""
        _vote_file.save(self._votes, folder)

    def scores(self, texts: Iterable[Any]) -> Scores:
        """Each class's bias and votes, with a row for each text. They are exact, and are not logits."""
        return self._votes.run(single_texts(as_batch(texts)))

    def explain(self, text: str) -> VoteExplanation:
        """The votes behind one text's class."""
        (text,) = single_texts(as_batch(as_text(text, "the text")))
        return self._votes.explain(text)

    @property
    def surface(self) -> Surface:
        """What it was trained for, which `certify`, `verify` and `attack` use by default."""
        return self._votes.surface

    @property
    def flag(self) -> str | None:
        """The class that one-sided votes are for."""
        return None if self._votes.protect is None else self._votes.classes[self._votes.protect]

    def with_false_positive_rate(
        self, rate: float, texts: Iterable[Any], labels: Iterable[Any] | None = None, *, flag: str | int | None = None
    ) -> Self:
        """As for any classifier, but it moves the flagged class's bias and sets no `cutoff`, so the proofs hold."""
        rate, inputs, votes = as_probability(rate, "the false-positive rate"), as_batch(texts), self._votes
        index = as_flag(self.flag if flag is None else flag, votes.classes, "a false-positive rate").column
        truths = match_truths(labels, len(inputs), votes.classes, False)
        harmless = [text for text, truth in zip(inputs, truths, strict=True) if truth != (index,)]
        return type(self)(with_rate(votes, index, single_texts(harmless), rate))

    def with_encoder(self, encoder: Encoder | None) -> Self:
        """Votes are their own defence, and take no encoder."""
        if encoder is not None:
            raise ValueError("a VoteClassifier takes no encoder, as its proofs are about the words as they are written")
        return self

    def __repr__(self) -> str:
        return f"<VoteClassifier: {self._scorer.name}, trained for {self.surface!r}>"
