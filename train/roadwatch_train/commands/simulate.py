"""`roadwatch simulate`: labelled, simulated captures to train on."""

import argparse
from pathlib import Path

from roadwatch_train.simulate import simulate

DEFAULT_PER_SCENE = 16


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="replaces an earlier simulation there")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--per-scene", type=int, default=DEFAULT_PER_SCENE, metavar="N", help="captures of each; default: %(default)s"
    )
    parser.add_argument(
        "--scene", nargs="+", action="extend", metavar="NAME", help="only these scenes; default: all but demo"
    )


def run(args: argparse.Namespace) -> int:
    print(simulate(args.out, seed=args.seed, per_scene=args.per_scene, scenes=args.scene))
    return 0
