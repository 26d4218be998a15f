"""How a model reaches Dask's workers."""

from typing import Any

from distributed import WorkerPlugin

from mlsp.survey.worker import Shipment, install, uninstall


class ModelPlugin(WorkerPlugin):
    """Loads the model in each worker as it joins."""

    def __init__(self, token: str, shipment: Shipment) -> None:
        self.token, self.shipment = token, shipment

    def setup(self, worker: Any) -> None:
        install(self.token, self.shipment)

    def teardown(self, worker: Any) -> None:
        uninstall(self.token)
