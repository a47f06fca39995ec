"""A release stores the code that made it, and that code remakes it after the installed generator has changed."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from factory.build import plan_release
from factory.build.code import fresh, requirements
from factory.build.code.bundle import gather_code
from factory.build.code.privacy import private_line
from factory.build.code.user_source import user_source
from factory.build.project import ROOT
from factory.build.provenance import user_files
from factory.prior.plugins import OUR_PACKAGES
from factory.recipes import load_recipe
from manifests import open_release
from manifests.locations import open_storage
from manifests.schema import sha256
from tests.release.helpers import TINY, N, edit_manifests, factory, refusal, snapshot

MAKE = """
from kit.sizes import SCALE

def make(shape, rng):
    return SCALE * rng.random((shape.rows, shape.features)), rng.integers(2, size=shape.rows)
"""


def printed_command(result):
    [line] = [line for line in result.stdout.splitlines() if "--stored-code" in line]
    program, *arguments = shlex.split(line)
    assert program == "factory"
    return arguments


def replace_requirements(folder, text):
    path = f"code/{sha256(text)[:16]}/requirements.txt"
    open_release(folder).storage.write(path, text)
    edit_manifests(
        folder, lambda manifest: manifest["code"].update(requirements={"path": path, "sha256": sha256(text)})
    )


@pytest.fixture
def offline(monkeypatch):
    """A fresh environment that borrows this one's libraries, so that pip finds every pin met and needs no index."""

    def create(_version, folder, _variables):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        (next(folder.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        return str(folder / "bin/python")

    monkeypatch.setattr(fresh, "_create_environment", create)
    monkeypatch.setenv("PIP_NO_INDEX", "1")


@pytest.fixture(scope="module")
def older(tmp_path_factory):
    """A release of a user's function, made by an older checkout that draws other tables. Both are gone."""
    work, out = tmp_path_factory.mktemp("older"), tmp_path_factory.mktemp("out") / "it's $(here) -x"
    for package in OUR_PACKAGES:
        shutil.copytree(ROOT / package, work / "checkout" / package)
    function = work / "checkout/factory/prior/generators/function.py"
    function.write_text(function.read_text().replace("random_raw(2)", "random_raw(3)"))
    files = {
        "checkout/pyproject.toml": (ROOT / "pyproject.toml").read_text().replace('\nversion = "', '\nversion = "0.', 1),
        "checkout/factory/.env": "hush",
        "checkout/factory/notes/plan.py": "'hush'",
        "checkout/loaders/my_run.py": "API_KEY = 'hush-hush'",
        "mine.toml": 'generator = "maker_of_tables:make"\nshape = { rows = 40, features = 3, classes = 2 }',
        "maker_of_tables.py": MAKE,
        "kit/__init__.py": "",
        "kit/sizes.py": "SCALE = 3",
        "kit/unused.py": "'hush'",
    }
    for name, text in files.items():
        (work / name).parent.mkdir(exist_ok=True)
        (work / name).write_text(text)
    build = [sys.executable, "-c", "from factory.cli import main; main()", "build", "--recipe=mine.toml", "--n=8"]
    variables = os.environ | {"PYTHONPATH": str(work / "checkout")}
    output = subprocess.check_output([*build, f"--out={out}"], cwd=work, env=variables, text=True)
    assert "stored in the release: kit/__init__.py, kit/sizes.py, maker_of_tables.py" in output
    assert "line 1 of loaders/my_run.py seems to hold a secret" in output
    shutil.rmtree(work)
    return out


@pytest.mark.usefixtures("offline")
def test_the_printed_command_remakes_every_byte_after_the_generator_has_changed(older, web, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    verified, refused = factory("verify", older, "--workers", 1), factory("rebuild", older, "--out", "here")
    assert (verified.exit_code, refused.exit_code) == (0, 1) and not list(tmp_path.iterdir())
    assert printed_command(verified) == printed_command(refused)
    assert printed_command(verified)[1] == str(older / "manifest.json")
    uris = web.publish(older, folder=older.name)[1]
    signed = factory("rebuild", uris["signed"], "--out", "here").output
    assert "Add the password or the signed query" in signed and "hush" not in signed
    assert factory(*printed_command(factory("rebuild", uris["http"], "--out", "here"))).exit_code == 0
    assert snapshot(tmp_path / "remade") == snapshot(older)


def test_nothing_of_the_machine_or_of_unrelated_files_is_stored(older):
    stored = b"".join(snapshot(older / "code").values())
    assert not [text for text in ("hush", older.parents[1], ROOT, sys.prefix) if str(text).encode() in stored]
    pins = next(older.glob("code/*/requirements.txt")).read_text().splitlines()
    assert all(map(requirements.is_pin, pins))
    assert {"numpy", "llvmlite", "pyarrow"} <= {pin.partition("==")[0] for pin in pins} and "pytest" not in str(pins)


def test_the_wheel_holds_every_file_of_our_packages(reference):
    names = set(zipfile.ZipFile(next(reference.glob("code/*/*.whl"))).namelist())
    tracked = subprocess.run(["git", "ls-files", *OUR_PACKAGES], cwd=ROOT, capture_output=True, text=True).stdout
    assert {name for name in tracked.split() if not name.startswith("cluster/launch/")} <= names


def test_no_command_is_printed_while_the_installed_code_is_the_releases(reference):
    assert "--stored-code" not in factory("verify", reference, "--workers", 1).output


def test_another_library_version_gets_the_command_for_a_remote_release_too(built, s3):
    edit_manifests(built, lambda manifest: manifest["generator"]["libraries"].update(numpy="1.0"))
    shutil.rmtree(built / "specs")
    storage = open_storage(uri := s3.new_uri())
    for path, data in snapshot(built).items():
        storage.write(path, data)
    _, location, *_ = printed_command(factory("verify", uri, "--workers", 1))
    assert open_release(location).manifest == open_release(built).manifest


@pytest.mark.parametrize(
    "line",
    ["--index-url=x", "-r x", "numpy==1 --pre", "a @ file:///a", "./a", "a==1.zip", "numpy>=1", "a==1;x", "a==1\\"],
)
def test_requirements_that_are_not_plain_pins_are_refused(built, tmp_path, monkeypatch, line):
    monkeypatch.delattr(fresh, "_create_environment")
    replace_requirements(built, f"# a comment\n{line}\n".encode())
    result = factory("rebuild", built, "--out", tmp_path / "out", "--stored-code", "--trust-code")
    assert result.exit_code == 1 and "line 2 of " in result.stderr and "nothing was installed" in result.stderr


def test_stored_code_runs_only_if_it_is_trusted_and_intact(built, tmp_path, monkeypatch):
    monkeypatch.delattr(fresh, "_create_environment")
    rebuild = "rebuild", built, "--out", tmp_path / "out", "--stored-code"
    assert "add --trust-code" in refusal(*rebuild)
    wheel = next(built.glob("code/*/*.whl"))
    wheel.write_bytes(wheel.read_bytes() + b"!")
    for result in (factory(*rebuild, "--trust-code"), factory("verify", built, "--workers", 1)):
        assert result.exit_code == 1 and f"{wheel} is damaged" in result.output


def test_lost_code_is_never_replaced_by_other_code(built):
    replace_requirements(built, b"numpy==1.0\n")
    (built / open_release(built).manifest.code.requirements.path).unlink()
    assert "other code is installed" in refusal("build", *TINY, "--n", N, "--out", built, "--workers", 1)


def test_a_release_of_the_first_version_names_what_it_needs(tmp_path):
    folder = Path(__file__).parents[1] / "fixtures/loader-states-1/g4"
    rebuild = "rebuild", folder, "--out", tmp_path
    for arguments in [("verify", folder, "--workers", 1), rebuild, (*rebuild, "--stored-code", "--trust-code")]:
        output = factory(*arguments).output
        assert "needs episode-factory 0.1.0 (commit 40ae4dc, prior version 2) with igraph==" in output


@pytest.mark.parametrize(
    ("line", "private"),
    [
        ('API_KEY = "0123456789"', True),
        ('os.environ["HF_TOKEN"] = "0123456789"', True),
        (f'login("hf_{"a1" * 17}")', True),
        ("# see https://me:word@index.example/simple", True),
        ('np.load("/home/me/weights.npy")', True),
        ('token = os.environ["HF_TOKEN"]', False),
        ('tokenizer = "bert-base-uncased"', False),
        ("# https://example.org/home/page", False),
    ],
)
def test_what_seems_private_is_noticed(line, private):
    assert private_line({"a.py": f"x = 1\n{line}".encode()}).startswith("line 2 of a.py") == private


def test_code_that_seems_private_or_is_declared_so_stays_out(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "mine.toml").write_text('generator = "private_maker:make"\nshape = { rows = 40, classes = 2 }')
    (tmp_path / "private_maker.py").write_text(MAKE.replace("from kit.sizes import SCALE", "SCALE = 1"))
    out, recipe = tmp_path / "out", load_recipe(tmp_path / "mine.toml")
    assert factory("build", "--recipe", tmp_path / "mine.toml", "--n", 4, "--out", out, "--private-code").exit_code == 0
    plan = plan_release(recipe, 8, out)
    assert not list(out.glob("code/*/user.zip")) and plan.private_code

    (tmp_path / "private_maker.py").write_text("PASSWORD = 'hush-hush'")
    bundle = gather_code(plan.generator, user_files(recipe))
    assert (
        not bundle.record.user_code and bundle.withheld_because == "line 1 of private_maker.py seems to hold a secret"
    )


def test_code_that_is_stored_already_cannot_be_declared_private(built):
    open_storage(built).write(path := f"code/{'0' * 16}/user.zip", b"")
    for n in (N, N + 1):
        assert f"{path} holds your code already" in refusal("build", *TINY, "--n", n, "--out", built, "--private-code")


@pytest.mark.parametrize("from_git", [True, False])
def test_a_users_installed_package_is_pinned_only_if_an_index_supplied_it(tmp_path, monkeypatch, from_git):
    site = tmp_path / "site-packages"
    (info := site / "my_lab-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: my_lab\nVersion: 1.0+me\nRequires-Dist: pytest\nRequires-Dist: a; extra=='b'")
    (info / "top_level.txt").write_text("my_lab")
    (site / "my_lab.py").write_text("x = 1")
    if from_git:
        (info / "direct_url.json").write_text('{"url": "https://me:hush@git.example/lab"}')
    monkeypatch.syspath_prepend(site)
    pins = requirements.checked_pins(text := requirements.requirements_text(["my_lab"]), "")
    assert f"pytest=={pytest.__version__}" in pins and b"hush" not in text and ("my-lab==1.0" in pins) != from_git
    assert bool(user_source({"my_lab": site / "my_lab.py"})) == from_git
