"""One of everything that a user can store, and what each does, through public names alone.

A release wrote the archive beside this file, from a checkout of that release:

    PYTHONPATH=RELEASE_CHECKOUT python tests/released/samples.py tests/released/COMMIT.tar.xz

Each release runs this file as it stood in the commit that added its archive. An archive holds the stored things, the
outputs that they gave, and the public names and flags. The weights of its transformers are left out, and come from a
formula.
"""

import argparse
import contextlib
import dataclasses
import inspect
import json
import pickle
import shutil
import sys
import tarfile
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import safetensors.torch
import sklearn.feature_extraction.text
import sklearn.naive_bayes
import sklearn.pipeline
import tokenizers
import torch
import transformers

import robustnlp as rn
from robustnlp.cli import main

WORDS = {"at": 40, "about": 30, "aunt": 5, "abrupt": 3, "abet": 1, "bat": 9, "boat": 7, "tub": 2, "a": 50}
TEXTS = ["aunt abet", "A boat, about a tub!", "abrupt bat at a zebra", "bоat ａｔ 7", ""]
LABELS = [0, 1, 1, 0, 1]
TABLE = {"boat": ["tub", "big tub"], "bat": ["aunt"]}
FRENCH = {"l": 60, "été": 30, "et": 50, "ami": 20, "à": 40, "tube": 5}
SPAM = ["a boat about a boat", "aunt at a tub", "boat, boat, abrupt boat", "a bat at aunt"]
SPAM = [f"{text} {number}" for number in range(40) for text in SPAM], ["spam", "ham"] * 80
_SPECIAL = {f"{role}_token": f"[{role.upper()}]" for role in ("pad", "unk", "cls", "sep", "mask")}


def tokenizer():
    pieces = [*_SPECIAL.values(), *WORDS, *"bt,!", *(f"##{letter}" for letter in "abeotu")]
    backend = tokenizers.Tokenizer(tokenizers.models.WordPiece({p: i for i, p in enumerate(pieces)}, unk_token="[UNK]"))
    backend.normalizer = tokenizers.normalizers.BertNormalizer()
    backend.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    backend.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return transformers.TokenizersBackend(tokenizer_object=backend, **_SPECIAL)


def network(kind=transformers.BertForSequenceClassification):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    dropout = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    model = kind(transformers.BertConfig(vocab_size=24, max_position_embeddings=32, **sizes, **dropout)).eval()
    for place, (_, parameter) in enumerate(sorted(model.named_parameters())):
        steps = (torch.arange(parameter.numel()) + 17 * place) ** 2 * 7919 % 2048
        parameter.data = (steps / 1024 - 1).reshape(parameter.shape)
    model.tie_weights()
    return model


def add_weights(folder):
    for saved in folder.glob("defended*"):
        safetensors.torch.save_file(network().state_dict(), saved / "model.safetensors", {"format": "pt"})
    network(transformers.BertForMaskedLM).save_pretrained(folder / "decoder_model")
    tokenizer().save_pretrained(folder / "decoder_model")


def by_letters(texts):
    return [[text.count("t"), text.count("b") + 0.5] for text in texts]


def estimator():
    counts = sklearn.feature_extraction.text.CountVectorizer()
    return sklearn.pipeline.make_pipeline(counts, sklearn.naive_bayes.MultinomialNB()).fit(*SPAM)


class Doubled(rn.Surface):
    def spellings(self, word):
        return [word + word[-1]]


class Last(rn.Decoder):
    def choose(self, pieces):
        return [len(piece.options) - 1 for piece in pieces]


class Pickler(pickle.Pickler):
    """Leaves out what is transformers' to keep readable, and the user's own code."""

    def persistent_id(self, value):
        if isinstance(value, transformers.PreTrainedModel):
            return "classifier" if hasattr(value, "classifier") else "base model"
        if type(value) is transformers.TokenizersBackend:
            return "tokenizer"
        if isinstance(value, torch.nn.Embedding):
            return "embedding"
        if isinstance(value, sklearn.pipeline.Pipeline):
            return "estimator"
        return next((name for name in ("by_letters", "Doubled", "Last") if value is globals()[name]), None)


class Unpickler(pickle.Unpickler):
    def persistent_load(self, name):
        makers = {"classifier": network, "base model": lambda: network(transformers.BertModel), "tokenizer": tokenizer}
        makers |= {"embedding": lambda: network().get_input_embeddings(), "estimator": estimator}
        return makers[name]() if name in makers else globals()[name]


def batch():
    return {**tokenizer()(TEXTS[:3], padding=True, return_tensors="pt"), "labels": torch.tensor(LABELS[:3])}


def adversaries():
    return {kind.__name__: kind(flood=0.01) for kind in (rn.FreeLB, rn.PGD, rn.FGM, rn.TAVAT, rn.InfoBERT, rn.SMART)}


def later_adversaries():
    return {"AWP": rn.AWP(rn.FGM()), "Consistency": rn.Consistency(), "auto-flood": rn.FreeLB(steps=1, flood="auto")}


def audited(checkpoint):
    """Its encoders know only these texts' words, to be quick."""
    build = rn.Encoder.build
    with mock.patch.object(rn.Encoder, "build", lambda **options: build(WORDS, **options)):
        classifier, options = rn.Classifier(estimator()), {"substitutions": TABLE, "progress": False}
        return rn.audit(classifier, SPAM[0][:12], SPAM[1][:12], protect="spam", checkpoint=checkpoint, **options)


def attached(adversary):
    model = network()
    return adversary.attach(model, torch.optim.SGD(model.parameters()))


def monitor(encoder=None):
    if encoder is None:
        return rn.Monitor([batch()], [batch()], rn.PGD(steps=1, init=0))
    collator = rn.WorstCase(encoder).collator(tokenizer())
    batches = [collator(list(zip(TEXTS, LABELS, strict=True)))]
    return rn.Monitor(batches, batches, False, collator=collator)


def jobs(encoder):
    """Each takes `checkpoint=`."""
    function, transformer = rn.Classifier(by_letters, encoder=encoder), rn.Classifier(network(), tokenizer())
    options = {"texts": TEXTS, "labels": LABELS, "progress": False}
    return {
        "certify": lambda **more: rn.certify(function, **options, **more),
        "certify-own-surface": lambda **more: rn.certify(function, surface=Doubled(), **options, **more),
        "certify-transformer": lambda **more: rn.certify(transformer.with_encoder(encoder), **options, **more),
        "attack": lambda **more: rn.attack(function.with_encoder(None), **options, **more),
        "attack-transformer": lambda **more: rn.attack(transformer, **options, **more),
    }


def behaviour(value):
    """What a user sees of it, as JSON data."""
    if isinstance(value, rn.Encoder):
        reaches = [list(value.reach(text).members()) for text in ("aunt", "a boat")]
        return [repr(value), value.encode(TEXTS), value.clusters(), repr(value.explain(TEXTS[1])), reaches]
    if isinstance(value, rn.WordEdits | rn.Padding):  # No encoder is built for these.
        return [value.description, value.sample(TEXTS, seed=0), [value.allows("a boat", text) for text in TEXTS]]
    if isinstance(value, rn.VoteClassifier):
        proved = [[answer.certified, answer.radius] for answer in rn.verify(value, SPAM[0][:4])]
        return [value.classes, value.flag, value.scores(TEXTS + SPAM[0][:4]).tolist(), proved]
    if isinstance(value, rn.Surface):
        in_german = None if isinstance(value, Doubled) else rn.Encoder.build(WORDS, surface=value, language="de")
        allowed = [value.allows("a boat", other) for other in ("a baot", "a tub", "a bоat", "a boatt")]
        return [value.description, value.sample(TEXTS, seed=0), allowed, in_german and in_german.surface.description]
    if isinstance(value, rn.Classifier):
        certificate = value.encoder and behaviour(rn.certify(value, TEXTS, progress=False))
        return [
            value.classes,
            value.thresholds,
            value.scores(TEXTS).tolist(),
            value.predict(TEXTS).tolist(),
            certificate,
        ]
    if isinstance(value, rn.Attack):
        return behaviour(rn.attack(rn.Classifier(by_letters), TEXTS, method=value, progress=False))
    if isinstance(value, rn.CertificationResult | rn.AttackResult):
        # A transformer is named after where it was loaded from.
        return value.to_dict() | {"model": None}
    if isinstance(value, rn.Adversary):
        given = value.collator(tokenizer())([(TEXTS[0], 1)]) if isinstance(value, rn.WorstCase) else batch()
        shapes = {name: list(tensor.shape) for name, tensor in attached(value).state_dict().items()}
        return [type(value).__name__, value.flood, shapes, len(value.backward(given).losses)]
    if isinstance(value, rn.Monitor):
        return [list(value.history), value.record(network())]
    if isinstance(value, rn.ScRNN):
        return [repr(value), value(TEXTS)]
    if isinstance(value, rn.NeuralDecoder):
        return behaviour(rn.Encoder.build(WORDS, decoder=value))
    if isinstance(value, transformers.PreTrainedTokenizerBase):
        return value(TEXTS)["input_ids"]
    if getattr(value, "kind", None) == "audit":
        return value.to_dict()
    if hasattr(value, "members"):
        return list(value.members())
    if callable(value):
        return value([(TEXTS[0], 1)])["input_ids"].tolist()
    if dataclasses.is_dataclass(value):
        return [type(value).__name__, {name: behaviour(item) for name, item in vars(value).items()}]
    return [behaviour(item) for item in value] if isinstance(value, tuple | list) else value


def opened(folder):
    """By name, a function that opens each stored thing in the working folder and returns its behaviour."""

    def state(path, owner):
        owner.load_state_dict(safetensors.torch.load_file(path))
        return {name: tensor.double().sum().item() for name, tensor in owner.state_dict().items()}

    def resumed(path):
        return behaviour(jobs(rn.Encoder.load("ed1.encoder"))[path.stem](checkpoint=shutil.copy(path, "resumed")))

    def resumed_audit(path):
        found = audited(shutil.copy(path, "resumed")).to_dict()
        return [found["clean"], found["recall"], {name: row["attacked"] for name, row in found["attackers"].items()}]

    def encoded(path):
        encoder, texts = rn.Encoder.load(path), ["L'été à l'ami", "a b0@t, a t u b", "\u202etaob a", "at'a b'oat"]
        return [behaviour(encoder), encoder.fingerprint, encoder.encode(texts), encoder.encode([tuple(TEXTS[:2])])]

    def unpickled(path):
        with open(path, "rb") as stream:
            return behaviour(Unpickler(stream).load())

    openers = {
        ".encoder": lambda path: [behaviour(encoder := rn.Encoder.load(path)), encoder.fingerprint],
        ".certification": lambda path: behaviour(rn.CertificationResult.load(path)),
        ".attack": lambda path: behaviour(rn.AttackResult.load(path)),
        ".checkpoint": resumed,
        ".adversary": lambda path: state(path, attached((adversaries() | later_adversaries())[path.stem])),
        ".monitor": lambda path: state(path, monitor()),
        ".scrnn": lambda path: behaviour(rn.ScRNN.load(path)),
        ".pickle": unpickled,
        ".later-encoder": encoded,
        ".votes": lambda path: behaviour(rn.VoteClassifier.load(path)),
        ".audit-checkpoint": resumed_audit,
    }
    found = {p.name: (lambda p=p: openers[p.suffix](p)) for p in sorted(folder.iterdir()) if p.suffix in openers}
    loaded = lambda path: behaviour(rn.Classifier.from_pretrained(path, device="cpu"))  # noqa: E731
    return found | {path.name: (lambda path=path: loaded(path)) for path in folder.glob("defended*")}


def interface():
    """Each public name with its parameters, and each command with its flags."""
    exported = {f"rn.{name}": getattr(rn, name) for name in rn.__all__}
    exported |= {f"rn.hf.{name}": getattr(rn.hf, name) for name in rn.hf.__all__}
    for name, kind in list(exported.items()):
        if inspect.isclass(kind):
            own = [base for base in kind.__mro__ if base.__module__.startswith("robustnlp")]
            members = {member for base in own for member in (*vars(base), *inspect.get_annotations(base))}
            exported |= {f"{name}.{m}": getattr(kind, m, None) for m in members if not m.startswith("_")}
    names = {name: _parameters(value) for name, value in exported.items()}
    with mock.patch.object(argparse.ArgumentParser, "parse_args", autospec=True, side_effect=SystemExit) as parse:
        with contextlib.suppress(SystemExit):
            main([])
        (commands,) = (action.choices for action in parse.call_args.args[0]._actions if action.choices)
    flags = {
        f"{command} {flag}": [action.nargs, action.default, action.required, list(action.choices or ())]
        for command, parser in commands.items()
        for action in parser._actions
        for flag in action.option_strings
    }
    return json.loads(json.dumps({"names": names, "flags": flags}))


def _parameters(value):
    if not (inspect.isclass(value) or inspect.isfunction(value) or inspect.ismethod(value)):
        return []
    listed = [p for p in inspect.signature(value).parameters.values() if not p.name.startswith("_")]
    return [[p.name, p.kind.name, None if p.default is p.empty else repr(p.default).split("<")[0]] for p in listed]


def write(folder):
    (folder / "defended").mkdir()
    add_weights(folder)
    surfaces = {
        "ed1": rn.ED1(),
        "wide": rn.ED1("whitespace", edit_first=True, edit_last=True, alphabet="ab1"),
        "keyboard": rn.ED1(alphabet="keyboard"),
        "any": rn.ED1(alphabet="any"),
        "permutation": rn.Permutation(),
        "edits": rn.Edits(1),
        "substitutions": rn.Substitutions(TABLE),
        "disguises": rn.Disguises(),
        "disguised-ed1": rn.Disguises(rn.ED1()),
        "disguised-edits": rn.Disguises(rn.Edits(1)),
    }
    with mock.patch("os.path.abspath", str):  # Or the decoder would hold this folder's full name.
        neural = rn.NeuralDecoder("decoder_model")
    settings = {name: {"surface": surface} for name, surface in surfaces.items()} | {
        "paper": {"preset": "jones2020"},
        "corpus": {"corpus": TEXTS, "keep": ["abet"], "case": "keep", "credit": "ours"},
        "vectors": {"vectors": {"at": [1, 0], "aunt": [0, 1]}, "decoder": None},
        "german": {"language": "de"},
        "german-disguises": {"language": "de", "surface": rn.Disguises(rn.ED1())},
        "neural": {"decoder": neural},
    }
    encoders = {name: rn.Encoder.build(WORDS, **options) for name, options in settings.items()}
    encoders["clusters"] = rn.Encoder.from_clusters([["bat", "tub"]], WORDS)
    for name, encoder in encoders.items():
        encoder.save(f"{name}.encoder")
    encoder = encoders["ed1"]

    transformer = rn.Classifier(network(), tokenizer(), encoder=encoder, classes=["no", "yes"], max_length=6)
    transformer.save("defended")
    results = {name: job(checkpoint=f"{name}.checkpoint") for name, job in jobs(encoder).items()}
    several = rn.Classifier(by_letters, encoder=encoder, thresholds=[1, 1], classes=["t", "b"], tolerance=0.1)
    results["multi-label"] = rn.certify(several, TEXTS, protect="t", exhaustive=True, progress=False)
    for name, result in results.items():
        result.save(f"{name}.{result.kind}")

    trained = {name: attached(adversary) for name, adversary in adversaries().items()}
    for name, adversary in trained.items():
        statistics = adversary.backward(batch())
        safetensors.torch.save_file(adversary.state_dict(), f"{name}.adversary")
    monitors = {"pgd": monitor(), "certified": monitor(encoder)}
    for watcher in monitors.values():
        watcher.record(network())
    safetensors.torch.save_file(monitors["pgd"].state_dict(), "pgd.monitor")
    scrnn = rn.ScRNN.train(TEXTS[:3], epochs=1, size=2, progress=False)
    scrnn.save("plain.scrnn")

    seen = []

    class Spy(rn.Attack, rn.Decoder):
        def search(self, clean, random):
            seen.append(clean)
            yield []

        def choose(self, pieces):
            seen.append(pieces)
            return [0] * len(pieces)

    rn.attack(rn.Classifier(by_letters, encoder=rn.Encoder.build(WORDS, decoder=Spy())), ["at"], method=Spy())
    certified = results["certify"]
    no_filters = {"sentence_encoder": None, "part_of_speech": False, "stop_words": []}
    objects = {
        **{f"surface-{name}": surface for name, surface in surfaces.items()},
        **{f"result-{name}": results[name] for name in ("certify", "attack", "multi-label")},
        **{f"adversary-{name}": adversary for name, adversary in adversaries().items()},
        **{f"attached-{name}": trained[name] for name in ("FreeLB", "TAVAT")},
        **{f"monitor-{name}": watcher for name, watcher in monitors.items()},
        "surface-own": Doubled(),
        "surface-stored": rn.Encoder.load("german-disguises.encoder").surface,
        "encoder": encoder,
        "encoder-neural": encoders["neural"],
        "encoder-own-decoder": rn.Encoder.build(WORDS, decoder=Last()),
        "decoder": neural,
        "classifier-function": several,
        "classifier-corrector": rn.Classifier(by_letters, corrector=scrnn, batch_size=2),
        "classifier-transformer": transformer,
        "tokenizer": transformer.tokenizer,
        "beam": rn.BeamSearch(rn.ED1(), width=2, budget=1),
        "charmer": rn.Charmer(max_edits=1, alphabet="bt"),
        "deepwordbug": rn.DeepWordBug(stop_words=["a"]),
        "textfooler-table": rn.TextFooler(TABLE, sentence_encoder=None),
        "textfooler-vectors": rn.TextFooler({"boat": [1, 0], "at": [1, 0.1]}, **no_filters),
        "textfooler-model": rn.TextFooler(synonym_model="decoder_model", sentence_encoder="decoder_model"),
        "worst-case": rn.WorstCase(encoder, rn.FreeLB(steps=2)),
        "collator": rn.WorstCase(encoder).collator(tokenizer(), max_length=6),
        "scrnn": scrnn,
        "reach": encoders["edits"].reach("a"),
        "handed": (
            *(encoder.explain("aunt"), encoder.objective, next(encoder.reach("aunt").members()), seen),
            *(certified.bounds, certified.encodings, *certified.per_class.values()),
            *(*certified.unknown_by_length.values(), *results["attack"].per_class.values()),
            *(rn.compare(certified, results["attack"]), statistics, rn.robust_loss(network(), [batch()])),
        ),
    }
    for name, value in (objects | write_since_5a13cd1(encoder)).items():
        with open(f"{name}.pickle", "wb") as stream:
            Pickler(stream).dump(value)
    Path("outputs.json").write_text(json.dumps({name: use() for name, use in opened(folder).items()}))
    Path("interface.json").write_text(json.dumps(interface()))
    for path in (Path("resumed"), *folder.glob("defended*/model.safetensors")):
        path.unlink()
    shutil.rmtree("decoder_model")


def write_since_5a13cd1(encoder):
    """Stores what the first release could not, and returns the objects to pickle."""
    surfaces = {
        "obfuscations": rn.Obfuscations(),
        "obfuscated-edits": rn.Obfuscations(rn.Edits(1), "de", {"b": "8"}),
        "padding": rn.Padding(rn.Obfuscations(rn.Edits(1))),
        "word-edits": rn.WordEdits(1),
    }
    encoders = {
        "skeleton": rn.Encoder.build(WORDS, surface=rn.Obfuscations()),
        "skeleton-corpus": rn.Encoder.build(WORDS, surface=rn.Obfuscations(), corpus=TEXTS, keep=["abet"]),
        "french": rn.Encoder.build(FRENCH, language="fr"),
        "pairs": rn.Encoder.build(WORDS, corpus=[tuple(TEXTS[:2]), tuple(TEXTS[1:3])]),
        "punctuated": rn.Encoder.build(WORDS, corpus=TEXTS, surface=rn.ED1("whitespace"), punctuated=True),
    }
    for name, built in encoders.items():
        built.save(f"{name}.later-encoder")

    def transformer(**options):
        return rn.Classifier(network(), tokenizer(), classes=["no", "yes"], **options)

    classifiers = {
        "cutoff": transformer(encoder=encoders["skeleton"], cutoff=0.3, flag="no"),
        "cutoff-undefended": transformer(cutoff=0.3, flag="yes"),
        "windows": transformer(encoder=encoder, window=2, combine="max", flag="yes"),
    }
    for name, classifier in classifiers.items():
        classifier.save(f"defended-{name}")
    votes = {
        "words": rn.VoteClassifier.train(*SPAM, surface=rn.WordEdits(1)),
        "pieces": rn.VoteClassifier.train(*SPAM, protect="spam", false_positive_rate=0.1),
    }
    for name, voter in votes.items():
        voter.save(f"{name}.votes")
        rn.certify(voter, SPAM[0][:4], SPAM[1][:4], progress=False).save(f"{name}-votes.certification")
    for name, adversary in later_adversaries().items():
        attached(adversary).backward(batch())
        safetensors.torch.save_file(adversary.state_dict(), f"{name}.adversary")
    return {
        **{f"surface-{name}": surface for name, surface in surfaces.items()},
        **{f"classifier-{name}": classifier for name, classifier in (classifiers | votes).items()},
        **{f"adversary-{name}": adversary for name, adversary in later_adversaries().items()},
        "surface-stored-skeleton": encoders["skeleton"].surface,
        "encoder-skeleton": encoders["skeleton"],
        "classifier-estimator": rn.Classifier(estimator(), encoder=encoder, cutoff=0.6, flag="spam"),
        "audit": audited("spam.audit-checkpoint"),
        "handed-later": (*rn.verify(classifiers["cutoff"], TEXTS[:2]), votes["words"].explain(SPAM[0][0])),
    }


def _anonymous(entry):
    return entry.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write(Path())
        with tarfile.open(target, "w:xz") as archive:
            archive.add(".", filter=_anonymous)
