# Where a flow's windows keep each counter, as flat lists, so that counting visits no cell that is not kept.

from libc.stdint cimport int64_t, uint8_t, uint32_t

from roadwatch.meter.flows.scopes cimport SCOPES
from roadwatch.meter.windows.contexts cimport Contexts
from roadwatch.meter.windows.tally cimport MAX_COUNTERS, SPANS, Tally, add_to_cell_at, cell_number, current_of


cdef struct Place:
    uint8_t scope
    uint8_t span
    uint8_t cell

cdef struct Places:  # in a range of scopes
    size_t first_scope
    size_t end_scope
    uint32_t first[MAX_COUNTERS + 1]  # by counter, in `all`
    Place all[<int>SCOPES * SPANS * MAX_COUNTERS]


cdef inline void list_places(Places* places, const Contexts* contexts, size_t first_scope, size_t end_scope) noexcept nogil:
    cdef size_t counter, scope, span, count = 0
    places.first_scope, places.end_scope = first_scope, end_scope
    for counter in range(<size_t>MAX_COUNTERS):
        for scope in range(first_scope, end_scope):
            for span in range(<size_t>SPANS):
                if contexts[scope].layout.kept_spans[counter] >> span & 1:
                    places.all[count] = Place(scope, span, cell_number(&contexts[scope].layout, counter, span))
                    count += 1
        places.first[counter + 1] = count


cdef inline void add_in(const Places* places, Tally** tallies, size_t counter, int64_t amount) noexcept nogil:
    """`tallies` is by scope."""
    cdef size_t index
    if amount == 0:
        return
    for index in range(places.first[counter], places.first[counter + 1]):
        current_of(tallies[places.all[index].scope])[places.all[index].cell] += <float>amount


cdef inline void add_in_at(const Places* places, Tally** tallies, size_t counter, int64_t then) noexcept nogil:
    cdef size_t index
    for index in range(places.first[counter], places.first[counter + 1]):
        add_to_cell_at(tallies[places.all[index].scope], places.all[index].span, places.all[index].cell, then)
