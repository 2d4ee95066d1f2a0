from roadwatch.capture.walker import Walker

MAGICS: set[bytes]

class PcapWalker(Walker): ...
