"""The built-in corpus: synthetic English-German from a seeded grammar, with exact word alignments."""

import random
from bisect import bisect
from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate, count
from typing import NamedTuple

from nmt_lightning.data import demo_lexicon as lexicon

SEED = 2015
MIN_WORDS, MAX_WORDS = 3, 60

Word = tuple[str, int, bool]  # text, concept, sure: an English word is linked to the German word of its concept
Phrase = tuple[list[Word], list[Word]]  # English, German

NOTHING: Phrase = ([], [])
COMMA: Phrase = ([(",", 0, False)], [(",", 0, False)])
GERMAN_COMMA: Phrase = ([], COMMA[1])


class Example(NamedTuple):
    """`links` index whitespace-separated words from 1, English first: `i-j` is sure and `ipj` possible."""

    source: str
    target: str
    links: str


def generate() -> dict[str, list[Example]]:
    """The `train`, `val` and `test` splits, the same on every call. No source occurs twice in the corpus."""
    grammar = _Grammar()
    draw = grammar.random
    seen: set[str] = set()

    def split(size: int, length: Callable[[], float]) -> list[Example]:
        examples: list[Example] = []
        while len(examples) < size:
            example = _render(grammar.sentence(length()))
            lengths_fit = all(MIN_WORDS <= text.count(" ") + 1 <= MAX_WORDS for text in example[:2])
            if lengths_fit and example.source not in seen:
                seen.add(example.source)
                examples.append(example)
        return examples

    def mostly_short() -> float:
        return MAX_WORDS * draw() * (1 if draw() < 0.18 else 0.16)

    def even() -> float:
        return (MAX_WORDS + 4) * draw() - 4  # a sentence overshoots its length by half a clause

    return {"train": split(12_000, mostly_short), "val": split(200, even), "test": split(500, even)}


class _Grammar:
    """Builds both languages at once, each in its own word order."""

    def __init__(self) -> None:
        self.random = random.Random(SEED).random  # the one method whose stream Python keeps between versions
        self.concepts = count(1)

    def zipf[T](self, items: Sequence[T], flatness: int = 1) -> T:
        totals = _zipf_totals(len(items), flatness)
        return items[bisect(totals, self.random() * totals[-1])]

    def lookup(self, entries: list[lexicon.Entry]) -> tuple[list[str], list[str]]:
        """The forms of a word and of one of its translations, which nothing in the source determines."""
        english, synonyms = self.zipf(entries)
        return english, synonyms[-1 if self.random() < 0.35 else 0]

    def link(self, english: str, german: str) -> Phrase:
        concept = next(self.concepts)
        return [(english, concept, True)], [(german, concept, True)]

    def word(self, entries: list[lexicon.Entry]) -> Phrase:
        english, german = self.lookup(entries)
        return self.link(english[0], german[0])

    def sentence(self, length: float) -> Phrase:
        """Clauses joined until the English has `length` words or more."""
        if length > 8 and self.random() < 0.2:  # after a leading subordinate clause, the German verb comes first
            phrase = _join(self.word(lexicon.SUBORDINATORS), self.clause("last"), COMMA, self.clause("first"))
        else:
            phrase = self.clause("second")
        while len(phrase[0]) < length:
            if self.random() < 0.5:
                phrase = _join(phrase, GERMAN_COMMA, self.word(lexicon.SUBORDINATORS), self.clause("last"))
            else:
                phrase = _join(phrase, COMMA, self.word(lexicon.COORDINATORS), self.clause("second"))
        return phrase

    def clause(self, verb_position: str) -> Phrase:
        """A clause whose German finite verb comes `first`, `second` or `last`."""
        subject, plural = self.subject()
        kind, case = self.zipf(list(lexicon.VERBS))
        finite, negation, nonfinite = self.verb(lexicon.VERBS[kind, case], plural)
        object_ = self.noun_phrase(kind, case, definite=negation is not NOTHING)[0] if kind else NOTHING
        adjunct = self.prepositional_phrase() if self.random() < 0.45 else NOTHING
        adverb = self.word(lexicon.ADVERBS) if self.random() < 0.2 else NOTHING
        middle = [adverb, object_, negation, adjunct, nonfinite]
        german = {
            "first": [finite, subject, *middle],
            "second": [subject, finite, *middle],
            "last": [subject, *middle, finite],
        }
        return _arrange([subject, finite, negation, nonfinite, object_, adjunct, adverb], german[verb_position])

    def relative_clause(self, kind: str, gender: str) -> Phrase:
        """A person is the subject of its relative clause; a thing is the object of its."""
        if kind == "thing":
            pronoun = self.link("that", lexicon.ENDINGS["der"]["accusative", gender])
            (subject, plural), object_ = self.subject(), NOTHING
            finite, negation, nonfinite = self.verb(lexicon.VERBS["thing", "accusative"], plural)
        else:
            pronoun, subject = self.link("who", lexicon.ENDINGS["der"]["nominative", gender]), NOTHING
            kind, case = self.zipf([frame for frame in lexicon.VERBS if frame[0]])
            finite, negation, nonfinite = self.verb(lexicon.VERBS[kind, case], gender == "p")
            object_, _ = self.noun_phrase(kind, case, definite=negation is not NOTHING)
        return _arrange(
            [pronoun, subject, finite, negation, nonfinite, object_],
            [GERMAN_COMMA, pronoun, subject, object_, negation, nonfinite, finite, GERMAN_COMMA],
        )

    def verb(self, entries: list[lexicon.Entry], plural: bool) -> tuple[Phrase, Phrase, Phrase]:
        """The finite verb, the negation and the non-finite verb; the last two may be empty."""
        english, german = self.lookup(entries)
        agreement = 0 if plural else 1
        negation = self.link("not", "nicht") if self.random() < 0.12 else NOTHING
        if self.random() < 0.4:
            auxiliary, german_auxiliary = self.lookup(lexicon.AUXILIARIES)
            form = 2 if auxiliary[0] == "have" else 0
            finite = self.link(auxiliary[agreement], german_auxiliary[agreement])
            return finite, negation, self.link(english[form], german[form])
        if negation is NOTHING:
            return self.link(english[agreement], german[agreement]), NOTHING, NOTHING
        main, translation = self.link(english[0], german[agreement])  # "does not see" is "sieht nicht"
        return ([("do" if plural else "does", main[0][1], False)], translation), negation, (main, [])

    def subject(self) -> tuple[Phrase, bool]:
        if self.random() < 0.15:
            pronoun = self.word(lexicon.PRONOUNS)
            return pronoun, pronoun[0][0][0] == "we"
        return self.noun_phrase("person", "nominative")

    def noun_phrase(self, kind: str, case: str, definite: bool = False) -> tuple[Phrase, bool]:
        """The phrase, and whether it is plural."""
        if kind == "person" and self.random() < 0.16:
            name = self.zipf(lexicon.NAMES, flatness=20)
            return self.link(name, name), False
        plural = self.random() < 0.3
        english, german = self.lookup(lexicon.NOUNS[kind])
        gender = "p" if plural else german[2]
        dative_n = "n" if plural and case == "dative" and german[1][-1] not in "ns" else ""
        phrase = self.link(english[plural], german[plural] + dative_n)
        determiner, stem, declension = self.zipf(lexicon.DETERMINERS[plural][: 3 if definite else None])
        ending = lexicon.ENDINGS[declension][case, gender]
        if self.random() < 0.4:  # the adjective shows the case where the determiner does not
            adjective, stems = self.lookup(lexicon.ADJECTIVES[kind])
            inflected = stems[0] + lexicon.ENDINGS["weak" if ending else "dieser"][case, gender]
            phrase = _join(self.link(adjective[0], inflected), phrase)
        if determiner == "a" and phrase[0][0][0][0] in "aeiou":
            determiner = "an"
        relative = self.relative_clause(kind, gender) if kind != "place" and self.random() < 0.1 else NOTHING
        return _join(self.link(determiner, stem + ending), phrase, relative), plural

    def prepositional_phrase(self) -> Phrase:
        preposition, translation, kind, case = self.zipf(lexicon.PREPOSITIONS)
        (english, german), _ = self.noun_phrase(kind, case)
        if contraction := lexicon.CONTRACTIONS.get((translation, german[0][0])):  # "in the" is "im"
            head = self.link(preposition, contraction)
            return _join(head, ([("the", head[0][0][1], False), *english[1:]], german[1:]))
        return _join(self.link(preposition, translation), (english, german))


@cache
def _zipf_totals(size: int, flatness: int) -> list[float]:
    return list(accumulate(1 / (rank + flatness) for rank in range(size)))


def _arrange(english: Sequence[Phrase], german: Sequence[Phrase]) -> Phrase:
    return [word for phrase in english for word in phrase[0]], [word for phrase in german for word in phrase[1]]


def _join(*phrases: Phrase) -> Phrase:
    return _arrange(phrases, phrases)


def _render(phrase: Phrase) -> Example:
    english, german = ([word for word in side if word[0] != ","] for side in phrase)
    positions = {concept: j for j, (_, concept, _) in enumerate(german, 1)}
    links = [f"{i}{'-' if sure else 'p'}{positions[concept]}" for i, (_, concept, sure) in enumerate(english, 1)]
    return Example(_text(phrase[0]), _text(phrase[1]), " ".join(links))


def _text(words: list[Word]) -> str:
    text = " ".join([word[0] for word in words]).replace(" ,", ",")
    while ",," in text:  # nested clauses end together
        text = text.replace(",,", ",")
    return f"{text[0].upper()}{text[1:].rstrip(',')}."
