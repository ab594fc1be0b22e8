"""Token merging (Bolya and others, 2023) for video: a position is merged in all steps at once, so time stays intact."""

import torch
from torch.nn import functional


def merge_tokens(tokens: torch.Tensor, sizes: torch.Tensor | None, share: float) -> tuple[torch.Tensor, torch.Tensor]:
    """From (batch, steps, positions, width) to fewer positions. `sizes` counts the patches behind each."""
    batch, _, positions, _ = tokens.shape
    sizes = tokens.new_ones(batch, positions) if sizes is None else sizes
    count = min(round(positions * share), positions // 2)
    if count == 0:
        return tokens, sizes
    tubes = tokens.transpose(1, 2).flatten(2)
    # Of the even positions, those most like an odd one join it.
    directions = functional.normalize(tubes - tubes.mean(1, keepdim=True), dim=-1)
    likeness, partners = (directions[:, ::2] @ directions[:, 1::2].transpose(1, 2)).max(-1)
    order = likeness.argsort(dim=-1, descending=True, stable=True)
    kept = torch.arange(order.shape[1] - count, device=tokens.device).expand(batch, -1)
    new_positions = torch.empty_like(sizes, dtype=torch.long)
    new_positions[:, 1::2] = torch.arange(positions // 2, device=tokens.device)
    new_positions[:, ::2] = partners.scatter(1, order[:, count:], kept + positions // 2)

    rows = (new_positions + (positions - count) * torch.arange(batch, device=tokens.device)[:, None]).flatten()
    new_sizes = sizes.new_zeros(batch * (positions - count)).index_add_(0, rows, sizes.flatten())
    weighted = tubes.flatten(0, 1) * (sizes.flatten() / new_sizes[rows])[:, None]
    merged = tubes.new_zeros(len(new_sizes), tubes.shape[-1]).index_add_(0, rows, weighted)
    return merged.view(batch, -1, *tokens.shape[1::2]).transpose(1, 2), new_sizes.view(batch, -1)


def check_share(share: float) -> None:
    if not 0 <= share <= 0.5:
        raise ValueError(f"token_merging is a share from 0 to 0.5, got {share}.")


class TokenMerger:
    """Merges one sequence's tokens after each layer, and remembers how many patches each token now stands for."""

    def __init__(self, share: float) -> None:
        self._share, self.is_active = share, share > 0
        self._sizes: torch.Tensor | None = None

    def merge(self, tokens: torch.Tensor) -> torch.Tensor:
        """(batch, steps, positions, width) to fewer positions."""
        tokens, self._sizes = merge_tokens(tokens, self._sizes, self._share)
        return tokens

    @property
    def key_bias(self) -> torch.Tensor | None:
        """(batch, positions): added to the scores, so that a merged token draws the attention of all its patches."""
        return None if self._sizes is None else self._sizes.log()
