import argparse
import json
from pathlib import Path

from roadwatch.errors import InputError
from roadwatch_train.captures.fitting import Recipe
from roadwatch_train.captures.labels import read_labels
from roadwatch_train.captures.model_card import model_card
from roadwatch_train.captures.pipeline import make_examples, train_detector
from roadwatch_train.captures.summary_text import overall_table


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", type=Path, metavar="DATA", help="a labels.csv")
    parser.add_argument("--out", required=True, type=Path, metavar="RUN", help="a new folder for the run")
    parser.add_argument("--models", default="xgboost", choices=["xgboost"])
    parser.add_argument("--seed", type=int, default=0)


def run(args: argparse.Namespace) -> int:
    if args.out.exists() and (not args.out.is_dir() or any(args.out.iterdir())):
        raise InputError(f"{args.out}: is not empty; name a new folder for the run")
    captures = [capture for path in args.data for capture in read_labels(path)]
    recipe = Recipe(seed=args.seed)
    fitted, results = train_detector(captures, make_examples(captures, recipe), recipe)
    fitted.save(args.out / "models" / "xgboost")
    (args.out / "results.json").write_text(json.dumps({"detector": results}, indent=1, allow_nan=False))
    (args.out / "model-card.md").write_text(model_card(results, args.data), encoding="utf-8")
    if validation := results["cross_validation"]:
        print("Cross-validated by network, on real captures:", overall_table(validation["alone"]), sep="\n")
    print(f"Wrote {args.out}. Next: roadwatch export {args.out} --out BUNDLE")
    return 0
