"""A phantom's CT of another day: the same bones in another pose, with another breath and other gas."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import expit

from sapct.image import Grid, Image
from sapct.phantom import organs, tissues
from sapct.phantom.build import NECK_Z, SIDES, Build, draw_pose
from sapct.phantom.patient import FIELD_OF_VIEW_MM
from sapct.phantom.scanners import scan_ct
from sapct.phantom.skeleton import skeleton

ENHANCED_HU = 320


def turned(points, pivot, degrees):
    return (points - pivot) @ Rotation.from_rotvec(degrees, degrees=True).as_matrix().T + pivot


def earlier_ct(seed, spacing, *, arm_degrees=5, size=1.0, contrast=False):
    """Of the patient of `make_patient(seed)`. At 160°, the arms are above the head."""
    person, rng = np.random.default_rng(seed).spawn(1)[0], np.random.default_rng([seed, 1])
    build, pose = Build.draw(person), draw_pose(person)
    arms = {side: turned(build.arms[side], build.arms[side][0], (-arm_degrees, 0, 0)) for side in SIDES}
    legs = {side: turned(build.legs[side], (side * 85, 0, -291), (-6, -3 * side, 0)) for side in SIDES}
    build = replace(build, arms=arms, legs=legs, diaphragm_z=build.diaphragm_z - 15, fat_mm=build.fat_mm + 2)
    soft = [*organs.flesh(build), *organs.head(), *organs.abdomen(build, rng), *organs.chest(build, rng, -820, False)]
    if contrast:
        swaps = {tissue: tissue._replace(hu=ENHANCED_HU) for tissue in (tissues.BLOOD, tissues.KIDNEY, tissues.URINE)}
        soft = [replace(p, tissue=swaps.get(p.tissue, p.tissue), core=swaps.get(p.core, p.core)) for p in soft]

    def other_pose(points):
        points = turned(points.reshape(-1, 3) / size, 0, (1, 2, 3)).reshape(points.shape)
        nodded = turned(points.reshape(-1, 3), (0, 15, NECK_Z), (6, 0, 4)).reshape(points.shape)
        return pose(points + expit((points[..., 2:] - NECK_Z + 30) / 12) * (nodded - points))

    grid = Grid.centred(np.rint(FIELD_OF_VIEW_MM / spacing), spacing, (0, 10, 0))
    return Image(scan_ct([*soft, *skeleton(build)], grid, other_pose, rng), grid)
