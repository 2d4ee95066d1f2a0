# Looks among a guesser's TCP sessions for one that went on, as one would after a right guess.

from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t

from roadwatch.decode.packet cimport ACK, SYN, TCP, Address
from roadwatch.evidence.record cimport HAS_DATA, Record, digest_of, has_ports
from roadwatch.meter.clock cimport SECOND


cdef enum:
    SESSIONS = 64  # that are followed at once

cdef enum:  # a session has lasted if it is this long or this large, and also OUTLASTS times the others' mean
    LASTING = 10 * SECOND
    LASTING_BYTES = 16 << 10
    OUTLASTS = 4
    LATE_MESSAGES = 4  # that a long one needs, since a stalled guess has a few too
    GUESSES_BEFORE = 2  # sessions; an earlier one is no result of guessing


cdef struct Session:
    int64_t start, last  # of its SYN and its latest data
    uint64_t bytes
    uint32_t check
    uint32_t number
    uint32_t late_messages  # after it had gone on for LASTING

cdef struct Lasting:
    Address src
    uint16_t src_port
    int64_t time
    Session session

cdef struct Sessions:
    Session recent[SESSIONS]
    uint32_t count
    int64_t time
    uint64_t bytes
    Lasting lasting


cdef inline bint count_session(Sessions* sessions, const Record* record, bint is_reply) noexcept nogil:
    """Returns whether the packet is of the session that lasted."""
    if record.proto != TCP or not has_ports(record):
        return False
    cdef Address client = record.dst if is_reply else record.src
    cdef uint16_t port = record.dst_port if is_reply else record.src_port
    cdef uint32_t check = digest_of(client, record.src if is_reply else record.dst, port) >> 32 | 1
    if not is_reply and record.tcp_flags & (SYN | ACK) == SYN:
        begin_session(sessions, check, record.now)
    if not record.flags & HAS_DATA:
        return False
    cdef Session* session = find_session(sessions, check)
    if not session:
        return False
    sessions.time += record.now - session.last
    sessions.bytes += record.length
    session.last = record.now
    session.bytes += record.length
    session.late_messages += record.now - session.start >= LASTING
    cdef Session* best = &sessions.lasting.session
    if session.number != best.number and not (stands_out(sessions, session) and session.bytes > best.bytes):
        return False
    sessions.lasting = Lasting(client, port, record.time - (record.now - session.start), session[0])
    return True


cdef inline void begin_session(Sessions* sessions, uint32_t check, int64_t now) noexcept nogil:
    """It takes the place of the idlest, but never of the one that lasted."""
    cdef Session* session = find_session(sessions, check)
    cdef Session* other
    cdef int index
    if session and not session.bytes:  # a repeated SYN
        return
    if not session:
        for index in range(SESSIONS):
            other = &sessions.recent[index]
            if (not other.number or other.number != sessions.lasting.session.number) and is_idler(other, session):
                session = other
    sessions.count += 1
    session[0] = Session(now, now, 0, check, sessions.count, 0)


cdef inline bint is_idler(const Session* one, const Session* other) noexcept nogil:
    return not other or one.last < other.last


cdef inline Session* find_session(Sessions* sessions, uint32_t check) noexcept nogil:
    cdef int index
    for index in range(SESSIONS):
        if sessions.recent[index].check == check:
            return &sessions.recent[index]
    return NULL


cdef inline bint stands_out(const Sessions* sessions, const Session* session) noexcept nogil:
    if session.number <= GUESSES_BEFORE:
        return False
    cdef int64_t time = session.last - session.start
    cdef uint32_t others = sessions.count - 1
    if session.late_messages >= LATE_MESSAGES and time * others >= OUTLASTS * (sessions.time - time):
        return True
    cdef uint64_t size = session.bytes
    return size >= LASTING_BYTES and size * others >= OUTLASTS * (sessions.bytes - size)
