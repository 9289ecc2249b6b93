"""What is usual for a figure on this drive."""

from dataclasses import dataclass


@dataclass(slots=True)
class Baseline:
    mean: float
    deviation: float  # mean absolute
    floor: float  # of the deviation
    rate: float = 0.03

    def surprise(self, value: float | None) -> float:
        """By how many deviations a value is above the mean. It then joins the baseline, with an outlier cut short."""
        if value is None:
            return 0.0
        scale = self.deviation + self.floor
        excess = value - self.mean
        usual = min(max(excess, -4 * scale), 4 * scale)
        self.mean += self.rate * usual
        self.deviation += self.rate * (abs(usual) - self.deviation)
        return max(excess / scale, 0.0)
