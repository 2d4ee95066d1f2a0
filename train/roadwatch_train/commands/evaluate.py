import argparse
from pathlib import Path

from roadwatch.errors import InputError
from roadwatch_train.commands.arguments import bundle_path
from roadwatch_train.data.tables.options import Reading, add_table_options, reading_of
from roadwatch_train.workers.options import add_worker_options, limit_threads


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", type=Path, metavar="DATA", help="a labels.csv or a labelled table, or several as one")
    add("--model", type=bundle_path, metavar="BUNDLE", help="in place of the packaged bundle")
    add(
        "--against",
        type=bundle_path,
        metavar="BUNDLE",
        help="compare with this bundle, and exit 1 if --model is worse; `default` is the packaged one",
    )
    add("--json", action="store_true", help="print JSON in place of tables")
    add_table_options(parser, training=False)
    add_worker_options(parser, default_jobs=1)  # each job takes as much memory as the first


def run(args: argparse.Namespace) -> int:
    limit_threads(args.jobs)
    from roadwatch_train.data.captures.labels import label_files

    if not (listing := label_files(args.data)):
        if args.cluster is not None:
            raise InputError("--cluster is for captures only; a table is scored on this machine")
        from roadwatch_train.evaluate.tables import evaluate_tables

        return evaluate_tables(args.data, args.model, args.against, reading_of(args), as_json=args.json)
    if reading_of(args) != Reading():
        raise InputError("--label-column and --benign-label are for tables only")
    from roadwatch_train.run.evaluation import evaluate_labelled_captures
    from roadwatch_train.run.executors import executors_for

    return evaluate_labelled_captures(listing, args.model, args.against, executors_for(args), as_json=args.json)
