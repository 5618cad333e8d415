"""PyTorch's streams, copies and allocator."""

import copy
import io

import cupy as cp
import numpy as np
import pytest
from support.processes import require_torch

import inflight
from inflight.trace.model import Kind


@pytest.fixture(scope="module")
def torch():
    return require_torch()


def test_a_tensor_knows_its_device(torch):
    x = torch.tensor([1.0, 2.0], device="cuda")
    made = x + 1, torch.zeros_like(x), x.new_ones(2), x[:1], x.double(), torch.ones(0).to(x), copy.deepcopy(x)
    assert {(one.device, one.is_cuda) for one in made} == {(torch.device("cuda", 0), True)}
    assert not x.cpu().is_cuda and x.cpu().pin_memory().is_pinned()
    assert (repr(x), f"{x.sum():.1f}") == ("tensor([1., 2.], device='cuda:0')", "3.0")
    with pytest.raises(RuntimeError, match="same device"):
        x + torch.ones(2)
    with pytest.raises(TypeError, match="numpy"):
        x.numpy()


def test_a_tensor_from_a_list_of_results_waits_for_them_and_is_on_the_host(torch):
    inflight.spin(2)
    x = torch.ones(4, device="cuda")
    made = torch.tensor([[x.sum(), 2 * x.sum()]])
    assert (made.is_cuda, made.tolist()) == (False, [[4, 8]])


@pytest.mark.sim
def test_a_template_from_the_other_side_is_not_copied(torch):
    here, there = torch.ones(3, dtype=torch.int16), torch.ones(3, dtype=torch.int16, device="cuda")
    with inflight.record() as recording:
        up = torch.full_like(here, 2, device="cuda"), here.new_full((3,), 2, device="cuda")
        down = torch.full_like(there, 2, device="cpu", pin_memory=True), there.new_full((3,), 2, device="cpu")
    assert not {op.kind for op in recording.ops} & {Kind.COPY, Kind.SYNC}
    assert [one.is_cuda for one in (*up, *down)] == [True, True, False, False] and down[0].is_pinned()
    assert all((one.tolist(), one.dtype) == ([2, 2, 2], torch.int16) for one in (*up, *down))


@pytest.mark.parametrize("optimizer", ["SGD", "Adam"])
def test_training_gives_the_cpus_numbers(torch, optimizer):
    def train(device):
        torch.manual_seed(0)
        nn = torch.nn
        layers = (
            nn.Conv2d(1, 2, 3),
            nn.BatchNorm2d(2),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Flatten(),
            nn.Linear(8, 3),
        )
        model, images = (
            nn.Sequential(*layers).double().to(device),
            torch.randn(4, 1, 6, 6).double().to(device),
        )
        steps = getattr(torch.optim, optimizer)(model.parameters(), lr=0.01)
        for _ in range(2):
            steps.zero_grad()
            nn.functional.cross_entropy(model(images), torch.tensor([0, 1, 2, 0], device=device)).backward()
            steps.step()
        return model(images).detach().cpu().numpy()

    with inflight.record() as recording:
        on_gpu = train("cuda")
    np.testing.assert_allclose(on_gpu, train("cpu"), rtol=1e-5)
    assert recording.verdict.outcome == "clean", recording.summary()


@pytest.mark.parametrize(
    ("call", "waits"),
    [
        ("x.sum().item()", True),
        ("x.cpu()", True),
        ("x[x > 0]", True),
        ("pinned.cuda()", True),
        ("pinned.cuda(non_blocking=True)", False),
        ("x.to('cpu', non_blocking=True)", False),
        ("torch.nn.functional.dropout(x @ x)", False),
    ],
)
def test_which_calls_wait(torch, call, waits):
    names = {"torch": torch, "x": torch.ones(8, 8, device="cuda"), "pinned": torch.ones(8).pin_memory()}
    with inflight.record() as recording:
        eval(call, names)
    assert any(op.kind is Kind.SYNC for op in recording.ops) == waits


@pytest.mark.parametrize(
    ("first", "second", "outcome"),
    [
        ("x.sum()", "x @ x", "clean"),
        ("x.add_(1)", "x @ x", "race"),
        ("x[:4].zero_()", "x[4:].zero_()", "clean"),
        ("torch.neg(y, out=x)", "x.t().sum()", "race"),
        ("x.zero_()", "torch.ones_like(x)", "clean"),
    ],
)
def test_reads_and_writes_come_from_the_schemas(torch, first, second, outcome):
    names = {"torch": torch, "x": torch.ones(8, 8, device="cuda"), "y": torch.ones(8, 8, device="cuda")}
    with inflight.record() as recording:
        for call in (first, second):
            with torch.cuda.stream(torch.cuda.Stream()):
                names[call] = eval(call, names)
    assert recording.verdict.outcome == outcome


def test_a_block_that_was_held_is_reused_without_a_race(torch):
    side, addresses = torch.cuda.Stream(), []
    with inflight.record() as recording:
        for _ in range(3):
            data = torch.ones(12_345, device="cuda")
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                data.sum()
            data.record_stream(side)
            addresses.append(data.data_ptr())
            del data
            inflight.cpu_work(50)
    assert len(set(addresses)) < 3
    assert recording.verdict.outcome == "clean"


def test_a_gradient_comes_back_to_the_host(torch):
    leaf = torch.ones(3, requires_grad=True)
    (leaf.cuda() ** 2).sum().backward()
    assert leaf.grad.tolist() == [2, 2, 2] and not leaf.grad.is_cuda


def test_cupy_and_torch_share_memory(torch):
    x = cp.zeros(3)
    torch.from_dlpack(x).add_(1)
    torch.as_tensor(x, device="cuda").add_(1)
    cp.from_dlpack(tensor := torch.ones(2, device="cuda"))[0] = 5
    cp.asarray(tensor)[1] = 6
    assert (x.tolist(), tensor.tolist()) == ([2, 2, 2], [5, 6])


@pytest.mark.sim
@pytest.mark.parametrize(
    "statement",
    [
        "torch.cuda.CUDAGraph()",
        "x.to('cuda:1')",
        "torch.cuda.get_rng_state()",
        "with torch.autocast('cuda'): x @ x",
        "with torch.cuda.stream(torch.cuda.Stream()): y = (x * x).sum()\ny.backward()",
    ],
)
def test_the_rest_is_refused(torch, statement):
    with pytest.raises(inflight.NotSimulatedError):
        exec(statement, {"torch": torch, "x": torch.ones(2, device="cuda", requires_grad=True)})


def test_saving_waits_and_loading_uploads(torch, tmp_path):
    inflight.spin(5)
    torch.save({"x": torch.ones(4, device="cuda") * 3, "y": torch.ones(1)}, tmp_path / "saved.pt")
    loaded = torch.load(tmp_path / "saved.pt")
    assert (loaded["x"].tolist(), loaded["x"].is_cuda, loaded["y"].is_cuda) == (4 * [3], True, False)
    assert torch.load(tmp_path / "saved.pt", map_location="cuda")["y"].is_cuda


@pytest.mark.parametrize(
    "use", ["np.asarray(h)", "torch.save(h, io.BytesIO())", "print(h)", "h[0].item()", "h.clone()"]
)
def test_any_early_use_of_a_download_is_a_race(torch, use):
    with inflight.record() as recording:
        h = torch.ones(4, device="cuda").to("cpu", non_blocking=True)
        eval(use, {"np": np, "io": io, "torch": torch, "h": h})
    assert recording.races


def test_a_recurrent_network_gets_the_cpus_gradients(torch):
    model, x = torch.nn.LSTM(8, 4), torch.randn(5, 2, 8)
    twin = copy.deepcopy(model).cuda()
    model(x)[0].sum().backward()
    twin(x.cuda())[0].sum().backward()
    np.testing.assert_allclose(twin.weight_ih_l0.grad.cpu(), model.weight_ih_l0.grad, atol=1e-2)


def test_inference_outlasts_its_block(torch):
    x = torch.ones(2, 8)
    with torch.inference_mode():
        expected = (layer := torch.nn.Linear(8, 2))(x)
        y = layer.cuda()(x.cuda()).add_(0)
    np.testing.assert_allclose(y.cpu(), expected, atol=1e-3)


@pytest.mark.parametrize(("non_blocking", "causes"), [(False, ["blocking-upload"]), (True, [])])
def test_a_blocking_upload_is_named_and_its_fix_works(torch, non_blocking, causes):
    source = torch.ones(1000).pin_memory()
    with inflight.record() as recording:
        for _ in range(3):
            inflight.spin(1)
            source.cuda(non_blocking=non_blocking)
        inflight.spin(1)
    assert [finding.cause for finding in recording.findings if finding.kind == "hidden-sync"] == causes
