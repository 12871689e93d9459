import hashlib
import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from refsep.evaluation import datasets
from refsep.experiments import download
from refsep.utils.errors import InputError

MEMBERS = {"set/images/test/1.jpg": b"one" * 100, "set/images/train/2.jpg": b"two" * 100}
EXTRACTED = {"data/packed/test/1.jpg": b"one" * 100, "data/packed/train/2.jpg": b"two" * 100}


def compute_sha256(content):
    return hashlib.sha256(content).hexdigest()


def make_archive(members):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, member_content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(member_content)
            archive.addfile(member, io.BytesIO(member_content))
    return content.getvalue()


def read_data_directory():
    return {path.as_posix(): path.read_bytes() for path in Path("data").rglob("*.*")}


class Handler(BaseHTTPRequestHandler):
    """Sends the next of `server.responses`, and repeats the last one."""

    def do_GET(self):
        responses = self.server.responses
        response = responses[min(self.server.request_count, len(responses) - 1)]
        self.server.request_count += 1
        body = response.get("body", b"")
        self.send_response(response.get("status", 200))
        self.send_header("Content-Length", len(body) + response.get("missing_byte_count", 0))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(write_params, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.request_count, server.responses = 0, [{"status": 404}]
        url = f"http://127.0.0.1:{server.server_port}/file"
        listing = "{}  test/1.jpg\n{}  train/2.jpg\n".format(*map(compute_sha256, MEMBERS.values()))
        archive = {
            "url": url,
            "local_copy": "set.tgz",
            "members": {r".*/(train|test)/(\d+\.jpg)": r"\1/\2"},
            "sha256": [compute_sha256(listing.encode())],
        }
        files = {
            name: {"url": url, "sha256": compute_sha256(name.encode())}
            for name in ("a.png", "b.png")
        }
        local = {"directory": "mine", "patterns": ["*/*.jpg"], "description": "It is not public."}
        write_params(
            data={
                "packed": {"archive": archive},
                "loose": {"files": files},
                "private": {"local": local},
            }
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_an_archive_is_verified_by_its_photos_and_downloaded_once(server):
    members = {"set/notes.txt": b"extra", **dict(reversed(MEMBERS.items()))}
    server.responses = [{"body": make_archive(members)}]
    download.main("packed")
    download.main("packed")
    assert read_data_directory() == EXTRACTED
    assert server.request_count == 1


def test_a_damaged_photo_is_restored_and_a_foreign_one_is_refused(server):
    server.responses = [{"body": make_archive(MEMBERS)}]
    download.main("packed")
    Path("data/packed/test/1.jpg").write_bytes(b"damaged")
    download.main("packed")
    assert read_data_directory() == EXTRACTED
    Path("data/packed/test/3.jpg").write_bytes(b"foreign")
    with pytest.raises(InputError, match="3.jpg is not part of packed"):
        download.main("packed")
    assert Path("data/packed/test/3.jpg").exists()


def test_a_failed_request_is_retried(server):
    truncated = {"body": b"a.", "missing_byte_count": 3}
    server.responses = [{"status": 503}, truncated, {"body": b"a.png"}, {"body": b"b.png"}]
    download.main("loose")
    assert read_data_directory() == {"data/loose/a.png": b"a.png", "data/loose/b.png": b"b.png"}


def test_verified_files_are_kept_for_the_next_attempt(server):
    server.responses = [{"body": b"a.png"}, {"status": 503}]
    with pytest.raises(InputError, match="503"):
        download.main("loose")
    assert read_data_directory() == {}
    server.request_count, server.responses = 0, [{"body": b"b.png"}]
    download.main("loose")
    assert len(read_data_directory()) == 2
    assert server.request_count == 1


@pytest.mark.parametrize(
    ("name", "response", "cause"),
    [
        ("loose", {"body": b"a.", "missing_byte_count": 3}, "IncompleteRead"),
        ("loose", {"body": b"other"}, "does not match"),
        ("loose", {"status": 404}, "404.*REFSEP_DATA"),
        ("packed", {"body": make_archive(MEMBERS)[:100]}, "not a complete tar archive"),
        ("packed", {"body": b"<html>Moved</html>"}, "not a complete tar archive"),
        ("packed", {"body": make_archive({**MEMBERS, "set/test/3.jpg": b"x"})}, "is corrupt"),
    ],
    ids=range(6),
)
def test_a_bad_response_is_reported_and_writes_nothing(server, name, response, cause):
    server.responses = [response]
    with pytest.raises(datasets.DatasetUnavailableError, match=cause):
        download.main(name)
    assert read_data_directory() == {}


def test_an_optional_download_reports_its_failure_and_succeeds(server, capsys):
    download.main("loose", "--optional")
    assert "Run `python -m refsep.experiments download loose`" in capsys.readouterr().out
    assert Path("data/loose").is_dir()
    assert not download.is_present("loose")


def test_a_local_copy_replaces_the_download_and_is_verified(server, tmp_path, monkeypatch):
    monkeypatch.setenv("REFSEP_DATA", str(tmp_path))
    (tmp_path / "set.tgz").write_bytes(make_archive(MEMBERS))
    download.main("packed")
    assert read_data_directory() == EXTRACTED
    (tmp_path / "loose").mkdir()
    (tmp_path / "loose/a.png").write_bytes(b"other")
    with pytest.raises(InputError, match="a.png is corrupt"):
        download.main("loose", "--optional")
    assert server.request_count == 0


def test_a_nonexistent_refsep_data_is_refused(server, tmp_path, monkeypatch):
    monkeypatch.setenv("REFSEP_DATA", str(tmp_path / "nonexistent"))
    with pytest.raises(InputError, match="REFSEP_DATA must be a directory"):
        download.main("loose")


def test_a_dataset_without_a_download_never_replaces_the_users_files(
    server, tmp_path, monkeypatch, capsys
):
    download.main("private", "--optional")
    assert "It is not public. Put the files in data/private" in capsys.readouterr().out
    Path("data/private/.DS_Store").touch()
    assert not download.is_present("private")

    monkeypatch.setenv("REFSEP_DATA", str(tmp_path))
    (tmp_path / "mine/day").mkdir(parents=True)
    (tmp_path / "mine/day/1.jpg").write_bytes(b"photo")
    download.main("private")
    assert Path("data/private/day/1.jpg").read_bytes() == b"photo"
    Path("data/private/day/1.jpg").write_bytes(b"edited")
    download.main("private")
    assert Path("data/private/day/1.jpg").read_bytes() == b"edited"
