"""The Python examples in the manual that need only the repository."""

import re
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]


def test_the_examples_name_the_root() -> None:
    pages = [REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")]
    blocks = [code for page in pages for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)]
    runnable = [code for code in blocks if "examples/ascend-hang" in code]
    assert runnable
    for code in runnable:
        assert "rank 11" in subprocess.check_output([sys.executable, "-c", code], cwd=REPOSITORY, text=True)
