from collections.abc import Callable

from roadwatch.decode.packet import Address, Packets
from roadwatch.site.inventory.listening.notices import ConversationNotice, DeviceNotice, Interest

class Listener:
    due: int
    link_heard: int
    put_off: int
    def __init__(
        self,
        pass_time: Callable[[int, int, int], None],
        notice_device: Callable[[DeviceNotice, int, int], Interest],
        notice_conversation: Callable[[ConversationNotice, int, int], Interest],
    ) -> None: ...
    def feed(self, packets: Packets, clock: object) -> None: ...
    def advance(self, stamp: int, clock: object) -> None: ...
    def device_heard(self, mac: int) -> int: ...
    def conversation_heard(self, client: Address, server: Address, proto: int, port: int) -> int: ...
    def take_gaps(self, mac: int) -> tuple[int, int] | None: ...
