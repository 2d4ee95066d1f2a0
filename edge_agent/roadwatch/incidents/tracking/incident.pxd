cimport cython
from libc.stdint cimport int64_t

from roadwatch.incidents.tracking.hosts cimport Hosts
from roadwatch.incidents.tracking.rhythm cimport Rhythm


@cython.final
cdef class Summary:
    cdef readonly object key, classes
    cdef public int64_t first_seen, last_seen
    cdef readonly int64_t flows
    cdef readonly Hosts sources, targets
    cdef readonly object source_ports, target_ports, protocols, macs, radio_protocols, tunnels
    cdef readonly Rhythm rounds, bursts
    cdef object _target_port_rows, _impersonated
    cdef double _accused_weight
    cdef bint _is_flood

    cpdef add(self, evidence, roles)
    cpdef merge(self, Summary later)
    cdef _note_traffic(self, int64_t first, int64_t last)


@cython.final
cdef class Incident:
    cdef readonly object family, class_name
    cdef public Summary summary
    cdef public object latest
    cdef readonly dict clearest
    cdef public int64_t rows, seconds, minutes, spells
    cdef public double sure_rows, confidence
    cdef int64_t _counted_until
    cdef dict _votes

    cpdef add(self, evidence, roles)
    cdef _vote(self, evidence)


cdef double _part_of_a_sure_row(evidence) except? -1
