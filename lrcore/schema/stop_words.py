"""The built-in stop list."""

__all__ = ["ENGLISH"]

# Negations (no, not, never, don't), contrasts (but, although) and words of degree (very, too) are
# left out on purpose: they change what a sentence says.
_ENGLISH = """
    a an the this that these those each some any such other own same both
    i me my mine myself we us our ours ourselves you your yours yourself yourselves
    he him his himself she her hers herself it its itself they them their theirs themselves
    i'm i've i'd i'll we're we've we'd we'll you're you've you'd you'll he's he'd he'll
    she's she'd she'll it's it'll they're they've they'd they'll that's there's here's let's
    what which who whom whose when where why how what's who's
    am is are was were be been being have has had having do does did doing will shall can may
    and or as if because so than then while until also here there
    of at by for with about between into onto through during before after above below
    to from up down in out on over under upon within
"""

ENGLISH = frozenset(_ENGLISH.split())
