"""The conformance tests of each GPU variant."""

import pytest

from cmocka import assert_cmocka_passes
from support import RELEASE


@pytest.mark.parametrize("variant", ["unfused", "fused", "resident", "library"])
def test_variant_conforms(variant):
    assert_cmocka_passes(RELEASE / "gpu_variant", variant)
