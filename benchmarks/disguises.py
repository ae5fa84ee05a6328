"""What do disguises do to DistilBERT on SST-2, and which real misspellings does each surface cover?

    pip download --no-deps augly==1.0.0
    python benchmarks/disguises.py DATA_FOLDER augly-1.0.0-py3-none-any.whl

AugLy's tables of fonts and look-alike letters, which owe nothing to ours, are read from its wheel.
Figures go to results/surfaces.json.
"""

import argparse
import json
import random
import zipfile
from pathlib import Path

from surfaces import SEED, columns, figures, record

import robustnlp as rn

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SHARE = 0.3
SURFACES = {
    "Permutation()": rn.Permutation(),
    'ED1(alphabet="keyboard")': rn.ED1(alphabet="keyboard"),
    "ED1()": rn.ED1(),
    "ED1(edit_first=True, edit_last=True)": rn.ED1(edit_first=True, edit_last=True),
    'ED1(edit_first=True, edit_last=True, alphabet="any")': rn.ED1(edit_first=True, edit_last=True, alphabet="any"),
    "Disguises()": rn.Disguises(),
    "Edits(1)": rn.Edits(1),
    "Edits(2)": rn.Edits(2),
}


def augly_tables(wheel):
    """Each maps a letter to the characters that may stand for it."""
    with zipfile.ZipFile(wheel) as archive:
        fonts, similar = (
            json.loads(archive.read(f"augly/assets/text/{name}.json"))
            for name in ("fun_fonts", "letter_unicode_mapping")
        )
    whole_fonts = [font for font in fonts.values() if isinstance(font, dict)]
    in_fonts = {letter: [font[letter] for font in whole_fonts if letter in font] for letter in similar}
    return {"fun_fonts": in_fonts, "letter_unicode_mapping": similar}


def disguised(texts, table):
    generator = random.Random(SEED)
    return [
        "".join(generator.choice(table[c]) if c in table and generator.random() < SHARE else c for c in text)
        for text in texts
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("wheel", type=Path)
    arguments = parser.parse_args()
    coverage = {}
    for name in ("wikipedia", "aspell", "ewt", "holbrook", "birkbeck"):
        pairs = [(right, wrong) for wrong, right in columns(arguments.data / f"typos/{name}.tsv") if wrong != right]
        shares = {label: sum(each.allows(*pair) for pair in pairs) / len(pairs) for label, each in SURFACES.items()}
        coverage[name] = {"pairs": len(pairs), **shares}
    record("real-misspellings", coverage)

    texts, labels = zip(*((t, int(label)) for t, label in columns(arguments.data / "sst2/dev.tsv")), strict=True)
    surface, bare = rn.Disguises(), rn.Classifier.from_pretrained(DISTILBERT)
    defended = bare.with_encoder(rn.Encoder.build(surface=surface))

    def accuracy(classifier, some):
        return float((classifier.predict(list(some)) == labels).mean())

    found = figures(rn.certify(defended, list(texts), labels))
    found["bare"] = {"clean": accuracy(bare, texts), "disguised": accuracy(bare, surface.sample(list(texts), SEED))}
    for name, table in augly_tables(arguments.wheel).items():
        forms = [(letter, form) for letter, listed in table.items() for form in set(listed)]
        attacked = disguised(texts, table)
        found[name] = {
            "characters": len(forms),
            "fold back": sum(surface.fold(form) == letter for letter, form in forms) / len(forms),
            "texts that fold back": sum(map(surface.allows, texts, attacked)) / len(texts),
            "bare": accuracy(bare, attacked),
            "defended": accuracy(defended, attacked),
        }
    record("disguises", found)


if __name__ == "__main__":
    main()
