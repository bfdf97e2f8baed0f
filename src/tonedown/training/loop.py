"""Train a module's few unfrozen weights: progress, validation, the best pack kept, and exact resumption."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import count, islice
from pathlib import Path

import torch
from accelerate import Accelerator, PartialState
from filelock import FileLock, Timeout
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from torch import Tensor, nn

from tonedown.errors import InputError
from tonedown.packs.pack import Pack
from tonedown.runtime.device import Runtime
from tonedown.runtime.stages import digest
from tonedown.text.batches import chunked
from tonedown.text.files import refuse_existing
from tonedown.training.checkpoint import Checkpoint
from tonedown.training.schedule import Schedule

_FEWEST_MEASURED, _MOST_MEASURED = 200, 600  # rows


class Task[Example](nn.Module):
    """What is trained. `forward` takes a list of examples and returns their loss."""

    def pack(self) -> Pack:
        raise NotImplementedError

    def trainable(self) -> dict[str, nn.Parameter]:
        return {name: parameter for name, parameter in self.named_parameters() if parameter.requires_grad}

    def rate_factor(self, name: str) -> float:
        return 1.0

    def validate(self, batches: Sequence[list[Example]]) -> float:
        """Lower is better."""
        return sum(float(self(batch)) * len(batch) for batch in batches) / sum(map(len, batches))

    def finish(self, batches: Sequence[list[Example]]) -> None:
        """A last look at the validation rows, with the best weights in place."""

    def measure(self, batches: Sequence[list[Example]]) -> None:
        """A last look at a sample of the training rows, if there are enough to stand for other texts."""


def fit[Example](
    task: Task[Example], train: Sequence[Example], valid: Sequence[Example], schedule: Schedule, out: Path
) -> Pack:
    """Write the best pack so far to `out`. Called again after a kill, it goes on from the last checkpoint."""
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    accelerator = Accelerator(cpu=next(iter(task.trainable().values())).device.type == "cpu", device_placement=False)
    lock = FileLock(out.with_name(f".{out.name}.{accelerator.process_index}.lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise InputError(f"another process is training into {out}") from error
    try:
        return _fit(task, train, valid, schedule, out, accelerator)
    finally:
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)


def _fit[Example](
    task: Task[Example],
    train: Sequence[Example],
    valid: Sequence[Example],
    schedule: Schedule,
    out: Path,
    accelerator: Accelerator,
) -> Pack:
    world, rank, leader = accelerator.num_processes, accelerator.process_index, accelerator.is_main_process
    weights = task.trainable()
    groups = [{"params": [weight], "factor": task.rate_factor(name)} for name, weight in weights.items()]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.0, fused=True)
    start, first = task.pack(), {name: weight.detach().clone() for name, weight in weights.items()}
    identity = digest(asdict(schedule), world, asdict(start.backbone), start.settings, train, valid)
    checkpoint = Checkpoint(checkpoint_of(out), identity, weights, optimizer)
    if not checkpoint.restore():
        refuse_existing(out)
    wrapped = accelerator.prepare_model(task)
    accelerator.wait_for_everyone()
    held_out = list(chunked(valid, schedule.batch_size))
    batches = islice(_batches(train, schedule), checkpoint.step * world + rank, None, world)
    console = Console(stderr=True, quiet=not leader, highlight=False)
    losses: list[float] = []
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console, transient=True) as progress:
        bar = progress.add_task("training", total=schedule.steps, completed=checkpoint.step)
        for step in range(checkpoint.step + 1, schedule.steps + 1):
            torch.manual_seed(random.Random(f"{schedule.seed} {step} {rank}").getrandbits(63))
            for group in optimizer.param_groups:
                group["lr"] = schedule.rate_at(step) * group["factor"]
            loss: Tensor = wrapped.train()(next(batches))
            losses.append(_finite(loss.item(), step))
            accelerator.backward(loss)
            nn.utils.clip_grad_norm_(weights.values(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            progress.update(bar, advance=1, description=f"loss {losses[-1]:.3f}")
            if leader and (step % schedule.validate_every == 0 or step == schedule.steps):
                with torch.no_grad():
                    score = _finite(task.eval().validate(held_out), step)
                if checkpoint.save(step, score, keep=schedule.keep_last):
                    task.pack().save(out, replace=True)
                console.print(f"step {step}: loss {sum(losses) / len(losses):.4f}, validation {score:.4f}")
                losses.clear()
    if leader:
        checkpoint.use_best()
        with torch.no_grad():
            for name, weight in weights.items():
                weight.lerp_(first[name], schedule.pull_back)
            task.eval().finish(held_out)
            if len(train) >= _FEWEST_MEASURED:
                task.measure(list(islice(_batches(train, schedule), 1 + _MOST_MEASURED // schedule.batch_size)))
    pack = task.pack()
    pack = replace(pack, card=pack.card + _report(checkpoint, schedule, len(train), len(valid)))
    if leader:
        pack.save(out, replace=True)
        checkpoint.path.unlink()
    accelerator.wait_for_everyone()
    return pack


def checkpoint_of(out: Path) -> Path:
    return out.resolve().with_name(out.resolve().name + ".checkpoint")


def training_runtime(device: str | None, precision: str | None) -> Runtime:
    """Under `accelerate launch`, each process gets its own device."""
    if precision == "int8":
        raise InputError("training runs in float32 or bfloat16")
    chosen = Runtime.choose(device, precision)
    state = PartialState(cpu=chosen.device.type == "cpu")
    return Runtime(state.device, chosen.precision) if state.num_processes > 1 else chosen


def hold_out[Example](rows: Sequence[Example], keys: Sequence[str], seed: int) -> tuple[list[Example], list[Example]]:
    """Split off a tenth of the distinct keys, at most 300, for validation."""
    distinct = sorted(set(keys))
    if len(distinct) < 2:
        raise InputError("training needs at least two different texts")
    chosen = set(random.Random(seed).sample(distinct, min(300, max(1, len(distinct) // 10))))
    keyed = list(zip(keys, rows, strict=True))
    return [row for key, row in keyed if key not in chosen], [row for key, row in keyed if key in chosen]


def _batches[Example](examples: Sequence[Example], schedule: Schedule) -> Iterator[list[Example]]:
    for epoch in count():
        order = list(examples)
        random.Random(f"{schedule.seed} {epoch}").shuffle(order)
        yield from chunked(order, schedule.batch_size)


def _finite(loss: float, step: int) -> float:
    if not math.isfinite(loss):
        raise InputError(f"the loss became {loss} at step {step}; try a lower learning rate")
    return loss


def _report(checkpoint: Checkpoint, schedule: Schedule, train: int, valid: int) -> str:
    return (
        f"\nTrained on {train:,} rows for {schedule.steps:,} steps of {schedule.batch_size}, at a peak rate of "
        f"{schedule.learning_rate}, seed {schedule.seed}. Validation loss, on {valid:,} other rows: "
        f"{checkpoint.best_score:.4f}.\n"
    )
