import argparse
import logging
from pathlib import Path

from roadwatch.base.atomic import write_durably
from roadwatch.base.text import printable
from roadwatch.config.reader import read_config
from roadwatch.errors import InputError
from roadwatch.install.dates import dates_to_sign
from roadwatch.install.declarations import has_signed_ending, parse_declarations, sign_declarations
from roadwatch.install.signatures import key_id, load_private_key, sign
from roadwatch.models.bundle import BUNDLE_FILE, parse_bundle, read_bundle
from roadwatch.outputs.text.summary import counted

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE", help="or a .toml file of declarations, for a rollout")
    parser.add_argument("--key", type=Path, default=Path("roadwatch.key"), help="the private key (%(default)s)")
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: sign BUNDLE in place")
    parser.add_argument("--renew", action="store_true", help="date it now, so that units take it for the newest")


def run(args: argparse.Namespace) -> int:
    if args.bundle.suffix.lower() == ".toml":
        return _sign_declarations(args.bundle, args.key, args.out or args.bundle)
    content, out = read_bundle(args.bundle), args.out or args.bundle
    bundle, key = parse_bundle(content, str(args.bundle)), load_private_key(args.key)
    BUNDLE_FILE.check_replaceable(out)
    dates = dates_to_sign(content, str(args.bundle), renew=args.renew)
    write_durably(out, sign(content, key, dates.to_line()))
    print(f"Signed bundle {bundle.id} with key {key_id(key.public_key())}: {printable(str(out))}")
    log.info("it is %s", dates)
    return 0


def _sign_declarations(path: Path, key_path: Path, out: Path) -> int:
    content = read_config(path)
    count, key = len(parse_declarations(content, str(path)).expected), load_private_key(key_path)
    if out.is_file() and out.stat().st_size and not out.samefile(path) and not has_signed_ending(read_config(out)):
        raise InputError(f"{out}: exists, and is not a file of signed declarations; name another")
    write_durably(out, sign_declarations(content, str(path), key))
    print(f"Signed {counted(count, 'declaration')} with key {key_id(key.public_key())}: {printable(str(out))}")
    return 0
