"""Hides AVX2 from every Python process that has this folder on its path."""

from llvmlite import binding

_features = binding.get_host_cpu_features()
_features["avx2"] = False
binding.get_host_cpu_features = lambda: _features
