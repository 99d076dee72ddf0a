"""The trainer and its checkpoints, on a linear regression."""

import copy
import math
import os
import signal
import time

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from training.engine import trainer as trainer_module
from training.engine.checkpoint import read_checkpoint, read_completed_steps
from training.engine.device import select_device
from training.engine.errors import CheckpointError, DivergenceError
from training.engine.moving_average import ExponentialMovingAverage
from training.engine.optimization import OptimizerWrapper, create_parameter_groups
from training.engine.stage import StageSpec
from training.engine.task import LossTask, Task
from training.engine.time_budget import TimeBudget
from training.engine.trainer import Trainer

CPU = torch.device("cpu")
requires_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def create_optimizer(model, learning_rate=0.1):
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    return OptimizerWrapper(optimizer, learning_rate=learning_rate)


class RegressionTask(LossTask):
    """Fits y = 2 x + 1, and calls `on_step` with each step before taking it."""

    def __init__(self, on_step=None, device=CPU, output_count=1, model_name="network"):
        torch.manual_seed(0)
        self.device = device
        self.network = nn.Linear(1, output_count).to(device)
        self.moving_average = ExponentialMovingAverage(self.network, horizon_steps=5)
        self.on_step = on_step
        self.loss_offset = 0.0
        super().__init__(
            batch_size=16,
            models={model_name: self.network},
            optimizer=create_optimizer(self.network),
            loss_weights={"weight_sum": 0},
            moving_averages={"network": self.moving_average},
        )

    def prepare_step(self, step):
        if self.on_step:
            self.on_step(self, step)

    def sample_batch(self, step):
        return torch.randn(self.batch_size, 1, device=self.device)

    def compute_losses(self, batch, step):
        error = (self.network(batch) - 2 * batch - 1).square().mean() + self.loss_offset
        return {"error": error, "weight_sum": self.network.weight.sum()}


@pytest.fixture
def spec(tmp_path):
    return StageSpec(
        checkpoint_path=tmp_path / "line.pt",
        step_count=20,
        device=CPU,
        resume_settings={"rating": {"tie_margin": 0.2, "sets": ("faces",)}},
        recipe={"rating": {"tie_margin": 0.2, "steps": 20}},
    )


def read_scalars(spec, name):
    events = EventAccumulator(str(spec.checkpoint_path.parent / "curves" / spec.name)).Reload()
    return {event.step: event.value for event in events.Scalars(f"{spec.name}/{name}")}


def test_fit_minimizes_only_losses_with_a_weight(spec):
    task = RegressionTask()
    assert Trainer(copy.replace(spec, step_count=200)).fit(task) == 200
    assert task.network.weight.item() == pytest.approx(2, abs=0.02)
    assert task.moving_average.model.bias.item() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_run_finishes_its_step_and_resumes_identically(spec, signal_number):
    def interrupt_step(task, step):
        if step.index == 6:
            signal.raise_signal(signal_number)

    original_handler = signal.getsignal(signal_number)
    with pytest.raises(KeyboardInterrupt):
        Trainer(spec).fit(RegressionTask(interrupt_step))
    assert read_completed_steps(spec.checkpoint_path) == 7
    assert signal.getsignal(signal_number) == original_handler

    reference_spec = copy.replace(spec, checkpoint_path=spec.checkpoint_path.with_stem("reference"))
    states = []
    for stage_spec in (spec, reference_spec):
        Trainer(stage_spec).fit(RegressionTask())
        states.append(read_checkpoint(stage_spec.checkpoint_path)["state"])
    torch.testing.assert_close(*states, rtol=0, atol=0)


def test_complete_checkpoint_is_loaded_without_a_step(spec):
    trained_task = RegressionTask()
    Trainer(spec).fit(trained_task)
    loaded_task = RegressionTask(lambda task, step: pytest.fail("a step was taken"))
    assert Trainer(spec).fit(loaded_task) == 20
    assert torch.equal(loaded_task.network.weight, trained_task.network.weight)


def test_deadline_shortens_the_schedule_without_truncating_it(spec, monkeypatch):
    progress_values = []
    monkeypatch.setattr(time, "monotonic", lambda: float(len(progress_values)))  # 1 s per step
    task = RegressionTask(lambda task, step: progress_values.append(step.progress))
    Trainer(copy.replace(spec, step_count=1000, deadline=50)).fit(task)
    assert read_completed_steps(spec.checkpoint_path) == 50
    assert progress_values[-1] == 0.99
    assert set(read_scalars(spec, "images_per_second").values()) == {16}


def test_time_budget_reserves_export_time_and_divides_by_square_roots(monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: 0.0)
    assert TimeBudget(100).compute_stage_deadline([1, 16]) == pytest.approx(85 / 5)
    assert TimeBudget().compute_stage_deadline([1, 16]) == math.inf


def test_divergence_names_metric_and_step_and_keeps_the_checkpoint(spec, monkeypatch):
    monkeypatch.setattr(trainer_module, "CHECKPOINT_SECONDS", 0)

    def corrupt_loss(task, step):
        task.loss_offset = math.nan if step.index == 11 else 0.0

    with pytest.raises(DivergenceError, match="in line, error is nan at step 12"):
        Trainer(spec).fit(RegressionTask(corrupt_loss))
    assert read_completed_steps(spec.checkpoint_path) < 12


def test_steps_read_no_tensor_value_and_metrics_are_read_once_per_interval(spec, monkeypatch):
    scalar_reads = []

    class ScalarReadRecorder(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            if operator is torch.ops.aten._local_scalar_dense.default:
                scalar_reads.append(operator)
            return operator(*args, **(kwargs or {}))

    monkeypatch.setattr(trainer_module, "LOGGING_SECONDS", 1e6)
    with ScalarReadRecorder():
        Trainer(copy.replace(spec, step_count=103)).fit(RegressionTask())
    assert not scalar_reads
    assert [*read_scalars(spec, "error")] == [2, 3, 53, 103]


def test_validation_and_samples_run_in_evaluation_mode_which_is_then_restored(spec):
    class ValidatedTask(RegressionTask):
        def compute_validation_metrics(self):
            is_inference = not (self.network.training or torch.is_grad_enabled())
            return {"is_inference": torch.tensor(is_inference)}

        def render_samples(self):
            return torch.rand(2, 3, 3, 8, 8)

    task = ValidatedTask()
    task.network.frozen_layer = nn.Identity().eval()
    Trainer(spec).fit(task)
    assert read_scalars(spec, "validation_is_inference") == {20: 1}
    assert (spec.checkpoint_path.parent / "samples" / "line-000020.jpg").is_file()
    assert task.network.training
    assert not task.network.frozen_layer.training


def test_task_can_own_an_update_with_two_optimizers(spec):
    class TwoPlayerTask(Task):
        def __init__(self):
            models = {"leader": nn.Linear(1, 1), "follower": nn.Linear(1, 1)}
            optimizers = {name: create_optimizer(model) for name, model in models.items()}
            super().__init__(batch_size=1, models=models, optimizers=optimizers)

        def sample_batch(self, step):
            return torch.ones(1, 1)

        def update_models(self, batch, step):
            leader, follower = (model(batch).sum() for model in self.models.values())
            gap = (follower - leader).square()
            gap.backward(inputs=self.optimizers["follower"].parameters, retain_graph=True)
            (leader - 3).square().backward()
            return {name: value.apply_gradients() for name, value in self.optimizers.items()}

    task = TwoPlayerTask()
    Trainer(copy.replace(spec, step_count=200)).fit(task)
    assert task.models["follower"](torch.ones(1)).item() == pytest.approx(3, abs=0.05)


def test_learning_rates_stay_in_the_same_tensors_after_loading():
    network = nn.Linear(1, 1)
    groups = create_parameter_groups(network, {"bias": 10})
    wrapper = OptimizerWrapper(torch.optim.Adam(groups, fused=True), learning_rate=0.02)
    learning_rates = [group["lr"] for group in wrapper.optimizer.param_groups]
    wrapper.load_state_dict(wrapper.state_dict())
    wrapper.set_learning_rate_factor(0.5)
    assert [rate.item() for rate in learning_rates] == pytest.approx([0.01, 0.1])


def test_moving_average_horizon_grows_to_its_limit():
    network = nn.Linear(1, 1, bias=False).requires_grad_(False)
    moving_average = ExponentialMovingAverage(network, horizon_steps=4)
    for step_index, weight, expected_average in [(0, 8, 8), (10, 0, 4), (1000, 0, 3)]:
        network.weight.fill_(weight)
        moving_average.update_weights(step_index)
        assert moving_average.model.weight.item() == expected_average


def test_checkpoint_stores_its_version_and_the_resolved_recipe(spec):
    Trainer(spec).fit(RegressionTask())
    checkpoint = read_checkpoint(spec.checkpoint_path)
    assert checkpoint["version"] == 1
    assert checkpoint["recipe"] == spec.recipe


def test_resuming_with_another_setting_names_its_key_and_both_values(spec):
    Trainer(spec).fit(RegressionTask())
    settings = {"rating": {"tie_margin": 3.0, "sets": ("faces",)}}
    with pytest.raises(CheckpointError, match=r"rating\.tie_margin is 3\.0, but .* 0\.2\. Undo"):
        Trainer(copy.replace(spec, resume_settings=settings)).fit(RegressionTask())


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [({"model_name": "renamed"}, "models.renamed"), ({"output_count": 2}, "mismatch for weight")],
)
def test_checkpoint_loads_strictly(spec, options, expected_text):
    Trainer(spec).fit(RegressionTask())
    with pytest.raises(CheckpointError, match=expected_text):
        Trainer(spec).fit(RegressionTask(**options))


@pytest.mark.parametrize(("content", "version"), [({"steps": 5}, 0), ({"version": 2}, 2)])
def test_checkpoint_of_another_version_is_rejected(spec, content, version):
    torch.save(content, spec.checkpoint_path)
    with pytest.raises(CheckpointError, match=f"checkpoint version {version}"):
        Trainer(spec).fit(RegressionTask())


def test_checkpoint_that_holds_code_is_rejected(tmp_path):
    class DirectoryCreator:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "created"),)

    torch.save({"version": DirectoryCreator()}, tmp_path / "code.pt")
    with pytest.raises(CheckpointError, match="more than weights"):
        read_checkpoint(tmp_path / "code.pt")
    assert not (tmp_path / "created").exists()


def test_select_device_uses_the_local_rank(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setenv("LOCAL_RANK", "3")
    assert select_device() == torch.device("cuda", 3)


@pytest.mark.gpu
@requires_gpu
def test_cuda_graph_matches_eager_steps_after_resuming(spec):
    weights = []
    for use_cuda_graph in (False, True):
        path = spec.checkpoint_path.with_stem(f"graph-{use_cuda_graph}")
        for step_count in (15, 30):
            task = RegressionTask(device=select_device())
            task.use_cuda_graph = use_cuda_graph
            changes = {"checkpoint_path": path, "step_count": step_count, "device": task.device}
            Trainer(copy.replace(spec, **changes)).fit(task)
        weights.append(task.moving_average.model.state_dict())
    torch.testing.assert_close(*weights)
