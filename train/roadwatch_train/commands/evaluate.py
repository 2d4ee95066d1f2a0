import argparse
from pathlib import Path

from roadwatch_train.commands.arguments import bundle_path
from roadwatch_train.workers.options import add_worker_options, limit_threads


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", type=Path, metavar="DATA", help="a labels.csv, or several to score as one")
    add("--model", type=bundle_path, metavar="BUNDLE", help="in place of the packaged bundle")
    add(
        "--against",
        type=bundle_path,
        metavar="BUNDLE",
        help="compare with this bundle, and exit 1 if --model is worse; `default` is the packaged one",
    )
    add("--json", action="store_true", help="print JSON in place of tables")
    add_worker_options(parser, default_jobs=1)  # each job takes as much memory as the first


def run(args: argparse.Namespace) -> int:
    limit_threads(args.jobs)
    from roadwatch_train.run.evaluation import evaluate_labelled_captures
    from roadwatch_train.run.executors import executors_for

    return evaluate_labelled_captures(args.data, args.model, args.against, executors_for(args), as_json=args.json)
