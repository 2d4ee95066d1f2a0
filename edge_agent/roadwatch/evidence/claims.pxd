# Which MACs have claimed an address, by ARP or neighbour discovery. A claim may be hours older than the history.

from libc.stdint cimport uint64_t

from roadwatch.decode.packet cimport Address
from roadwatch.evidence.record cimport digest_of


cdef enum:
    CLAIMS = 1024


cdef struct Claim:
    uint64_t digest
    uint64_t latest
    uint64_t former  # the last other one


cdef inline void note_claim(Claim* claims, Address address, uint64_t tenant, uint64_t mac) noexcept nogil:
    cdef uint64_t digest = digest_of(address, Address(0, 0), tenant)
    cdef Claim* claim = &claims[digest % CLAIMS]
    if claim.digest == digest:
        if claim.latest != mac:
            claim.latest, claim.former = mac, claim.latest
    elif not claim.former or claim.latest != mac:  # a spoofer that claims every address must not wipe out its traces
        claim[0] = Claim(digest, mac, 0)


cdef inline Claim claim_of(const Claim* claims, Address address, uint64_t tenant) noexcept nogil:
    cdef uint64_t digest = digest_of(address, Address(0, 0), tenant)
    return claims[digest % CLAIMS] if claims[digest % CLAIMS].digest == digest else Claim(digest, 0, 0)
