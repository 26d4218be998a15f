"""How a shipment reaches Dask's workers."""

from typing import Any

from distributed import WorkerPlugin

from mlsp.plugin.shipment import Shipment, install, uninstall


class ShipmentPlugin(WorkerPlugin):
    """Unpacks it in each worker as that joins."""

    def __init__(self, token: str, shipment: Shipment) -> None:
        self.token, self.shipment = token, shipment

    def setup(self, worker: Any) -> None:
        install(self.token, self.shipment)

    def teardown(self, worker: Any) -> None:
        uninstall(self.token)
