# A hash table of fixed size that maps keys to slots, and keeps each slot in one of a few queues, oldest first.
# The hash is keyed per table. Slots and queue order never depend on it, so neither does any result.

from libc.stdint cimport int32_t, uint32_t, uint64_t

from roadwatch.decode.packet cimport Address


cdef extern from *:
    """
    static inline uint64_t fold_product(uint64_t a, uint64_t b) {
    #ifdef __SIZEOF_INT128__
        unsigned __int128 product = (unsigned __int128)a * b;
        return (uint64_t)product ^ (uint64_t)(product >> 64);
    #else  /* the same product, from halves */
        uint64_t a_low = (uint32_t)a, b_low = (uint32_t)b, a_high = a >> 32, b_high = b >> 32;
        uint64_t first = a_high * b_low + (a_low * b_low >> 32), second = a_low * b_high + (uint32_t)first;
        return a * b ^ (a_high * b_high + (first >> 32) + (second >> 32));
    #endif
    }
    static inline void prefetch_line(const void* address) {
        __builtin_prefetch(address);
        __asm__ volatile("");  /* or GCC drops calls of a function that only prefetches, as having no effect */
    }
    """
    uint64_t fold_product(uint64_t a, uint64_t b) noexcept nogil
    void prefetch_line(const void* address) noexcept nogil


cdef enum:
    NO_SLOT = -1
    QUEUES = 4
    CACHE_LINE = 64


cdef struct Key:
    Address first
    Address second
    uint64_t detail

cdef struct Lookup:  # in two steps, so that other work can be done while the bucket is fetched
    Key key
    uint32_t bucket

cdef struct Node:
    Key key
    int32_t chain  # the next slot in this bucket, or in the free list
    int32_t older
    int32_t newer
    uint32_t bucket
    uint32_t generation  # changes when the slot is freed
    uint32_t queue

cdef struct Queue:
    int32_t oldest
    int32_t newest
    int32_t length

cdef struct Ref:  # names an entry that may since have been evicted
    int32_t slot
    uint32_t generation

cdef struct Table:
    Node* nodes
    int32_t* buckets
    uint32_t bucket_mask
    int32_t capacity
    int32_t free
    Queue queues[QUEUES]
    uint64_t secret[6]


cdef class Arena:
    cdef list blocks
    cdef bint lazy
    cdef void* allocate(self, size_t count, size_t size) except NULL
    cdef int create_table(self, Table* table, int32_t capacity) except -1


cdef inline void prefetch(const void* start, size_t size) noexcept nogil:
    cdef size_t line
    for line in range((size + CACHE_LINE - 1) // CACHE_LINE):
        prefetch_line(<const char*>start + line * CACHE_LINE)


cdef inline uint64_t mix_key(const Key* key, const uint64_t* secret) noexcept nogil:
    cdef uint64_t first = fold_product(key.first.low ^ secret[0], key.first.high ^ secret[1])
    cdef uint64_t second = fold_product(key.second.low ^ secret[2], key.second.high ^ secret[3])
    return fold_product(first ^ key.detail ^ secret[4], second ^ secret[5])


cdef inline uint64_t public_hash(const Key* key) noexcept nogil:
    # For caches where a collision changes results, which must be the same in every process.
    cdef uint64_t[6] digits_of_pi = [
        0x243F6A8885A308D3ULL, 0x13198A2E03707344ULL, 0xA4093822299F31D0ULL,
        0x082EFA98EC4E6C89ULL, 0x452821E638D01377ULL, 0xBE5466CF34E90C6CULL,
    ]
    return mix_key(key, digits_of_pi)


cdef inline uint64_t as_tenant(uint64_t digest) noexcept nogil:
    # No key of plain traffic has both of these bits in its detail, so it is never the key of a tenant's.
    return digest | <uint64_t>1 << 63 | 1 << 7


cdef inline Key in_tenant(Key key, uint64_t tenant) noexcept nogil:
    """Every key that is made from a packet's addresses goes through this. Plain traffic's tenant is 0."""
    key.detail ^= tenant
    return key


cdef inline bint same_address(Address a, Address b) noexcept nogil:
    return a.low == b.low and a.high == b.high


cdef inline bint same_key(const Key* a, const Key* b) noexcept nogil:
    return a.detail == b.detail and same_address(a.first, b.first) and same_address(a.second, b.second)


cdef inline uint32_t bucket_of(const Table* table, const Key* key) noexcept nogil:
    return mix_key(key, table.secret) & table.bucket_mask


cdef inline void begin_lookup(const Table* table, Lookup* lookup) noexcept nogil:
    """Its key has been filled in."""
    lookup.bucket = bucket_of(table, &lookup.key)
    prefetch_line(&table.buckets[lookup.bucket])


cdef inline int32_t end_lookup(const Table* table, const Lookup* lookup) noexcept nogil:
    cdef int32_t slot = table.buckets[lookup.bucket]
    while slot != NO_SLOT and not same_key(&table.nodes[slot].key, &lookup.key):
        slot = table.nodes[slot].chain
    return slot


cdef inline int32_t find(const Table* table, const Key* key) noexcept nogil:
    cdef Lookup lookup = Lookup(key[0], bucket_of(table, key))
    return end_lookup(table, &lookup)


cdef inline int32_t insert(Table* table, const Key* key, uint32_t queue) noexcept nogil:
    cdef Lookup lookup = Lookup(key[0], bucket_of(table, key))
    return insert_looked_up(table, &lookup, queue)


cdef inline int32_t insert_looked_up(Table* table, const Lookup* lookup, uint32_t queue) noexcept nogil:
    # The caller has made room: table.free is a slot.
    cdef int32_t slot = table.free
    cdef Node* node = &table.nodes[slot]
    table.free = node.chain
    node.key, node.bucket = lookup.key, lookup.bucket
    node.chain = table.buckets[node.bucket]
    table.buckets[node.bucket] = slot
    append(table, slot, queue)
    return slot


cdef inline void prefetch_removal(const Table* table, int32_t oldest) noexcept nogil:
    cdef const Node* node = &table.nodes[oldest]
    prefetch_line(&table.buckets[node.bucket])
    prefetch_line(&table.nodes[max(node.newer, 0)])


cdef inline void remove(Table* table, int32_t slot) noexcept nogil:
    cdef Node* node = &table.nodes[slot]
    cdef int32_t* link = &table.buckets[node.bucket]
    while link[0] != slot:
        link = &table.nodes[link[0]].chain
    link[0] = node.chain
    unlink_slot(table, slot)
    node.generation += 1
    node.chain = table.free
    table.free = slot


cdef inline void requeue(Table* table, int32_t slot, uint32_t queue) noexcept nogil:
    if table.queues[queue].newest != slot:
        unlink_slot(table, slot)
        append(table, slot, queue)


cdef inline void append(Table* table, int32_t slot, uint32_t queue) noexcept nogil:
    cdef Node* node = &table.nodes[slot]
    cdef Queue* line = &table.queues[queue]
    node.queue, node.older, node.newer = queue, line.newest, NO_SLOT
    if line.newest == NO_SLOT:
        line.oldest = slot
    else:
        table.nodes[line.newest].newer = slot
    line.newest = slot
    line.length += 1


cdef inline void unlink_slot(Table* table, int32_t slot) noexcept nogil:
    cdef Node* node = &table.nodes[slot]
    cdef Queue* line = &table.queues[node.queue]
    if node.older == NO_SLOT:
        line.oldest = node.newer
    else:
        table.nodes[node.older].newer = node.newer
    if node.newer == NO_SLOT:
        line.newest = node.older
    else:
        table.nodes[node.newer].older = node.older
    line.length -= 1


cdef inline Ref ref_to(const Table* table, int32_t slot) noexcept nogil:
    return Ref(slot, table.nodes[slot].generation)


cdef inline bint is_current(const Table* table, Ref ref) noexcept nogil:
    return ref.slot != NO_SLOT and table.nodes[ref.slot].generation == ref.generation
