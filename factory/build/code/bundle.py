"""Gathers the code that a build runs, stores it in the release, and checks it there."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from factory.build.provenance import installed_distributions, library_version, library_versions
from factory.errors import FactoryError
from manifests.schema import Code, CodeFile, Generator, Manifest, sha256
from manifests.storage import Storage

CODE = "code"  # the folder
USER_CODE = "user.zip"


class Bundle(NamedTuple):
    record: Code
    files: dict[str, bytes]
    user_files: list[str]  # those that it holds
    withheld_because: str  # why it holds none of them, if the user did not ask for that
    withheld_from_wheel: list[str]  # why, for each file among our packages that it leaves out

    def store(self, storage: Storage) -> None:
        for path, data in self.files.items():
            storage.write(path, data, durable=True)


def gather_code(generator: Generator, user_modules: dict[str, Path]) -> Bundle:
    # Every worker imports this module, and none needs these.
    from factory.build.code.archives import our_wheel, zipped
    from factory.build.code.privacy import private_line
    from factory.build.code.requirements import requirements_text
    from factory.build.code.user_source import user_source

    files: dict[str, bytes] = {}

    def add(name: str, data: bytes) -> CodeFile:
        digest = sha256(data)
        files[path := f"{CODE}/{digest[:16]}/{name}"] = data
        return CodeFile(path=path, sha256=digest)

    theirs = user_source(user_modules)
    if withheld_because := private_line(theirs):
        theirs = {}
    wheel = our_wheel()
    record = Code(
        python=f"{sys.version_info.major}.{sys.version_info.minor}",
        wheel=add(wheel.name, wheel.data),
        requirements=add("requirements.txt", requirements_text(installed_distributions(generator))),
        user_code=add(USER_CODE, zipped(theirs)) if theirs else None,
    )
    return Bundle(record, files, list(theirs), withheld_because, wheel.withheld)


def mend_code(storage: Storage, damaged: Iterable[str], bundle: Bundle) -> None:
    """A file's path holds its hash, so the bundle has that path only if it has the same bytes."""
    for path in damaged:
        if path not in bundle.files:
            raise FactoryError(
                f"cannot mend {storage.locate(path)} here, as other code is installed: restore it from a copy"
            )
        storage.write(path, bundle.files[path], durable=True)


def is_installed_code(manifest: Manifest) -> bool:
    """Whether this Episode Factory and the generator's libraries are those that made it. Nothing is imported."""
    from factory.build.code.archives import our_wheel

    if not manifest.code or manifest.code.wheel.sha256 != sha256(our_wheel().data):
        return False
    return all(library_version(name) == version for name, version in library_versions(manifest.generator).items())
