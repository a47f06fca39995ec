"""Quick releases that need no prior. `tests.support.s3` has the mock object store, and `.damage` the faults."""

from tests.support.releases import assert_same_episode, make_episode, make_spec, write_release

__all__ = ["assert_same_episode", "make_episode", "make_spec", "write_release"]
