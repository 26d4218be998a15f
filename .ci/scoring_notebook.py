"""Run the scoring notebook's code in this Python, which need not have Jupyter or mlsp.

The arguments are the notebook, and the contest's folder, model and wheels that it should use.
"""

import json
import sys
from pathlib import Path

notebook, contest, model, wheels = sys.argv[1:]
names = {"contest": contest, "model": model, "wheels": wheels}
for cell in json.loads(Path(notebook).read_text("utf-8"))["cells"]:
    if cell["cell_type"] == "code" and "parameters" not in cell["metadata"].get("tags", ()):
        exec("".join(cell["source"]), names)
