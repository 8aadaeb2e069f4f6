"""One registration: the fast engine against elastix and greedy, on the same pairs."""

import io
from dataclasses import replace

import numpy as np
from clock import Cost, timed
from picsl_greedy import Greedy3D

from sapct.errors import RegistrationError
from sapct.evaluation.overlap import overlap
from sapct.image import Image
from sapct.registration import Registrar
from sapct.registration.fast import unit_scale
from sapct.registration.fast.start import best_translation
from sapct.settings.sections import Registration

ATLASES = 3
# The quickest and the most accurate of three recipes that were tried on thigh and head-and-neck pairs.
GREEDY_RIGID = "-a -dof 6 -ia-identity -m NCC 2x2x2 -n 50x0x0"
GREEDY_WARP = "-m NCC 2x2x2 -n 100x60x30x5 -s 3.0vox 0.7vox -e 1.0"


def engine(name):
    def prepare(target):
        registrar = Registrar(target, Registration(engine=name, lowest_similarity=0))

        def register(mr):
            warp = registrar(mr)
            return lambda image: warp.apply(image, target.grid).array

        return register

    return prepare


def greedy(target):
    """With the fast engine's own first guess, without which it fails on fields of view that differ."""

    def register(mr):
        shift = best_translation(unit_scale(target), unit_scale(mr)).mm[::-1]
        grid, tool = replace(mr.grid, origin=tuple((mr.grid.origin - shift).tolist())), Greedy3D()

        def execute(words, **images):
            tool.execute(f"-float -V 0 {words}", out=io.StringIO(), **images)

        def apply(image):
            execute("-rf f -rm i o -r w a", i=Image(image.array.astype("f4"), grid).to_sitk(), o=None)
            return Image.from_sitk(tool["o"]).array

        execute(f"-i f m {GREEDY_RIGID} -o a", f=target.to_sitk(), m=Image(mr.array, grid).to_sitk(), a=None)
        execute(f"-i f m -it a {GREEDY_WARP} -o w", w=None)
        return apply

    return register


PEERS = {"fast": engine("fast"), "greedy": greedy, "elastix": engine("elastix")}


def measure(prepare, target, atlases):
    """Mean bone Dice of single atlases, where both patients are covered, and the cost of a pair."""
    register, dices, costs = prepare(target.scan.mr), [], []
    for atlas in atlases:
        try:
            apply, cost = timed(register, atlas.scan.mr)
        except RegistrationError:
            dices.append(0)
            continue
        shared = target.covered.array & (apply(atlas.covered) >= 0.5)
        dices.append(overlap(target.ct.array[shared] >= 140, apply(atlas.ct)[shared] >= 140)["dice"] or 0)
        costs.append(cost)
    return np.mean(dices), *np.mean(costs, axis=0)


def main(work):
    for library in work.libraries():
        entries, rows = library.entries(), {name: [] for name in PEERS}
        # Compiling and importing are no part of a registration.
        small = library.load(entries[0]).scan.mr
        small = small.resampled(small.grid.with_spacing(6))
        for name, quick in (("fast", {}), ("elastix", {"elastix_levels": 1, "elastix_iterations": 10})):
            Registrar(small, Registration(engine=name, **quick))(small)
        for place in np.linspace(0, len(entries), work.targets, endpoint=False).astype(int):
            target, *atlases = (library.load(entries[(place + n) % len(entries)]) for n in range(ATLASES + 1))
            for name, prepare in PEERS.items():
                rows[name].append(measure(prepare, target, atlases))
        means = {name: np.mean(values, axis=0) for name, values in rows.items()}
        for name, (dice, *cost) in means.items():
            ratio = Cost(*cost).over(Cost(*means["fast"][1:]))
            print(f"{library.folder.name}, {name}: {Cost(*cost)}, {ratio}; bone Dice {dice:.3f}", flush=True)
