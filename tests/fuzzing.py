"""Seeded damage to valid inputs, for the fuzz tests and for benchmarks.fuzz_text."""

STUDY_PIECES = (
    *(
        b"[",
        b"]",
        b"[[",
        b"{",
        b"}",
        b"=",
        b".",
        b",",
        b'"',
        b"'",
        b'"""',
        b"\\",
        b"#",
        b"\n",
        b"\0",
        b"\xff",
    ),
    *(
        b"nan",
        b"inf",
        b"-1",
        b"0",
        b"1e999",
        b"1e308",
        b"true",
        b"[]",
        b"{}",
        b'""',
        b"1979-05-27",
        b"07:32:00",
    ),
    *(b"9" * 5000, b"[" * 2000, b"a." * 2000, b'"\\u0000"', b'"~nobody"', b"[1, 1]", b'["a", 3]', b"{a = 1}"),
    *(b"[signals.valence]\n", b"scale = [0, 1]\n", b"streams = ", b"signals = ", b"files = ", b"model = "),
)
REMOTE_LINES = (
    b"select all\nupdate\nstatus\nstart\nstop\n"
    b"filename {root:C:\\Data\\} {template:exp%n\\%p_block_%b.xdf} {run:2} {participant:P003} {task:Films}\n"
    b"filename {Participant:7}{Session:1}{Acquisition:a}{modality:beh}\nstart\n"
)
REMOTE_PIECES = (
    *(b"{", b"}", b":", b"/", b"\\", b"..", b"%p", b"%", b"[", b"]", b"\0", b"\xff", b"\r", b"\n", b" "),
    *(b"{root:", b"{template:", b"{run:", b"9" * 500, b"{" * 2000, b"a/" * 1000, b"CON", "\u202e".encode()),
)


def mutate(content, pieces, random):
    """A few insertions, deletions, replaced values and copied lines."""
    for _ in range(random.randint(1, 4)):
        at = random.randrange(len(content) + 1)
        match random.randrange(4):
            case 0:
                content = content[:at] + random.choice(pieces) + content[at:]
            case 1:
                content = content[:at] + content[at + random.randint(1, 40) :]
            case 2:
                key, equals, rest = content[at:].partition(b"= ")
                content = content[:at] + key + equals + random.choice(pieces) + rest[rest.find(b"\n") :]
            case 3:
                lines = content.split(b"\n")
                lines.insert(random.randrange(len(lines)), random.choice(lines))
                content = b"\n".join(lines)
    return content
