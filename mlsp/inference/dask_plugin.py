"""How a scorer reaches Dask's workers."""

from typing import Any

from distributed import WorkerPlugin

from mlsp.inference.scorers import Shipment
from mlsp.inference.worker import install, uninstall


class ScorerPlugin(WorkerPlugin):
    """Loads the scorer in each worker as it joins."""

    def __init__(self, token: str, shipment: Shipment) -> None:
        self.token, self.shipment = token, shipment

    def setup(self, worker: Any) -> None:
        install(self.token, self.shipment)

    def teardown(self, worker: Any) -> None:
        uninstall(self.token)
