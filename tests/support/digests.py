"""A unit's digest of sightings, for tests of the hub."""

from support.hub import START, stamp


def digest(src_ip="198.51.100.66", dest_ip="192.0.2.20", at=START):
    item = {"src_ip": src_ip, "dest_ip": dest_ip, "services": ["tcp/23", "tcp/8080"], "seconds_ago": 600}
    return {"timestamp": stamp(at), "event_type": "sightings", "sightings": {"items": [item], "left_out": 0}}
