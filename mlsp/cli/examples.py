"""What each command's help shows that it is typed like."""

EXAMPLES = {
    "demo": ["demo"],
    "check": ["check my-clips"],
    "features": ["features", "features --plugin my_plugin.py"],
    "recipes": ["recipes", "recipes trees > mine.toml"],
    "cv": ["cv contest --report cv.html", "cv contest --recipe trees --group-by site"],
    "submit": [
        "submit contest -o mine.csv",
        "submit birdclef-2026 --model birds.mlsp -o submission.csv",
    ],
    "runs": ["runs", "runs 3 5"],
    "score": ["score mine.csv --answers answers.csv"],
    "blend": [
        "blend mine.csv other.csv --fit -o blend.csv",
        "blend mine.csv other.csv --weight 2 --weight 1 -o blend.csv",
    ],
    "leaderboard": ["leaderboard entries --answers answers.csv --report board.html"],
    "ablate": ["ablate contest --report ablation.html", "ablate contest --compare baseline,audio"],
    "split": ["split my-clips -o handout --group-by site"],
    "segment": ["segment dawn.wav --draw pictures", "segment painted -o forest.segmenter"],
    "bags": ["bags my-clips -o my-bags"],
    "instances": ["instances my-bags -o segments.csv"],
    "train": [
        "train my-clips -o birds.mlsp",
        "train my-clips verdicts.csv -o better.mlsp",
        "train wren verdicts.csv -o wren.mlsp",
    ],
    "scan": [
        "scan birds.mlsp season -o found.csv --report found.html",
        "scan birdnet season -o found.csv --latitude 52.2 --longitude -1.5",
    ],
    "accept": ["accept season/north"],
    "evaluate": [
        "evaluate birds.mlsp other-clips",
        "evaluate better.mlsp verdicts.csv --against birds.mlsp",
    ],
    "review": ["review found.csv", "review found.csv --queue sample"],
    "calibrate": ["calibrate found.csv --precision 0.9"],
    "summarize": ["summarize found.csv -o summary --occasion 7"],
    "search": [
        "search wren season -o found.csv --report found.html",
        "search wren season -o found.csv --verdicts verdicts.csv",
    ],
    "discover": ["discover season", "discover season --model birds.mlsp"],
}


def examples_of(command: str) -> str:
    """As the paragraph of a help text, which its first mark keeps from being wrapped."""
    return "\n".join(["\b", "Examples:", *(f"  mlsp {line}" for line in EXAMPLES[command])])
