"""The manual against the code: its links, its commands and its reference of the Python API."""

import ast
import importlib
import inspect
import re
import shlex
from pathlib import Path
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

from factory.cli import main

ROOT = Path(__file__).parents[1]
PAGES = {
    path: MarkdownIt("commonmark").enable("table").parse(path.read_text(encoding="utf-8"))
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
}
PUBLIC_PACKAGES = "factory", "loaders", "manifests"


def links(page):
    inline = [child for token in PAGES[page] for child in token.children or []]
    targets = [child.attrs.get("href") or child.attrs.get("src") for child in inline]
    return [unquote(target) for target in targets if target and "://" not in target]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = [PAGES[page][at + 1].content for at, token in enumerate(PAGES[page]) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def code_blocks(*languages):
    blocks = [token for tokens in PAGES.values() for token in tokens if token.type == "fence"]
    return [block.content for block in blocks if block.info in languages]


def reference():
    """The entries in the first column of the API's tables, by module."""
    sections = re.split(r"^## `(.+)`$", (ROOT / "docs/api.md").read_text(encoding="utf-8"), flags=re.MULTILINE)[1:]
    return {
        module: re.findall(r"`(.+?)`", " ".join(re.findall(r"^\| (`.+?`) \|", text, flags=re.MULTILINE)))
        for module, text in zip(sections[::2], sections[1::2], strict=True)
    }


def arguments(function):
    """Its signature as the reference writes it: with no annotations and no self, and with ... for a callback."""
    parameters = [
        one.replace(annotation=one.empty, default=... if inspect.isfunction(one.default) else one.default)
        for one in inspect.signature(function).parameters.values()
        if one.name != "self"
    ]
    return str(inspect.Signature(parameters)).replace("Ellipsis", "...")


def test_every_link_and_anchor_resolves():
    broken = []
    for page in PAGES:
        for link in links(page):
            name, _, anchor = link.partition("#")
            target = (page.parent / name).resolve() if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken


def test_the_readme_links_to_every_page():
    assert {ROOT / link for link in links(ROOT / "README.md")} >= PAGES.keys() - {ROOT / "README.md"}


def test_every_command_in_the_manual_has_the_options_that_it_is_given():
    lines = "".join(code_blocks("sh")).replace("\\\n", "").splitlines()
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith("factory ")]
    assert {words[1] for words in commands} == main.commands.keys()
    for _, name, *words in commands:
        options = {option for one in main.commands[name].params for option in one.opts + one.secondary_opts}
        assert {word for word in words if word.startswith("--")} <= options, words


@pytest.mark.parametrize("module", reference())
def test_the_reference_lists_every_public_name_with_its_signature(module):
    imported, entries = importlib.import_module(module), reference()[module]
    assert {re.match(r"\w+", entry)[0] for entry in entries} == set(imported.__all__)
    for entry in entries:
        name, found = entry.partition("(")[0], imported
        for attribute in name.split("."):
            found = getattr(found, attribute)
        if name != entry or inspect.isfunction(found):
            assert entry == name + arguments(found)


def test_the_manual_and_the_examples_import_only_what_the_reference_lists():
    programs = code_blocks("python") + [path.read_text(encoding="utf-8") for path in ROOT.glob("examples/*.py")]
    imports = [node for text in programs for node in ast.walk(ast.parse(text)) if isinstance(node, ast.ImportFrom)]
    ours = [node for node in imports if node.module.startswith(PUBLIC_PACKAGES)]
    used = {(node.module, alias.name) for node in ours for alias in node.names}
    listed = {(module, entry.partition("(")[0]) for module, entries in reference().items() for entry in entries}
    assert used and used <= listed
