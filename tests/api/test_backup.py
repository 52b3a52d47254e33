"""A backup is a database to serve, with its jobs' tensors."""

import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from harness import BUILD, SMALL

ELEMENTS = 600_000  # more than two pieces
LARGE = {"op": "neg", "dtype": "float32", "shapes": [[ELEMENTS]], "keep": True}
UPLOADED = SMALL | {"op": "neg", "backend": "external", "inputs": [{"upload": True}]}


def files_of(daemon):
    folder = Path(f"{daemon.db}.files/jobs")
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("*/*")}


@pytest.fixture(scope="module")
def source(start_module_daemon):
    daemon = start_module_daemon()
    daemon.kept = daemon.job(**LARGE)
    daemon.job(**LARGE | {"shapes": [[0]]})
    daemon.job(**LARGE | {"shapes": [[1 << 18]]})  # one piece exactly
    daemon.halfway = daemon.post("jobs", UPLOADED)
    daemon.ok("PUT", f"/v1/jobs/{daemon.halfway['id']}/inputs/0?wait=0", bytes(256))
    return daemon


@pytest.fixture
def backup(source, tmp_path):
    path = tmp_path / "backup.db"
    path.write_bytes(source.get("/v1/backup"))
    assert list(Path(f"{source.db}.files/scratch").iterdir()) == []
    return path


def test_tensors_come_back_and_leave_the_database(source, backup, start_daemon):
    restored = start_daemon(db=backup)
    assert files_of(restored) == files_of(source)
    output = f"/v1/jobs/{source.kept['id']}/output"
    assert restored.get(output) == source.get(output)
    negative_zeros = b"\0\0\0\x80" * 64
    job = restored.ok("PUT", f"/v1/jobs/{source.halfway['id']}/output", negative_zeros)
    assert job["verdict"] == "pass"
    assert restored.get("/v1/backup")[:6] == b"SQLite"
    restored.stop()
    assert backup.stat().st_size < 4 * ELEMENTS
    assert restored.integrity() == "ok"


def test_a_restore_can_be_repeated_and_loses_nothing_to_a_small_quota(source, backup, start_daemon):
    shutil.copytree(f"{source.db}.files", f"{backup}.files")
    Path(f"{backup}.files/jobs/{source.kept['id']}/output").unlink()
    assert files_of(start_daemon("--upload-quota", "1K", db=backup)) == files_of(source)


def test_tensors_can_be_left_out(source, start_daemon, tmp_path):
    path = tmp_path / "backup.db"
    command = [BUILD / "keval", "backup", path, "--no-tensors", "--server", source.url]
    subprocess.run(command, check=True, umask=0)
    assert path.stat().st_mode & 0o777 == 0o600
    restored = start_daemon(db=path)
    assert (files_of(restored), restored.get(f"/v1/jobs/{source.kept['id']}")) == ({}, source.kept)
    assert source.request("GET", "/v1/backup?tensors=some")[0] == 422


def test_a_damaged_backup_writes_nothing_outside_its_folder(backup, start_daemon):
    with closing(sqlite3.connect(backup)) as db, db:
        db.execute("UPDATE backed_up_files SET job = '../..'")
    daemon = start_daemon(db=backup, start=False)
    assert not daemon.launch()
    assert "it is damaged" in daemon.log
    assert not (backup.parent / "output").exists()
