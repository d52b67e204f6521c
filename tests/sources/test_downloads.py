"""Against a server on loopback that fails in the ways that real ones do."""

import bz2
import gzip
import hashlib
import io
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from marginlab._errors import InputError
from marginlab.datasets.catalogue import SOURCES, Shape, SourceFile
from marginlab.datasets.dataset import load_dataset
from marginlab.datasets.downloads import fetch
from marginlab.datasets.local_files import Locator
from marginlab.readers.arrays.idx import read_idx
from marginlab.study import paths
from marginlab.study.store.records import survey
from tests.support import MACHINES, Folder, plan_of, run_here, settings_with

BODY = b"1 1:0.5 2:1\n-1 1:-0.5 2:1\n" * 50
CHANGED = BODY.replace(b"0.5", b"0.6")
PIECE = 1 << 16
LONG = b"".join(b"%15d\n" % number for number in range(5 * PIECE // 16))
DIGEST = hashlib.sha256(BODY).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        fault = self.path[1:]
        if fault == "ranges":
            return self.send_a_piece()
        if fault == "down" or (fault == "flaky" and len(self.server.requests) < 3):
            return self.send_error(503)
        if fault == "whole":
            self.send_response(200)
            self.end_headers()
            return self.wfile.write(self.server.body)
        body = {"html": b"\n<!DOCTYPE html><p>Sign in", "other": BODY[::-1], "empty": b""}.get(fault, BODY)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:100] if fault in ("cut", "stall") else body)
        if fault == "stall":
            self.server.closing.wait(60)

    def send_a_piece(self):
        """It serves ranges, and cuts each transfer after the next of the server's `pieces`."""
        body, piece = self.server.body, self.server.pieces.pop(0)
        tag = f'"{hashlib.sha256(body).hexdigest()}"'
        start = int(self.headers["Range"][6:-1]) if self.headers["If-Range"] == tag else 0
        self.server.starts.append(start)
        if piece is None or start >= len(body):
            return self.send_error(503 if piece is None else 416)
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        for name, value in (("ETag", tag), ("Accept-Ranges", "bytes"), ("Content-Length", len(body) - start)):
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[start : start + piece])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.closing = [], threading.Event()
        server.body, server.starts = LONG, []
        server.url = lambda name: f"http://127.0.0.1:{server.server_port}/{name}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


def get(server, folder, *names, checksum=f"sha256:{DIGEST}"):
    file = SourceFile("train", tuple(map(server.url, names)), checksum)
    fetch(
        file,
        folder / "train",
        lambda _: None,
        timeout=1 if "stall" in names else 30,
        pause=0,
        attempts=1 if "stall" in names else 3,
    )
    return (folder / "train").read_bytes()


@pytest.mark.parametrize(
    ("fault", "checksum", "reason"),
    [
        ("down", None, "HTTP status 503"),
        ("stall", None, "timed out"),
        ("cut", None, "cut short"),
        ("html", None, "a web page"),
        ("empty", None, "it is empty"),
        ("other", f"sha256:{DIGEST}", "checksum is wrong"),
    ],
)
def test_a_failure_names_the_file_its_address_and_its_place_and_leaves_nothing(
    server, tmp_path, fault, checksum, reason
):
    with pytest.raises(InputError) as error:
        get(server, tmp_path, fault, checksum=checksum)
    for part in (reason, server.url(fault), str(tmp_path / "train"), "MARGINLAB_DATA"):
        assert part in str(error.value)
    assert not list(tmp_path.iterdir())


def test_no_connection_is_named(server, tmp_path):
    server.shutdown()
    server.socket.close()
    with pytest.raises(InputError, match="no connection"):
        get(server, tmp_path, "good")


def test_mirrors_and_retries(server, tmp_path):
    assert get(server, tmp_path / "a", "flaky") == BODY
    assert get(server, tmp_path / "b", "html", "cut", "good") == BODY
    server.requests.clear()
    assert get(server, tmp_path / "b", "good") == BODY
    assert server.requests == []


def test_a_download_that_is_cut_again_and_again_goes_on_each_time(server, tmp_path):
    server.pieces = [PIECE] * 5
    assert get(server, tmp_path, "ranges", checksum=f"sha256:{hashlib.sha256(LONG).hexdigest()}") == LONG
    assert server.starts == [number * PIECE for number in range(5)]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["train", "train.sha256"]


@pytest.mark.parametrize(
    ("later", "start"), [(LONG, 2 * PIECE), (LONG.replace(b"1", b"7"), 0)], ids=["same", "new"]
)
def test_the_next_command_goes_on_unless_the_servers_file_has_changed(server, tmp_path, later, start):
    server.pieces = [2 * PIECE, None, None, None, len(LONG)]
    with pytest.raises(InputError, match="kept for the next try"):
        get(server, tmp_path, "ranges", checksum=None)
    assert not (tmp_path / "train").exists()
    server.body = later
    assert get(server, tmp_path, "ranges", checksum=None) == later
    assert server.starts[-1] == start


def test_a_kept_part_that_the_server_cannot_continue_is_fetched_again(server, tmp_path):
    server.pieces = [PIECE, None, None, None, len(LONG), len(LONG)]
    with pytest.raises(InputError):
        get(server, tmp_path, "ranges", checksum=None)
    (tmp_path / "train.part").write_bytes(LONG + b"more")
    assert get(server, tmp_path, "ranges", checksum=None) == LONG


def test_without_a_published_checksum_the_first_download_is_the_reference(server, tmp_path):
    get(server, tmp_path, "good", checksum=None)
    assert (tmp_path / "train.sha256").read_text() == f"{DIGEST}  train\n"
    (tmp_path / "train").unlink()
    with pytest.raises(InputError, match="no longer has the SHA-256"):
        get(server, tmp_path, "other", checksum=None)


@pytest.fixture
def served_source(server, monkeypatch):
    files = tuple(SourceFile(name, (server.url(name),), f"sha256:{DIGEST}") for name in ("train", "test"))
    monkeypatch.setitem(SOURCES, "a9a", replace(SOURCES["a9a"], files=files, shape=Shape((100, 100), 2)))
    return settings_with(machines=MACHINES | {"datasets": ["a9a"]})


@pytest.mark.slow
def test_the_rules_download_what_is_missing(server, tmp_path):
    folder = Folder(
        tmp_path, settings_with(machines=MACHINES | {"datasets": ["a9a"]}), PYTHONPATH=str(tmp_path)
    )
    # Every process of this study takes a9a from the test's server.
    (tmp_path / "sitecustomize.py").write_text(
        "from dataclasses import replace\n"
        "from marginlab.datasets.catalogue import SOURCES, Shape, SourceFile\n"
        f"files = tuple(SourceFile(name, ('{server.url('')}' + name,)) for name in ('train', 'test'))\n"
        "SOURCES['a9a'] = replace(SOURCES['a9a'], files=files, shape=Shape((100, 100), 2))\n"
    )
    folder.run(
        "python",
        "-c",
        "import sys, sitecustomize; sys.exit('127.0.0.1' not in str(sitecustomize.SOURCES['a9a']))",
    )
    folder.snakemake(target="data")
    assert server.requests == ["/train", "/test"]
    assert len(list(tmp_path.glob("data/prepared/a9a_*.npz"))) == 1


def test_a_local_folder_comes_first_and_a_differing_file_must_be_listed(
    here, server, served_source, monkeypatch
):
    downloaded = plan_of(served_source)
    (here / "local/a9a").mkdir(parents=True)
    for name in ("train", "test"):
        (here / "local/a9a" / name).write_bytes(BODY)
    monkeypatch.setenv("MARGINLAB_DATA", "local")
    assert plan_of(served_source).runs == downloaded.runs

    (here / "local/a9a/train").write_bytes(CHANGED)
    with pytest.raises(InputError, match="differs from the official file"):
        plan_of(served_source)
    (here / "local/SHA256SUMS").write_text(f"{hashlib.sha256(CHANGED).hexdigest()}  a9a/train\n")
    plan = plan_of(served_source)
    run_here(plan)
    assert not set(plan.runs) & set(downloaded.runs)
    record, *_ = survey(plan.runs).finished.values()
    assert [file["status"] for file in record["origin"]] == ["differs", "official"]
    assert server.requests == []


def test_a_download_with_the_wrong_counts_is_refused(here, served_source):
    SOURCES["a9a"] = replace(SOURCES["a9a"], shape=Shape((99, 100), 2))
    with pytest.raises(InputError, match="found 100 \\+ 100 rows"):
        run_here(plan_of(served_source))
    assert not paths.PREPARED.exists()
    assert not list(paths.DOWNLOADS.rglob("*.sha256"))


def downloaded(name, server, rows, monkeypatch):
    """The source's data set, with each of its files being the server's body."""
    checksum = f"sha256:{hashlib.sha256(server.body).hexdigest()}"
    source = SOURCES[name]
    files = tuple(replace(file, urls=(server.url("whole"),), checksum=checksum) for file in source.files)
    monkeypatch.setitem(SOURCES, name, replace(source, files=files, shape=replace(source.shape, rows=rows)))
    plan = plan_of(settings_with(e=MACHINES | {"datasets": [name]}))
    run_here(plan, [])
    return load_dataset(paths.prepared(*plan.data))


def test_cifar100_has_the_fine_labels(here, server, monkeypatch):
    pixels = np.random.default_rng(0).integers(256, size=(5, 3, 32, 32), dtype=np.uint8)
    records = [bytes([19, 95 + row]) + image.tobytes() for row, image in enumerate(pixels)]
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as tar:
        for name, content in (("train.bin", b"".join(records[:3])), ("test.bin", b"".join(records[3:]))):
            member = tarfile.TarInfo(f"cifar-100-binary/{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    server.body = archive.getvalue()
    data = downloaded("cifar100", server, (3, 2), monkeypatch)
    assert (data.train.y.tolist(), data.test.y.tolist()) == ([95, 96, 97], [98, 99])
    assert np.array_equal(np.concatenate([data.train.X, data.test.X]), pixels)


def test_usps_images_are_the_digits_0_to_9_in_bytes(here, server, monkeypatch):
    pixels = " ".join(f"{index}:{1 if index <= 16 else -1}" for index in range(1, 257))
    server.body = bz2.compress("".join(f"{label} {pixels}\n" for label in range(10, 0, -1)).encode())
    test = downloaded("usps-images", server, (10, 10), monkeypatch).test
    assert test.y.tolist() == list(range(9, -1, -1)) and test.X.shape == (10, 1, 16, 16)
    assert (test.X[:, 0, 0] == 255).all() and not test.X[:, 0, 1:].any()


def test_a_cut_or_html_idx_file_is_refused(tmp_path):
    whole = gzip.compress(b"\0\0\x08\x01\0\0\0\x03\x04\x00\x09")
    file = tmp_path / "labels.gz"
    file.write_bytes(whole)
    assert read_idx(file).tolist() == [4, 0, 9]
    for content in (whole[:-9], b"<html>"):
        file.write_bytes(content)
        with pytest.raises(InputError, match=r"labels\.gz.*fetch it again"):
            read_idx(file)


@pytest.mark.parametrize("name", ["mnist", "cifar10-sample", "usps", "usps-images", "letter", "a9a"])
def test_the_real_files_have_their_sources_shape(shared, tmp_path, name):
    locator, source = Locator(shared / "data", tmp_path, tmp_path / "cache"), SOURCES[name]
    dataset = source.load(*(type(shared)(locator.locate(name, file).path) for file in source.files))
    assert (len(dataset.train.y), len(dataset.test.y)) == source.shape.rows
    assert dataset.train.X[:1].reshape(1, -1).shape[1] == source.shape.features
    assert dataset.train.y.max() + 1 == source.shape.classes
