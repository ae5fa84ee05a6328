"""Slow, obvious twins of the skeleton and of the word finder."""

import itertools
import math
from typing import NamedTuple

from tests.reference.text import fold

LRE, RLE, PDF, LRO, RLO, LRI, RLI, FSI, PDI = CONTROLS = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
ENDS = "\n\r\x1c\x1d\x1e\x85\u2029"
EDGE, UNLISTED, NUMBER = range(3)
WIDTH, NAMESAKES = 3, 6


def earlier_order(text, table):
    """Rules X1 to X9 and L2 of UAX #9, for texts that nest less than 125 deep. python-bidi is the twin of today's."""
    against = (LRE, LRO, LRI) if table.right_to_left else (RLE, RLO, RLI)
    scopes, cells, last = [], [], PDF
    for character in text:
        if character in ENDS:
            scopes = []
        elif character == PDF and scopes and scopes[-1][0] not in (LRI, RLI, FSI):
            scopes.pop()
        elif character == PDI and (isolates := [i for i, (c, _) in enumerate(scopes) if c in (LRI, RLI, FSI)]):
            del scopes[isolates[-1] :]
        opener, level = scopes[-1] if scopes else ("", 0)
        own = level if opener in (LRO, RLO) else level + level % 2
        if character in (LRI, RLI, FSI, PDI):
            cells.append(("", own))
        elif character not in CONTROLS:
            if table.fold.images.get(character) == "" and last not in CONTROLS + ENDS and character not in ENDS:
                cells[-1] = (cells[-1][0] + character, cells[-1][1])
            else:
                cells.append((character, own))
        if character in CONTROLS and character not in (PDF, PDI):
            scopes.append((character, level + 1 + ((level + 1) % 2 != (character in against))))
        last = character
    for level in range(max((own for _, own in cells), default=0), 0, -1):
        runs = itertools.groupby(cells, lambda cell, level=level: cell[1] >= level)
        cells = [cell for is_inside, run in runs for cell in list(run)[:: -1 if is_inside else 1]]
    return "".join(piece for piece, _ in cells)


def skeleton(text, table):
    shown = table.shown(text) if table.directions else earlier_order(text, table)
    letters = [members[0] for c in fold(shown, table.fold) for members in table.classes if c in members]
    return "".join(letter for letter, _ in itertools.groupby(letters))


class Reading(NamedTuple):
    cost: float
    word: int
    words: tuple  # Each with its own cost, its start and its end.


class Finder:
    """Tries every word at every place, with no trie, hash or bound, and prunes as the C search says that it does."""

    def __init__(self, table, tables, settings):
        self.table, self.settings, self.side = table, settings, len(table.classes) + 1
        self.spellings, self.fragments = tables.spellings.split("\n")[:-1], tables.fragments.split("\n")
        self.rows = tables.words.reshape(len(self.spellings), -1).tolist()
        self.pairs = {(first, second): cost for first, second, cost in tables.pairs.reshape(-1, 3).tolist()}
        self.affinities, self.digits = tables.affinities.reshape(256, 256), tables.digits.reshape(-1, 2).tolist()
        self.letter_costs = tables.letter_costs.reshape((self.side,) * 3)
        self.letter_spellings = tables.letter_spellings.reshape((self.side,) * 3)
        self.keys = [self.letters(spelling) for spelling in self.spellings]

    def letters(self, text):
        return tuple(self.table.names.index(name) + 1 for name in skeleton(text, self.table))

    def step(self, first, second):
        (_, backoff, _, leaves, *_), (cost, _, enters, *_) = self.rows[first], self.rows[second]
        return self.pairs.get((first, second), cost + backoff + int(self.affinities[leaves, enters]))

    def matching(self, pattern, repairable=False):
        """None in the pattern is any letter."""
        words = [
            word
            for word, key in enumerate(self.keys)
            if len(key) == len(pattern) > 0
            and all(wanted in (None, letter) for wanted, letter in zip(pattern, key, strict=True))
            and (not repairable or self.rows[word][4] & 1)
        ]
        return words[:NAMESAKES]

    def repairs(self, letters, start):
        """Each pattern that one typo turns into the letters from `start`, with its cost and its end."""
        costs = self.settings
        for at in range(start, len(letters) + 1):
            head, inner = letters[start:at], at > start
            typos = [((None,), 0, costs.missing, inner), ((None,), 1, costs.wrong, inner)]
            typos += [
                (letters[at + 1 : at + 2], 2, costs.extra, inner),
                (letters[at : at + 2][::-1], 2, costs.swapped, True),
            ]
            for written, taken, cost, is_allowed in typos:
                for end in range(max(at + taken, start + 3), len(letters) + 1) if is_allowed else ():
                    yield (*head, *written, *letters[at + taken : end]), cost, end

    def search(self, letters, first_end, before, repairs):
        """The readings that end with the last letter."""
        beam, offered = self.settings.beam, [[] for _ in range(len(letters) + 1)]
        offered[first_end].append(Reading(0, before, ()))

        def best(end):
            kept = {}
            for reading in sorted(offered[end], key=lambda reading: reading.cost):
                kept.setdefault(reading.word, reading)
            return list(kept.values())[:WIDTH]

        def least(readings):
            return min((reading.cost for reading in readings), default=math.inf)

        def near(readings, slack, place):
            beyond = least(itertools.chain(*offered[place + 2 :]))
            return [r for r in readings if r.cost <= least(readings) + beam and least(readings) - slack <= beyond]

        def begin(readings, word, start, more=0):
            options = [(r.cost + self.step(r.word, word) + more, r, start) for r in readings]
            return min(options, key=lambda option: option[0], default=(math.inf, None, start))

        def offer(word, begun, end, more=0):
            cost, reading, start = begun
            if reading is not None:
                own = (word, cost + more - reading.cost, start, end)
                offered[end].append(Reading(cost + more, word, (*reading.words, own)))

        def plus(begun, more):
            return (begun[0] + more, *begun[1:])

        def letter(*context):
            return int(self.letter_costs[context])

        unlisted = begun = number = none = (math.inf, None, 0)
        for place, c in enumerate(letters):
            a, b = (0, 0, *letters)[place : place + 2]
            apart = near(best(place), self.settings.word_slack, place)
            unlisted = min(plus(unlisted, letter(a, b, c)), plus(begun, letter(0, b, c)), key=lambda word: word[0])
            offer(UNLISTED, unlisted, place + 1, letter(b, c, 0))
            offer(UNLISTED, begin(apart, UNLISTED, place), place + 1, letter(0, 0, c) + letter(0, c, 0))
            number = min(number, begin(apart, NUMBER, place), key=lambda word: word[0])
            number = plus(number, self.digits[c][1]) if self.digits[c][0] else none
            offer(NUMBER, number, place + 1)
            for word in self.matching((c,)):
                offer(word, begin(apart, word, place), place + 1)
            either = near(best(place) + best(place + 1), self.settings.word_slack, place)
            begun = begin(either, UNLISTED, place, letter(0, 0, c))
            for end in range(place + 2, len(letters) + 1):
                for word in self.matching(letters[place:end]):
                    offer(word, begin(either, word, place), end)
            if repairs and near(either, self.settings.repair_slack, place):
                for pattern, cost, end in self.repairs(letters, place):
                    for word in self.matching(pattern, repairable=True):
                        offer(word, begin(either, word, place, cost), end)
        return [reading for reading in best(len(letters)) if reading.cost <= least(offered[-1]) + beam]

    def read(self, letters, start, end, before, after, repairs):
        words, window = [], self.settings.window
        while start < end:
            offset = max(start - 1, 0)
            readings = self.search(letters[offset:end][:window], start - offset, before, repairs)
            if end - offset > window:
                taken = [word for word in readings[0].words if word[2] < window - window // 16]
            else:
                taken = min(readings, key=lambda reading: reading.cost + self.step(reading.word, after)).words
            words += [(word, cost, offset + first, offset + last) for word, cost, first, last in taken]
            before, _, _, start = words[-1]
        return words

    def find(self, text):
        letters, settings = self.letters(text), self.settings
        draft, found = self.read(letters, 0, len(letters), EDGE, EDGE, False), []
        doubts = [cost > settings.doubt + settings.letter_doubt * (end - start) for _, cost, start, end in draft]
        padded = [(EDGE, 0, 0, 0), *draft, (EDGE, 0, 0, 0)]
        for is_doubtful, run in itertools.groupby(range(len(draft)), lambda i: any(doubts[max(i - 1, 0) : i + 2])):
            indices = list(run)
            before, last, after = padded[indices[0]], draft[indices[-1]], padded[indices[-1] + 2]
            again = is_doubtful and self.read(letters, before[3], last[3], before[0], after[0], True)
            found += again or [draft[i] for i in indices]
        return [(self.written(word, letters[start:end]), word, start, end) for word, _, start, end in found]

    def written(self, word, letters):
        if word == NUMBER:
            return "".join(chr(self.digits[letter][0]) for letter in letters)
        contexts = zip((0, *letters), letters, (*letters[1:], 0), strict=False)
        return self.spellings[word] or "".join(self.fragments[self.letter_spellings[context]] for context in contexts)

    def encode(self, text):
        encoding = ""
        for (written, first, *_), (_, second, *_) in itertools.pairwise([*self.find(text), ("", EDGE)]):
            left, right = self.rows[first], self.rows[second]
            scores = {"": 0} | {mark: left[9 + i] + right[5 + i] for i, mark in enumerate(",.?-")}
            mark = max(scores, key=scores.get)
            encoding += written
            if not (left[4] & 4 or right[4] & 2):
                encoding += mark + ("" if mark == "-" or second == EDGE else " ")
        return encoding
