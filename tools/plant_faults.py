"""Shows that the soundness tests can fail: python tools/plant_faults.py [NAME ...]

Each fault could give a false certificate. It is planted alone in a temporary copy of the project, and counts as caught
if a test fails that passes without it. The exit status is 1 if any is not caught.
"""

import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

ROOT = Path(__file__).resolve().parents[1]

REACH = ("tests/encoding/test_reach.py",)
MARKS = ("tests/encoding/test_orthography.py", "-k", "reach or longest")
PAIRS = ("tests/encoding/test_pairs.py", "-k", "ngram")
VERDICTS = ("tests/evaluation/test_certify.py", "tests/evaluation/test_soundness.py")
WIDE = ("tests/encoding/test_wide_encoders.py", "tests/evaluation/test_wide_soundness.py")
VOTED = ("tests/evaluation/test_vote_soundness.py", "tests/models/test_votes.py")
STRETCHES = ("tests/evaluation/test_stretch_soundness.py",)
VERIFY = ("tests/evaluation/test_verify.py",)
UNREAD = ("tests/evaluation/test_unread.py",)
GUARD = ("tests/evaluation/test_guard_soundness.py",)
WINDOWS = ("tests/evaluation/test_window_soundness.py",)
TRUNCATION = ("tests/models/test_truncation.py",)
SKELETON = ("tests/surfaces/test_obfuscations.py", "-k", "twins")
FINDER = ("tests/encoding/test_skeletons.py", "-k", "twin")
SKELETON_REACH = ("tests/encoding/test_skeletons.py", "-k", "reach or skeleton_differ or undoes")


class Fault(NamedTuple):
    path: str
    right: str
    wrong: str
    tests: tuple[str, ...]


FAULTS = {
    "collapse-stops-at-noise": Fault(
        "csrc/core/text/skeleton.c", "last = letter != RN_NOISE ? letter : last;", "last = letter;", SKELETON
    ),
    "reverse-accents-too": Fault("csrc/core/text/direction.c", "&end)) && i > 0", "&end)) && !fold", SKELETON),
    "forget-the-shared-letter": Fault(
        "csrc/core/decoding/lattice.c",
        "open_cell(grid, sharing, &from);",
        "open_cell(grid, from.count ? before : sharing, &from);",
        FINDER,
    ),
    "no-stand-ins-for-ligatures": Fault(
        "robustnlp/surfaces/_skeleton.py", "for part in image)", "for part in image[:1])", SKELETON_REACH
    ),
    "no-stand-ins-for-accents": Fault(
        "robustnlp/surfaces/_skeleton.py", "character if character in fold.marks else None", "None", SKELETON_REACH
    ),
    "no-stand-ins-for-overrides": Fault(
        "robustnlp/encoding/skeletons/_skeleton_reach.py",
        "DIRECTION_CONTROLS + PARAGRAPH_ENDS if",
        "PARAGRAPH_ENDS if",
        SKELETON_REACH,
    ),
    "edit-before-reordering": Fault(
        "robustnlp/encoding/skeletons/_skeleton_reach.py",
        "tuple(map(self._skeleton.shown, parts))",
        "parts",
        SKELETON_REACH,
    ),
    "skip-appending-an-edit": Fault(
        "csrc/core/decoding/skeleton_reach.c", "start < text.length &&", "start + 1 < text.length &&", SKELETON_REACH
    ),
    "take-typos-for-local": Fault(
        "robustnlp/encoding/skeletons/_skeleton_reach.py",
        "if all(map(self._skeleton.is_local,",
        "if any(map(self._skeleton.is_local,",
        SKELETON_REACH,
    ),
    "hide-a-full-listing": Fault(
        "robustnlp/encoding/skeletons/_skeleton_reach.py", "return cost, cause", "return None", SKELETON_REACH
    ),
    "any-skeleton-undoes": Fault(
        "robustnlp/encoding/skeletons/_skeleton_reach.py",
        " and self._skeleton.undoes(threat.skeleton)",
        "",
        SKELETON_REACH,
    ),
    "skip-swaps": Fault(
        "csrc/core/surfaces/ed1.c",
        "if (!rn_edit_fits(word, kind, position))",
        "if (kind == RN_SWAP || !rn_edit_fits(word, kind, position))",
        REACH,
    ),
    "skip-last-letter": Fault(
        "csrc/core/surfaces/ed1.c", "i < surface->alphabet_size &&", "i + 1 < surface->alphabet_size &&", REACH
    ),
    "skip-appending": Fault(
        "csrc/core/surfaces/wide_ed1.c", "touched = kind == RN_INSERT ? 0 :", "touched = kind == RN_INSERT ? 1 :", WIDE
    ),
    "skip-first-anagram": Fault("csrc/core/reach/shortcuts.c", "uint32_t from = 0,", "uint32_t from = 1,", REACH),
    "give-up-on-long-words": Fault(
        "csrc/core/reach/shortcuts.c", "lexicon->longest + 2;", "lexicon->longest + 1;", REACH
    ),
    "count-marks-as-letters": Fault(
        "csrc/core/reach/shortcuts.c", "rn_takes_room(lexicon->orthography, lower(lexicon, word.points[i]))", "1", MARKS
    ),
    "forget-the-elided-word": Fault(
        "csrc/core/reach/shortcuts.c", "RN_LONGEST_READ(lexicon->longest) + 1", "lexicon->longest + 2", MARKS
    ),
    "trust-anagrams-of-marks": Fault(
        "csrc/core/reach/shortcuts.c", "anagrams_suffice(lexicon, word, lowered);", "true;", MARKS
    ),
    "serve-a-pair-apart": Fault(
        "robustnlp/models/serving/_defended.py",
        "stages.encode([(text, text_pair)], unknown)[0]",
        "stages.encode([text, text_pair], unknown)",
        PAIRS,
    ),
    "drop-two-way-slots": Fault("csrc/core/reach/reach.c", "seen.list) > 1 ||", "seen.list) > 2 ||", REACH),
    "treat-words-apart": Fault("csrc/core/reach/reach.c", "by_word = words_coincide(b);", "by_word = true;", REACH),
    "hide-unlisted-typos": Fault("csrc/core/reach/reach.c", "*complete = false;", "*complete = true;", REACH),
    "hide-untried-typos": Fault("csrc/core/reach/reach.c", "slot.complete = false;", "slot.complete = true;", REACH),
    "hide-a-cut-listing": Fault("csrc/core/reach/reach.c", "target->complete ? RN_OK : RN_TOO_LARGE", "RN_OK", REACH),
    "stop-one-word-short": Fault(
        "csrc/core/reach/choices.c", "choices->cost < choices->budget", "choices->cost + 1 < choices->budget", REACH
    ),
    "never-join-words": Fault("csrc/core/reach/edit_reach.c", "last - first <= s->cost", "last == first", WIDE),
    "never-combine-edits": Fault("csrc/core/reach/edit_reach.c", "combine(s, 0, 0, s->cost)", "RN_OK", WIDE),
    "hide-a-full-list": Fault("csrc/core/reach/edit_reach.c", "missing_from = s->cost;", "missing_from = 0;", WIDE),
    "win-every-tie": Fault(
        "csrc/core/voting/words.c",
        "int64_t slack = rn_slack(ballot, rival),",
        "int64_t slack = rn_slack(ballot, rival) + 1,",
        VOTED,
    ),
    "only-delete-words": Fault(
        "csrc/core/voting/words.c", "slack -= harm + (count ? heap[0] : 0);", "slack -= count ? heap[0] : harm;", VOTED
    ),
    "fear-only-the-runner-up": Fault(
        "csrc/core/voting/words.c", "rival != ballot->winner && rival != second", "false", VOTED
    ),
    "never-join-voters": Fault("csrc/core/voting/word_typos.c", "i > 0 && ballot->gaps.items[i] == 1", "false", VOTED),
    "never-write-between-words": Fault(
        "csrc/core/voting/word_typos.c", "bool room = has_room(ballot);", "bool room = !has_room(ballot);", VOTED
    ),
    "take-edits-one-by-one": Fault(
        "csrc/core/voting/word_typos.c", "raise_to(&now->closed[edits], now->open[2][edits]);", "", VOTED
    ),
    "never-join-three-voters": Fault("csrc/core/voting/word_typos.c", "i > 0 && gap <= edits", "false", VOTED),
    "forget-short-stretches": Fault(
        "csrc/core/voting/stretches.c", "} else if (top > found.score) {", "} else if (false) {", STRETCHES
    ),
    "count-pieces-that-start-outside": Fault(
        "csrc/core/voting/pieces.c",
        "size_t length = state.length; length <=",
        "size_t length = 1; length <=",
        STRETCHES,
    ),
    "write-no-negative-piece": Fault(
        "csrc/core/voting/stretches.c", "(written + length - 1) * votes->harm", "(written) * votes->harm", STRETCHES
    ),
    "write-letters-without-drift": Fault(
        "csrc/core/voting/stretches.c", "(int64_t)written * votes->drift", "0", STRETCHES
    ),
    "spare-a-last-letter": Fault("csrc/core/voting/stretches.c", "back <= spoilt &&", "back < spoilt &&", STRETCHES),
    "drop-an-attack-too-soon": Fault(
        "csrc/core/voting/stretches.c", "letter - alive_at > edit.spoilt", "letter - alive_at >= 1", STRETCHES
    ),
    "forget-ligatures": Fault("robustnlp/models/votes/_piece_votes.py", "if count > 1}", "if count > 3}", STRETCHES),
    "forget-written-accents": Fault("robustnlp/models/votes/_piece_votes.py", " + np.uint8(has_marks)", "", STRETCHES),
    "forget-added-letters": Fault("robustnlp/models/votes/_piece_votes.py", "+ has_marks + 2", "- 1", STRETCHES),
    "forget-accents-in-padding": Fault("robustnlp/models/votes/_piece_votes.py", "letters[:-1]", "letters", STRETCHES),
    "forget-overrides": Fault(
        "robustnlp/models/votes/_piece_votes.py", "self.native.stretches(both)[:, 0].argmax()", "0", STRETCHES
    ),
    "flag-every-tie": Fault(
        "robustnlp/models/votes/_piece_votes.py",
        "self.biases[self.protect] + self.protect",
        "self.biases[self.protect]",
        STRETCHES,
    ),
    "list-words-that-cannot-be": Fault(
        "robustnlp/encoding/_stages.py", "threat_of(chosen).check_listable()", "pass", VOTED
    ),
    "ignore-second-text": Fault(
        "robustnlp/encoding/_reach.py",
        "[True] * len(self.slots)",
        "[slot.part == 0 for slot in self.slots]",
        VERDICTS,
    ),
    "drop-last-member": Fault(
        "robustnlp/evaluation/_proofs.py",
        "self._count = self._reach.count",
        "self._count = max(1, self._reach.count - 1)",
        VERDICTS,
    ),
    "certify-over-the-limit": Fault("robustnlp/evaluation/_proofs.py", "self._seen >= self._count", "True", VERDICTS),
    "certify-close-calls": Fault("robustnlp/evaluation/_proofs.py", "if changed or doubted:", "if changed:", VERDICTS),
    "overstate-the-budget": Fault(
        "robustnlp/evaluation/_proofs.py", "min(first_unproved) - 1 if", "min(first_unproved) if", VERDICTS
    ),
    "watch-one-output": Fault("robustnlp/evaluation/_proofs.py", "set(range(len(truth)))", "{0}", VERDICTS),
    "add-up-shifted-windows": Fault("robustnlp/evaluation/_stretches.py", "_shape(variant) != shape", "False", WINDOWS),
    "attack-one-window": Fault(
        "robustnlp/evaluation/_window_proofs.py",
        "sum(one.most_cost for one in stretches)",
        "max(one.most_cost for one in stretches)",
        WINDOWS,
    ),
    "let-windows-outvote-a-flag": Fault(
        "robustnlp/evaluation/_window_proofs.py", "_Condition(0, windows.flag is None,", "_Condition(0, True,", WINDOWS
    ),
    "truncate-windows": Fault(
        "robustnlp/models/_scorer.py", "visible(reach) if self.windows is None else reach", "visible(reach)", WINDOWS
    ),
    "trust-a-random-model": Fault(
        "robustnlp/evaluation/_doubts.py", "not (is_steady and decodes_alike)", "False", VERDICTS
    ),
    "certify-what-was-spared": Fault(
        "robustnlp/evaluation/_verify.py", "        return _Proved(UNPROTECTED)\n", "        pass\n", VERIFY
    ),
    "certify-what-was-cut-off": Fault(
        "robustnlp/evaluation/_unread.py", "TRUNCATED if is_cut else None", "None", UNREAD
    ),
    "take-a-pass-for-a-flag": Fault("robustnlp/evaluation/_verify.py", "is None or protects_all", "is None", UNREAD),
    "prove-by-the-text-as-typed": Fault(
        "robustnlp/models/guard/_views.py",
        "self._reading_windows(chance, self.encoder)",
        "self._reading_windows(chance, self.own_encoder)",
        GUARD,
    ),
    "prove-at-the-guards-cutoff": Fault(
        "robustnlp/models/guard/_views.py", "windows(chance, self.encoder)", "windows(cutoff / 2, self.encoder)", GUARD
    ),
    "prove-by-other-windows": Fault(
        "robustnlp/models/guard/_views.py",
        "self._reading_windows(chance, self.encoder)",
        "self._classifier(chance, self.encoder, None, None)",
        GUARD,
    ),
    "round-the-stretches-down": Fault(
        "robustnlp/models/guard/_views.py", "math.ceil(stretches * UNIT)", "math.floor(stretches) * UNIT", GUARD
    ),
    "let-the-skeleton-prove-padding": Fault(
        "robustnlp/evaluation/_guard_proofs.py",
        "    classifiers, threat = ",
        "    claim = type(claim)(**vars(claim) | {'surface': threat_of(claim.surface).unpadded.surface})\n"
        "    classifiers, threat = ",
        GUARD,
    ),
    "take-any-view-that-flags": Fault(
        "robustnlp/evaluation/_guard_proofs.py", 'records and records[-1]["verdict"] == "certified"', "records", GUARD
    ),
    "floor-at-the-corners-alone": Fault(
        "robustnlp/evaluation/_knapsack.py",
        "np.interp(np.arange(budget + 1), totals, reached)",
        "sums",
        ("tests/evaluation/test_knapsack.py",),
    ),
    "assume-symmetry": Fault("robustnlp/surfaces/_surface.py", "is_symmetric = False", "is_symmetric = True", VERIFY),
    "trust-any-fold": Fault("robustnlp/encoding/_readings.py", " and reading.fold.undoes(threat.fold)", "", WIDE),
    "trust-a-few-characters": Fault(
        "robustnlp/encoding/_readings.py", "found.gap = (1, Gap.OPEN_TO_ANY_CHARACTER)", "pass", WIDE
    ),
    "forget-accents": Fault(
        "robustnlp/surfaces/_fold.py", "character if character in self.marks else None", "None", WIDE
    ),
    "cut-at-the-clean-length": Fault(
        "robustnlp/models/_truncation.py",
        "accumulate(stretch.least for",
        "accumulate(stretch.clean for",
        TRUNCATION,
    ),
    "cut-inside-a-block": Fault(
        "robustnlp/models/_truncation.py", "reach.decoding.end_of_block(part, end)", "end", TRUNCATION
    ),
}


def compile_extension(copy: Path, changed: list[Path]) -> None:
    """setup.py would compile every file for each fault."""
    flags = ["-std=c11", "-O1", "-fPIC", "-ffp-contract=off", "-DPy_LIMITED_API=0x030B0000"]
    includes = [f"-I{folder}" for folder in (copy / "csrc", np.get_include(), sysconfig.get_path("include"))]
    for source in changed:
        subprocess.run(["cc", *flags, *includes, "-c", source, "-o", source.with_suffix(".o")], check=True)
    objects = sorted(copy.glob("csrc/**/*.o"))
    subprocess.run(["cc", "-shared", *objects, "-o", copy / "robustnlp/_core.abi3.so", "-pthread", "-lm"], check=True)


def write(copy: Path, path: str, text: str) -> None:
    (copy / path).write_text(text, encoding="utf-8")
    if path.endswith(".c"):
        compile_extension(copy, [copy / path])


def run_tests(copy: Path, tests: tuple[str, ...]) -> subprocess.CompletedProcess[str]:
    # Cached bytecode would outlive a change of the same length in the same second.
    command = [sys.executable, "-B", "-m", "pytest", "-x", "-q", "--tb=no", "-rf", *tests]
    return subprocess.run(command, cwd=copy, capture_output=True, text=True)


def plant(copy: Path, fault: Fault) -> str:
    sound = (copy / fault.path).read_text(encoding="utf-8")
    if sound.count(fault.right) != 1:
        return f"NOT PLANTED: {fault.path} does not hold {fault.right!r} exactly once"
    write(copy, fault.path, sound.replace(fault.right, fault.wrong))
    run = run_tests(copy, fault.tests)
    write(copy, fault.path, sound)
    if run.returncode == 0:
        return "SURVIVED"
    failed = re.search(r"^FAILED (.+?)(?: - .*)?$", run.stdout, re.MULTILINE)
    if failed is None:
        return f"NOT JUDGED: pytest ended with status {run.returncode}\n{run.stdout}{run.stderr}"
    if run_tests(copy, (failed[1],)).returncode != 0:
        return f"NOT JUDGED: {failed[1]} fails without the fault too"
    return f"caught by {failed[1]}"


def main(names: list[str]) -> int:
    if unknown := set(names) - set(FAULTS):
        sys.exit(f"there is no fault {min(unknown)!r}: the faults are {', '.join(FAULTS)}")
    caught = 0
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        for part in ("csrc", "robustnlp", "tests"):
            shutil.copytree(ROOT / part, copy / part, ignore=shutil.ignore_patterns("__pycache__", "*.so"))
        shutil.copy(ROOT / "pyproject.toml", copy)
        compile_extension(copy, [*copy.glob("csrc/core/*/*.c"), *copy.glob("csrc/python/*.c")])
        for name in names:
            outcome = plant(copy, FAULTS[name])
            print(f"{name}: {outcome}", flush=True)
            caught += outcome.startswith("caught")
    print(f"{caught} of {len(names)} faults were caught")
    return int(caught < len(names))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(FAULTS)))
