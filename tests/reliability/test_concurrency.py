import multiprocessing
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import robustnlp as rn
from robustnlp import _core
from robustnlp._once import cached_property
from robustnlp.encoding._build import no_vectors
from tests.reliability.calls import small_encoder
from tests.worlds import fickle_texts, random_model

TEXT = "abt aba wa, " * 10_000
TEXTS = (TEXT,) * 20_000
ONE_WORD = "é" * 8_000_000
KEYBOARD = rn.ED1(alphabet="keyboard")._threat().native


def cluster_one_bucket(threads):
    """Words that share their first and last letter, of which one thread gets all but two."""
    letters = np.random.default_rng(0).choice(list("bcdefghijklmnopq"), (60_000, 5)).view("U5").ravel()
    words = ("bab", "bob", *(f"a{inside}a" for inside in letters))
    surface = rn.ED1()._threat().core
    ranked, weights = surface.rank(words, np.ones(len(words)), len(words))
    lexicon, count = _core.Lexicon(surface, ranked, np.frombuffer(weights)), len(weights) // 8
    unlisted = np.empty(0, np.uintp), np.empty(0, np.uint32)
    return lexicon.cluster, (0.3, np.zeros(count, bool), *no_vectors(count), *unlisted, threads)


# Each is a single call into the core, of seconds or minutes.
LONG_CALLS = {
    "encode": lambda e: (e._stages.native.encode, (TEXTS, "?")),
    "decode": lambda e: (e._stages.ngram.decode, (TEXTS, 0.5, "?", None)),
    "decode pairs": lambda e: (e._stages.ngram.decode_pairs, (TEXTS, 0.5, "?", None)),
    "lattice": lambda e: (e._stages.ngram.lattice, (TEXT * 50, "?", "")),
    "fold": lambda e: (rn.Disguises()._threat().fold.native.apply, (TEXTS,)),
    "sample": lambda e: (KEYBOARD.sample, (TEXTS, 0)),
    "count": lambda e: (KEYBOARD.factors, (TEXT * 100,)),
    "count one word": lambda e: (KEYBOARD.factors, (ONE_WORD,)),
    "spell one word": lambda e: (KEYBOARD.spellings, (ONE_WORD, 1 << 26)),
    "bigrams": lambda e: (_core.count_bigrams, (e._stages.native, TEXTS, "")),
    "reach": lambda e: (_core.Reach, (e._stages.native, "?", ((TEXT * 100, KEYBOARD),), 1)),
    "edit reach": lambda e: (_core.edit_reach, (e._stages.native, "?", ("q " * 500_000,), "qxz", 1, 10**6)),
    "cluster": lambda e: cluster_one_bucket(1),
    "cluster on threads": lambda e: cluster_one_bucket(3),
}


@pytest.mark.usefixtures("no_garbage_collection")
@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_is_heard_inside_a_long_call(name):
    """Signals that a call ignores are handled once, after it. So a third can only be handled inside it."""
    encoder = small_encoder()
    expected, (function, arguments), heard = encoder.encode("abt, aba"), LONG_CALLS[name](encoder), []

    def interrupt_at_the_third(*_):
        heard.append(None)
        if len(heard) == 3:
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGPROF, interrupt_at_the_third)
    signal.setitimer(signal.ITIMER_PROF, 0.01, 0.01)
    try:
        with pytest.raises(KeyboardInterrupt):
            function(*arguments)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
    assert encoder.encode("abt, aba") == expected


@pytest.mark.filterwarnings("ignore:the model")
@pytest.mark.parametrize("surface", [rn.ED1(alphabet="ab"), rn.Disguises(rn.Edits(1, alphabet="a "))], ids=repr)
def test_threads_share_an_encoder_from_its_first_use(surface):
    texts, start = fickle_texts(20, 3), threading.Barrier(4)

    def use(encoder):
        classifier = rn.Classifier(random_model(0, 2, 0.1), encoder=encoder)
        return (
            encoder.fingerprint,
            encoder.encode(texts * 50),
            [list(encoder.reach(text).members()) for text in texts],
            rn.certify(classifier, texts, progress=False).examples,
        )

    def use_together(encoder):
        start.wait()
        return use(encoder)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(start.parties) as pool:
            found = list(pool.map(use_together, [small_encoder(surface=surface)] * start.parties))
    finally:
        sys.setswitchinterval(interval)
    assert found == [use(small_encoder(surface=surface))] * start.parties


def test_a_fork_does_not_wait_for_a_thread_that_is_working_out_a_property():
    entered, leave = threading.Event(), threading.Event()

    class Slow:
        @cached_property
        def value(self):
            if threading.current_thread() is not threading.main_thread():
                entered.set()
                leave.wait()
            return 7

    thread = threading.Thread(target=lambda: Slow().value)
    thread.start()
    entered.wait()
    child = multiprocessing.get_context("fork").Process(target=lambda: Slow().value)
    child.start()
    child.join(20)
    leave.set()
    child.kill()
    assert child.exitcode == 0
