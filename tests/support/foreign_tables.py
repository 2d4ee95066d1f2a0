"""Made-up rows under the published headers of other meters' tables. No row is from any of those data sets."""

import numpy as np

from roadwatch.tables.header import UNSW_COLUMNS

START = 1_545_403_816
SIZES = 120, 50, 30  # ordinary rows, then two kinds of attack
NETFLOW_2 = (
    "IPV4_SRC_ADDR,L4_SRC_PORT,IPV4_DST_ADDR,L4_DST_PORT,PROTOCOL,L7_PROTO,IN_BYTES,IN_PKTS,OUT_BYTES,OUT_PKTS,"
    "TCP_FLAGS,CLIENT_TCP_FLAGS,SERVER_TCP_FLAGS,FLOW_DURATION_MILLISECONDS,DURATION_IN,DURATION_OUT,MIN_TTL,MAX_TTL,"
    "LONGEST_FLOW_PKT,SHORTEST_FLOW_PKT,MIN_IP_PKT_LEN,MAX_IP_PKT_LEN,SRC_TO_DST_SECOND_BYTES,DST_TO_SRC_SECOND_BYTES,"
    "RETRANSMITTED_IN_BYTES,RETRANSMITTED_IN_PKTS,RETRANSMITTED_OUT_BYTES,RETRANSMITTED_OUT_PKTS,"
    "SRC_TO_DST_AVG_THROUGHPUT,DST_TO_SRC_AVG_THROUGHPUT,NUM_PKTS_UP_TO_128_BYTES,NUM_PKTS_128_TO_256_BYTES,"
    "NUM_PKTS_256_TO_512_BYTES,NUM_PKTS_512_TO_1024_BYTES,NUM_PKTS_1024_TO_1514_BYTES,TCP_WIN_MAX_IN,TCP_WIN_MAX_OUT,"
    "ICMP_TYPE,ICMP_IPV4_TYPE,DNS_QUERY_ID,DNS_QUERY_TYPE,DNS_TTL_ANSWER,FTP_COMMAND_RET_CODE"
)
HEADERS = {
    "unsw": "id,dur,proto,service,state,spkts,dpkts,sbytes,dbytes,rate,sttl,dttl,sload,dload,sloss,dloss,sinpkt,dinpkt,"
    "sjit,djit,swin,stcpb,dtcpb,dwin,tcprtt,synack,ackdat,smean,dmean,trans_depth,response_body_len,ct_srv_src,"
    "ct_state_ttl,ct_dst_ltm,ct_src_dport_ltm,ct_dst_sport_ltm,ct_dst_src_ltm,is_ftp_login,ct_ftp_cmd,"
    "ct_flw_http_mthd,ct_src_ltm,ct_srv_dst,is_sm_ips_ports,attack_cat,label",
    "unsw-full": UNSW_COLUMNS,
    "netflow-1": "IPV4_SRC_ADDR,L4_SRC_PORT,IPV4_DST_ADDR,L4_DST_PORT,PROTOCOL,L7_PROTO,IN_BYTES,OUT_BYTES,IN_PKTS,"
    "OUT_PKTS,TCP_FLAGS,FLOW_DURATION_MILLISECONDS,Label,Attack",
    "netflow-2": f"{NETFLOW_2},Label,Attack,Dataset",
    "netflow-3": f"FLOW_START_MILLISECONDS,FLOW_END_MILLISECONDS,{NETFLOW_2},SRC_TO_DST_IAT_MIN,SRC_TO_DST_IAT_MAX,"
    "SRC_TO_DST_IAT_AVG,SRC_TO_DST_IAT_STDDEV,DST_TO_SRC_IAT_MIN,DST_TO_SRC_IAT_MAX,DST_TO_SRC_IAT_AVG,"
    "DST_TO_SRC_IAT_STDDEV,Label,Attack",
    "ciciot": "flow_duration,Header_Length,Protocol Type,Duration,Rate,Srate,Drate,fin_flag_number,syn_flag_number,"
    "rst_flag_number,psh_flag_number,ack_flag_number,ece_flag_number,cwr_flag_number,ack_count,syn_count,fin_count,"
    "urg_count,rst_count,HTTP,HTTPS,DNS,Telnet,SMTP,SSH,IRC,TCP,UDP,DHCP,ARP,ICMP,IPv,LLC,Tot sum,Min,Max,AVG,Std,"
    "Tot size,IAT,Number,Magnitue,Radius,Covariance,Variance,Weight,label",
    "ciciot-merged": "Header_Length,Protocol Type,Time_To_Live,Rate,fin_flag_number,syn_flag_number,rst_flag_number,"
    "psh_flag_number,ack_flag_number,ece_flag_number,cwr_flag_number,ack_count,syn_count,fin_count,rst_count,HTTP,"
    "HTTPS,DNS,Telnet,SMTP,SSH,IRC,TCP,UDP,DHCP,ARP,ICMP,IGMP,IPv,LLC,Tot sum,Min,Max,AVG,Std,Tot size,IAT,Number,"
    "Variance,Label",
    "zeek": "ts,uid,id.orig_h,id.orig_p,id.resp_h,id.resp_p,proto,service,duration,orig_bytes,resp_bytes,conn_state,"
    "local_orig,local_resp,missed_bytes,history,orig_pkts,orig_ip_bytes,resp_pkts,resp_ip_bytes,tunnel_parents,label,"
    "detailed-label",
    "own": "counter,peer,seen,proto,size,rate,gap,spread,peak,depth,family,outcome",
}
_FLAG, _NAMES = (0, 1, 1), ("Benign", "DDoS", "Backdoor")
LABELS = {
    "unsw": {"attack_cat": ("Normal", "DDoS", "Backdoor"), "label": _FLAG},
    "unsw-full": {"attack_cat": ("", " DDoS ", "Backdoors"), "Label": _FLAG},
    **{f"netflow-{version}": {"Label": _FLAG, "Attack": _NAMES} for version in (1, 2, 3)},
    "ciciot": {"label": ("BenignTraffic", "DDoS", "Backdoor")},
    "ciciot-merged": {"Label": ("BENIGN", "DDOS", "BACKDOOR")},
    "zeek": {"label": ("benign", "Malicious", "Malicious"), "detailed-label": ("-", "DDoS", "Backdoor")},
    "own": {"outcome": _NAMES, "family": ("home", "mirai", "torii")},
}
TEXTS = {
    "proto": ("tcp", "udp", "icmp"),
    "service": ("-", "dns", "http"),
    "state": ("FIN", "INT", "CON"),
    "conn_state": ("SF", "S0", "REJ"),
    "history": ("ShADadFf", "S", "Sr"),
}
# The columns that say which flow a row is, and the cell that each has in row `at`.
IDENTIFYING = {
    **dict.fromkeys(("id", "counter", "DNS_QUERY_ID", "stcpb", "dtcpb"), "{at}"),
    **dict.fromkeys(("srcip", "IPV4_SRC_ADDR", "id.orig_h", "peer"), "192.0.2.{kind}"),
    **dict.fromkeys(("dstip", "IPV4_DST_ADDR", "id.resp_h"), "198.51.100.7"),
    **dict.fromkeys(("sport", "L4_SRC_PORT", "id.orig_p"), "40{at:03}"),
    **dict.fromkeys(("dsport", "L4_DST_PORT", "id.resp_p"), "2{kind}"),
    **dict.fromkeys(("Stime", "Ltime", "seen"), "{time}"),
    **dict.fromkeys(("FLOW_START_MILLISECONDS", "FLOW_END_MILLISECONDS"), "{time}250"),
    **{"ts": "{time}.250000", "uid": "CtK{at}x", "Dataset": "NF-ToN-IoT-v2", "tunnel_parents": "(empty)"},
}
EMPTY = {"local_orig": "-", "local_resp": "-", "ct_ftp_cmd": " "}


def foreign_rows(family, seed=0):
    """The classes overlap in every column, so that none tells them apart alone."""
    random, names = np.random.default_rng(seed), HEADERS[family].split(",")
    rows = []
    for at, kind in enumerate(random.permutation(np.repeat(range(3), SIZES)).tolist()):
        shifts = 2 * (np.arange(len(names)) % 2 == kind % 2) * bool(kind)
        row = dict(zip(names, np.exp(random.normal(shifts, 0.6)).round(2).tolist(), strict=True))
        cells = {name: texts[kind if random.random() < 0.7 else random.integers(3)] for name, texts in TEXTS.items()}
        cells |= {name: cell.format(at=at, kind=kind, time=START + 600 * at) for name, cell in IDENTIFYING.items()}
        cells |= EMPTY | {name: labels[kind] for name, labels in LABELS[family].items()}
        rows.append({name: cells.get(name, number) for name, number in row.items()})
    return rows


def write_foreign(folder, family, seed=0):
    """In the form in which that family is published."""
    names, rows = HEADERS[family].split(","), [list(map(str, row.values())) for row in foreign_rows(family, seed)]
    if family == "zeek":
        rows[5][8:11] = "-", "-", "-"
        lines = ["\t".join(cells[:-2]) + "   " + "   ".join(cells[-2:]) for cells in (names, ["string"] * 23, *rows)]
        lines[:2] = f"#fields\t{lines[0]}", f"#types\t{lines[1]}"
        lines = [
            r"#separator \x09",
            "#set_separator\t,",
            "#unset_field\t-",
            "#path\tconn",
            *lines,
            "#close\t2019-03-15",
        ]
    elif family == "unsw-full":
        rows[5][1], rows[6][3] = "0x000c", "-"
        lines = list(map(",".join, rows))
    else:
        lines = list(map(",".join, (names, *rows)))
    path = folder / f"{family}-{seed}.{'log.labeled' if family == 'zeek' else 'csv'}"
    path.write_text("\n".join(lines) + "\n", encoding="utf-8-sig" if family.startswith("unsw") else "utf-8")
    return path
