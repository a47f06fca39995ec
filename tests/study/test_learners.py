import os
import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from factory.study.learners import new_learner, standardise
from factory.study.learners.attention import Attention
from factory.study.learners.norm import LayerNorm
from factory.study.learners.runtime import as_cells
from factory.study.presets import PRESETS, with_changes
from factory.study.training.checkpoint import Checkpoint
from factory.study.training.optimiser import Optimiser, orthogonalise, rate_at

KINDS = pytest.mark.parametrize("preset", ["quick", "nano"])
TASKS = pytest.mark.parametrize("n_classes", [3, 0])


def small(preset, **changes):
    return with_changes(PRESETS[preset].training, **{"layers": 2, "width": 8, "heads": 2, "hidden": 8} | changes)


def task(n_classes, rows=30, features=4, n_support=19):
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(2, rows, features, generator=generator)
    labels = torch.arange(n_support).repeat(2, 1) % n_classes if n_classes else x[:, :n_support, 0]
    return x, labels, torch.full((2,), n_classes)


def plain_attention(layer, tokens, n_keys):
    parts = layer.query(tokens), layer.key(tokens[:, :n_keys]), layer.value(tokens[:, :n_keys])
    mixed = F.scaled_dot_product_attention(*(part.unflatten(-1, (layer.heads, -1)).transpose(1, 2) for part in parts))
    return layer.out(mixed.transpose(1, 2).flatten(2))


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """Our kernels run only then."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def assert_attends_plainly(length, n_keys, heads, size, scale, tolerance, bfloat16=False):
    torch.manual_seed(length)
    layer = Attention(size * heads, heads)
    cells = (scale * torch.randn(2, length, 3, size * heads)).requires_grad_()
    with torch.autocast("cpu", enabled=bfloat16):
        ours = layer(cells, n_keys).float()
    theirs = torch.stack([plain_attention(layer, column, n_keys) for column in cells.unbind(2)], 2)
    assert_same_with_gradients(ours, theirs, [cells, *layer.parameters()], tolerance)


def assert_same_with_gradients(ours, theirs, inputs, tolerance):
    upstream = torch.randn_like(ours)
    ours, theirs = ((out, *torch.autograd.grad(out, inputs, upstream)) for out in (ours, theirs))
    for actual, expected in zip(ours, theirs, strict=True):
        torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance * (1 + expected.abs().max().item()))


@given(st.integers(1, 70), st.none() | st.floats(0, 1), st.integers(1, 3), st.sampled_from([4, 16, 32]))
def test_attention_and_its_gradients_equal_pytorchs(length, share, heads, size):
    assert_attends_plainly(length, share if share is None else max(1, int(share * length)), heads, size, 1, 1e-5)


def test_attention_in_bfloat16_is_right_to_its_rounding():
    assert_attends_plainly(37, 21, 3, 16, 1, 2e-2, bfloat16=True)


@given(st.integers(1, 40), st.sampled_from([5, 16, 48]), st.sampled_from([0, 100]))
def test_layer_norm_and_its_gradients_equal_pytorchs(rows, width, offset):
    torch.manual_seed(rows)
    norm, cells = LayerNorm(width), (torch.randn(2, rows, width) + offset).requires_grad_()
    for parameter in norm.parameters():
        torch.nn.init.normal_(parameter)
    theirs = F.layer_norm(cells, [width], norm.weight, norm.bias)
    assert_same_with_gradients(norm(cells), theirs, [cells, *norm.parameters()], 1e-4)


@pytest.mark.parametrize(("length", "n_keys"), [(6, None), (40, 21), (400, 300)])
def test_attention_stays_right_where_scores_would_overflow(length, n_keys):
    assert_attends_plainly(length, n_keys, 2, 16, 25, 1e-3)


@pytest.mark.parametrize("n_keys", [-1, 0, 6, 500])
def test_attention_refuses_keys_that_are_not_there(n_keys):
    with pytest.raises(ValueError, match=f"first {n_keys} of 5 tokens"):
        Attention(16, 1)(torch.randn(2, 5, 16), n_keys)


def test_a_norm_refuses_rows_of_another_width():
    with pytest.raises(RuntimeError, match="normalized_shape"):
        LayerNorm(16)(torch.randn(3, 64))


@pytest.mark.parametrize("tensor", [torch.zeros(16, 16).T, torch.zeros(16).half(), torch.zeros(1).expand(16)])
def test_no_kernel_gets_memory_of_another_layout(tensor):
    with pytest.raises(ValueError, match="a kernel cannot take"):
        as_cells(tensor)


@pytest.mark.parametrize("shape", [(16,), (0, 16), (3, 1, 16)])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float64])
def test_a_norm_takes_any_rows_and_any_type_of_weights(shape, dtype):
    cells = torch.randn(*shape, 2)[..., 0]
    torch.testing.assert_close(LayerNorm(16).to(dtype)(cells), F.layer_norm(cells, [16]))


@pytest.mark.parametrize("sequences", [0, 2])
def test_attention_takes_tokens_that_are_not_contiguous(sequences):
    layer, tokens = Attention(16, 1), torch.randn(16, 5, sequences).permute(2, 1, 0)
    torch.testing.assert_close(layer(tokens, 3), plain_attention(layer, tokens, 3))


@pytest.mark.parametrize("bfloat16", [False, True])
def test_the_kernels_pass_a_nan_on_to_what_reads_it(bfloat16):
    tokens = torch.randn(3, 20, 16)
    tokens[0, 2, 0] = tokens[1, 10, 0] = torch.nan  # a key, and a token that is only a query
    with torch.autocast("cpu", enabled=bfloat16):
        lost = LayerNorm(16)(Attention(16, 1)(tokens, 5)).isnan().all(2)
    assert [row.nonzero().flatten().tolist() for row in lost] == [list(range(20)), [10], []]


@pytest.mark.parametrize("layer", [Attention(16, 1), LayerNorm(16)])
def test_a_second_derivative_is_refused_and_not_wrong(layer):
    tokens = torch.randn(1, 4, 16, requires_grad=True)
    (gradient,) = torch.autograd.grad(layer(tokens).square().sum(), tokens, create_graph=True)
    with pytest.raises(RuntimeError, match="differentiate twice"):
        gradient.sum().backward()


@pytest.mark.parametrize("dtype", [torch.float16, torch.float64])
def test_a_learner_ignores_pytorchs_default_type(dtype, tmp_path):
    inputs = torch.randn(1, 20, 3), torch.randint(2, (1, 12)), torch.tensor([2])
    training, protocol = PRESETS["quick"].training, PRESETS["quick"].protocol
    model = new_learner(training, 2)
    expected = model(*inputs)
    Checkpoint(training, "", 2, protocol, losses=[1.0], weights=model.state_dict()).save(tmp_path / "one.pt")
    torch.set_default_dtype(dtype)
    try:
        assert torch.equal(Checkpoint.load(tmp_path / "one.pt").model(torch.device("cpu"))(*inputs), expected)
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_learner_runs_with_numbas_compiler_off():
    code = (
        "import torch; from factory.study.learners.quick import RowLayer; torch.set_num_threads(1);"
        "assert RowLayer(16, 1, 4)(torch.randn(1, 4, 16), 2).isfinite().all()"
    )
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True)


@KINDS
@TASKS
def test_a_query_depends_on_the_support_and_on_no_other_query(preset, n_classes):
    model, (x, labels, classes) = new_learner(small(preset), 5), task(n_classes)
    before, other_query, other_support = model(x, labels, classes), x.clone(), x.clone()
    other_query[:, 19] += 50
    other_support[:, 0] += 50
    torch.testing.assert_close(model(other_query, labels, classes)[:, 1:], before[:, 1:])
    assert not torch.allclose(model(other_query, labels, classes)[:, 0], before[:, 0])
    assert not torch.allclose(model(other_support, labels, classes), before)


@KINDS
@TASKS
def test_the_order_of_support_rows_does_not_matter(preset, n_classes):
    model, (x, labels, classes) = new_learner(small(preset), 5), task(n_classes)
    reversed_support = torch.cat([x[:, :19].flip(1), x[:, 19:]], dim=1)
    torch.testing.assert_close(model(reversed_support, labels.flip(1), classes), model(x, labels, classes))


@KINDS
def test_classes_that_a_table_lacks_get_no_probability(preset):
    probabilities = new_learner(small(preset), 5)(*task(3)).softmax(-1)
    assert (probabilities[..., :3] > 0).all()
    assert (probabilities[..., 3:] == 0).all()


@KINDS
def test_every_layer_gives_a_vector_for_each_row(preset):
    x, labels, _ = task(3, features=1)
    assert [rows.shape[:2] for rows in new_learner(small(preset, layers=5), 3).represent(x, labels)] == [(2, 30)] * 5


def test_scaling_uses_the_support_and_survives_constant_and_huge_columns():
    values = torch.tensor([[[1, 0.1, 3e38], [3, 0.1, -3e38], [1000, 7, 0]]])
    torch.testing.assert_close(standardise(values, 2), torch.tensor([[[-1.0, 0, 1], [1, 0, -1], [100, 0, 0]]]))


def test_the_rate_warms_up_holds_and_decays():
    training = PRESETS["quick"].training
    shares = [rate_at(step, training) / training.rate for step in (0, 49, 750, 1125, 1499)]
    assert shares == pytest.approx([1 / 50, 1, 1, 0.5, 1 / 750])


def test_orthogonalising_evens_out_singular_values():
    torch.manual_seed(0)
    values = torch.linalg.svdvals(orthogonalise(torch.randn(3, 8, 24) * torch.logspace(0, 1, 8)[:, None]))
    assert 0.6 < values.min() <= values.max() < 1.3


def test_stacked_muon_takes_the_steps_of_pytorchs():
    training = small("quick", hidden=24)
    start, ours, theirs = (new_learner(training, 3) for _ in range(3))
    matrices = [[p for p in model.layers.parameters() if p.ndim == 2] for model in (start, ours, theirs)]
    optimiser = Optimiser(ours, training)
    reference = torch.optim.Muon(matrices[2], lr=training.rate, weight_decay=0, adjust_lr_fn="match_rms_adamw")
    torch.manual_seed(0)
    for step in (100, 101, 102):
        for one, other in zip(matrices[1], matrices[2], strict=True):
            one.grad = 1e-3 * torch.randn_like(one)
            other.grad = one.grad.clone()
        optimiser.update(step)
        reference.step()
    for before, one, other in zip(*matrices, strict=True):
        assert (one - other).norm() < 0.1 * (other - before).norm()
