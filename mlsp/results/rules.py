"""The score from which a summary counts each species' detections that nobody has heard."""

from __future__ import annotations

import logging

import numpy as np
import pandas as pd

from mlsp._plumbing.errors import some
from mlsp.data.calibrations import Thresholds
from mlsp.results.detections import Detections

log = logging.getLogger("mlsp")

UNCALIBRATED = "the model, or a higher --min-score"
UNREACHED = "not surveyed, as no score is precise enough"
_CALIBRATED, _CUT_OFF = "calibration", "the scan, which kept nothing lower"
_BY_EAR = "only the ear counts"


def counting_rules(
    found: Detections, calibrated: Thresholds | None, confirmed_only: bool
) -> pd.DataFrame:
    """For each of the table's species, its ``threshold`` and what that was ``set_by``."""
    rules = pd.DataFrame({"species": found.species, "threshold": np.inf, "set_by": _BY_EAR})
    if confirmed_only or not (record := found.record):
        return rules
    rules["threshold"], rules["set_by"] = found.scan_thresholds(), UNCALIBRATED
    rules.loc[rules["species"].isin(record.calibrated), "set_by"] = _CALIBRATED
    if calibrated:
        if strangers := calibrated.strangers([*found.species, *record.thresholds]):
            log.warning("%s: the scan has no such species: %s.", calibrated.path, some(strangers))
        own = calibrated.of(found.species, record.scores_digest)
        lowest = np.array([record.lowest_kept.get(name, 0) for name in found.species])
        rules["threshold"] = np.where(np.isnan(own), rules["threshold"], np.maximum(own, lowest))
        rules.loc[~np.isnan(own), "set_by"] = _CALIBRATED
        rules.loc[own < lowest - 1e-6, "set_by"] = _CUT_OFF
    rules.loc[np.isinf(rules["threshold"]), "set_by"] = UNREACHED
    return rules
