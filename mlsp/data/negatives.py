"""What labels cannot show when they lack recordings of absence."""

import pandas as pd

from mlsp.errors import some

_ADVICE = "Add clips with none of your species: an empty label, or a folder named background."


def species_without_negatives(labels: pd.DataFrame) -> list[str]:
    """The species that are known to be absent nowhere. ``labels`` may hold ``pd.NA``."""
    return list(labels.columns[labels.all().to_numpy(bool) & labels.any().to_numpy(bool)])


def has_background(labels: pd.DataFrame) -> bool:
    """Whether any recording is known to hold none of the species."""
    return bool((~labels.fillna(True).any(axis=1)).any())


def lack_of_negatives(labels: pd.DataFrame) -> list[str]:
    """A line for each thing that cannot be learnt or promised."""
    causes = []
    if everywhere := species_without_negatives(labels):
        causes.append(
            f"There are no negatives for {some(everywhere)}: every labelled recording holds it, so "
            f"a model cannot learn to tell it from anything else, and will not report it. {_ADVICE}"
        )
    elif len(labels) and not has_background(labels):
        causes.append(
            "There are no background clips: every labelled recording holds a species. A model will "
            f"find one in audio that holds none, and no precision can be promised. {_ADVICE}"
        )
    return causes
