"""Logarithms, powers and cosines as float32 polynomials, which the compiler turns into SIMD inside a kernel's loop.

A call to the maths library would keep the loop scalar. All but `rough_power` are accurate to 1e-4 or better.
"""

import functools

import numpy as np

from factory.prior.kernels import kernel

# For finite values only. It may fuse a multiplication with an addition.
fused_kernel = functools.partial(kernel, fastmath={"contract", "nsz", "nnan"})

f32, i32 = np.float32, np.int32
MANTISSA_BITS = 23
ROOT_HALF_BITS = 0x3F3504F3  # √½ as a float32
# Chebyshev interpolants, from the constant term up.
LOG = tuple(map(f32, (1.4426405, -0.72062922, 0.48573784, -0.38967522, 0.25028785)))
EXP = tuple(map(f32, (0.69313673, 0.2402253, 0.055838283, 0.0096567103)))
COS = tuple(map(f32, (0.9999992, -19.738978, 64.928588, -85.270844, 58.786941, -21.065429)))


@fused_kernel
def log2(x: np.float32) -> np.float32:
    """For x ≥ 0. Zero gives -127."""
    bits = f32(x).view(i32)
    exponent = i32(i32(bits - ROOT_HALF_BITS) >> MANTISSA_BITS)
    t = i32(bits - (exponent << MANTISSA_BITS)).view(f32) - f32(1)  # x = 2^exponent (1 + t), with 1 + t in [√½, √2)
    return f32(exponent) + t * (LOG[0] + t * (LOG[1] + t * (LOG[2] + t * (LOG[3] + t * LOG[4]))))


@fused_kernel
def exp2(x: np.float32) -> np.float32:
    """Stops at 2^±100, so that neither it nor a sum of its values is ever infinite or subnormal."""
    x = min(max(f32(x), f32(-100)), f32(100))
    whole = np.rint(x)
    t = x - whole
    power = f32(1) + t * (EXP[0] + t * (EXP[1] + t * (EXP[2] + t * EXP[3])))
    return i32(f32(power).view(i32) + (i32(whole) << MANTISSA_BITS)).view(f32)


@fused_kernel
def exp(x: np.float32) -> np.float32:
    return exp2(f32(x) * f32(1.442695))


@fused_kernel
def rough_power(x: np.float32, p: np.float32) -> np.float32:
    """x^p for x ≥ 0, with log₂ and exp₂ taken as straight between powers of 2, as a float's bits are.

    It rises with x as x^p does, and is the exact power of a number within 6% of x if p ≥ 1, or 13% if p = ½.
    """
    one = f32(127 << MANTISSA_BITS)
    bits = p * f32(f32(x).view(i32)) + (f32(1) - p) * one
    return i32(min(max(bits, f32(1 << MANTISSA_BITS)), f32(227 << MANTISSA_BITS))).view(f32)


@fused_kernel
def cos_of_turns(turns: np.float32) -> np.float32:
    """cos(2π turns)."""
    t = turns - np.rint(turns)
    s = t * t
    return COS[0] + s * (COS[1] + s * (COS[2] + s * (COS[3] + s * (COS[4] + s * COS[5]))))
