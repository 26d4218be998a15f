"""Tables as text, for pages and the terminal alike."""

import pandas as pd

_SIGNED = ("change", "move")
_DECIMALS = {
    "seconds": 1,
    "hours": 2,
    "lowest_hz": 0,
    "precision": 2,
    "recall": 2,
    "wins": 2,
    "animal": 2,
    "low_hz": 0,
    "high_hz": 0,
}


def cells(frame: pd.DataFrame) -> tuple[list[str], list[bool], list[tuple[str, ...]]]:
    """The header, which columns are numeric, and the rows. Bounds join up as one interval."""
    names, numeric, columns = [], [], []
    for name in map(str, frame.columns):
        stem = name.removesuffix("low")
        if name.endswith("high") and f"{name.removesuffix('high')}low" in frame:
            continue
        if name.endswith("low") and f"{stem}high" in frame:
            bounds = zip(_texts(frame[name]), _texts(frame[f"{stem}high"]), strict=True)
            names.append("95% interval")
            columns.append([f"{low} to {high}" if low else "" for low, high in bounds])
        else:
            names.append(name.replace("mean_average_precision", "mAP").replace("_", " "))
            columns.append(_texts(frame[name]))
        numeric.append(pd.api.types.is_numeric_dtype(frame[name]))
    return names, numeric, list(zip(*columns, strict=True))


def _texts(column: pd.Series) -> list[str]:
    sign = "+" if str(column.name).startswith(_SIGNED) else ""
    form, stem = "", str(column.name).removesuffix("_low").removesuffix("_high")
    if pd.api.types.is_float_dtype(column):
        form = f"{sign}.{_DECIMALS.get(stem, 4)}f"
    elif pd.api.types.is_integer_dtype(column):
        form = f"{sign}d"
    return ["" if pd.isna(value) else format(value, form) for value in column]
