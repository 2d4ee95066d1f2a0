from collections import Counter

import numpy as np

from roadwatch import api
from roadwatch.bench import workloads


def test_each_flow_of_a_spoofed_flood_is_measured_while_the_flood_lasts(tmp_path):
    flood, later = workloads.flood(packets=6000, per_second=3000), workloads.flood(packets=1, victim=workloads.VICTIMS)
    later["time"] += 100_000_000  # so that every flow of the flood times out
    capture = workloads.write(tmp_path / "flood.pcap", np.concatenate([flood, later]))
    rows = list(api.flows(capture))[:-1]
    assert min(row["target_flows_recent"] for row in rows) > 100
    assert Counter(item["class"] for item in api.score(rows, reasons=False))["SYN Flood"] > 0.99 * 6000
