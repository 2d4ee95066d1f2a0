# The LINKTYPE_ numbers that the decoder reads. links.py lists the same ones.

cdef enum:
    LINK_NULL = 0
    LINK_ETHERNET = 1
    LINK_PPP = 9
    LINK_OLD_RAW = 12
    LINK_OPENBSD_RAW = 14
    LINK_PPP_HDLC = 50
    LINK_PPPOE = 51
    LINK_RAW = 101
    LINK_WIFI = 105
    LINK_LOOP = 108
    LINK_SLL = 113
    LINK_RADIOTAP = 127
    LINK_PPI = 192
    LINK_IPV4 = 228
    LINK_IPV6 = 229
    LINK_SLL2 = 276
