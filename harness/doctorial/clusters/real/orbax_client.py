"""Whether tensorstore, which moves Orbax's checkpoints and signs in by itself, can use the bucket from a page."""

import secrets
import tempfile
from collections.abc import Mapping
from pathlib import Path

from doctorial.clusters.real.health import Diagnosis
from doctorial.clusters.real.run_tool import ToolError, run_tool, tool_environment
from doctorial.errors import Refusal
from doctorial.machine.reader_python import ReaderPython
from doctorial.machine.setup import Setup

SUBJECT = "Orbax's client"
PROBE = """
import sys
try:
    import tensorstore
    retries = {"gcs_request_retries": {"max_retries": 2}}
    store = tensorstore.KvStore.open({"driver": "gcs", "bucket": sys.argv[1], "context": retries}).result()
    store[sys.argv[2]] = b""
    del store[sys.argv[2]]
except (ImportError, OSError, ValueError) as error:
    sys.exit("error: " + str(error).partition(" [")[0])
"""
CANNOT_READ = "Unexpected content of the JSON credentials file"
TOKEN, PRINT_TOKEN = "GOOGLE_AUTH_TOKEN_FOR_TESTING", "gcloud auth application-default print-access-token"


def check_orbax_client(bucket: str, ready_python: Path | None, project: Path) -> Diagnosis:
    """A failure only warns, since pages that save no checkpoint from this machine do not meet it."""
    with tempfile.TemporaryDirectory() as folder:
        setup = Setup(python=ready_python, installed=["tensorstore"])
        try:
            python = ReaderPython(Path(folder, "python"), setup, project, project, tool_environment())
        except Refusal as refusal:
            return Diagnosis("warn", SUBJECT, f"not tried: {refusal.message}", refusal.fix)
        if python.error:
            fix = "Install doctorial with its `trainer` extra."
            return Diagnosis("warn", SUBJECT, f"not tried, since tensorstore cannot be installed: {python.error}", fix)
        try:
            return _try(bucket, python.environment)
        except ToolError as error:
            if "No module named 'tensorstore'" in error.said:
                return Diagnosis("ok", SUBJECT, "not tried, since the profile's Python has no tensorstore")
            fix = "It signs in with the application default credentials, which need roles/storage.objectUser there."
            fix += "\nTo renew them: gcloud auth application-default login"
            said = error.said.removeprefix("python3: error: ")
            return Diagnosis("warn", SUBJECT, f"tensorstore cannot write to gs://{bucket}: {said}", fix)


def _try(bucket: str, environment: Mapping[str, str]) -> Diagnosis:
    probe = ["python3", "-c", PROBE, bucket, f"doctorial-probe-{secrets.token_hex(8)}"]
    try:
        run_tool(probe, environment)
    except ToolError as error:
        if CANNOT_READ not in error.said:
            raise
    else:
        return Diagnosis("ok", SUBJECT, f"tensorstore can write to gs://{bucket}")
    token = run_tool(PRINT_TOKEN.split(), {**environment, "CLOUDSDK_CORE_DISABLE_FILE_LOGGING": "true"}).strip()
    run_tool(probe, {**environment, TOKEN: token})
    detail = "tensorstore cannot read a file of workload identity or impersonation, but can write with its token"
    fix = "The bundled trainer hands it one. For other programs that use Orbax on this machine, name a service"
    fix += f" account's key in GOOGLE_APPLICATION_CREDENTIALS, or for one hour:\nexport {TOKEN}=$({PRINT_TOKEN})"
    return Diagnosis("warn", SUBJECT, detail, fix)
