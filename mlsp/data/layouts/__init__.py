"""Layouts of data folders, one to a file. Importing the package registers them all."""

from mlsp._plumbing.entry_points import import_modules_of

import_modules_of(__name__)
