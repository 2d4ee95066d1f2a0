"""Frames through the recorder of evidence alone, and through the whole detector with a folder of evidence."""

from scapy.layers.inet import IP, TCP

from roadwatch.api import replay
from roadwatch.decode.packet import SECOND
from roadwatch.evidence.parties import Parties, Side
from roadwatch.evidence.pcapng import packets_in
from roadwatch.evidence.recorder import Recorder
from roadwatch.evidence.watch import Watch
from roadwatch.meter.decode import Decoder
from support.captures import START, write_pcap
from support.link_layers import ether

ATTACKER, VICTIM, OTHER = "198.51.100.66", "192.0.2.20", "203.0.113.9"
MARK = b"\xa5"  # no header that the tests make has two of it in a row


def recorded(frames):
    """The headers of every packet that was decoded, as a watch on its own ends keeps them."""
    packets, recorder, watch = Decoder().decode(frames), Recorder(), Watch(False)
    recorder.record(packets, frames, 0, 2**62)
    packet = packets[-1]
    hosts = Side(tuple({*packets["src"].tolist(), *packets["dst"].tolist(), *packets["quoted_dst"].tolist()}))
    protocols = frozenset(range(256))
    recorder.follow(watch, Parties(hosts, hosts, int(packet["tenant"]), 0, protocols, True, False, 0, 0, 0, False))
    return watch.hand_over(frames.interface_names or {})


def segment(src, sport, dst, dport, flags, size=0, link=None, ttl=50):
    ip = IP(src=src, dst=dst, ttl=ttl) / TCP(sport=sport, dport=dport, flags=flags, window=1024)
    return bytes((link or ether()) / ip / (MARK * size))


def replayed(folder, timed, **options):
    """`timed` is seconds and frames. Returns the last alert of each incident, with its evidence as `packets`."""
    seconds, frames = zip(*sorted(timed, key=lambda one: one[0]), strict=True)
    path = write_pcap(folder / "in.pcap", frames, times=[START + round(one * SECOND) for one in seconds])
    events = list(replay(path, evidence=folder / "evidence", **options))[:-1]
    last = {event["roadwatch"]["incident"]: event for event in events}
    return [
        event | {"packets": list(packets_in((folder / "evidence" / f"{incident}.pcapng").read_bytes()))}
        for incident, event in last.items()
    ]
