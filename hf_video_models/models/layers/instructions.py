"""The processor's vector instructions, which decide how a product runs fastest."""

import platform

import torch

IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
HAS_ONLY_AVX2 = torch.backends.cpu.get_cpu_capability() == "AVX2"


def lacks_vnni() -> bool:
    """Such a processor sums pairs of 8-bit products in 16 bits, which full-range weights would overflow."""
    found = torch.cpu.get_capabilities()
    return IS_X86 and not (found.get("avx_vnni") or found.get("avx512_vnni"))
