"""The search that TextFooler and DeepWordBug share: rank the words, then replace each in turn."""

import abc
from collections.abc import Iterable
from random import Random
from typing import NamedTuple

from robustnlp._texts import Input, as_items, as_text, digest
from robustnlp.evaluation.attacks._interface import Answer, Attack, Search
from robustnlp.evaluation.attacks._template import Template, replaced

# The words that each attack leaves alone. The list is a part of the method.
_TEXTFOOLER = """
a about above across after afterwards again against ain all almost alone along already also although am among amongst an
and another any anyhow anyone anything anyway anywhere are aren aren't around as at back been before beforehand behind
being below beside besides between beyond both but by can cannot could couldn couldn't d didn didn't doesn doesn't don
don't down due during either else elsewhere empty enough even ever everyone everything everywhere except first for
former formerly from hadn hadn't hasn hasn't haven haven't he hence her here hereafter hereby herein hereupon hers
herself him himself his how however hundred i if in indeed into is isn isn't it it's its itself just latter latterly
least ll may me meanwhile mightn mightn't mine more moreover most mostly must mustn mustn't my myself namely needn
needn't neither never nevertheless next no nobody none noone nor not nothing now nowhere o of off on once one only onto
or other others otherwise our ours ourselves out over per please s same shan shan't she she's should've shouldn
shouldn't somehow something sometime somewhere such t than that that'll the their theirs them themselves then thence
there thereafter thereby therefore therein thereupon these they this those through throughout thru thus to too toward
towards under unless until up upon used ve was wasn wasn't we were weren weren't what whatever when whence whenever
where whereafter whereas whereby wherein whereupon wherever whether which while whither who whoever whole whom whose why
with within without won won't would wouldn wouldn't y yet you you'd you'll you're you've your yours yourself yourselves
"""

# NLTK's English list of 179, which later releases of its data lengthen with contractions such as "he'd".
_DEEPWORDBUG = """
a about above after again against ain all am an and any are aren aren't as at be because been before being below between
both but by can couldn couldn't d did didn didn't do does doesn doesn't doing don don't down during each few for from
further had hadn hadn't has hasn hasn't have haven haven't having he her here hers herself him himself his how i if in
into is isn isn't it it's its itself just ll m ma me mightn mightn't more most mustn mustn't my myself needn needn't no
nor not now o of off on once only or other our ours ourselves out over own re s same shan shan't she she's should
should've shouldn shouldn't so some such t than that that'll the their theirs them themselves then there these they this
those through to too under until up ve very was wasn wasn't we were weren weren't what when where which while who whom
why will with won won't wouldn wouldn't y you you'd you'll you're you've your yours yourself yourselves
"""

TEXTFOOLER_STOP_WORDS = frozenset(_TEXTFOOLER.split())
DEEPWORDBUG_STOP_WORDS = frozenset(_DEEPWORDBUG.split())


class Replacement(NamedTuple):
    word: str
    similarity: float = 1.0


class GreedyAttack(Attack):
    def __init__(self, stop_words: Iterable[str] | None, usual: frozenset[str], second_only: bool) -> None:
        if stop_words is None:
            self._stop_words = usual
        else:
            self._stop_words = frozenset(as_text(word, "a stop word") for word in as_items(stop_words, "stop_words"))
        self._second_only = bool(second_only)
        self._unusual = ["only the second text of a pair"] if second_only else []
        if self._stop_words != usual:
            self._unusual.append(f"{len(self._stop_words):,} stop words ({digest(sorted(self._stop_words))[:8]})")

    @abc.abstractmethod
    def _probe(self, template: Template, index: int) -> Input:
        """The text that shows how much a word matters."""

    @abc.abstractmethod
    def _replacements(
        self, template: Template, words: tuple[str, ...], index: int, random: Random
    ) -> list[Replacement]:
        """What may stand at `index` among the current `words`."""

    def search(self, clean: Answer, random: Random) -> Search:
        template = Template(clean.text)
        words, log_odds = template.words, clean.log_odds
        attacked = template.last_part if self._second_only else range(len(words))
        eligible = [index for index in attacked if words[index] not in self._stop_words]
        probes = yield [self._probe(template, index) for index in eligible]
        for _, index in sorted((probe.log_odds, index) for probe, index in zip(probes, eligible, strict=True)):
            options = {
                template.fill(replaced(words, index, option.word)): option
                for option in self._replacements(template, words, index, random)
            }
            answers = sorted((yield sorted(options)), key=lambda answer: answer.log_odds)
            if not answers or answers[0].log_odds >= log_odds:
                continue
            if answers[0].fooled:
                leading = next((at for at, answer in enumerate(answers) if not answer.fooled), len(answers))
                return max((answer.text for answer in answers[:leading]), key=lambda text: options[text].similarity)
            words, log_odds = replaced(words, index, options[answers[0].text].word), answers[0].log_odds
        return None
