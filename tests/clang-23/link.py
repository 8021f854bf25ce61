#!/usr/bin/env python3
"""Stands in for the device link of LLVM 23, whose linkers conda-forge lacks.

LLVM 22's linker wrapper runs this as `clang`. The bitcode is joined and optimised by libLTO 23 and
compiled by clang 23; LLVM 22's lld, or NVIDIA's tools, only see machine code.
"""

import ctypes
import subprocess
import sys
import tempfile
from pathlib import Path

CONDA = Path(__file__).parent.parent / "conda"
# lto_symbol_attributes
DEFINITION, UNDEFINED = 0x700, 0x400
SCOPE, EXPORTED = 0x3800, (0x1800, 0x2000)

lto = ctypes.CDLL(str(CONDA / "lib/libLTO.so.23.1"))
lto.lto_codegen_create.restype = lto.lto_module_create.restype = ctypes.c_void_p
lto.lto_get_error_message.restype = lto.lto_module_get_symbol_name.restype = (
    ctypes.c_char_p
)


def check(failed: int) -> None:
    # The calls return a C++ bool, whose upper bits are junk.
    if failed & 1:
        sys.exit(lto.lto_get_error_message().decode())


def run(*command: object, cwd: Path | None = None) -> None:
    if subprocess.run([str(word) for word in command], cwd=cwd).returncode:
        sys.exit(1)


def values(prefix: str) -> list[str]:
    """What follows `prefix` in the arguments, and in those for the linker."""
    words = [
        word
        for argument in sys.argv
        for word in argument.removeprefix("-Wl,").split(",")
    ]
    return [word.removeprefix(prefix) for word in words if word.startswith(prefix)]


class Module:
    def __init__(self, path: Path):
        self.handle = ctypes.c_void_p(lto.lto_module_create(bytes(path)))
        check(not self.handle)
        symbols = {
            lto.lto_module_get_symbol_name(self.handle, index): (
                lto.lto_module_get_symbol_attribute(self.handle, index)
            )
            for index in range(lto.lto_module_get_num_symbols(self.handle))
        }
        self.needs = {
            name for name, bits in symbols.items() if bits & DEFINITION == UNDEFINED
        }
        self.defines = {
            name for name, bits in symbols.items() if bits & DEFINITION < UNDEFINED
        }
        self.exports = {
            name for name in self.defines if symbols[name] & SCOPE in EXPORTED
        }


def with_needed_members(modules: list[Module], members: list[Module]) -> list[Module]:
    while True:
        missing = {name for module in modules for name in module.needs}
        missing -= {name for module in modules for name in module.defines}
        member = next((member for member in members if member.defines & missing), None)
        if not member:
            return modules
        modules.append(member)


def optimise(scratch: Path, level: str, options: list[str]) -> Path:
    archives = (Path(directory, "libompdevice.a") for directory in values("-L"))
    run(
        "ar",
        "x",
        next(archive for archive in archives if archive.exists()),
        cwd=scratch,
    )
    objects = [Module(Path(word)) for word in sys.argv if word.endswith(".o")]
    members = [Module(path) for path in sorted(scratch.iterdir())]
    generator = ctypes.c_void_p(lto.lto_codegen_create())
    for module in with_needed_members(objects, members):
        for name in module.exports:
            lto.lto_codegen_add_must_preserve_symbol(generator, name)
        check(lto.lto_codegen_add_module(generator, module.handle))
    lto.lto_codegen_debug_options(generator, " ".join([*options, level]).encode())
    check(lto.lto_codegen_optimize(generator))
    check(lto.lto_codegen_write_merged_modules(generator, bytes(scratch / "all.bc")))
    return scratch / "all.bc"


def link(scratch: Path, triple: str) -> None:
    output = sys.argv[sys.argv.index("-o") + 1]
    processor = (values("-march=") + values("-mcpu="))[0]
    level = "-O" + (["2"] + values("-O"))[-1]
    options = [option for option in values("--plugin-opt=") if option.startswith("-")]
    bitcode, code = optimise(scratch, level, options), scratch / "code.s"
    clang = [
        CONDA / "bin/clang-23",
        "--no-default-config",
        f"--target={triple}",
        "-nogpulib",
        "-w",
    ]
    clang += [level, "-Xclang", "-disable-llvm-passes", bitcode, "-o", code]
    clang += [f"-mllvm={option}" for option in options]
    if triple.startswith("amdg"):
        run(*clang, "-c", "-fno-lto", f"-mcpu={processor}")
        run("ld.lld-22", "-shared", "--no-undefined", code, "-o", output)
        return
    tools, cubin = Path(values("--cuda-path=")[-1], "bin"), scratch / "code.cubin"
    run(*clang, "-S", f"-march={processor}", "--cuda-feature=+ptx80")
    lines = ["-lineinfo"] if "\t.file" in code.read_text() else []
    run(
        tools / "ptxas",
        "-m64",
        "-c",
        *lines,
        code,
        "-arch",
        processor,
        "-o",
        cubin,
    )
    run(
        tools / "nvlink",
        "--suppress-stack-size-warning",
        "-o",
        output,
        "-arch",
        processor,
        cubin,
    )


def link_for_host(scratch: Path) -> None:
    """The host's image is bitcode too, where a program is also built for a GPU."""
    words = sys.argv[1:]
    for index, word in enumerate(words):
        if word.endswith(".o") and Path(word).read_bytes().startswith(b"BC"):
            words[index] = str(scratch / f"{index}.o")
            clang = [
                CONDA / "bin/clang-23",
                "--no-default-config",
                "-w",
                "-O2",
                "-fPIC",
            ]
            run(*clang, "-c", "-x", "ir", word, "-o", words[index])
    run("clang-22", *words)


if __name__ == "__main__":
    target = values("--target=")[0]
    with tempfile.TemporaryDirectory() as directory:
        if target.startswith(("nvptx", "amdg")):
            link(Path(directory), target)
        else:
            link_for_host(Path(directory))
