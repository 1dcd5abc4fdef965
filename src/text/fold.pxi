# Folder: UTF-8 to NFC and lower case, in a form that can be split without knowing Unicode.
#
# In folded text every byte from 0x80 up belongs to a word, unless it has spaces around it. Python
# knows the characters (see lrcore/schema/unicode.py); this file only remembers its answers.

# A character's entry: its folded bytes (6), their number and the flags (1), its combining class.
cdef enum:
    LENGTH_SHIFT = 48
    LENGTH_MASK = 7
    CLASS_SHIFT = 56
    # Flags, beside the length
    NEEDS_CONTEXT = 8  # only Python can fold text that has it
    JOINS_PREVIOUS = 16  # it may compose with the character before
    JOINS_NEXT = 32  # it may compose with the character after
    STANDS_APART = 64  # neither composition nor casing looks back past it
    UNSPACED = 128  # its script has no spaces between words
    CAUSES_NO_DOUBT = LENGTH_MASK | JOINS_NEXT | STANDS_APART | UNSPACED

cdef enum:
    PIECE = 8192  # a long row is folded in pieces of about this many bytes
    # No language has a word or a run of marks of this many bytes, which Python would copy often.
    HUGE_WORD = 1 << 20

# The wide forms of ASCII, which the narrow forms of kana and Hangul follow.
cdef enum:
    FIRST_WIDE = 0xFF01
    LAST_WIDE = 0xFF5E
    LAST_WIDTH_FORM = 0xFFEE

# By code point; 0 until first met. Only the pages in use take memory. Threads may race to fill an
# entry, but they store the same aligned word.
cdef uint64_t CHARACTERS[0x110000]
# By its two bytes, the two that a character folds to, if it causes no doubt. Otherwise 0.
cdef uint16_t SIMPLE_PAIRS[1 << 16]


cdef inline uint8_t lower_letter(uint8_t byte) noexcept nogil:
    return byte | (0x20 if c"A" <= byte <= c"Z" else 0)


cdef inline int decode(Text text, Text end, uint32_t* code) noexcept nogil:
    """Read a character that is not ASCII. Return its length, or 0 if it is not UTF-8."""
    cdef uint32_t lead = text[0]
    if end - text < 2 or text[1] & 0xC0 != 0x80:
        return 0
    if lead < 0xE0:
        code[0] = (lead & 0x1F) << 6 | text[1] & 0x3F
        return 2 if lead >= 0xC2 else 0
    if end - text < 3 or text[2] & 0xC0 != 0x80:
        return 0
    code[0] = (lead & 0x0F) << 12 | (text[1] & 0x3F) << 6 | text[2] & 0x3F
    if lead < 0xF0:
        return 3 if code[0] >= 0x800 and code[0] >> 11 != 0xD800 >> 11 else 0
    if end - text < 4 or text[3] & 0xC0 != 0x80:
        return 0
    code[0] = code[0] << 6 | text[3] & 0x3F
    return 4 if lead < 0xF8 and 0x10000 <= code[0] < 0x110000 else 0


cdef bint has_unspaced(Text text, Text end) noexcept nogil:
    """Say whether folded text has a character of a script without spaces."""
    cdef uint32_t code = 0
    while text < end:
        if text[0] >= 0xE0 and decode(text, end, &code):
            if CHARACTERS[code] >> LENGTH_SHIFT & UNSPACED:
                return True
        text += 1
    return False


cdef Text lower_turkish_i(Text text, Text end, uint8_t* out) noexcept nogil:
    """Copy text with the letter I changed as `unicode.fold` changes it. Return where it ends."""
    cdef uint32_t code
    while text < end:
        code = 0
        if text[0] == c"I" and text + 1 < end and text[1] >= 0x80:
            if not decode(text + 1, end, &code):
                code = 0
        if text[0] == 0xC4 and text + 1 < end and text[1] == 0xB0 or code == 0x307:
            out[0] = c"i"
            text += 3 if code else 2
        elif text[0] == c"I" and not 0x300 <= code < 0x370:
            out[0], out[1] = 0xC4, 0xB1
            out += 1
            text += 1
        else:
            out[0] = text[0]
            text += 1
        out += 1
    return out


@cython.final
cdef class Folder:
    cdef object describe, normalize
    cdef bint turkish, fold_widths
    cdef uint64_t flags_met  # those of all the characters folded since this was last cleared
    cdef Buffer[uint8_t] folded, respelt

    def __cinit__(self, describe, normalize, bint turkish, bint fold_widths):
        self.describe, self.normalize = describe, normalize
        self.turkish, self.fold_widths = turkish, fold_widths

    cdef int learn(self, uint32_t code, Py_ssize_t width) except -1 with gil:
        cdef uint64_t entry = 0, flags
        found = self.describe(code)
        cdef bytes folded = found.folded
        if not 0 < len(folded) <= min(2 * width, 6):
            raise IndexError(len(folded))
        memcpy(&entry, <const char*>folded, len(folded))
        flags = (
            NEEDS_CONTEXT * <bint>found.needs_context
            | JOINS_PREVIOUS * <bint>found.joins_previous
            | JOINS_NEXT * <bint>found.joins_next
            | STANDS_APART * <bint>found.stands_apart
            | UNSPACED * <bint>found.is_unspaced
        )
        entry |= (flags | <uint64_t>len(folded)) << LENGTH_SHIFT
        CHARACTERS[code] = entry | <uint64_t><uint8_t>found.combining_class << CLASS_SHIFT
        flags = CHARACTERS[code] >> LENGTH_SHIFT
        if width == len(folded) == 2 and not flags & ~<uint64_t>(CAUSES_NO_DOUBT & ~UNSPACED):
            SIMPLE_PAIRS[0x80C0 | code >> 6 | (code & 0x3F) << 8] = <uint16_t>entry
        return 0

    cdef Text piece_end(self, Text start, Text end) except NULL nogil:
        """Return where to cut a long text, so that its two sides fold as the whole would."""
        if end - start <= PIECE:
            return end
        cdef Text text = start + PIECE
        cdef Text space = <Text>memchr(text, c" ", min(end - text, <Py_ssize_t>PIECE))
        cdef uint64_t flags
        cdef uint32_t code = 0
        cdef bint is_settled = False  # no earlier letter's case depends on what follows
        if space:
            return space
        while text < end:
            flags = 0
            if text[0] < 0x80:  # casing looks past these five
                flags = 0 if memchr(b"'.:^`", text[0], 5) else STANDS_APART
            elif decode(text, end, &code):
                if not CHARACTERS[code]:
                    self.learn(code, decode(text, end, &code))
                flags = CHARACTERS[code] >> LENGTH_SHIFT
            if flags & STANDS_APART and is_settled:
                break
            if text - start > HUGE_WORD and text[0] & 0xC0 != 0x80:
                break
            if flags & (STANDS_APART | NEEDS_CONTEXT):
                is_settled = flags & STANDS_APART
            text += 1
        return text

    cdef int fold(self, Text start, Text end, Text limit) except -1 nogil:
        """Append to `folded`, and pad it with spaces. Bytes up to `limit` may be read."""
        cdef Py_ssize_t before = self.folded.size
        if self.turkish:
            self.respelt.size = 0
            end = limit = lower_turkish_i(start, end, self.respelt.room(2 * (end - start)))
            start = self.respelt.data
        if not self.fold_characters(start, end, limit):
            self.folded.size = before
            self.fold_normalized(start, end)
        memset(self.folded.data + self.folded.size, c" ", PADDING)
        return 0

    cdef int fold_normalized(self, Text start, Text end) except -1 with gil:
        cdef bytes normal = self.normalize(as_bytes(start, end))
        start = normal
        return self.fold_characters(start, start + len(normal), start + len(normal))

    cdef int fold_characters(self, Text text, Text end, Text limit) except -1 nogil:
        """Fold each character by itself. Return whether that is sure to be right: whether the text
        is valid, passes the NFC quick check, and has no letter whose case depends on its place.
        """
        cdef uint8_t* out = self.folded.room(2 * (end - text) + PADDING)
        cdef uint64_t entry, flags, previous = 0, doubts = 0, flags_met = 0
        cdef uint32_t code = 0
        cdef Py_ssize_t width
        while text < end:
            width = fold_run(text, end, limit, out) if text[0] < 0xE0 else 0
            if width:
                text += width
                out += width
                previous = <uint64_t>JOINS_NEXT << LENGTH_SHIFT
                continue
            width = decode(text, end, &code)
            if not width:
                doubts = 1
                text += 1
                continue
            if FIRST_WIDE <= code <= LAST_WIDTH_FORM and self.fold_widths:
                if code <= LAST_WIDE:
                    out[0] = lower_letter(code - FIRST_WIDE + c"!")
                    text, out = text + width, out + 1
                    previous = <uint64_t>JOINS_NEXT << LENGTH_SHIFT
                    continue
                doubts = 1
            if not CHARACTERS[code]:
                self.learn(code, width)
            entry = CHARACTERS[code]
            flags = entry >> LENGTH_SHIFT
            flags_met |= flags
            store64(out, entry)
            out += flags & LENGTH_MASK
            text += width
            if flags & ~<uint64_t>CAUSES_NO_DOUBT:
                doubts |= is_doubtful(previous, entry)
            previous = entry
        self.folded.size = out - self.folded.data
        self.flags_met |= flags_met
        return not doubts


cdef inline Py_ssize_t fold_run(Text text, Text end, Text limit, uint8_t* out) noexcept nogil:
    """Fold simple characters, and return how many bytes they have."""
    if limit - text > 64:
        return loops.fold_simple(text, end, limit, SIMPLE_PAIRS, out)
    if limit - text >= 16:
        return min(<Py_ssize_t>lower_ascii16(text, out), end - text)
    out[0] = lower_letter(text[0])
    return text[0] < 0x80


cdef inline bint is_doubtful(uint64_t previous, uint64_t entry) noexcept nogil:
    cdef uint64_t flags = entry >> LENGTH_SHIFT
    return (
        flags & NEEDS_CONTEXT != 0
        or (flags & JOINS_PREVIOUS != 0 and previous >> LENGTH_SHIFT & JOINS_NEXT != 0)
        or 0 < entry >> CLASS_SHIFT < previous >> CLASS_SHIFT
    )
