"""Writes XDF as other programs do, apart from our encoder, and gathers what a recording holds."""

import struct

import numpy as np

from affectscope.acquisition.xdf.encode import XdfEncoder
from affectscope.stream.messages import Channel, Chunk, StreamHeader

START = b"XDF:"


def varlen(number):
    return b"\x01" + bytes([number]) if number < 256 else b"\x04" + struct.pack("<I", number)


def chunk(tag, content):
    return varlen(len(content) + 2) + struct.pack("<H", tag) + content


FILE_HEADER = START + chunk(1, b'<?xml version="1.0"?><info><version>1.0</version></info>')
BOUNDARY = chunk(5, bytes.fromhex("43A546DCCBF5410FB30ED5467383CBE4"))


def header(stream_id, name, labels, rate_hz, format="float32", kind="", extra="", host="lab-pc"):
    channels = "".join(f"<channel><label>{label}</label></channel>" for label in labels)
    xml = (
        f"<info><name>{name}</name><type>{kind}</type><channel_count>{len(labels)}</channel_count>"
        f"<nominal_srate>{rate_hz}</nominal_srate><channel_format>{format}</channel_format>"
        f"<hostname>{host}</hostname><desc><channels>{channels}</channels>{extra}</desc></info>"
    )
    return chunk(2, struct.pack("<I", stream_id) + xml.encode())


def samples(stream_id, stamps_s, values, deduced=False):
    """With `deduced`, only the first sample carries a stamp, as in LabRecorder's files."""
    values = np.asarray(values, "<f4").reshape(len(stamps_s), -1)
    rest = np.zeros(
        len(values),
        [("width", "u1"), *[("stamp", "<f8")] * (not deduced), ("values", "<f4", values.shape[1:])],
    )
    rest["values"] = values
    if not deduced:
        rest["width"], rest["stamp"] = 8, stamps_s
    first = struct.pack("<Bd", 8, stamps_s[0]) + values[0].tobytes()
    return chunk(3, struct.pack("<I", stream_id) + varlen(len(values)) + first + rest[1:].tobytes())


def markers(stream_id, stamps_s, texts):
    content = b"".join(
        struct.pack("<Bd", 8, stamp_s) + varlen(len(text.encode())) + text.encode()
        for stamp_s, text in zip(stamps_s, texts, strict=True)
    )
    return chunk(3, struct.pack("<I", stream_id) + varlen(len(texts)) + content)


def offset(stream_id, time_s, offset_s):
    return chunk(4, struct.pack("<Idd", stream_id, time_s, offset_s))


def write(path, *chunks):
    path.write_bytes(FILE_HEADER + b"".join(chunks))
    return path


def encode(path, messages, take_each=False):
    encoder, parts = XdfEncoder(), []
    for message in messages:
        encoder.add(message)
        parts.append(encoder.take() if take_each else b"")
    path.write_bytes(b"".join(parts) + encoder.finish())
    return path


def stream(stream_id, name, labels, rate_hz, format="float32", **others):
    channels = tuple(Channel(*label.split("|")) for label in labels)
    return StreamHeader(stream_id, name, channels, rate_hz, format, **others)


def gather(recording):
    """Each stream's stamps and values, whole."""
    parts = {}
    for message in recording.messages():
        if isinstance(message, Chunk):
            parts.setdefault(message.stream_id, []).append(message[1:])
    return {key: tuple(map(np.concatenate, zip(*each, strict=True))) for key, each in parts.items()}
