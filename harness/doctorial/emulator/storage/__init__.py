"""A Cloud Storage server that Google's clients, gcsfs, tensorstore and Orbax use unchanged."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from doctorial.emulator.storage.api import Api
from doctorial.emulator.storage.store import Store
from doctorial.emulator.web import ApiError, WebServer


def proxy_exceptions(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that keep loopback traffic away from a proxy, with the exceptions already there."""
    present = (environment.get("no_proxy") or environment.get("NO_PROXY", "")).split(",")
    hosts = "*" if "*" in present else ",".join(dict.fromkeys(filter(None, [*present, "127.0.0.1", "localhost"])))
    return {"no_proxy": hosts, "NO_PROXY": hosts}


class StorageServer:
    """Serves the buckets under `root` on a loopback port, for the length of a `with` block.

    Several servers may share a root. `on_unmodelled` is told of each request that is refused as not modelled.
    """

    def __init__(
        self, root: Path, on_unmodelled: Callable[[str], object] = lambda _: None, preferred_port: int = 0
    ) -> None:
        self._root, self.port = root.absolute(), preferred_port
        self.store = Store(root)
        self._api = Api(self.store, on_unmodelled)

    def __enter__(self) -> StorageServer:
        self._web = WebServer(self._api.answer, self.port)
        self.port = self._web.port
        return self

    def __exit__(self, *_: object) -> None:
        self._web.close()
        self._api.uploads.discard()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def create_bucket(self, name: str) -> None:
        """Make the bucket unless it exists. Raises ValueError for a name that GCS refuses."""
        try:
            self.store.create_bucket(name)
        except ApiError as error:
            if error.status != 409:
                raise ValueError(error.message) from None

    @property
    def environment(self) -> dict[str, str]:
        """Variables that send a new process's storage clients here, and nowhere else."""
        return {
            "STORAGE_EMULATOR_HOST": self.url,  # google-cloud-storage and gcsfs
            "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",  # which asks for a bucket's layout over gRPC
            "EPATH_USE_TF": "false",  # TensorFlow's file system has no endpoint setting
            "TENSORSTORE_GCS_HTTP_URL": self.url,
            "TENSORSTORE_GCS_BACKEND": "gcs",  # Orbax would consider gcs_grpc
            "GOOGLE_AUTH_TOKEN_FOR_TESTING": "emulated",  # tensorstore then looks for no credentials
            # Orbax's gRPC client for bucket layouts has no endpoint setting, but gives up without credentials.
            "GOOGLE_APPLICATION_CREDENTIALS": "",
            "CLOUDSDK_CONFIG": str(self._root / "no-credentials"),
            "NO_GCE_CHECK": "true",
            **dict.fromkeys(("GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"), f"127.0.0.1:{self.port}"),
            **proxy_exceptions(os.environ),
        }
