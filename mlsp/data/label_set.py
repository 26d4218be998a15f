"""What a label says: present, absent, or not known."""

import difflib
import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from mlsp.data.names import name_key

Meaning = Literal["present", "maybe", "absent", "nothing", "unidentified"]

_NOTHING = re.compile(
    r"_?((noise|background|nothing|silence|other|negatives?)[ _-]?){1,2}|-"
    r"|non?[ _-]?(calls?|birds?|targets?|events?)",
    re.IGNORECASE,
)
_UNIDENTIFIED = re.compile(
    r"(unknown|unkn?|unid|unidentified|unsure|uncertain|unclear|indet)([\W\d_].*)?"
    r"|not[ _-](sure|certain|clear|known|identified|checked)|no[ _-](idea|id)|don.?t know"
    r"|unsorted|unchecked|to[ _-]?(check|do|sort|review)|new folder.*|[?\"' ]+|\(\?\)",
    re.IGNORECASE,
)
_DOUBT_WORD = r"maybe|possibl[ey]|probabl[ey]|likely|unsure|uncertain"
_DOUBT = re.compile(
    rf"^(\?+|({_DOUBT_WORD}|poss\.?|prob\.?|cf\.?)[ _]) *"
    rf"|[ _]*(\?+|\((\?+|{_DOUBT_WORD})\))$|[ _]+({_DOUBT_WORD})$",
    re.IGNORECASE,
)
_ANY_BIRD = re.compile(
    r"(a )?(birds?|songs?|calls?|species|spp?\.?|something|animal)", re.IGNORECASE
)
_ALTERNATIVES = re.compile(r" */ *| or ")
_DENIAL = re.compile(r"(not|no|non)[ _-]+(?=.)", re.IGNORECASE)
_LIKE_A_TYPO = 0.75


@dataclass(frozen=True)
class LabelSet:
    """What is known of one recording.

    A species that is not named is absent, unless the set ``is_partial`` (as "not Wren" is, which
    says nothing of the rest) or holds a sound that nobody identified.
    """

    present: tuple[str, ...] = ()
    maybe: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    has_unidentified: bool = False
    is_partial: bool = False

    def __or__(self, other: "LabelSet") -> "LabelSet":
        return LabelSet(
            tuple(dict.fromkeys(self.present + other.present)),
            tuple(dict.fromkeys(self.maybe + other.maybe)),
            tuple(dict.fromkeys(self.absent + other.absent)),
            self.has_unidentified or other.has_unidentified,
            self.is_partial and other.is_partial,
        )

    @classmethod
    def of(cls, meaning: Meaning, name: str = "") -> "LabelSet":
        """The set of one term."""
        return cls(
            present=(name,) if meaning == "present" else (),
            maybe=(name,) if meaning == "maybe" else (),
            absent=(name,) if meaning == "absent" else (),
            has_unidentified=meaning == "unidentified",
            is_partial=meaning == "absent",
        )

    @property
    def is_sure(self) -> bool:
        """Whether every species that there could be is either present or absent."""
        return not (self.maybe or self.has_unidentified or self.is_partial)

    def marked(self, event: "LabelSet") -> "LabelSet":
        """The set after an event was found in it. That says no more of what was listened for."""
        in_doubt = {name for guess in event.maybe for name in might_be(guess, self.absent)}
        merged = replace(self, absent=tuple(n for n in self.absent if n not in in_doubt)) | event
        return replace(merged, is_partial=self.is_partial)

    def doubted(self) -> "LabelSet":
        """The set with all that was present as only possible."""
        return LabelSet(
            (), self.present + self.maybe, self.absent, self.has_unidentified, self.is_partial
        )

    def states(self, species: Sequence[str]) -> list[bool | None]:
        """For each species True, False, or None where it is not known."""
        present, absent = (
            {name_key(name) for name in names} for names in (self.present, self.absent)
        )
        doubted = {name for guess in self.maybe for name in might_be(guess, species)}

        others = None if self.has_unidentified or self.is_partial else False
        said = dict.fromkeys(map(name_key, doubted))
        said |= dict.fromkeys(absent, False) | dict.fromkeys(present, True)
        return [said.get(key, others) for key in map(name_key, species)]

    def terms(self) -> list[str]:
        """The set as it would be typed."""
        terms = [*self.present, *(f"{name}?" for name in self.maybe)]
        terms += [f"not {name}" for name in self.absent]
        if self.has_unidentified or (self.is_partial and (self.present or not self.absent)):
            terms.append("unknown")
        return terms


def might_be(guess: str, names: Iterable[str]) -> list[str]:
    """The names that a doubtful label could mean.

    "Wren?" may be the Pacific Wren, "Wren/Robin?" either, and "Wern?" whatever it is close to.
    """
    return list(_might_be(guess, tuple(names)))


@functools.lru_cache(maxsize=4096)
def _might_be(guess: str, names: tuple[str, ...]) -> list[str]:
    def words(text: str) -> set[str]:
        return set(re.findall(r"[^\W_]+", name_key(text)))

    by_key = {name_key(name): name for name in names}
    found = []
    for option in _ALTERNATIVES.split(guess):
        keys = [key for key in by_key if words(option) <= words(key)]
        keys = keys or difflib.get_close_matches(name_key(option), by_key, cutoff=_LIKE_A_TYPO)
        found += [by_key[key] for key in keys]
    return found


def is_a_species(name: str) -> bool:
    """Noise is none, and nor is a discovered group, such as ``unknown-03``."""
    return read_term(name)[0] == "present"


def read_term(term: str) -> tuple[Meaning, str]:
    """What one typed label means, and the name in it."""
    term = term.replace("\uff1f", "?")
    if _NOTHING.fullmatch(term):
        return "nothing", ""
    if _UNIDENTIFIED.fullmatch(term):
        return "unidentified", ""
    if (name := _DOUBT.sub("", term)) != term or " or " in term:
        is_a_name = name and not (
            _ANY_BIRD.fullmatch(name) or _NOTHING.fullmatch(name) or _UNIDENTIFIED.fullmatch(name)
        )
        return ("maybe", name) if is_a_name else ("unidentified", "")
    if denial := _DENIAL.match(term):
        return "absent", term[denial.end() :]
    return "present", term
