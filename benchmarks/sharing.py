"""Folds and ablations share their feature work."""

import mlsp
from harness import empty_cache, real, scratch
from mlsp._plumbing.parallel import workers
from mlsp.evaluation.folds import assign_folds, training_set
from mlsp.evaluation.out_of_fold import each_fold
from mlsp.recipes.resolve import resolve_recipe

SIX = "templates,texture,background,mel-bands,ssd,thresholded-bands"

if __name__ == "__main__":
    dataset = mlsp.load_dataset(real("nips4b"))
    with scratch() as folder, workers():
        mlsp.cross_validate(dataset, features=SIX)  # Loads the libraries.
        empty_cache(folder)
        training = training_set(dataset)
        folds = assign_folds(dataset, training, None, "group", 0)
        recipe = resolve_recipe(dataset, features="templates")
        spent = [fold.extractor.seconds["templates"] for fold in each_fold(recipe, training, folds)]
        print(f"Templates: one fold {spent[0]:.2f} s, all five {sum(spent):.2f} s.")
        empty_cache(folder)
        validation = sum(mlsp.cross_validate(dataset, features=SIX).feature_seconds.values())
        empty_cache(folder)
        ablation = mlsp.ablate(dataset, features=SIX, repeats=1)
        print(
            f"Feature time for six sets: one cross-validation {validation:.1f} s, "
            f"an ablation of {len(ablation.table)} rows {ablation.costs['seconds'].sum():.1f} s."
        )
