"""Species lists, and turning typed labels into species."""

import functools
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from mlsp._plumbing.errors import suggestion
from mlsp.data.label_set import LabelSet, Meaning, might_be, read_term
from mlsp.data.names import name_key, natural_order, spellings, tidy
from mlsp.data.problems import Problems
from mlsp.data.table import find_table, read_table

_CODE = ("code", "species code", "species", "label", "name", "common name")
_NAME = ("name", "common name", "species")
_SCIENTIFIC = ("scientific name", "scientific", "sci name", "latin name", "latin")
_SEPARATORS = re.compile("[,;|\n\uff0c\uff1b\u3001]")
# As Python, numpy, JSON and R print a list.
_LIST = re.compile(
    r"\[([^][]*)\]|\{([^{}]*)\}|c?\((\s*['\"].*|)\)|set\(\)|character\(0\)", re.DOTALL
)
_QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")
_UNKNOWN_KIND = re.compile(r"\S+ (birds?|species|spp?\.?|calls?|songs?|sounds?)", re.IGNORECASE)
_SOME_SPECIES = re.compile(r" spp?\.?$", re.IGNORECASE)

Term = tuple[Meaning, str]


@dataclass
class SpeciesList:
    """Species codes in order, with their names. It is empty when the data has no list."""

    names: dict[str, str] = field(default_factory=dict)
    path: Path | None = None
    scientific_names: dict[str, str] = field(default_factory=dict)

    def codes_by_key(self) -> dict[str, str]:
        """Each code by its own key, and by that of its name where no other code shares it."""
        codes_of = defaultdict(list)
        for code, name in self.names.items():
            codes_of[name_key(name)].append(code)
        by_name = {name: codes[0] for name, codes in codes_of.items() if name and len(codes) == 1}
        return by_name | {name_key(code): code for code in self.names}

    def species_in(self, label_sets: Iterable[LabelSet | None]) -> list[str]:
        """The listed species, or with no list, those that are present somewhere."""
        found = {name for labels in label_sets if labels for name in labels.present}
        return list(self.names) or sorted(found, key=natural_order)


def read_species_list(folder: Path, problems: Problems) -> SpeciesList:
    """The folder's ``species.csv``, if it has one."""
    path = find_table(folder, "species", problems)
    if path is None:
        return SpeciesList()
    table = read_table(path, _CODE, problems)
    codes = [tidy(code) for code in table.text(table.find(*_CODE))]
    table.check_unique([name_key(code) for code in codes], "species")
    for row, code in enumerate(codes):
        if not code:
            table.error(row, "the species has no code")
    common, scientific = (table.text(table.find(*names)) for names in (_NAME, _SCIENTIFIC))
    return species_list(path, codes, common, scientific)


def species_list(
    path: Path | None, codes: list[str], common: list[str], scientific: list[str]
) -> SpeciesList:
    """From three columns of a table."""
    names, by_code = (
        {code: tidy(cell) for code, cell in zip(codes, cells, strict=True) if code}
        for cells in (common, scientific)
    )
    return SpeciesList(names, path, {code: name for code, name in by_code.items() if name})


def parse_labels(
    cells: Sequence[str],
    listed: SpeciesList,
    report: Callable[[int, str], None],
    *,
    spaces_separate: bool = True,
) -> list[LabelSet]:
    """What each cell says. ``report`` gets a row and its fault.

    Commas and semicolons always separate labels. With a species list, the longest listed name
    is taken at each word. Without one, spaces separate labels unless some cell uses another mark.
    """
    known = {_words(key): code for key, code in listed.codes_by_key().items()}
    spaces_separate = spaces_separate and (bool(known) or not uses_separator(cells))

    @functools.cache
    def terms_of(cell: str) -> list[Term]:
        items = _list_items(cell)
        if known:
            return list(_listed(cell if items is None else ",".join(items), known, spaces_separate))
        if items is None:
            items = [*_split_at_spaces(cell)] if spaces_separate else _SEPARATORS.split(cell)
        return [read_term(tidy(item)) for item in items if tidy(item)]

    rows = [terms_of(cell) for cell in cells]
    spelt = spellings(name for terms in rows for meaning, name in terms if meaning == "present")
    spelt |= listed.codes_by_key()
    settled = {term: _settled(term, spelt, listed) for terms in rows for term in terms}
    rows = [[result for term in terms for result in settled[term]] for terms in rows]
    for row, terms in enumerate(rows):
        for meaning, name in terms:
            if known and meaning == "present" and name not in listed.names:
                hint = suggestion(name, known.values()).removesuffix(".")
                report(row, f"{name!r} is not in the species list. {hint}")
    sets = ([LabelSet.of(*term) for term in terms] for terms in rows)
    return [functools.reduce(operator.or_, parts or [LabelSet()]) for parts in sets]


def uses_separator(cells: Sequence[str]) -> bool:
    """Whether any cell separates labels by something other than spaces."""
    return any(_SEPARATORS.search(cell) or _LIST.fullmatch(cell) for cell in cells)


def likely_split_names(label_sets: Sequence[Sequence[str]]) -> list[str]:
    """Neighbouring words of which one never occurs without the other beside it."""
    rows_of: dict[str | tuple[str, str], set[int]] = defaultdict(set)
    for row, names in enumerate(label_sets):
        keys: list[str | tuple[str, str]] = [*names, *pairwise(names)]
        for key in keys:
            rows_of[key].add(row)
    return [
        " ".join(pair)
        for pair, rows in rows_of.items()
        if isinstance(pair, tuple)
        and sum(rows == rows_of[word] for word in pair) >= (1 if len(rows) > 2 else 2)
    ]


def likely_joined_names(species: Sequence[str]) -> list[str]:
    """Names made wholly of other species' names."""
    alone = {name_key(name) for name in species}
    return [name for name in species if " " in name and set(name_key(name).split()) <= alone]


def _words(text: str) -> tuple[str, ...]:
    """The words, with each separator as a comma of its own."""
    return tuple(tidy(_SEPARATORS.sub(" , ", text)).split())


def _list_items(cell: str) -> list[str] | None:
    """The items of a cell such as ``['a', 'b']``. None if it is no list."""
    if not (found := _LIST.fullmatch(cell)):
        return None
    inside = next(filter(None, found.groups()), "").strip()
    if inside.startswith(("'", '"', "np.str_")):
        return [(one or two).replace("\\", "") for one, two in _QUOTED.findall(inside)]
    return _SEPARATORS.split(inside)


def _split_at_spaces(cell: str) -> Iterator[str]:
    """Words, but with phrases such as "no call" and "maybe Wren" kept whole."""
    words = tidy(cell).split()
    while words:
        if words[1:2] == ["or"] and len(words) > 2:
            words[:3] = [f"{words[0]}/{words[2]}?"]
        pair = " ".join(words[:2])
        meaning, name = read_term(pair)
        if meaning == "unidentified":
            is_phrase = read_term(words[0])[0] == "present" or bool(_UNKNOWN_KIND.fullmatch(pair))
        else:
            is_phrase = meaning != "present" and " " not in name and "?" not in words[:2]
        yield pair if is_phrase else words[0]
        words = words[2 if is_phrase else 1 :]


def _settled(term: Term, spelt: dict[str, str], listed: SpeciesList) -> list[Term]:
    """A term in the light of all the species. ``spelt`` gives each by any of its folded names."""
    meaning, name = term
    if meaning == "present" and name.startswith("-") and name_key(name[1:]) in spelt:
        return [("absent", spelt[name_key(name[1:])])]
    if meaning == "present" and name not in listed.names and _is_undecided(name, spelt):
        meaning, name = "maybe", _SOME_SPECIES.sub("", name)
    if meaning == "maybe" and listed.names:  # It may be a word of a name, where species are codes.
        codes = dict.fromkeys(spelt[key] for key in might_be(name, listed.codes_by_key()))
        return [(meaning, code) for code in codes] or [(meaning, name)]
    return [(meaning, spelt.get(name_key(name), name))]


def _is_undecided(name: str, spelt: dict[str, str]) -> bool:
    """Whether "Wren/Robin" or "Wren sp." stands beside the species that it could be."""
    if "/" in name:
        return all(name_key(part) in spelt for part in name.split("/"))
    group, is_vague = _SOME_SPECIES.subn("", name)
    return bool(is_vague and might_be(group, spelt.keys() - {name_key(name)}))


def _listed(cell: str, known: dict[tuple[str, ...], str], spaces_separate: bool) -> Iterator[Term]:
    """Terms with listed names as their codes. A name that is not listed is left as typed."""

    def term_of(words: tuple[str, ...]) -> Term | None:
        text = " ".join(words)
        if code := known.get(_words(name_key(text))):
            return "present", code
        meaning, name = read_term(text)
        # "Robin ?" and "unknown Robin" are each two labels where spaces separate.
        is_two = (
            spaces_separate and (not name or "?" in words) and [*_split_at_spaces(text)] != [text]
        )
        if is_two or "," in words:
            return None
        code = known.get(_words(name_key(name)), "")
        if meaning == "maybe" and " or " in name and not code:
            return meaning, name
        return (meaning, code) if code or not name else None

    words, at = _words(cell.replace("\n", ",")), 0
    while at < len(words):
        ends = range(len(words), at, -1)
        term, end = next(
            ((t, end) for end in ends if (t := term_of(words[at:end]))), (None, at + 1)
        )
        if term:
            yield term
        elif words[at] != ",":
            end = (*words, ",").index(",", at)
            yield read_term(" ".join(words[at:end]))
        at = end
