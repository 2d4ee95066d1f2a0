# A numpy array of rows' subjects, as compiled code reads it.

from libc.stdint cimport uint8_t

from roadwatch.meter.rows cimport Subject


cdef inline const Subject* first_subject(subjects) except? NULL:
    """NULL if there is none. The caller keeps `subjects` alive."""
    from roadwatch.meter.batch import SUBJECT

    if subjects.dtype != SUBJECT:
        raise TypeError("expected an array of SUBJECT records")
    cdef const uint8_t[::1] memory = subjects.view("u1")
    return <const Subject*>&memory[0] if memory.shape[0] else NULL
