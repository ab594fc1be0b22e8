"""Token merging (Bolya and others, 2023) for video: a position is merged in all steps at once, so time stays intact."""

import torch


def merge_tokens(tokens: torch.Tensor, sizes: torch.Tensor | None, share: float) -> tuple[torch.Tensor, torch.Tensor]:
    """From (batch, steps, positions, width) to fewer positions. `sizes` counts the patches behind each."""
    batch, _, positions, _ = tokens.shape
    sizes = tokens.new_ones(batch, positions) if sizes is None else sizes
    count = min(round(positions * share), positions // 2)
    if count == 0:
        return tokens, sizes
    # Of the even positions, those most like an odd one join it.
    centred = (tokens - tokens.mean(2, keepdim=True)).float()
    directions = centred * centred.square().sum(3, keepdim=True).sum(1, keepdim=True).clamp(min=1e-24).rsqrt()
    likeness, partners = (directions[:, :, ::2] @ directions[:, :, 1::2].transpose(2, 3)).sum(1).max(-1)
    order = likeness.argsort(dim=-1, descending=True, stable=True)
    odd = torch.arange(1, positions, 2, device=tokens.device).expand(batch, -1)
    kept, leaving = torch.cat([odd, 2 * order[:, count:]], dim=1), 2 * order[:, :count]

    # (batch, kept, leaving): how many patches each leaving position brings. A runtime's scatter would be slow.
    joins = (
        torch.arange(positions - count, device=tokens.device)[:, None] == partners.gather(1, order[:, :count])[:, None]
    )
    brought, own = joins * sizes.gather(1, leaving)[:, None], sizes.gather(1, kept)[..., None]
    new_sizes = own + brought.sum(-1, keepdim=True)
    merged = (own / new_sizes)[:, None] * _at(tokens, kept) + (brought / new_sizes)[:, None] @ _at(tokens, leaving)
    return merged, new_sizes[..., 0]


def _at(tokens: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
    """Each clip's own `positions` (batch, count), in all steps."""
    batch, steps, length, width = tokens.shape
    rows = positions[:, None] + length * torch.arange(batch * steps, device=tokens.device).view(batch, steps, 1)
    return tokens.reshape(-1, width).index_select(0, rows.flatten()).view(batch, steps, -1, width)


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
