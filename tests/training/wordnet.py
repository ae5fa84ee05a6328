"""A WordNet of a few senses, in the files that NLTK reads, as the real one is a download."""

import nltk
from nltk.corpus.reader import WordNetCorpusReader

# By file and part of speech. A word's commonest sense comes first.
SENSES = {
    ("noun", "n"): ["film movie moving_picture Pic", "film celluloid", "film membrane", "plot"],
    ("adj", "a"): ["good fine", "bad awful", "dull boring"],
    ("adv", "r"): ["well good"],
    ("verb", "v"): ["love enjoy", "is exists"],
}


def use_small_wordnet(folder, monkeypatch):
    root = folder / "corpora" / "wordnet"
    root.mkdir(parents=True)
    (root / "lexnames").write_text("00\tall\t1\n")
    (root / "index.sense").touch()
    for (name, part), senses in SENSES.items():
        data, offsets = "", {}
        for words in map(str.split, senses):
            for word in words:
                offsets.setdefault(word.lower(), []).append(f"{len(data):08}")
            data += f"{len(data):08} 00 {part} {len(words):02x} {' 0 '.join(words)} 0 000 | a gloss\n"
        index = (f"{word} {part} {len(found)} 0 {len(found)} 0 {' '.join(found)}\n" for word, found in offsets.items())
        (root / f"data.{name}").write_text(data, newline="")
        (root / f"index.{name}").write_text("".join(index))
        (root / f"{name}.exc").touch()
    monkeypatch.setattr(nltk.data, "path", [str(folder)])
    # Reading the attribute, as setattr does, would load the real one.
    monkeypatch.setitem(vars(nltk.corpus), "wordnet", WordNetCorpusReader(str(root), nltk.corpus.reader.CorpusReader))
