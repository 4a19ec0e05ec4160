"""Orca's network (Li et al. 2024): a mostly frozen language model between trained adapters."""

from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional

from currentcast.core.errors import InputError
from currentcast.waves.orca.inputs import PATCH_HOURS, STRIDE_HOURS, Z_BITS, Recipe, prompt_text

SOFT_PROMPTS = 8
SOFT_WIDTH = 64
CHANNELS = 16
KERNELS = 4  # weightings of the buoys at a point; see `project`
PACK_TOKENS = 640  # attention grows with the square of a packed sequence


def load_language_model(recipe: Recipe) -> tuple[Any, Any]:
    """The model without its word head, and its tokenizer. No code or pickle from it is run."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    name = recipe.language_model
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model = transformers.AutoModel.from_pretrained(
            name, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
        )
    except Exception as error:  # the hub, the network and each kind of file raise their own
        cause = str(error).strip().splitlines()[0]
        raise InputError(f"language_model '{name}' cannot be loaded: {cause}") from None
    if not recipe.pretrained:
        model = transformers.AutoModel.from_config(model.config)
    return model.eval(), tokenizer  # no dropout, in training either


class Network(nn.Module):
    def __init__(self, recipe: Recipe, features: list[str], points: int) -> None:
        super().__init__()
        self.recipe = recipe
        self.language_model, tokenizer = load_language_model(recipe)
        for module in self.language_model.modules():
            for parameter in module.parameters(recurse=False):
                parameter.requires_grad_(type(module).__name__.endswith("Norm"))
        embed = self.language_model.get_input_embeddings()
        words = embed(torch.tensor(tokenizer(prompt_text(features))["input_ids"]))
        self.register_buffer("words", words, persistent=False)
        width, self.size = words.shape[1], float(words.std())
        self.soft = nn.Parameter(torch.randn(SOFT_PROMPTS, width))
        self.soft_network = nn.Sequential(
            nn.Linear(width, SOFT_WIDTH), nn.ReLU(), nn.Linear(SOFT_WIDTH, width)
        )
        self.place = nn.Linear(2 * Z_BITS, width)
        self.patch = nn.Linear(2 * PATCH_HOURS, width)  # the values, and which are missing
        self.feature = nn.Parameter(0.3 * torch.randn(len(features), width))
        # A few of GPT-2's outputs are a hundred times the rest, and would drown them.
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))  # standard deviations
        self.channels = nn.Linear(width, CHANNELS)
        # From zero, so that training starts at the baseline.
        self.shared = nn.Parameter(torch.zeros(KERNELS * CHANNELS, STRIDE_HOURS))
        self.own = nn.Parameter(torch.zeros(points, KERNELS * CHANNELS))

    def trained(self) -> dict[str, Tensor]:
        """Everything that is not the frozen language model."""
        free = {name: p for name, p in self.named_parameters() if p.requires_grad}
        return free | {"centre": self.centre, "spread": self.spread}

    def prompt(self) -> Tensor:
        if not self.recipe.prompt:
            return self.words[:0]
        return torch.cat([self.size * self.soft_network(self.soft), self.words])

    def read(self, series: Tensor) -> Tensor:
        """The language model's states for token series (series, token, width) behind the prompt.

        The prompt attends to nothing after it, so one copy serves all the series: they follow it
        in one sequence, each seeing only the prompt and its own past, at the same positions.
        """
        prompt = self.prompt()
        count, length, width = series.shape
        lead, device = len(prompt), series.device
        index = torch.arange(lead + count * length, device=device)
        owner = torch.where(index < lead, -1, (index - lead) // length)
        position = torch.where(index < lead, index, lead + (index - lead) % length)
        sees = (index[:, None] >= index) & ((owner[:, None] == owner) | (owner < 0))
        states = self.language_model(
            inputs_embeds=torch.cat([prompt, series.reshape(-1, width)])[None],
            attention_mask=torch.where(sees, 0.0, torch.finfo(series.dtype).min)[None, None],
            position_ids=position[None],
            use_cache=False,
        ).last_hidden_state
        return states[0, lead:].reshape(series.shape)

    def read_repeated(self, series: Tensor) -> Tensor:
        """The same as `read`, as the paper puts it: a copy of the prompt before each series."""
        prompt = self.prompt()
        tokens = torch.cat([prompt.expand(len(series), -1, -1), series], dim=1)
        states = self.language_model(inputs_embeds=tokens, use_cache=False).last_hidden_state
        return states[:, len(prompt) :]

    @torch.no_grad()
    def check_packing(self) -> None:
        """Refuse a model that looks ahead or ignores the mask; it would mix up the buoys."""
        probe = self.words[:4].reshape(2, 2, -1)
        try:
            same = torch.allclose(self.read(probe), self.read_repeated(probe), atol=0.02, rtol=0.01)
        except RuntimeError, TypeError, ValueError:
            same = False
        if not same:
            name = self.recipe.language_model
            raise InputError(f"language_model '{name}' is not a causal model like GPT-2")

    def encode(self, patches: Tensor, codes: Tensor) -> tuple[Tensor, Tensor]:
        """States (window, buoy, patch, width), pooled over features, and which buoys are live.

        `patches` is (window, buoy, feature, patch, hour), standardised, with NaN for gaps.
        """
        seen = patches.isfinite()
        present = seen.any(dim=-1)
        sent = present.any(dim=-1)  # a series with nothing in it is not worth its tokens
        sent[0, 0, 0] = True  # but there must be something to read
        window, buoy, feature = sent.nonzero(as_tuple=True)
        values = torch.cat([patches.nan_to_num(), (~seen).float()], dim=-1)[sent]
        tokens = self.patch(values) + self.feature[feature, None]
        if self.recipe.positions:
            tokens = torch.cat([self.place(2 * codes[buoy] - 1)[:, None], tokens], dim=1)
        packs = (self.size * tokens).split(PACK_TOKENS // tokens.shape[1])
        states = torch.cat([self.read(pack) for pack in packs])[:, -patches.shape[3] :]
        count = present.sum(dim=2)
        total = states.new_zeros(*count.shape, states.shape[-1])
        total = total.index_put((window, buoy), states * present[sent][..., None], accumulate=True)
        return total / count.clamp(min=1)[..., None], present[:, :, 0]

    @torch.no_grad()
    def calibrate(self, states: Tensor) -> None:
        self.centre.copy_(states.mean(dim=0))
        self.spread.copy_(states.std(dim=0, correction=0) + 1e-3)

    def condense(self, states: Tensor) -> Tensor:
        standard = (states - self.centre) / self.spread
        return self.channels(functional.layer_norm(standard, standard.shape[-1:]))

    def project(self, channels: Tensor, live: Tensor, kernels: Tensor, points: Tensor) -> Tensor:
        """The linear map from (window, buoy, patch, channel) to (window, hour, point).

        Its weights are tied through `kernels` (kernel, point, buoy): nearness, nearness to the east
        and to the north, and evenly. So it holds for any set of live buoys.
        """
        live = live.float()
        sums = torch.einsum("kpb,wbsc->wspkc", kernels, channels * live[..., None])
        total = torch.einsum("kpb,wbs->wspk", kernels[[0, 0, 0, 3]], live)
        means = (sums / total.clamp(min=1e-12)[..., None]).flatten(-2)
        field = means @ self.shared + (means * self.own[points]).sum(dim=-1, keepdim=True)
        return field.transpose(2, 3).flatten(1, 2) / CHANNELS**0.5
