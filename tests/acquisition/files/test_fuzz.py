import random

import pytest

from tests.acquisition.files.damaged import sound_files, use_damaged


@pytest.mark.parametrize("name", ["foreign XDF", "own XDF", "table", "CASE", "BIOPAC text", "E4", "BIDS"])
def test_a_damaged_file_works_or_gets_a_plain_message(tmp_path, name):
    files = sound_files(tmp_path)[name]
    worked = sum(use_damaged(files, tmp_path, random.Random(seed)) for seed in range(40))
    assert worked > 0
