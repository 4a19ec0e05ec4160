"""Orca on a GPU against the CPU, on a simulated sea: python benchmarks/orca_gpu.py [STEPS [MODEL]]

Without MODEL, the language model has GPT-2's size and random weights, so nothing is downloaded.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import tokenizers
import torch
import transformers
from timing import table

from currentcast.simulation.waves import simulate_waves
from currentcast.waves.orca.correction import Orca
from currentcast.waves.orca.inputs import Checkpoint, Recipe, prompt_text
from currentcast.waves.orca.training import train_orca
from currentcast.waves.records import FEATURES, Records
from currentcast.waves.training import Validation, split_time


def save_random_gpt2(folder: str) -> str:
    """With a token for each word of the prompt."""
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(unk_token="?"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    trainer = tokenizers.trainers.WordLevelTrainer(special_tokens=["?"], show_progress=False)
    words.train_from_iterator([prompt_text(list(FEATURES))], trainer)
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(folder)
    torch.manual_seed(0)
    transformers.AutoModel.from_config(transformers.GPT2Config()).save_pretrained(folder)
    return folder


def timed[T](device: torch.device | None, job: Callable[[], T]) -> tuple[T, float]:
    """As if PyTorch had found this accelerator, or none."""
    find = patch("torch.accelerator.current_accelerator", return_value=device)
    with find:
        start = time.perf_counter()
        return job(), time.perf_counter() - start


def compare(gpu: torch.device, recipe: Recipe) -> None:
    sea = simulate_waves(seed=1)
    whole = Records(sea.buoys, sea.model)
    judge = Validation(whole, split_time(whole))
    records, rows = judge.records, np.arange(whole.times.size)
    kriging = judge.kriging.solve().predict(records.hs, rows)

    def trained(checkpoint: Checkpoint) -> bytes:
        orca, *_ = train_orca(records, judge.kriging, judge.later, recipe, checkpoint)
        return orca.save(records.layout)

    def estimate(device: torch.device | None, weights: bytes) -> tuple[np.ndarray, float]:
        orca, _ = timed(device, partial(Orca.load, weights, records.layout))
        assert orca.codes.device.type == (device.type if device else "cpu")
        return timed(device, partial(orca.correct, kriging, records.buoys, rows, slice(None)))

    timed(gpu, partial(trained, Checkpoint()))  # loads the GPU's kernels
    states: list[bytes] = []
    of_cpu, cpu_training = timed(None, partial(trained, Checkpoint(save=states.append)))
    of_gpu, gpu_training = timed(gpu, partial(trained, Checkpoint()))
    resumed, _ = timed(gpu, partial(trained, Checkpoint(load=lambda: states[0])))
    reference, cpu_estimate = estimate(None, of_cpu)
    same_weights, gpu_estimate = estimate(gpu, of_cpu)
    others = {
        "The CPU's weights, run on the GPU": same_weights,
        "Trained on the GPU, run on the CPU": estimate(None, of_gpu)[0],
        "Begun on the CPU, finished on the GPU": estimate(gpu, resumed)[0],
        "Kriging alone, for scale": kriging,
    }
    largest = [[name, f"{np.nanmax(abs(hs - reference)):.0e}"] for name, hs in others.items()]
    table(["Estimate", "Largest difference from the CPU's (m)"], largest)
    seconds = {
        f"Training, {recipe.steps} steps at most": (cpu_training, gpu_training),
        f"Estimating {rows.size:,} hours at {kriging.shape[1]} points": (
            cpu_estimate,
            gpu_estimate,
        ),
    }
    table(
        ["Seconds", f"CPU, {torch.get_num_threads()} threads", "GPU"],
        [[name, *(f"{x:.2f}" for x in pair)] for name, pair in seconds.items()],
    )


if __name__ == "__main__":
    if not (found := torch.accelerator.current_accelerator(check_available=True)):
        sys.exit("PyTorch finds no GPU")
    with TemporaryDirectory() as scratch:
        name = sys.argv[2] if sys.argv[2:] else save_random_gpt2(scratch)
        compare(found, Recipe(name, *map(int, sys.argv[1:2])))
