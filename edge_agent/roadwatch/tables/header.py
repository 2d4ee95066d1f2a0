"""What a line may be the header of: CSV with one of several separators, a Zeek log, or UNSW-NB15, which has none."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from roadwatch.errors import InputError

SEPARATORS = ",;\t|"
TITLE_LINES = 30  # at most, above the header
ZEEK_FIELDS = "#fields"
IOT23_GAP = "   "  # parts its last three columns, in place of the separator
# As NUSW-NB15_features.csv lists the columns of UNSW-NB15_1.csv to UNSW-NB15_4.csv.
UNSW_COLUMNS = (
    "srcip,sport,dstip,dsport,proto,state,dur,sbytes,dbytes,sttl,dttl,sloss,dloss,service,Sload,Dload,Spkts,Dpkts,"
    "swin,dwin,stcpb,dtcpb,smeansz,dmeansz,trans_depth,res_bdy_len,Sjit,Djit,Stime,Ltime,Sintpkt,Dintpkt,tcprtt,"
    "synack,ackdat,is_sm_ips_ports,ct_state_ttl,ct_flw_http_mthd,is_ftp_login,ct_ftp_cmd,ct_srv_src,ct_srv_dst,"
    "ct_dst_ltm,ct_src_ltm,ct_src_dport_ltm,ct_dst_sport_ltm,ct_dst_src_ltm,attack_cat,Label"
)
_IPV4 = re.compile(r"(\d+\.){3}\d+")
_IOT23_LABELS = re.compile(r"tunnel_parents\s{3}label\s{3}", re.IGNORECASE)


class Header(NamedTuple):
    cells: list[str]
    line: int  # the rows start after it; 0 where no line is a header
    separator: str = ","
    line_end: str = "\n"
    has_comments: bool = False  # a line that starts with # is no row
    has_gaps: bool = False  # IOT23_GAP is a separator too

    def tidied(self, line: str) -> str:
        """A row's line as plain CSV."""
        if self.has_comments and line.startswith("#"):
            return "\n"
        return self.without_gaps(line) if self.has_gaps else line

    def without_gaps(self, text: str) -> str:
        return text.replace("\u00a0", " ").replace(IOT23_GAP, self.separator)


def possible_headers(line: str, number: int) -> Iterator[Header]:
    if "\0" in line:
        raise InputError('is not UTF-8 text; save the table as "CSV UTF-8"')
    line_end, is_zeek = "\r" if line.endswith("\r") else "\n", line.startswith(ZEEK_FIELDS)
    for separator in sorted(SEPARATORS, key=line.count, reverse=True):
        header = Header([], number, separator, line_end, is_zeek, bool(_IOT23_LABELS.search(line)))
        names = header.tidied(line[len(ZEEK_FIELDS) + 1 :] if is_zeek else line)
        cells = next(csv.reader([names], delimiter=separator, skipinitialspace=True), [])
        if _is_unsw_row(cells):
            header, cells = header._replace(line=number - 1), UNSW_COLUMNS.split(",")
        yield header._replace(cells=cells)


def _is_unsw_row(cells: list[str]) -> bool:
    width = UNSW_COLUMNS.count(",") + 1
    return len(cells) >= width and not any(cells[width:]) and all(_IPV4.fullmatch(cells[at].strip()) for at in (0, 2))
