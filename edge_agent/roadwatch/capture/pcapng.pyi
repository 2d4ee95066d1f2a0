from roadwatch.capture.walker import Walker

MAGICS: set[bytes]

class PcapngWalker(Walker): ...
