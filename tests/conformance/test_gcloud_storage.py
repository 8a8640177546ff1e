"""The real `gcloud storage` on our server, and our stand-in beside it. Skipped where gcloud is not installed."""

import random
import shutil

import pytest

from tests.harness.emulator.reader import Reader

REAL = shutil.which("gcloud")
pytestmark = [pytest.mark.conformance, pytest.mark.skipif(not REAL, reason="gcloud is not installed")]
FILES = {"d/a.txt": "A", "d/z.txt": "Z", "d/sub/b.txt": "B"}
# Each runs after `d` has been copied to $B/d.
COMMANDS = [
    *("cp -r d $B/new", "cp -r d $B/new/", "cp -r d $B/d", "cp d $B/", "cp d/a.txt $B/d", "cp 'd/*.txt' $B/new"),
    *("cp -r $B/d new", "cp -r $B/d d", "cp -r $B/d/'*' d/sub", "cp $B/d/'*.txt' absent", "cp $B/d/a.txt new/deep/"),
    *("ls $B/d", "ls -r $B", "ls $B/'**'", "ls $B/d/'*'", "ls $B/d/a", "cat $B/d/'*.txt'", "mv $B/d $B/moved"),
    *("rm $B/d", "rm $B/d/'*'", "rm -r $B/d/sub", "rsync d $B/flat", "rsync -r $B/d new"),
    *("cp -r d/ $B/d", "cp -r . $B/new", "cp -r $B/d $B/new", "cp -r $B/d/'*' $B/new", "cp $B/d/a.txt new/deep"),
    *("cp -r $B d", "ls -r $B/d", "ls $B/d/'*/'", "ls $B/d/a.txt $B/absent", "rm -r $B", "rm $B/d/'**'"),
]


def use_real_gcloud(reader):
    """The session's variables already switch off its metadata check, usage reports and update check."""
    reader.environment |= {
        "GCLOUD": REAL,
        "CLOUDSDK_CONFIG": str(reader.scratch / "gcloud"),
        "CLOUDSDK_AUTH_DISABLE_CREDENTIALS": "true",
        "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE": reader.environment["STORAGE_EMULATOR_HOST"] + "/storage/v1/",
        "CLOUDSDK_STORAGE_PROCESS_COUNT": "1",
        "CLOUDSDK_STORAGE_MAX_RETRIES": "1",
        "https_proxy": reader.environment["STORAGE_EMULATOR_HOST"],
    }


def outcome(reader, command):
    reader.write(FILES)
    reader.environment["B"] = "gs://demo-bucket"
    reader.ok("gcloud storage cp -r d $B")
    result = reader.run(f'"${{GCLOUD:-gcloud}}" storage {command}')
    return result.returncode, result.stdout, reader.ok("find . -type f | sort; gcloud storage ls $B/'**' || true")


@pytest.mark.parametrize("command", COMMANDS)
def test_both_give_the_same_status_output_and_files(reader, tmp_path, command):
    other = Reader(reader.project, tmp_path / "other")
    try:
        use_real_gcloud(other)
        assert outcome(reader, command) == outcome(other, command)
    finally:
        other.session.close()


def test_the_real_one_resumes_checks_and_pages(reader):
    use_real_gcloud(reader)
    reader.write({"big": random.Random(0).randbytes(9 << 20)} | {f"many/{n}": "" for n in range(1001)})
    reader.environment["CLOUDSDK_STORAGE_UPLOAD_CHUNK_SIZE"] = "1Mi"
    reader.ok('"$GCLOUD" storage cp big gs://$BUCKET/; "$GCLOUD" storage cp gs://$BUCKET/big back; cmp big back')
    assert "412" in reader.fails('"$GCLOUD" storage cp big gs://$BUCKET/big --if-generation-match=0')
    reader.ok("gcloud storage cp -r many gs://$BUCKET/")
    assert len(reader.ok('"$GCLOUD" storage ls gs://$BUCKET/many/').splitlines()) == 1001
    assert reader.session.unmodelled() == []
