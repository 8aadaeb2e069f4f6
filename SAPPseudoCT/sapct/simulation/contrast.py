"""What differs between two MRs of one anatomy: the sequence, and what a CT does not tell of the tissues."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Contrast:
    """Signals are relative to muscle's. The defaults are those of a usual T1-weighted MR."""

    fat: float = 2.5
    fat_hu: tuple[float, float] = (-75.0, 15.0)
    """Pure fat, and no fat."""
    fluid: float = 0.9
    tendon: float = 0.8
    lung: float = 0.3
    """Relative to its density. Air spaces dephase the signal."""
    marrow_fat: float = 0.85
    """From about 0.3 in red marrow to 1 in yellow."""
    marrow_signal: float = 1.0
    """What a gradient echo leaves of it. Trabeculae and iron dephase red marrow."""
    marrow_depth: float = 0.66
    """Marrow begins where this share of the voxels around is in the skeleton."""
    trabecular_hu: float = 720.0
    """Spongy bone of this density has 1/e of its marrow's signal."""
    cortex_hu: tuple[float, float] = (300.0, 1400.0)
    """Bone begins to darken, and has no signal left."""
    rim: float = 0.3
    """How much darker a thin cortex is than its blurred HU would say."""
    cartilage: float = 0.35
    """How much of a joint space is told from marrow."""

    @classmethod
    def draw(cls, random: np.random.Generator) -> "Contrast":
        """A random one, from a range that is wider than real scans', as in SynthSeg (Billot et al. 2023)."""
        between = random.uniform

        def ratio(low: float, high: float) -> float:
            return float(low * (high / low) ** random.random())

        return cls(
            fat=ratio(1.6, 4.2),
            fat_hu=(between(-100, -50), between(-5, 40)),
            fluid=ratio(0.4, 1.2) if random.random() < 0.85 else ratio(1.2, 4),
            tendon=between(0.15, 1),
            lung=between(0.1, 0.7),
            marrow_fat=min(between(0.2, 1.9), 1),
            marrow_depth=between(0.35, 0.75),
            trabecular_hu=ratio(400, 4000),
            cortex_hu=(between(250, 650), ratio(1000, 2000)),
            rim=between(0, 0.5),
            cartilage=between(0, 0.9),
        )
