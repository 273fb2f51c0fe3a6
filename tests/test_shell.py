import subprocess
import sys

import pytest

from toolboard.shell import shell_line
from toolboard.text import printable


@pytest.mark.skipif(sys.platform == "win32", reason="it is for a POSIX shell")
def test_a_command_that_is_pasted_from_the_terminal_has_the_words_that_it_was_made_from():
    words = ["", "it's", "$HOME `id` !x", "a\nb\tc", "\\x0c", "page\x0cbreak\r", "\x1b[31m", "\u202bשלום\u202c f"]
    line = printable(shell_line(["printf", "%s\\0", *words]))
    assert (
        subprocess.run(["bash", "-c", line], capture_output=True, check=True).stdout.decode().split("\0")[:-1] == words
    )
