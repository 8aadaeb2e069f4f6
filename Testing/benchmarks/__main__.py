"""Speed as ratios that are measured side by side. Needs `pip install '.[benchmark]'` and an idle machine."""

import argparse
import importlib
from pathlib import Path

from workload import PAPER_MM, Workload

PARTS = ("registration", "fusion", "regression", "whole_run", "scaling", "features", "release")

parser = argparse.ArgumentParser(prog="python Testing/benchmarks", description=__doc__)
parser.add_argument("work", type=Path, help="a folder for the phantoms and their libraries, which are kept for reuse")
parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
parser.add_argument(
    "--library", type=Path, nargs="+", help="for registration, fusion and regression (default: the demo's phantoms)"
)
parser.add_argument("--targets", type=int, default=3, help="patients of each library who get three registrations")
parser.add_argument("--quick", action="store_true", help="leave out elastix on the whole body, which takes 45 minutes")
parser.add_argument("--release", type=Path, help="a checkout of release 0.1.0, to compare with")
parser.add_argument("--spacing", type=float, nargs=3, default=PAPER_MM, metavar="MM", help="of the whole body's MR")
args = parser.parse_args()
work = Workload(
    args.work, args.library, args.targets, args.quick, args.release and args.release.resolve(), args.spacing
)
for part in args.only:
    print(f"\n## {part}", flush=True)
    importlib.import_module(part).main(work)
