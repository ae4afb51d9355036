"""Assertions, problems with known answers and a conformance suite, for other people's tests."""

from qpsvm.testing.assertions import assert_agree, assert_kkt
from qpsvm.testing.baseline import assert_baseline
from qpsvm.testing.catalogue import Case, cases
from qpsvm.testing.conformance import check_backend

__all__ = ["Case", "assert_agree", "assert_baseline", "assert_kkt", "cases", "check_backend"]
