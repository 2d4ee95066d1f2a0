"""Users' text, made safe to print."""


def printable(text: str) -> str:
    """Keeps names from data from moving the cursor or starting a line."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
