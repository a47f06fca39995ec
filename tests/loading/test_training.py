"""Real training runs: two gloo ranks, and the example."""

import json
import os
import runpy
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

from loaders import EpisodeLoader, Stages
from tests.loading import accelerate_runs, lightning_runs
from tests.loading.memory import RowBlocks, indices
from tests.support import write_release

EXAMPLE = Path(__file__).parents[2] / "examples" / "train.py"
STEPS_BEFORE_SAVING = 4


def new_model():
    torch.manual_seed(0)
    return torch.nn.Linear(1, 1)


def fit(model, batches):
    optimizer, seen = torch.optim.SGD(model.parameters(), lr=0.1), []
    for batch in batches:
        optimizer.zero_grad()
        (model(batch.x[..., :1])[..., 0] - batch.y).square().mean().backward()
        optimizer.step()
        seen.append(batch)
    return indices(seen)


def resume_trainers(folder):
    """This rank's batches under Lightning and Accelerate, each of which is resumed from all of its checkpoints."""
    ddp = {"devices": 2, "strategy": "ddp", "validates": True}
    runs = {"one pass": {"max_epochs": 2}, "steps": {"max_epochs": 2}, "tabicl": {"max_steps": 3}}
    trained = {}
    for kind, options in runs.items():
        make_loader = lightning_runs.LOADERS[kind]
        trained[kind] = [
            lightning_runs.assert_every_resume_is_exact(make_loader, folder / "lightning" / kind, **ddp, **options),
            accelerate_runs.assert_every_resume_is_exact(kind, folder / "accelerate" / kind, ["both"]),
        ]
    return trained


def rows_on_each_rank():
    """Each step's row counts on both ranks, through two stages, with a new loader resumed after every step."""
    stages = Stages({RowBlocks(48, 2, group_size=2): 5, RowBlocks(60, 1, group_size=1, seed=1): 3})
    state, rows = EpisodeLoader(stages, 6).state_dict(), []
    for expected in EpisodeLoader(stages, 6):
        loader = EpisodeLoader(stages, 6)
        loader.load_state_dict(state)
        batch, state = next(iter(loader)), loader.state_dict()
        assert torch.equal(batch.index, expected.index)
        gathered = [torch.empty_like(batch.n_rows) for _ in range(2)]
        dist.all_gather(gathered, batch.n_rows)
        rows.append(torch.cat(gathered).unique().tolist())
    return rows


def run_rank(rank, release, one_shard, folder):
    """The body of one rank's process."""
    rank, folder = int(rank), Path(folder)
    loader = EpisodeLoader(release, 4)  # made before the process group, as scripts often do
    dist.init_process_group("gloo", init_method=(folder / "store").as_uri(), rank=rank, world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(new_model())
    epoch = iter(loader)
    seen = fit(model, islice(epoch, STEPS_BEFORE_SAVING))
    torch.save({"loader": loader.state_dict(), "model": model.module.state_dict()}, folder / f"{rank}.pt")
    seen += fit(model, epoch)
    report = {"seen": seen, "weight": model.module.weight.item()}
    report["one shard"] = fit(model, EpisodeLoader(one_shard, 2))
    report["alone"] = indices(EpisodeLoader(release, 4, rank=0, world_size=1))
    report["rows"] = rows_on_each_rank()
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT="0")  # unused, since the process group exists
    report["trainers"] = resume_trainers(folder)
    (folder / f"{rank}.json").write_text(json.dumps(report))
    dist.destroy_process_group()


def test_two_gloo_ranks_finish_an_uneven_release_and_one_process_resumes_them(uneven, tmp_path):
    one_shard = write_release(tmp_path / "small", 15)
    command = [sys.executable, "-c", f"import sys, {__name__} as test; test.run_rank(*sys.argv[1:])"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    ranks = [
        subprocess.Popen([*command, rank, uneven, one_shard, tmp_path], env=environment, cwd=EXAMPLE.parents[1])
        for rank in "01"
    ]
    try:
        assert [process.wait(200) for process in ranks] == [0, 0]
    finally:
        for process in ranks:
            process.kill()
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in "01")
    assert len(first["seen"]) == len(second["seen"]) == 36 and len({*first["seen"], *second["seen"]}) == 72
    assert len(first["one shard"]) == len(second["one shard"]) == 6
    assert first["alone"] == second["alone"] == indices(EpisodeLoader(uneven, 4))
    assert [len(rows) for rows in first["rows"]] == [1] * 8 and len({rows[0] for rows in first["rows"]}) > 2
    for kind, runs in first["trainers"].items():
        for ours, theirs in zip(runs, second["trainers"][kind], strict=True):
            dealt = [batch for step in zip(ours, theirs, strict=True) for batch in step]
            assert dealt == lightning_runs.plain_run(lightning_runs.LOADERS[kind](), len(dealt))

    saved, other = (torch.load(tmp_path / f"{rank}.pt", weights_only=True) for rank in "01")
    assert saved["loader"] == other["loader"] and len(json.dumps(saved["loader"])) < 300
    loader, model = EpisodeLoader(uneven, 8), new_model()
    loader.load_state_dict(saved["loader"])
    model.load_state_dict(saved["model"])
    done = 4 * STEPS_BEFORE_SAVING
    assert sorted(fit(model, loader)) == sorted(first["seen"][done:] + second["seen"][done:])
    assert model.weight.item() == pytest.approx(first["weight"], rel=1e-5)


def test_the_example_learns_and_resumes_to_the_same_weights(uneven, tmp_path, monkeypatch, capsys):
    def run(checkpoint, epochs):
        torch.manual_seed(0)
        options = ["--checkpoint", str(tmp_path / checkpoint), "--epochs", str(epochs)]
        monkeypatch.setattr(sys, "argv", ["train.py", str(uneven), *options])
        runpy.run_path(str(EXAMPLE), run_name="__main__")
        return torch.load(tmp_path / checkpoint, weights_only=True)["model"], capsys.readouterr().out.splitlines()

    whole, log = run("whole.pt", 2)
    run("parts.pt", 1)
    parts, last_log = run("parts.pt", 2)
    torch.testing.assert_close(parts, whole)
    assert last_log == log[1:] and float(log[-1].split()[-1]) < 1.09  # guessing among three classes scores ln 3
