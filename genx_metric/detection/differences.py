"""Whether two texts that are much alike differ in what they ask or answer.

They are aligned word by word, with their operators and without their filler words. A fact is a
number, an operator, a LaTeX command or boxed answer, a negation, an option's letter or a word such
as "highest". Asides are left out first: when a page was posted, a reply's parting words, and a
solution's calculator notes. `DuplicateLimits` has the shares.

| text | it is another one if |
| --- | --- |
| options | any differs, or their order does and the answer may point into them |
| an answer | a fact, a name or its conclusion differs, or more than a few other words do |
| a prompt | a fact differs, or a word as in its answer, or beside a short answer a few words do |
| a plain text that poses a problem | a fact, its question or the answer at its end differs |
| any other plain text | its title or closing question differs, or many names and numbers do |
"""

import re
from bisect import bisect_left
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from rapidfuzz.distance import OSA, Indel, Levenshtein

from genx_metric.config.thresholds import DUPLICATE_LIMITS as LIMITS
from genx_metric.inputs.column_names import meaning
from genx_metric.inputs.fields import SEPARATOR, Field, FieldRole
from genx_metric.text.tokens import Span
from genx_metric.text.words import LocatedWords

EDIT_WORDS = 3
"""An edit changes at most this many words in a row."""

_NUMBER_CHARS = 8
_FILLER_WORDS = (
    "a an the is are do does don doesn isn aren please so well sure ok okay hi hello thanks "
    "thank this that of following certainly absolutely thus therefore hence"
)
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_DECISIVE_WORDS = (
    "not no never none neither nor without except only yes true false correct incorrect right "
    "wrong valid invalid most least more less fewer first second third last before after above "
    "below highest lowest higher lower largest smallest larger smaller greatest greater maximum "
    "minimum max min longest shortest best worst odd even sum product difference positive negative "
    "increase decrease increases decreases left ascending descending half twice double doubles "
    "triple triples quarter thrice dozen fifteen twenty thirty forty fifty sixty hundred thousand "
    "million billion nicht kein keine nein pas non não не нет"
)
_DECISIVE_CHARACTERS = "不没无非否高低大小二两三四五六七八九十百千万"
_LAYOUT_COMMANDS = (
    "left right big bigg displaystyle text textbf mathrm mathbf mbox quad qquad boxed"
)
_LATEX_LAYOUT = frozenset(_LAYOUT_COMMANDS.split())
_FILLERS = frozenset(_FILLER_WORDS.split())
_FACT_WORDS = frozenset([*_DECISIVE_WORDS.split(), *_DECISIVE_CHARACTERS])
_SPELLED = {word: str(n) for n, word in enumerate(_NUMBER_WORDS.split())} | {"cannot": "not"}
_SPELLED |= {"dfrac": "frac", "tfrac": "frac", "dbinom": "binom", "leq": "le", "geq": "ge"}
_OPERATOR = re.compile(
    r"[+*/^<>=%≤≥≠×÷±√]|!(?==)|[-−](?= ?[\d\\(])|(?<=\S)-(?= ?\w\b)|(?<=\S )-(?= ?\w\b)"
    r"|(?<=[{=])-"
)
_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+)\}")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE = (
    rf"(?:{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}}|\d\d?(?:st|nd|rd|th)? {_MONTH},? \d{{4}}"
    r"|\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})"
)
_DATELINE = re.compile(
    r"^[^\w\n©]{0,4}(?:(?:last |first )?(?:posted|published|updated|modified|edited|retrieved"
    rf"|submitted|written|created)\b.{{0,40}}?{_DATE}|(?:copyright|©).{{0,8}}\d{{4}}).{{0,60}}$",
    re.IGNORECASE | re.MULTILINE,
)
_BARE_DATE = re.compile(
    rf"\A\W*(?:\w+day,? )?{_DATE}[\d:apm ,t]*$|^(?:\w+day,? )?{_DATE}[\d:apm ,t]*\s*\Z",
    re.IGNORECASE | re.MULTILINE,
)
_ASIDE = re.compile(
    r"<<[-+*/().,\d ]+=[-.,\d]+>>|(?<=####) (\S+)\s+The answer is:?(?= \1\.?$)"
    r"|(?:^|(?<=[.!] ))(?:(?:Please l|L)et me know if|I hope (?:this|that) helps)[^.!?\n\d]{0,80}"
    r"[.!]?$",
    re.MULTILINE,
)
_ORDER = (
    r"\A\s*(?:please |(?:can|could) you )?(?:write|implement|translate|convert|explain|list|name"
    r"|create|design|develop|construct|generate|describe|define|compose|rewrite|edit|modify|build"
    r"|summari[sz]e|classify|categori[sz]e|identify|compare|suggest|provide|analy[sz]e|come up"
    r"|given|(?:give|make|tell|show) (?:me|an?)|fix|debug|sort|print|output|reverse"
    r"|solve|extract|reword|rephrase|paraphrase|complete|answer|using)\b"
)
_OPENS_WITH_ORDER = re.compile(_ORDER, re.IGNORECASE)
_FORMULA = re.compile(r"\$[^\s$][^$\n]{0,200}?[\\^=][^$\n]{0,200}\$|\$\\|\\[\[(]|\[asy\]")
_QUESTION = re.compile(
    r"(?:^|(?<=[?!。？！])|(?<=\.)(?=\s))(?:[^.?!\n。？！]|\.(?=\S))++[?？؟]"
    r"|(?i:(?:^ *|[.,:;$] +|(?:\\|asy)\] *|\bthen )(?:find(?! out)|compute|calculate|solve"
    rf"|evaluate|simplify|prove|determine|how (?:many|much))\b|{_ORDER})"
    r"(?:[^.\n]|\.(?=\S))*+",
    re.MULTILINE,
)
_ANSWER_CUE = re.compile(
    r"(?:^[# *]{0,5}|[.?!] )(?i:(?:final |correct )?answer|solution|response|assistant|output"
    r"|label)\*{0,2}:|\b[Aa]nswer is\b|^A:(?=.*+\s*+\Z)|(?<!#)#### (?=-?\d)|\\boxed|答案",
    re.MULTILINE,
)
_OPTIONS = re.compile(r"(?:\b[Aa]|1)[.):] ?\S.{0,300}?(?:\b[Bb]|2)[.):] ?\S", re.DOTALL)
_NUMBERING = re.compile(r"\W*(?:(?i:q|question|problem|exercise) ?)?\d+[.):]\s")


class _Token(NamedTuple):
    text: str
    start: int
    is_fact: bool
    is_name: bool
    is_template: bool
    is_asked: bool


_Tokens = list[_Token]
_Change = tuple[_Tokens, _Tokens]


class _Part(NamedTuple):
    name: str
    role: FieldRole
    tokens: _Tokens


@dataclass
class Substance:
    """A document as it is compared here."""

    text: str
    fields: Sequence[Field]
    template: Sequence[Span]
    has_label: bool

    @cached_property
    def tokens(self) -> _Tokens:
        numbering = None if self.fields and self.fields[0].role != "prompt" else _NUMBERING
        start = found.end() if numbering and (found := numbering.match(self.text)) else 0
        asides = [found.span() for found in _ASIDE.finditer(self.text)]
        if not self.fields:
            asides += [found.span() for found in _DATELINE.finditer(self.text)]
        tokens = [token for token in _tokens(self.text, self.template) if token.start >= start]
        rest = _outside(tokens, asides)
        return rest if self.fields or 2 * len(rest) > len(tokens) else tokens

    @cached_property
    def undated_tokens(self) -> _Tokens:
        """Without a first or last line that is only a date, which a problem might ask about."""
        return _outside(self.tokens, [found.span() for found in _BARE_DATE.finditer(self.text)])

    @cached_property
    def answers(self) -> list[str]:
        return [self.text[f.start : f.end] for f in self.fields if f.role == "answer"]

    @cached_property
    def parts(self) -> list[_Part]:
        """A field that has only fillers or signs, such as "a" or an emoji, is one fact."""
        parts, starts = [], [token.start for token in self.tokens]
        for name, start, end, role in self.fields:
            own = self.tokens[bisect_left(starts, start) : bisect_left(starts, end)]
            whole = self.text[start:end].strip(" .\n").casefold()
            parts.append(_Part(name, role, own or [_Token(whole, start, True, *[False] * 3)]))
        return parts

    def of_role(self, role: FieldRole) -> list[_Part]:
        return [part for part in self.parts if part.role == role]

    @property
    def is_answered(self) -> bool:
        roles = {field.role for field in self.fields}
        return bool(roles - {"prompt"}) or (self.has_label and bool(roles))

    @cached_property
    def first_line(self) -> _Tokens:
        end = self.text.find("\n")
        return self.tokens[: bisect_left(self.tokens, end, key=lambda token: token.start)]

    @cached_property
    def title(self) -> set[str]:
        """The words of a short first line that the text starts with again, unlike a greeting's."""
        count = len(self.first_line)
        line, lead = {*_texts(self.first_line)}, _texts(self.tokens[count : 3 * count + 4])
        used = line.intersection(lead)
        is_title = count <= LIMITS.title_words and len(used) > LIMITS.title_share * len(line)
        return used if is_title else set()

    @cached_property
    def closing_question(self) -> list[str]:
        """The words of a question that ends the text, as after a passage."""
        return _texts([*takewhile(lambda token: token.is_asked, reversed(self.tokens))])

    @cached_property
    def answer_start(self) -> int | None:
        """Where a plain text's last answer starts."""
        return max((found.end() for found in _ANSWER_CUE.finditer(self.text)), default=None)

    @cached_property
    def poses_problem(self) -> bool:
        if any(meaning(field.name).kind == "prompt" for field in self.fields):
            return True
        if self.is_answered or self.answer_start is not None:
            return True
        asked = [n for n, token in enumerate(self.tokens) if token.is_asked]
        is_short = len(self.tokens) <= LIMITS.problem_words
        if (asked or is_short) and _FORMULA.search(self.text):
            return True
        if _OPENS_WITH_ORDER.match(self.text):
            return True
        if not (asked and is_short):
            return False
        has_options = _OPTIONS.search(self.text, self.tokens[asked[-1]].start) is not None
        return has_options or len(self.tokens) - asked[-1] <= LIMITS.after_question_words


def differ_in_substance(own: Substance, source: Substance) -> bool:
    """Whether a document asks or answers something that a source with its wording does not.

    >>> def plain(text):
    ...     return Substance(text, (), (), has_label=False)
    >>> tank = "A tank holds 60 litres and loses {} an hour. When is it empty?"
    >>> [differ_in_substance(plain(tank.format(4)), plain(tank.format(n))) for n in ("four", 5)]
    [False, True]
    """
    if own.is_answered and source.is_answered:
        return _records_differ(own, source)
    if own.poses_problem or source.poses_problem:
        return _problems_differ(own, source)
    return _subjects_differ(own, source)


def differing_ranges(
    words: Sequence[Hashable], other: Sequence[Hashable]
) -> Iterator[tuple[int, int, int, int]]:
    """Pairs of ranges between those that two sequences have in common."""
    end = other_end = 0
    edits = Levenshtein.editops(words, other, score_hint=0)
    for start, other_start, size in edits.as_matching_blocks():
        if (start, other_start) != (end, other_end):
            yield end, start, other_end, other_start
        end, other_end = start + size, other_start + size


def _tokens(text: str, template: Sequence[Span]) -> _Tokens:
    words = LocatedWords.of(text)
    masked, shared = words.masked, set(words.within(template).spans)
    asked = set(words.within(found.span() for found in _QUESTION.finditer(masked)).spans)
    boxed = set(words.within(found.span(1) for found in _BOXED.finditer(text)).spans)
    tokens, last_end = list[_Token](), -1
    for word, span in zip(words.words, words.spans, strict=True):
        (start, end), gap = span, masked[last_end : span[0]]
        written, last_end = masked[start:end], end
        is_command = masked[start - 1 : start] == "\\" and len(word) > 1
        if is_command and word in _LATEX_LAYOUT:
            continue
        # A long string of letters and digits is an id.
        is_number = word.isdigit() or (len(word) <= _NUMBER_CHARS and any(map(str.isdigit, word)))
        is_inside = gap == "." or (gap == "," and len(word) == 3)
        if is_inside and is_number and tokens and tokens[-1].text[-1].isdigit():
            tokens[-1] = tokens[-1]._replace(text=tokens[-1].text + gap.strip(",") + word)
            continue
        # "A" before a word is the article.
        is_bracketed = gap.endswith("(") and not gap.endswith("\\(")
        is_letter = len(word) == 1 and word in "abcdefgh" and (written != word or is_bracketed)
        is_letter &= word != "a" or not masked[end : end + 2].lstrip(" ").isalnum()
        word = "not" if word == "t" and gap in ("'", "’") else _SPELLED.get(word, word)
        is_fact = is_number or is_letter or word in _FACT_WORDS or word.isdigit()
        is_fact |= is_command or span in boxed
        if is_fact or not (word in _FILLERS or (word == "s" and gap in ("'", "’"))):
            marks = is_fact, written.istitle(), span in shared, span in asked
            tokens.append(_Token(word, start, *marks))
    for found in _OPERATOR.finditer(masked):
        is_shared = any(start <= found.start() < end for start, end in template)
        tokens.append(_Token(found[0], found.start(), True, False, is_shared, False))
    return sorted(tokens, key=lambda token: token.start)


def _outside(tokens: _Tokens, spans: Sequence[Span]) -> _Tokens:
    places = {place for span in spans for place in range(*span)}
    return [token for token in tokens if token.start not in places]


def _texts(tokens: _Tokens) -> list[str]:
    return [token.text for token in tokens]


def _changes(own: _Tokens, source: _Tokens, *, excerpt: bool = False) -> list[_Change]:
    """Where two texts differ, typing mistakes aside. An `excerpt` may lack the source's ends."""
    changes = []
    for start, end, other_start, other_end in differing_ranges(_texts(own), _texts(source)):
        new, old = own[start:end], source[other_start:other_end]
        is_end = excerpt and not new and start in (0, len(own))
        if not (is_end or (len(new) == len(old) and all(map(_is_typo, new, old)))):
            changes.append((new, old))
    return changes


def _is_typo(new: _Token, old: _Token) -> bool:
    """A letter more or less, or two swapped. Another letter makes "alkene" of "alkane"."""
    a, b = new.text, old.text
    is_word = min(len(a), len(b)) >= 4 and not (new.is_fact or old.is_fact or new.is_name)
    is_slip = len(a) != len(b) or sorted(a) == sorted(b)
    return is_word and is_slip and a[0] == b[0] and OSA.distance(a, b) == 1


def _changes_facts(changes: Sequence[_Change]) -> bool:
    """Whether a fact is another, or two words have changed places."""
    sides = ([t.text for change in changes for t in change[n] if t.is_fact] for n in (0, 1))
    replaced = set(_replacements(changes))
    return next(sides) != next(sides) or any(
        (old, new) in replaced for new, old in replaced if new != old
    )


def _size(changes: Sequence[_Change]) -> int:
    return sum(max(map(len, change)) for change in changes)


def _own(tokens: _Tokens) -> _Tokens:
    return [token for token in tokens if not token.is_template]


def _readings(own: _Tokens, source: _Tokens) -> Iterator[_Change]:
    """Two prompts as they stand, and without their templates if those are two different ones."""
    yield own, source
    templates = ([t.text for t in tokens if t.is_template] for tokens in (own, source))
    if Indel.normalized_similarity(*templates) < LIMITS.same_template:
        yield _own(own), _own(source)


def _is_edge(added: _Tokens, replaced: _Tokens, whole: _Tokens) -> bool:
    """Whether some words only stand before or after all that the other text has."""
    return not replaced and (added[0] is whole[0] or added[-1] is whole[-1])


def _are_edits(prompt: _Tokens, changes: Sequence[_Change]) -> bool:
    are_few = _size(changes) <= LIMITS.prompt_share * len(_own(prompt))
    return are_few and all(_size([change]) <= EDIT_WORDS for change in changes)


def _changes_question(own: _Tokens, changes: Sequence[_Change], share: float) -> bool:
    asked = [
        ([t for t in new if t.is_asked], [t for t in old if t.is_asked]) for new, old in changes
    ]
    return _size(asked) > share * sum(token.is_asked for token in _own(own))


def _replacements(changes: Sequence[_Change]) -> Iterator[tuple[str, str]]:
    for new, old in changes:
        if new and old:
            yield from {(new[0].text, old[0].text), (new[-1].text, old[-1].text)}


def _answers_differ(own: _Tokens, source: _Tokens) -> bool:
    changes = _changes(own, source)
    if _changes_facts(changes):
        return True
    added, inner = 0, []
    for new, old in changes:
        tokens, changed = (own, new) if new else (source, old)
        is_end = changed[0] is tokens[0] or changed[-1] in tokens[-EDIT_WORDS:]
        if new and old and (is_end or any(token.is_name for token in new + old)):
            return True
        if is_end:
            added += len(changed)
        else:
            inner.append((new, old))
    size = min(len(own), len(source))
    return _size(inner) > LIMITS.answer_share * size or added > LIMITS.added_share * size


def _paired(own: Sequence[_Part], source: Sequence[_Part]) -> Iterator[list[_Change]]:
    """Ways to pair two records' fields: by name, or else in turn; and all joined."""
    by_name = {part.name: part.tokens for part in source}
    if len(by_name) == len(source) and all(part.name in by_name for part in own):
        yield [(part.tokens, by_name[part.name]) for part in own]
    elif len(own) == len(source):
        yield [(a.tokens, b.tokens) for a, b in zip(own, source, strict=True)]
    yield [([t for part in own for t in part.tokens], [t for part in source for t in part.tokens])]


def _records_differ(own: Substance, source: Substance) -> bool:
    answers = next(_paired(own.of_role("answer"), source.of_role("answer")))
    if _options_differ(own, source) or any(_answers_differ(*pair) for pair in answers):
        return True
    others = [_texts(other) for _, other in answers]
    is_reordered = own.answers != source.answers and sorted(own.answers) == sorted(source.answers)
    if is_reordered or any(
        _texts(new) != _texts(old) and _texts(new) in others for new, old in answers
    ):
        return True  # Two sides that are nearly the same have been swapped.
    replaced = {pair for answer in answers for pair in _replacements(_changes(*answer))}
    is_telling = sum(len(_own(new)) for new, _ in answers) >= LIMITS.telling_words

    def prompt_differs(new: _Tokens, old: _Tokens) -> bool:
        changes = _changes(new, old)
        if _changes_facts(changes) or not replaced.isdisjoint(_replacements(changes)):
            return True
        return not is_telling and (
            _changes_question(new, changes, LIMITS.prompt_share) or not _are_edits(new, changes)
        )

    return all(
        any(all(prompt_differs(*reading) for reading in _readings(*pair)) for pair in pairs)
        for pairs in _paired(own.of_role("prompt"), source.of_role("prompt"))
    )


def _options_differ(own: Substance, source: Substance) -> bool:
    first, second = (
        [
            "".join(option.casefold().split()).rstrip(".")
            for field in record.fields
            if field.role == "options"
            for option in record.text[field.start : field.end].split(SEPARATOR)
        ]
        for record in (own, source)
    )
    is_quoted = all("".join(text.casefold().split()).rstrip(".") in first for text in own.answers)
    return sorted(first) != sorted(second) if is_quoted and not own.has_label else first != second


def _problems_differ(own: Substance, source: Substance) -> bool:
    """For a problem that is, or whose source is, one text with no answer in a field of its own."""
    starts = [field.start for field in own.fields if field.role == "answer"]
    answer_start = starts[-1] if starts else own.answer_start
    is_excerpt = len(source.tokens) > LIMITS.excerpt_ratio * len(own.tokens) or source.is_answered
    # With no answer to show that two questions ask the same, one word may make another of it.
    share = 0.0 if answer_start is None else LIMITS.prompt_share

    def differs(new: _Tokens, old: _Tokens) -> bool:
        changes = _changes(new, old, excerpt=is_excerpt)
        inner = [(a, b) for a, b in changes if not (_is_edge(a, b, new) or _is_edge(b, a, old))]
        return (
            _changes_facts(changes)
            or _changes_question(new, changes, share)
            or not _are_edits(new, inner)
        )

    if answer_start is not None:
        answer = [token for token in own.tokens if token.start >= answer_start]
        other_start = source.answer_start if not starts else None
        other = source.tokens[-len(answer) :] if answer else []
        if other_start is not None:
            other = [token for token in source.tokens if token.start >= other_start]
        if _answers_differ(answer, other):
            return True
    return all(differs(*reading) for reading in _readings(own.tokens, source.tokens))


def _subjects_differ(own: Substance, source: Substance) -> bool:
    """Whether two texts are of one pattern with other names and numbers, as two villages' are."""
    if own.title - source.title and source.title - own.title:
        return True
    if own.title and source.title and _changes_facts(_changes(own.first_line, source.first_line)):
        return True
    questions = own.closing_question, source.closing_question
    if all(questions) and questions[0] != questions[1]:
        return True

    def facts(tokens: _Tokens) -> int:
        return sum(token.is_name or token.text.replace(".", "").isdigit() for token in tokens)

    changes = _changes(own.undated_tokens, source.undated_tokens)
    replaced = sum(min(map(facts, slot)) for slot in changes if _size([slot]) <= LIMITS.slot_words)
    return replaced >= max(2, LIMITS.subject_share * len(own.tokens))
