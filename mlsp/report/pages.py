"""The report of each kind of result."""

import re
import warnings
from pathlib import Path

import matplotlib
import pandas as pd

from mlsp._plumbing.errors import MlspError, counted, some
from mlsp._plumbing.files import PathLike
from mlsp._plumbing.parallel import progress, workers
from mlsp.audio.clip import Clip
from mlsp.contest.leaderboard import Leaderboard
from mlsp.data.masks import DRAWING_SUFFIX
from mlsp.data.outputs import FOLDER, PICTURE, check_outputs, check_suffix, replacing, report_kind
from mlsp.evaluation.ablation import Ablation
from mlsp.evaluation.cv import CrossValidation
from mlsp.evaluation.explain import key_templates, worst_mistakes
from mlsp.evaluation.segmentation import Segmentation
from mlsp.report import plots
from mlsp.report.cards import listening_card
from mlsp.report.found_pages import discovery_page, search_page
from mlsp.report.media import STYLE, figure_uri, picture_uri
from mlsp.report.page import Card, Page, Section, render_page
from mlsp.report.result_pages import calibration_page, summary_page
from mlsp.results.calibrate import Calibration
from mlsp.results.summary import Summary
from mlsp.survey.discover import Discovery
from mlsp.survey.findings import Scan
from mlsp.survey.search import Search

_MISTAKES_OF_EACH_KIND, _TEMPLATES_PER_SPECIES = 6, 3
_TOP_DETECTIONS, _SPECIES_DRAWN, _ENTRIES_DRAWN = 12, 40, 60
_COMMANDS = {
    CrossValidation: "cv",
    Ablation: "ablate",
    Leaderboard: "leaderboard",
    Scan: "scan",
    Search: "search",
    Discovery: "discover",
    Calibration: "calibrate",
    Summary: "summarize",
}


def write_report(
    result: CrossValidation
    | Ablation
    | Leaderboard
    | Scan
    | Search
    | Discovery
    | Calibration
    | Summary,
    path: PathLike,
    *,
    force: bool = False,
    jobs: int | None = None,
) -> None:
    """Write a result as one HTML page, with no scripts. It may embed audio.

    Parameters
    ----------
    result
        What ``cross_validate``, ``ablate``, ``compare_recipes``, ``leaderboard``, ``scan``,
        ``search``, ``discover``, ``calibrate`` or ``summarize`` returned.
    path : path
        The file to write.
    force : bool
        Replace a file that mlsp did not write. Audio and labels are never replaced.
    jobs : int, optional
        How many threads to use. By default, one for each core. The result is the same.

    Returns
    -------
    None

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> mlsp.write_report(mlsp.cross_validate(data, features="texture"), "cv.html")
    >>> "ROC curve" in Path("cv.html").read_text("utf-8")
    True
    """
    if type(result) not in _COMMANDS:
        raise MlspError(f"There is no report of a {type(result).__name__}.")
    # A page that is published must not be replaced unasked by one of private scores.
    is_public = isinstance(result, Leaderboard) and "private" not in result.table
    kind = report_kind(_COMMANDS[type(result)] + (" --public" if is_public else ""))
    check_outputs({kind: path}, result.inputs(), force=force)
    with workers(jobs), matplotlib.rc_context(STYLE):
        if isinstance(result, CrossValidation):
            page = _cross_validation(result)
        elif isinstance(result, Ablation):
            page = _ablation(result)
        elif isinstance(result, Leaderboard):
            page = _leaderboard(result)
        elif isinstance(result, Search):
            page = search_page(result)
        elif isinstance(result, Discovery):
            page = discovery_page(result)
        elif isinstance(result, Calibration):
            page = calibration_page(result)
        elif isinstance(result, Summary):
            page = summary_page(result)
        else:
            page = _scan(result)
    with replacing(kind, path, force=force) as partial:
        partial.write_bytes(render_page(*page).encode(errors="backslashreplace"))


def draw_segments(result: Segmentation, folder: PathLike, *, force: bool = False) -> list[Path]:
    """Write a picture of each recording's segments.

    Parameters
    ----------
    result : Segmentation
        What ``segment`` returned.
    folder : path
        Where to put them.
    force : bool
        Replace a file that mlsp did not write. Audio and labels are never replaced.

    Returns
    -------
    list of pathlib.Path
        The PNG files.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> song = mlsp.load_dataset(data).items[0].clip.path
    >>> len(mlsp.draw_segments(mlsp.segment(song, segmenter="canny"), "pictures"))
    1
    """
    if not Path(folder).is_dir():
        check_suffix(FOLDER, Path(folder))
    names = [re.sub(r"[^\w.@-]+", "_", item.id) for item in result.items]
    paths = [Path(folder, name + DRAWING_SUFFIX) for name in names]
    masks = [item.mask.path for item in result.items if item.mask]
    for path in paths:
        check_outputs({PICTURE: path}, masks, force=force)
    for item, path in progress(zip(result.items, paths, strict=True), len(paths), "Drawing"):
        assert item.clip is not None
        with replacing(PICTURE, path, force=force) as partial, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = plots.segmentation_figure(item.clip, result.segmenter, item.id)
            figure.savefig(partial, format="png")
    return paths


def _mistake(result: CrossValidation, key: str, species: str, score: float, present: bool) -> Card:
    labels = result.truth.loc[[key]].fillna(False).astype(bool)
    text = f"{key}. Labelled: {some(labels.columns[labels.iloc[0]]) or 'nothing'}."
    clip = result.dataset.items_of([key])[0].clip
    if key in result.deciding_windows:
        clip = result.deciding_windows[key][list(labels.columns).index(species)].clip
        assert clip is not None
        text += f" Its best window starts at {clip.span()[0] / clip.native_rate:.0f} s."
    title = f"{'Missed' if present else 'False alarm'}: {species}, score {score:.3f}"
    return listening_card(title, text, clip)


def _cross_validation(result: CrossValidation) -> Page:
    dataset = result.dataset
    notes = [
        f"{len(result.truth)} recordings, {len(dataset.species)} species, "
        f"{result.folds.nunique()} folds. {result.headline()}"
    ]
    species = result.per_species.copy()
    if any(dataset.species_names.values()):
        species.insert(1, "name", species["species"].map(dataset.species_names))
    mistakes = [
        _mistake(result, *row) for row in worst_mistakes(result, _MISTAKES_OF_EACH_KIND).to_numpy()
    ]
    roc = plots.roc_figure(result.truth, {result.recipe.name: result.predictions})
    sections = [
        Section("Scores", table=pd.DataFrame([result.scores])),
        Section("ROC curve", "All species pooled.", figure_uri(roc)),
        Section(
            "Species",
            "Weakest first. Few positives make a noisy score.",
            table=species.sort_values("auc"),
        ),
        Section(
            "Worst mistakes", "A confident false alarm is often a missing label.", cards=mistakes
        ),
    ]
    templates = [
        Card(
            name,
            "" if found else "No template of its own.",
            strip=[
                (
                    picture_uri(t.picture),
                    f"r = {t.correlation:.2f}, {t.hz / 1000:.1f} kHz, {t.origin}",
                )
                for t in found
            ],
        )
        for name, found in key_templates(result, _TEMPLATES_PER_SPECIES).items()
    ]
    if templates:
        text = (
            "Cut from the species' own recordings, and ranked by correlation with it in the others."
        )
        sections.append(Section("Templates that each species relies on", text, cards=templates))
    return (
        f"Cross-validation of {result.recipe.name} on {dataset.path.resolve().name}",
        notes,
        sections,
    )


def _ablation(result: Ablation) -> Page:
    table = result.table
    captions = [" ".join(dict.fromkeys(pair)) for pair in table[["kind", "name"]].to_numpy()]
    changes = table[["change", "change_low", "change_high"]]
    figure = plots.intervals_figure(captions, changes, f"{result.metric}: change", zero=True)
    text = (
        "Against the first row, with 95% paired bootstrap intervals. Grey ones include no change."
    )
    truth = result.dataset.all_labels().loc[next(iter(result.predictions.values())).index]
    by_species = "The change in a species' AUC when a set is left out, or under another recipe."
    roc = plots.roc_figure(truth, result.predictions)
    sections = [
        Section("What changes the score", text, figure_uri(figure), table),
        Section(
            "Cost", "Seconds cover all folds, and fall when the cache is warm.", table=result.costs
        ),
        Section("ROC curves", "From the first repeat.", figure_uri(roc)),
        Section("Species", by_species, table=result.per_species.sort_values("change")),
    ]
    notes = [f"{len(truth)} recordings. Every row uses the same folds."]
    return f"Ablation on {result.dataset.path.resolve().name}", notes, sections


def _leaderboard(result: Leaderboard) -> Page:
    part = "private" if "private" in result.table else "public"
    top = result.table.head(_ENTRIES_DRAWN)
    sections = [Section("Ranking", table=result.table)]
    if len(top):
        bounds = top[[part, f"{part}_low", f"{part}_high"]]
        spread = plots.intervals_figure(
            list(top["submission"]), bounds, f"{result.metric}, {part} part"
        )
        roc = plots.roc_figure(result.truth, result.predictions)
        sections.append(Section("Scores", "With 95% bootstrap intervals.", figure_uri(spread)))
        if part == "private":
            sections.append(Section("Shake-up", figure=figure_uri(plots.shake_up_figure(top))))
        sections.append(Section("ROC curves", f"The leaders, on the {part} part.", figure_uri(roc)))
    if len(result.invalid):
        sections.append(Section("Invalid files", table=result.invalid))
    return "Leaderboard", result.notes, sections


def _scan(result: Scan) -> Page:
    effort, surveyed, counts = result.tally.by_hour()
    names = {
        key: f"{name} ({key})" for key, name in result.tally.common_names.items() if name != key
    }
    surveyed, counts = surveyed.rename(columns=names), counts.rename(columns=names)
    totals = counts.sum().sort_values(ascending=False, kind="stable")
    totals = totals[totals > 0]
    sections = [
        Section("Detections", "Counted in windows.", table=totals.reset_index(name="detections"))
    ]
    for level, heading, unknown in (
        ("site", "site", ""),
        ("date", "day", ""),
        ("hour", "hour", -1),
    ):
        seconds = surveyed.groupby(level=level).sum().drop(unknown, errors="ignore")
        if len(seconds) and len(totals):
            drawn = totals.index[:_SPECIES_DRAWN]
            hours = seconds[drawn].where(seconds[drawn] > 0) / 3600
            rates = (counts[drawn].groupby(level=level).sum().loc[hours.index] / hours).T
            if level != "site":
                rates = rates.reindex(
                    columns=range(24) if level == "hour" else plots.every_day(hours.index)
                )
            figure = figure_uri(plots.heat_figure(rates, "Detections per recorded hour"))
            text = "The commonest species. Grey means not surveyed."
            sections.append(Section(f"Species by {heading}", text, figure))
    cards = []
    for score, species, file, start, end, calls in sorted(
        result.tally.best.values(), key=lambda example: -example.score
    )[:_TOP_DETECTIONS]:
        rate, channel = file.info.sample_rate, file.listening.channel
        clip = Clip(file.path, start / rate, end / rate, channels=(channel,) if channel else None)
        title = f"{names.get(species, species)}, score {score:.3f}"
        text = f"{file.name} at {start / rate:.1f} s."
        cards.append(listening_card(title, text, clip, calls))
    sections.append(
        Section("Top detections", "The best of each species. Check by ear.", cards=cards)
    )
    files = result.files
    if len(idle := files[files["effort_seconds"] == 0]):
        reasons = idle["not_effort"].replace("", "silent, unreadable or too short")
        left_out = pd.DataFrame({"file": idle["file"], "why": reasons})
        sections.append(Section("Files that are not effort", table=left_out))
    if len(partly := surveyed.columns[surveyed.sum() < 0.999 * effort.sum()]):
        causes = "Not learnt, or in some files out of range or too high for the sample rate"
        text = f"{causes}: {', '.join(partly)}."
        sections.append(Section("Species that were not surveyed throughout", text))
    if len(result.skipped):
        sections.append(Section("Skipped files", table=result.skipped))
    amount = f"{counted(len(files), 'file')}, {effort.sum() / 3600:.2f} hours of effort."
    return "Scan", [amount, *filter(None, [result.method])], sections
