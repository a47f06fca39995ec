"""Source as archives whose bytes depend on nothing but the files' names and contents."""

import base64
import hashlib
import io
import os
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from factory.build.code.privacy import private_line
from factory.build.code.requirements import our_requirements
from factory.build.project import NAME, ROOT, this_project
from factory.prior.plugins import OUR_PACKAGES
from factory.prior.source import read_source

# Whatever else lies in a checkout stays out, such as the launch files that users fill in.
_PACKAGED = re.compile(r"(\w+/)+(\w+\.py|py\.typed)|factory/recipes/\w+/[\w-]+\.toml|.*/templates/\w+\.(html|css)")


class Wheel(NamedTuple):
    name: str
    data: bytes
    withheld: list[str]  # why, for each file that it leaves out


def zipped(files: Mapping[str, bytes]) -> bytes:
    """Uncompressed, since builds of zlib differ in their output."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)  # dated 1980
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data)
    return buffer.getvalue()


def our_wheel() -> Wheel:
    """A wheel of the running source. Once installed, it makes the same wheel again."""
    version = Version(this_project().version).public
    stem = f"{NAME.replace('-', '_')}-{version}"
    requires = "".join(sorted(f"Requires-Dist: {requirement}\n" for requirement in our_requirements()))
    described = {
        "METADATA": f"Metadata-Version: 2.1\nName: {NAME}\nVersion: {version}\n{requires}",
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: {NAME}\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": "[console_scripts]\nfactory = factory.cli:main\n",
    }
    source = {name: read_source(ROOT / name) for name in sorted(_our_files())}
    # Users edit a checkout, and keep scripts of their own in it.
    withheld = {name: cause for name, data in source.items() if (cause := private_line({name: data}))}
    files = {name: data for name, data in source.items() if name not in withheld}
    files |= {f"{stem}.dist-info/{name}": text.encode() for name, text in described.items()}
    record = f"{stem}.dist-info/RECORD"
    files[record] = "".join([*(_record_line(*file) for file in files.items()), f"{record},,\n"]).encode()
    return Wheel(f"{stem}-py3-none-any.whl", zipped(files), list(withheld.values()))


def _our_files() -> Iterator[str]:
    for package in OUR_PACKAGES:
        for folder, _, names in os.walk(ROOT / package):
            inside = Path(folder).relative_to(ROOT).as_posix()
            importable = [name for name in names if "__init__.py" in names or not name.endswith(".py")]
            yield from filter(_PACKAGED.fullmatch, (f"{inside}/{name}" for name in importable))


def _record_line(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"
