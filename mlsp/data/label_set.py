"""What a label says: present, absent, or not known."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from mlsp.data.names import fold

Meaning = Literal["present", "maybe", "absent", "nothing", "unidentified"]

_NOTHING = re.compile(
    r"(background[ _-]?)?noise|background|nothing|silence|other|negatives?|-"
    r"|no[ _-]?(calls?|birds?)",
    re.IGNORECASE,
)
_UNIDENTIFIED = re.compile(
    r"(unknown|unkn?|unid|unidentified|unsure|uncertain|indet)([\W\d_].*)?|[?\"' ]+|\(\?\)",
    re.IGNORECASE,
)
_DOUBT = re.compile(
    r"^(\?+|(maybe|possibl[ey]|probabl[ey]|likely|poss\.?|prob\.?|cf\.?)[ _]) *"
    r"|[ _]*(\?+|\((\?+|maybe|possible|probable|unsure|uncertain)\))$",
    re.IGNORECASE,
)
_DENIAL = re.compile(r"not[ _-]+(?=.)", re.IGNORECASE)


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

    def doubted(self) -> "LabelSet":
        """The set with all that was present as only possible."""
        return LabelSet(
            (), self.present + self.maybe, self.absent, self.has_unidentified, self.is_partial
        )

    def states(self, species: Sequence[str]) -> list[bool | None]:
        """For each species True, False, or None where it is not known."""
        present, absent = ({fold(name) for name in names} for names in (self.present, self.absent))
        # "Wren?" may be the Pacific Wren.
        guesses = [set(re.findall(r"[^\W_]+", fold(name))) for name in self.maybe]

        def state(key: str) -> bool | None:
            if key in present or key in absent:
                return key in present
            is_guessed = any(guess <= set(re.findall(r"[^\W_]+", key)) for guess in guesses)
            return None if self.has_unidentified or self.is_partial or is_guessed else False

        return [state(fold(name)) for name in species]

    def terms(self) -> list[str]:
        """The set as it would be typed."""
        terms = [*self.present, *(f"{name}?" for name in self.maybe)]
        terms += [f"not {name}" for name in self.absent]
        if self.has_unidentified or (self.is_partial and (self.present or not self.absent)):
            terms.append("unknown")
        return terms


def read_term(term: str) -> tuple[Meaning, str]:
    """What one typed label means, and the name in it."""
    term = term.replace("\uff1f", "?")
    if _NOTHING.fullmatch(term):
        return "nothing", ""
    if _UNIDENTIFIED.fullmatch(term):
        return "unidentified", ""
    if (name := _DOUBT.sub("", term)) != term:
        return ("maybe", name) if name and read_term(name)[1] else ("unidentified", "")
    if denial := _DENIAL.match(term):
        return "absent", term[denial.end() :]
    return "present", term
