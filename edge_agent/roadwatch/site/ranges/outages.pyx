"""Learnt ranges leave out what an outage makes, since a unit's first days may have had none.

That is flows which are refused or never connect, look-ups with no answer, and the last row of a flow that has timed
out, which would make three minutes of retries look like five.
"""

from libc.stdint cimport uint8_t

from roadwatch.meter.clock cimport SECOND
from roadwatch.meter.rows cimport Subject
from roadwatch.meter.subjects cimport first_subject
from roadwatch.site.ranges.highest cimport check_width

import numpy as np

from roadwatch.meter.features import FEATURE_NAMES

cdef enum:
    REFUSAL_SECONDS = 60  # a flow that has been refused less often than this, over its life, has got over its outage
    TIMED_OUT = 60 * SECOND

cdef struct Columns:  # of the flow's features with these names
    int refused, handshake, completed, dns, answered, packets_back, duration, packet_rate_back

cdef Columns at = {name.removeprefix("flow_"): column for column, name in enumerate(FEATURE_NAMES)}


def is_live_traffic(subjects, const float[:, ::1] values):
    cdef const Subject* rows = first_subject(subjects)
    check_width(values)
    result = np.empty(len(subjects), bool)
    cdef uint8_t[::1] is_live = result
    cdef Py_ssize_t index
    for index in range(is_live.shape[0]):
        is_live[index] = rows[index].time - rows[index].last <= TIMED_OUT and not has_failed(&values[index, 0])
    return result


cdef inline bint has_failed(const float* row) noexcept:
    cdef bint is_answered = row[at.answered] > 0
    if (row[at.handshake] > 0 and not row[at.completed] > 0) or (row[at.dns] > 0 and not is_answered):
        return True
    # A stream that is days old has few refusals for its age. If it was never answered, all that comes back is one.
    cdef bint is_often = row[at.packets_back] * REFUSAL_SECONDS > row[at.duration]
    return row[at.refused] > 0 and (is_often or (not is_answered and row[at.packet_rate_back] > 0))
