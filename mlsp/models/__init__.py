"""Classifiers. Importing the package registers each under the name that recipes use."""

from mlsp._plumbing.entry_points import import_modules_of

import_modules_of(__name__)
