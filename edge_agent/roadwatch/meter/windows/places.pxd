# Where a flow's windows keep each counter, as flat lists, so that counting visits no cell that is not kept.

from libc.stdint cimport int64_t, uint8_t, uint32_t

from roadwatch.meter.flows.scopes cimport SCOPES
from roadwatch.meter.windows.contexts cimport Contexts
from roadwatch.meter.windows.tally cimport MAX_COUNTERS, SPANS, Tally, add_to_cell_at, cell_number, current_of


cdef struct Place:
    uint8_t scope
    uint8_t span
    uint8_t cell

cdef struct Places:  # in a set of scopes
    uint32_t scopes  # bit `1 << scope` for each
    uint32_t first[MAX_COUNTERS + 1]  # by counter, in `all`
    Place all[<int>SCOPES * SPANS * MAX_COUNTERS]


cdef inline void list_places(Places* places, const Contexts* contexts, uint32_t scopes) noexcept nogil:
    cdef size_t counter, scope, span, count = 0
    places.scopes = scopes
    for counter in range(MAX_COUNTERS):
        for scope in range(<size_t>SCOPES):
            for span in range(SPANS):
                if scopes >> scope & contexts[scope].layout.kept_spans[counter] >> span & 1:
                    places.all[count] = Place(scope, span, cell_number(&contexts[scope].layout, counter, span))
                    count += 1
        places.first[counter + 1] = count


cdef inline void add_in(const Places* places, Tally** tallies, size_t counter, float amount) noexcept nogil:
    """`tallies` is by scope."""
    cdef size_t index
    for index in range(places.first[counter], places.first[counter + 1]):
        current_of(tallies[places.all[index].scope])[places.all[index].cell] += amount


cdef inline void add_in_at(const Places* places, Tally** tallies, size_t counter, int64_t then) noexcept nogil:
    cdef size_t index
    for index in range(places.first[counter], places.first[counter + 1]):
        add_to_cell_at(tallies[places.all[index].scope], places.all[index].span, places.all[index].cell, then, 1)
