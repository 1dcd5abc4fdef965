"""Random inputs that are nearly right, since those get furthest into a parser."""

import struct

import numpy as np

from lrcore.core.spans import Spans

# Lengths on both sides of the kernels' vectors, keys, masks and batches.
EDGES = (0, 1, 2, 3, 7, 8, 11, 12, 15, 16, 17, 31, 32, 33, 63, 64, 65, 128, 255, 256, 257, 600)
INVALID = (b"\x80", b"\xc0\x80", b"\xe0\x9f\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xff")
MARKUP = (*(bytes([byte]) for byte in b" \t\r\n\0\"',;:#_-+.e0=\\"), b"qid:", b"__label__", b'""')
ALPHABETS = (
    "ab ",
    "abcXYZ019   '.,_#\t\0\x1c",
    "aeA \u0301\u0323\u0327\u0345éÉ\u212b\u0130ǅ<\u0338",
    "ΣσςΑα '.:\u0301\xad",
    "\u1100\u1161\u11a8가각 ",
    "नक\u093c\u093f\u09c7\u09be\u0b47\u0b3e\u0f71\u0f72\u0f73 ",
    "’'a\x85\xa0\u2028€😀\u200d漢Ⱥ",
)


def length(rng):
    return rng.choice(EDGES) if rng.random() < 0.3 else rng.randrange(12)


def text(rng):
    count = 9000 if rng.random() < 0.005 else length(rng)
    if rng.random() < 0.1:
        codes = (rng.randrange(rng.choice((0x800, 0xD800, 0x110000))) for _ in range(count))
        return "".join(map(chr, codes)).encode(errors="surrogatepass")
    return "".join(rng.choices(rng.choice(ALPHABETS), k=count)).encode()


def digits(rng):
    return "".join(rng.choices("00123456789", k=rng.choice((1, 1, 2, 5, 11, 16, 17, 20, 40))))


def double(rng):
    return struct.unpack("d", rng.randbytes(8))[0]


def number(rng):
    spellings = (
        lambda: str(rng.randrange(-2, 10)),
        lambda: f"{digits(rng)}.{digits(rng)}",
        lambda: f"{digits(rng)}e{rng.randrange(-340, 260)}",
        lambda: repr(double(rng)),
    )
    return rng.choice(spellings)()


def entries(rng, joint):
    """Return a row of `pairs` (joint " ") or of `svmlight` (joint ":")."""
    blank = rng.choice((" ", " ", "\t", " " * 70))
    return blank.join(digits(rng) + joint + number(rng) for _ in range(length(rng))).encode()


def markup(rng):
    return b"".join(rng.choices((*MARKUP, b"ab", "é".encode()), k=length(rng)))


def mutated(rng, data, chance=0.3):
    """Insert, overwrite, delete, repeat or cut off bytes; usually not at all."""
    while rng.random() < chance:
        at = rng.randrange(len(data) + 1)
        new = rng.choice((rng.choice(MARKUP), rng.choice(INVALID), rng.randbytes(1), b""))
        rest = rng.choice((at, at, at + len(new), at + 1, max(at - length(rng), 0), len(data)))
        data = data[:at] + new + data[rest:]
    return data


def exact(data):
    """Copy into a block of just that size. A bytes object ends in a zero that hides an overrun."""
    return np.frombuffer(data, np.uint8).copy().data


def spans_of(rows):
    spans = Spans.of_bytes(rows)
    return spans._replace(data=exact(spans.data))


def fasttext_file(rng, words):
    """Return a classifier of any form, with random weights."""
    dim, n_buckets = rng.choice((1, 2, 5, 17, 40)), rng.choice((1, 31, 32, 64, 101))
    labels = [rng.choice((b"__label__", b"a")) + b"%d" % n for n in range(rng.choice((2, 3, 6)))]
    counts = sorted((rng.randrange(1, 5) for _ in labels), reverse=True)
    is_quantised, has_quantised_output = rng.random() < 0.5, rng.random() < 0.5
    kept = rng.sample(range(n_buckets), rng.randint(0, n_buckets)) if rng.random() < 0.4 else None

    def floats(count):
        return np.random.default_rng(rng.getrandbits(32)).random(count, "f4").tobytes()

    def codebook(dim, width):
        n_parts = -(-dim // width)
        sizes = dim, n_parts, width, dim - (n_parts - 1) * width
        return struct.pack("<4i", *sizes) + floats(256 * dim)

    def matrix(n_rows, is_quantised):
        if not is_quantised:
            return struct.pack("<2q", n_rows, dim) + floats(n_rows * dim)
        has_norms, width = rng.random() < 0.5, rng.choice((1, 2, 3, 8))
        codes = rng.randbytes(n_rows * -(-dim // width))
        start = struct.pack("<?2qi", has_norms, n_rows, dim, len(codes)) + codes
        return start + codebook(dim, width) + (rng.randbytes(n_rows) + codebook(1, 1)) * has_norms

    settings = rng.choice((1, 2, 5)), rng.randint(1, 4), 3, n_buckets, *rng.choices(range(5), k=2)
    sizes = len(words + labels), len(words), len(labels), 0, -1 if kept is None else len(kept)
    return b"".join(
        [
            struct.pack("<14id", 793712314, 12, dim, 0, 0, 0, 0, *settings, 0, 0),
            struct.pack("<3i2q", *sizes),
            *(word + struct.pack("<xqb", rng.randrange(20), 0) for word in words),
            *(own + struct.pack("<xqb", n, 1) for own, n in zip(labels, counts, strict=True)),
            *(struct.pack("<2i", bucket, place) for place, bucket in enumerate(kept or ())),
            struct.pack("?", is_quantised),
            matrix(len(words) + (n_buckets if kept is None else len(kept)), is_quantised),
            struct.pack("?", has_quantised_output),
            matrix(len(labels), is_quantised and has_quantised_output),
        ]
    )
