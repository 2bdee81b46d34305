from pathlib import Path

import pytest

from disbench.base.paths import Scratch


@pytest.mark.filterwarnings("error")
def test_a_scratch_folder_goes_with_its_owner_and_gives_no_warning():
    scratch = Scratch("disbench-")
    folder = Path(scratch.name)
    (folder / "kept").touch()
    del scratch
    assert not folder.exists()
