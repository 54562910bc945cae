"""The learning rate of each update."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    """A linear warm-up, then `peak * (1 - step / num_steps) ** power`."""

    peak: float
    num_steps: int
    warmup_proportion: float
    power: float = 1.0

    def __call__(self, step: int) -> float:
        warmup_steps = round(self.warmup_proportion * self.num_steps)
        if step < warmup_steps:
            return self.peak * (step + 1) / warmup_steps
        return float(self.peak * (1 - step / self.num_steps) ** self.power)
