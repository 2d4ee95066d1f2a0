"""Incidents as Suricata EVE events. docs/reference/events.md describes the fields."""

import hashlib
from typing import Any, cast

from roadwatch.decode.packet import SECOND, TUNNEL_NAMES, mac_text, protocol_name, to_ip
from roadwatch.events import Alert, Details, ExampleFlow, Parties, Reason, State, TunnelFields, time_text
from roadwatch.incidents import protocols
from roadwatch.incidents.classes import advice_for, attack_class
from roadwatch.incidents.confidence import rate
from roadwatch.incidents.tracking.hosts import Hosts
from roadwatch.incidents.tracking.incident import ARP, Summary
from roadwatch.incidents.tracking.tracker import OpenIncident
from roadwatch.meter.batch import Subject

TUNNEL_SENDERS = 8


def alert_event(
    ongoing: OpenIncident,
    state: State,
    now: int,
    host: str,
    reasons: list[Reason],
    anomaly_score: float,
    clock_correction: int = 0,
) -> Alert:
    incident, offset = ongoing.incident, ongoing.incident.latest.subject.offset - clock_correction
    summary, name, known = incident.summary, incident.class_name, attack_class(incident.class_name)
    confidence, severity = rate(incident)
    explained = incident.best_evidence.subject
    alert: Alert = {
        "timestamp": time_text(now - offset),
        "event_type": "alert",
        "host": host,
        **cast(Alert, _parties(summary)),
        "alert": {
            "action": "allowed",
            "gid": 1,
            "signature_id": known.signature_id,
            "rev": 1,
            "severity": severity,
            "signature": f"ROADWATCH {name}",
            "category": known.family.category,
        },
        "roadwatch": {
            "incident": incident_id(ongoing),
            "state": state,
            "class": name,
            "confidence": _score(confidence),
            "first_seen": time_text(summary.first_seen - offset),
            "last_seen": time_text(summary.last_seen - offset),
            "flows": max(1, summary.flows),
            "anomaly_score": _score(anomaly_score),
            "sequence": ongoing.sequence,
            "model": incident.best_evidence.bundle.id,
            "advice": advice_for(name, several_sources=len(summary.sources.named) > 1),
            "reasons": reasons,
            "reasons_at": time_text(explained.time - explained.offset + clock_correction),
        },
    }
    alert["roadwatch"].update(_further_details(summary))
    if protocols.has_addresses(row := incident.best_evidence.subject):
        alert["roadwatch"]["example_flow"] = example_flow(row)
    if summary.tunnels.weights:
        alert["tunnel"] = _tunnel(summary)
    return alert


def incident_id(ongoing: OpenIncident) -> str:
    return hashlib.blake2s(repr(ongoing.identity).encode(), digest_size=8).hexdigest()


def _score(value: float) -> float:
    """From 0 to 1. A graph that passes its self-test may still give NaN or infinity, which JSON cannot hold."""
    return round(min(value, 1.0), 3) if value > 0 else 0.0


def _further_details(summary: Summary) -> Details:
    details = _several(summary.sources, summary.attacker is None, "sources", "src_net")
    details |= _several(summary.targets, summary.victim is None, "targets", "dest_net")
    if (rounds := summary.bursts.rounds if summary.bursts.period else summary.rounds.rounds) > 1:
        details["rounds"] = rounds
    if summary.period:
        details |= {"recurring": True, "period": round(summary.period / SECOND)}
    return cast(Details, details)


def _several(hosts: Hosts, is_unnamed: bool, list_name: str, prefix_name: str) -> dict[str, Any]:
    if not is_unnamed and len(hosts.named) < 2:
        return {}
    fields = {
        list_name: [str(to_ip(host)) for host in hosts.listed],
        f"more_{list_name}": hosts.has_more,
        prefix_name: (prefix := hosts.prefix) and str(prefix),
    }
    return {name: value for name, value in fields.items() if value}


def _parties(summary: Summary) -> Parties:
    attacker, victim = summary.attacker, summary.victim
    protocol, mac = summary.protocols.single(), summary.macs.single()
    fields = {
        "src_ip": attacker and str(to_ip(attacker)),
        "src_port": summary.source_ports.single(),
        "dest_ip": victim and str(to_ip(victim)),
        "dest_port": summary.target_port,
    }
    event = cast(Parties, {name: value for name, value in fields.items() if value is not None})
    if len(event) == len(fields) and protocol is not None:
        ends = event["src_ip"], event["dest_ip"], event["src_port"], event["dest_port"]
        if community_id := _community_id(protocol, *ends):
            event["community_id"] = community_id
    if protocol is not None:
        event["proto"] = "ARP" if protocol == ARP else protocol_name(protocol)
    if radio_protocol := summary.radio_protocols.single():
        event["proto"] = radio_protocol
    if mac is not None:
        event["ether"] = {"src_mac": mac_text(mac)}
    return event


def _tunnel(summary: Summary) -> TunnelFields:
    """The one that brought the most evidence. Several senders can share a virtual network."""
    weights = summary.tunnels.weights
    tunnels = sorted(weights, key=weights.__getitem__, reverse=True)
    src, dst, number, kind, depth = tunnels[0]
    fields = TunnelFields(type=TUNNEL_NAMES[kind], src_ip=str(to_ip(src)), dest_ip=str(to_ip(dst)), depth=depth)
    if number:
        fields["id"] = number
    if len(senders := dict.fromkeys(tunnel[0] for tunnel in tunnels)) > 1:
        fields["senders"] = [str(to_ip(sender)) for sender in senders][:TUNNEL_SENDERS]
    return fields


def example_flow(row: Subject) -> ExampleFlow:
    proto = "ARP" if protocols.is_arp(row) else protocol_name(row.proto)
    flow = ExampleFlow(src_ip=str(to_ip(row.src)), dest_ip=str(to_ip(row.dst)), proto=proto, start=time_text(row.start))
    if row.src_port or row.dst_port:
        flow["src_port"], flow["dest_port"] = row.src_port, row.dst_port
    hosts = flow["src_ip"], flow["dest_ip"]
    ports = flow.get("src_port"), flow.get("dest_port")
    if protocols.is_icmp(row) and row.message_type:
        hosts, ports = hosts[::-1] if row.reply_only else hosts, (row.message_type, 0)
    if protocols.is_ip(row) and (community_id := _community_id(row.proto, *hosts, *ports)):
        flow["community_id"] = community_id
    return flow


def _community_id(protocol: int, src: str, dst: str, src_port: int | None, dst_port: int | None) -> str | None:
    """For ICMP, the ports are a request's type and code. None where the id needs what a row does not hold."""
    import communityid  # only once there is an alert

    if src_port is None and protocol in communityid.algo.PORT_PROTOS:  # a fragment
        return None
    flow = communityid.FlowTuple(protocol, src, dst, src_port, dst_port)
    return None if flow.is_one_way else str(communityid.CommunityID().calc(flow))  # an error's id needs its code
