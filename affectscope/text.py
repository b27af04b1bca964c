"""Other people's text, made safe for a terminal."""


def printable(text: str) -> str:
    """One line with its control characters blanked, so that a name or marker cannot steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))
