"""How commands and tables name a kernel in a source file."""

import re

from ptojax.cc.arguments import LOADED_SUFFIXES

KERNEL_FILE = re.compile(
    rf"(.*(?:{'|'.join(map(re.escape, ('.py', '.pto', *LOADED_SUFFIXES)))}))(?::((?:[^:]|::)*))?",
    re.IGNORECASE | re.DOTALL,
)
"""FILE or FILE:NAME."""
