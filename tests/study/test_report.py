import json
import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from click.testing import CliRunner

from factory.build import build_release
from factory.cli import main
from factory.recipes import load_recipe
from factory.study.report import settings
from factory.study.report.gallery import portrait
from manifests import open_release
from tests.support import make_episode, write_release

MARKUP = '"><script>alert(1)</script><img src=x>{{ 7 * 7 }}'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.elements if attribute in attributes]


@pytest.fixture
def report(tmp_path):
    real = tmp_path / "<img src=x>.csv"
    real.write_text("a,b,target\n" + "".join(f"{row},{row % 7},{row % 2}\n" for row in range(30)))
    out = tmp_path / "report.html"
    return lambda *arguments: CliRunner().invoke(
        main, ["report", *map(str, arguments), "--real", str(real), "--out", str(out), "--tasks=2"]
    )


def points(path):
    return np.array(re.findall(r"M([\d.]+),([\d.]+)", path), dtype=float)


def test_the_page_compares_releases_stands_alone_and_keeps_text_as_text(tmp_path, report):
    omega = json.dumps({"scm": {"family": MARKUP}, "realism": {MARKUP: {MARKUP: 0.5}}})
    write_release(tmp_path / "a", 8, name=MARKUP, episode=lambda i: replace(make_episode(i), omega_json=omega))
    write_release(tmp_path / "b", 3, name="second", n_classes=0, format="zarr")
    result = json.loads(report(tmp_path / "a", tmp_path / "b", "--json").stdout)
    page = Page(tmp_path / "report.html")
    assert not {tag for tag, _ in page.elements} & {"script", "img", "link", "iframe"}
    assert sorted(page.values("href")) == sorted(f"#{name}" for name in page.values("id"))
    assert MARKUP in page.text and "<img src=x>" in page.text and "keys that differ" in page.text
    assert {"Marginals", "Eigenvalue spectra", "Classification", "Regression"} < set(page.values("aria-label"))
    assert page.values("aria-label").count("Rows by target") == 6 + 3
    keys = re.findall(
        r'class="key (\w+)"><i></i><span>(second|real tables)<', (tmp_path / "report.html").read_text("utf-8")
    )
    assert set(keys) == {("c1", "second"), ("real", "real tables")}  # a source has one colour in every section
    assert page.values("id")[0] == "traits" and "Columns with at most 10 values" in page.text
    assert result["real"]["traits"]["shares"]["few_values"] == 1  # the row number is left out, and b has 7 values
    for release in result["releases"]:
        assert f"{release['mean']['q']['mean']:.3f}" in page.text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [{"rows": 5, "features": 1, "n_classes": 2}, {"rows": 500, "features": 520}])
def test_one_episode_of_an_extreme_shape_draws_cleanly(tmp_path, report, shape):
    assert report(write_release(tmp_path / "a", 1, **shape)).exit_code == 0
    assert not re.search("nan|inf", " ".join(Page(tmp_path / "report.html").values("d")))


def test_a_report_replaces_a_report_and_nothing_else(tmp_path, report):
    out = tmp_path / "report.html"
    out.write_text("my notes")
    refused = report(write_release(tmp_path / "a", 1, name="first"))
    assert refused.exit_code == 1 and "is not a report" in refused.stderr and out.read_text() == "my notes"
    out.unlink()
    report(tmp_path / "a")
    assert report(write_release(tmp_path / "b", 1, name="second")).exit_code == 0
    assert "second" in Page(out).text


def test_omega_is_followed_along_the_release():
    omegas = {
        10 * i: {"scm": {"family": "gp" if i % 4 else "mlp"}, "shift": {"drift": {"size": i // 50}} if i >= 200 else {}}
        for i in range(400)
    }
    assert settings.family_mix(omegas) == {"gp": 0.75, "mlp": 0.25}
    assert settings.module_shares(omegas)["shift.drift"].tolist() == [0] * 4 + [1] * 4
    np.testing.assert_array_equal(settings.setting_means(omegas)["shift.drift.size"], [np.nan] * 4 + [4, 5, 6, 7])


def test_a_built_release_shows_its_curriculum_and_recipe(tmp_path, report):
    recipe = load_recipe("g4", ["shape.rows=60", "shape.features=3:6", "curriculum.horizon=20"])
    release = open_release(build_release(recipe, 32, tmp_path / "g4", workers=1).uri)
    omegas = settings.sample_omegas(release, settings.curriculum_length(release))
    assert omegas == {episode.index: episode.omega for episode in release[:20]}
    assert settings.setting_means(omegas)["progress"] == pytest.approx([4.5 / 20, 14.5 / 20])
    assert report(release.uri).exit_code == 0
    page = Page(tmp_path / "report.html")
    assert "g4, episodes 0 to 19" in page.text and "curriculum.horizon20" in page.text
    assert "realism.missingness" in page.values("aria-label")


def test_a_portrait_shows_a_shift_and_the_missing_cells():
    episode = make_episode(rows=60, features=4, n_support=40)
    episode.x[40:] += 10
    shown = portrait(episode, np.random.default_rng(0))
    support, query = points(shown.by_split["support"]), points(shown.by_split["query"])
    assert (len(support), len(query)) == (40, 20) and abs(support[:, 0].mean() - query[:, 0].mean()) > 50
    assert [len(points(path)) for path in shown.by_target.values()] == [20, 20, 20]
    cells = np.rint(points(shown.missing)[:, ::-1] * episode.x.shape / 100)
    np.testing.assert_array_equal(cells, np.argwhere(episode.missing))
