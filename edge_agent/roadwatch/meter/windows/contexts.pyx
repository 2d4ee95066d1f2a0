"""Lays out a table of contexts, with room for just the windows that are read."""

from roadwatch.meter.clock cimport micros
from roadwatch.meter.windows.tally cimport MAX_COUNTERS, SPANS

from roadwatch.meter.features import SPAN_NAMES


cdef int lay_out(Contexts* contexts, Arena arena, rules, str scope, counters, wanted, list levels) except -1:
    """Keeps those of the enum `counters` whose levels are `wanted`, and appends their names to `levels`."""
    cdef Layout* layout = &contexts.layout
    assert len(counters) <= MAX_COUNTERS
    cells, numbers = [], {}
    for span, span_name in enumerate(SPAN_NAMES):
        layout.widths[span], layout.first_four[span] = micros(getattr(rules, f"{span_name}_window")), len(cells) // 4
        for counter in counters:
            if (level := f"{scope}.{span_name}.{counter.name.lower()}") in wanted:
                numbers[counter, span] = len(cells)
                layout.kept_spans[counter] |= 1 << span
                cells.append(level)
        cells += [None] * (-len(cells) & 3)
    layout.cells, layout.first_four[SPANS] = len(cells), len(cells) // 4
    for counter in counters:
        for span in range(SPANS):
            layout.cell_numbers[counter][span] = numbers.get((counter, span), len(cells))
    contexts.first_level = len(levels)
    levels += [*cells, None]
    return 0


cdef int create_contexts(Contexts* contexts, Arena arena, int32_t capacity, size_t head_bytes, size_t tail_bytes) except -1:
    """For a table that has been laid out. The sizes are those of the structs before and after the cells."""
    contexts.tally_offset = head_bytes - sizeof(Tally)
    contexts.entry_bytes = head_bytes + 2 * contexts.layout.cells * sizeof(float) + tail_bytes
    contexts.entries = <char*>arena.allocate(capacity, contexts.entry_bytes)
    return arena.create_table(&contexts.table, capacity)
