"""What each class means, for a reader who is no security specialist."""

from typing import NamedTuple


class Meaning(NamedTuple):
    title: str
    happened: str  # a sentence with {source} and {target} to fill in
    matters: str


_OUT_OF_REACH = "This can fill the link or tire the device, so that real traffic does not get through."
_INTERCEPTION = "Whoever does this can read, change or stop the traffic that was meant for the real device."

MEANINGS = {
    "Port Scan": Meaning(
        "Searching for open services",
        "{source} tried many ports on {target}, to find out which services answer.",
        "This does no harm by itself, but often comes before an attempt to break in.",
    ),
    "Ping Sweep": Meaning(
        "Searching for devices",
        "{source} called on {target}, to find out which devices are there.",
        "Management systems do this too. From anyone else, it often comes before an attempt to break in.",
    ),
    "OS Scan": Meaning(
        "Identifying a device",
        "{source} sent odd packets to {target}, to find out which operating system it runs.",
        "This does no harm by itself, but helps an attacker to choose a way in.",
    ),
    "Vulnerability Scan": Meaning(
        "Searching for weaknesses",
        "{source} probed the services of {target} for known weaknesses.",
        "If there is one, the attacker may try to use it next.",
    ),
    "ICMP Flood": Meaning("Flood of pings", "{source} flooded {target} with pings or the like.", _OUT_OF_REACH),
    "SYN Flood": Meaning(
        "Flood of false connections",
        "{source} flooded {target} with connections that were never completed.",
        _OUT_OF_REACH,
    ),
    "UDP Flood": Meaning("Flood of packets", "{source} flooded {target} with UDP packets.", _OUT_OF_REACH),
    "DNS Flood": Meaning("Flood of name look-ups", "{source} flooded {target} with name look-ups.", _OUT_OF_REACH),
    "IP Flood": Meaning(
        "Flood of unusual packets", "{source} flooded {target} with packets of an unusual protocol.", _OUT_OF_REACH
    ),
    "Reflection Flood": Meaning(
        "Flood of unasked answers",
        "Answers that nobody had asked for flooded {target}.",
        "The senders are innocent servers that somebody else has tricked. The flood can fill the link.",
    ),
    "Connection Flood": Meaning(
        "Flood of requests", "{source} flooded {target} with connections or requests.", _OUT_OF_REACH
    ),
    "Slowloris": Meaning(
        "Connections held open",
        "{source} opened many connections to {target}, and held them open.",
        "The service can run out of connections, and turn real users away.",
    ),
    "Dictionary Attack": Meaning(
        "Password guessing",
        "{source} tried again and again to log in to {target}.",
        "If a guess was right, the attacker can now use that account.",
    ),
    "ARP Spoofing": Meaning(
        "A device posing as another", "The device {source} claimed to be {target} on the local network.", _INTERCEPTION
    ),
    "ND Spoofing": Meaning(
        "A device posing as another", "The device {source} claimed to be {target} on the local network.", _INTERCEPTION
    ),
    "DHCP Starvation": Meaning(
        "Addresses being used up",
        "A device on the local network asked for addresses in bulk.",
        "Once none is left, a device that restarts cannot join the network.",
    ),
    "Covert Tunnel": Meaning(
        "Hidden data transfer",
        "{source} sent data to {target}, disguised as name look-ups or pings.",
        "The sender may have been taken over, and be passing data out or taking orders.",
    ),
    "V2X Flood": Meaning(
        "Flood on the vehicle radio",
        "The radio station {source} sent messages far faster than a vehicle should.",
        "Vehicles may miss signal timing and safety messages while the channel is crowded.",
    ),
    "V2X Sybil": Meaning(
        "Invented vehicles",
        "More new stations appeared on the vehicle radio than real traffic can explain.",
        "Vehicle counts and priority requests at this site may be false.",
    ),
    "Anomaly": Meaning(
        "Unusual traffic",
        "Traffic from {source} to {target} was unlike what is usual or declared at this site.",
        "It matches no known attack, and may come from a change that was intended.",
    ),
    "New Device": Meaning(
        "A new device on site",
        "A device that this site never had, {source}, appeared on the local network.",
        "If no work was planned there, somebody may have opened the cabinet.",
    ),
    "New Connection": Meaning(
        "A new kind of connection",
        "{source} talked to {target} in a way that this site had not seen before.",
        "If nothing was installed or changed, one of them may have been taken over.",
    ),
    "Rogue Server": Meaning(
        "An unknown address server or router",
        "{source} began to hand out addresses or routes, which it had not done at this site before.",
        "Devices that believe it can lose their connection, or send their traffic through it.",
    ),
    "Device Silent": Meaning(
        "A device has gone quiet",
        "{source}, which usually talks steadily, stopped.",
        "It may have lost power, failed or been unplugged.",
    ),
}

_OWN_CLASS = "Traffic from {source} to {target} matched a class that this fleet's own models were taught."


def meaning_of(name: str) -> Meaning:
    return MEANINGS.get(name) or Meaning(name, _OWN_CLASS, "")
