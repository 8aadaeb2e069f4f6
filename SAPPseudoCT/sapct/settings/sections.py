"""Every setting, declared once."""

from dataclasses import dataclass

from sapct.header import STANDARD_KVP
from sapct.settings.schema import Section, setting


@dataclass(frozen=True)
class Preprocess(Section):
    """The working grid, anisotropic diffusion and N4 bias correction."""

    spacing_mm: float = setting(2.0, "Voxels that are over 5 % finer are resampled to this.", "mm", (0.5, 20))
    diffusion_iterations: int = setting(10, "Steps of anisotropic diffusion; 0 turns it off.", range=(0, 200))
    diffusion_conductance: float = setting(4.0, "Higher values smooth across stronger edges.", range=(0.1, 50))
    diffusion_time_step: float = setting(0.01, "Length of one diffusion step.", range=(0.001, 0.125))
    n4_iterations: int = setting(200, "Most N4 iterations at each level; 0 turns N4 off.", range=(0, 1000))
    n4_levels: int = setting(1, "N4 fitting levels; each halves the spline distance.", range=(1, 5))
    n4_convergence: float = setting(0.001, "N4 stops when the field changes by less than this.", range=(1e-6, 0.1))
    n4_spline_distance_mm: float = setting(400.0, "Distance between the bias field's knots.", "mm", (50, 2000))
    n4_spline_order: int = setting(3, "Order of the bias field's B-spline.", range=(1, 5))
    n4_histogram_bins: int = setting(256, "Bins of the histogram that N4 sharpens.", range=(32, 1024))
    n4_shrink: int = setting(3, "N4 fits every n-th voxel; in a whole body, every 2n-th.", range=(1, 8))


@dataclass(frozen=True)
class Body(Section):
    """The body contour."""

    threshold: float = setting(0.35, "The skin lies at this fraction of the soft-tissue signal.", range=(0.05, 0.9))
    smoothing_mm: float = setting(3.0, "Stiffness of the active contour.", "mm", (0.5, 20))
    iterations: int = setting(5, "Most steps of the active contour.", range=(0, 100))


@dataclass(frozen=True)
class Lungs(Section):
    """The lung mask."""

    threshold: float = setting(0.55, "Lung is darker than this fraction of the soft-tissue signal.", range=(0.05, 0.95))
    neck_mm: float = setting(5.0, "Dark links of a smaller radius do not join a lung.", "mm", (1, 20))
    smallest_ml: float = setting(400.0, "Without seeds, an uncut dark region below this is no lung.", "ml", (10, 3000))


@dataclass(frozen=True)
class Intensity(Section):
    """Bringing every MR to the library's intensity scale."""

    histogram_levels: int = setting(512, "Bins of the histograms that are matched.", range=(16, 4096))
    match_points: int = setting(64, "Quantiles at which the histograms are made to agree.", range=(1, 512))
    water_normalisation: bool = setting(False, "Then divide by the mean signal of water, found on the water image.")


@dataclass(frozen=True)
class Alignment(Section):
    """Aligning a patient's CT to their own MR when they join a library."""

    deformable: bool = setting(True, "Follow the rigid alignment with a deformable one.")
    lowest_score: float = setting(0.35, "A pair whose alignment score is lower is left out.", range=(0, 1))


@dataclass(frozen=True)
class Learning(Section):
    """Training the network of sap-plus. A library keeps the value that it was last trained with."""

    effort: float = setting(1.0, "The training's length, relative to the default; 0 trains nothing.", range=(0, 100))


@dataclass(frozen=True)
class Registration(Section):
    """Registering each atlas to the target."""

    engine: str = setting("fast", "elastix is the paper's recipe.", choices=("fast", "elastix"))
    search_mm: float = setting(48.0, "fast: reach of the first displacement search.", "mm", (8, 120))
    stiffness: float = setting(1.0, "fast: higher values give smoother warps.", range=(0.1, 20))
    elastix_levels: int = setting(4, "elastix: resolution levels.", range=(1, 6))
    elastix_iterations: int = setting(500, "elastix: B-spline iterations at each level.", range=(10, 5000))
    elastix_samples: int = setting(4096, "elastix: voxels drawn for each iteration.", range=(256, 100000))
    elastix_grid_mm: float = setting(16.0, "elastix: final distance between B-spline knots.", "mm", (4, 100))
    lowest_similarity: float = setting(0.1, "An atlas whose mean LNCC is lower is dropped.", range=(0, 1))


@dataclass(frozen=True)
class Selection(Section):
    """LNCC and the atlas selection matrix."""

    lncc_sigma_mm: float = setting(9.0, "Width of the Gaussian that LNCC is taken over.", "mm", (1, 50))
    window_mm: float = setting(50.0, "Side of the axial window in which LNCC is averaged.", "mm", (1, 200))


@dataclass(frozen=True)
class Clustering(Section):
    """K-means clustering of MR intensity with a Markov random field."""

    levels: int = setting(512, "Number of cluster levels.", range=(2, 4096))
    iterations: int = setting(50, "Most iterations of K-means, and of the random field.", range=(1, 500))
    tolerance: float = setting(0.001, "Both stop when a smaller share of the voxels changes level.", range=(0, 0.5))
    smoothing: float = setting(0.5, "Reward for sharing a neighbour's level; 0 is plain K-means.", range=(0, 20))


@dataclass(frozen=True)
class Regression(Section):
    """The Gaussian processes."""

    samples: int = setting(80, "Training samples for a voxel.", range=(8, 400))
    samples_near_bone: int = setting(120, "Training samples for a voxel near bone.", range=(8, 400))
    block_voxels: int = setting(3, "Side of the blocks that share samples; 1 solves each voxel alone.", range=(1, 4))
    level_sigma: float = setting(240.0, "Kernel width for the cluster level, outside the lungs.", "levels", (1, 4096))
    position_sigma_mm: float = setting(4.0, "Kernel width for position.", "mm", (0.5, 200))
    noise: float = setting(1.0, "Noise standard deviation, relative to the signal's.", range=(0.05, 10))
    prior_sigma_mm: float = setting(1.5, "The prior mean is the composite CT blurred by this.", "mm", (0.5, 50))
    lung_level_sigma: float = setting(60.0, "Kernel width for the cluster level, in the lungs.", "levels", (1, 4096))
    lung_volume_sigma_ml: float = setting(1500.0, "Kernel width for lung volume.", "ml", (50, 20000))


@dataclass(frozen=True)
class Plus(Section):
    """The parts of sap-plus."""

    atlases: int = setting(8, "Atlases that are fused, at least; with 0 the network works alone.", range=(0, 50))
    corrector: bool = setting(True, "Apply the library's network; otherwise only fuse the atlases.")
    folds: int = setting(4, "Networks that a comparison trains, each without a share of the patients.", range=(2, 1000))
    dixon: bool = setting(True, "Use water and fat, or opposed-phase, where the library has them too.")
    keep_bone_volume: bool = setting(True, "Call as much bone as is expected, not only what is likelier than not.")


@dataclass(frozen=True)
class Hofmann(Section):
    """Hofmann's kernel. Sample counts, blocks and noise are those of the regression."""

    patch_mm: float = setting(9.0, "Side of the axial patch.", "mm", (1, 30))
    patch_sigma: float = setting(0.3, "Kernel width for the MR patch, in soft-tissue signals.", range=(0.01, 10))
    class_sigma: float = setting(2.0, "Kernel width for the five-class patch, in classes.", range=(0.05, 50))
    position_sigma_mm: float = setting(8.0, "Kernel width for position.", "mm", (0.5, 200))


@dataclass(frozen=True)
class Fusion(Section):
    """The comparison paper's fusion rules."""

    wca_beta: float = setting(0.5, "wca: an atlas weighs exp(−β · its LNCC rank).", range=(0, 10))
    smv_threshold: float = setting(0.5, "smv: atlases whose scaled NMI is lower do not vote.", range=(0, 1))
    nmi_bins: int = setting(64, "msp, smv: bins of the joint histogram along each axis.", range=(8, 512))


@dataclass(frozen=True)
class Corrections(Section):
    """Lung lesions and gas pockets."""

    lesion_suv: float = setting(2.5, "Lung with a higher uptake is a lesion.", "SUV", (0.5, 50))
    lesion_diameter_mm: float = setting(4.0, "Smaller lesions are ignored.", "mm", (0, 50))
    gas_threshold: float = setting(0.3, "A void is darker than this fraction of the soft-tissue signal.", range=(0, 1))
    gas_bone_distance_mm: float = setting(10.0, "Gas lies at least this far from bone.", "mm", (0, 50))
    gas_reach_mm: float = setting(40.0, "A void is gas only if an atlas has gas this near.", "mm", (0, 200))


@dataclass(frozen=True)
class EarlierCt(Section):
    """The patient's own earlier CT."""

    check_person: bool = setting(True, "Refuse a CT whose content seems to be another person's.")
    least_fit: float = setting(0.15, "Bone that correlates less with the MR around it is not used.", range=(-1, 1))


@dataclass(frozen=True)
class Bone(Section):
    """What counts as bone, in the reference and in every method."""

    threshold_hu: float = setting(140.0, "Bone is at least this dense.", "HU", (50, 1000))
    cortical_hu: float = setting(300.0, "Denser bone is cortical, the rest spongy.", "HU", (50, 2000))


@dataclass(frozen=True)
class Attenuation(Section):
    """From HU to μ at 511 keV."""

    kvp: int = setting(STANDARD_KVP, "Tube voltage of the pseudo-CT, and of CTs whose own is unknown.", "kV", (70, 150))

    @property
    def stated_kvp(self) -> int | None:
        """The voltage if it was changed. The default says nothing about a CT."""
        return None if self.kvp == STANDARD_KVP else self.kvp
