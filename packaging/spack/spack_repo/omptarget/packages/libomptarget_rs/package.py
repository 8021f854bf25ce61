"""The Spack recipe: `spack repo add packaging/spack/spack_repo/omptarget`."""

from pathlib import Path

from spack.package import (
    EnvironmentModifications,
    Prefix,
    Spec,
    depends_on,
    license,
    requires,
    variant,
    version,
    which,
)
from spack_repo.builtin.build_systems.generic import Package


class LibomptargetRs(Package):
    """An OpenMP offload runtime for clang and flang, with simulated GPUs."""

    # The checkout that holds this recipe.
    git = Path(__file__).resolve().parents[6].as_uri()

    license("Apache-2.0 WITH LLVM-exception")

    version("main", branch="main")

    variant(
        "plugins",
        default="host,cuda,amdgpu",
        values=("host", "cuda", "amdgpu"),
        multi=True,
        description="The kinds of device; no vendor's software is needed to build",
    )
    variant("cuda", default=False, description="Build programs with this CUDA toolkit")

    depends_on("c", type="build")
    depends_on("gmake", type="build")
    depends_on("rust@1.95:", type="build")
    # Programs run the compiler that built the device runtime. Nothing links LLVM.
    depends_on("llvm@19: +clang +lld", type=("build", "run"))
    depends_on("cuda@12:", type="run", when="+cuda")

    requires("platform=linux", msg="the host must run Linux")
    requires(
        "target=x86_64:", "target=aarch64:", msg="the host must be x86_64 or aarch64"
    )

    def _name_clang(self, env: EnvironmentModifications) -> None:
        env.set("OMPTARGET_CLANG", self.spec["llvm"].prefix.bin.clang)

    def setup_build_environment(self, env: EnvironmentModifications) -> None:
        self._name_clang(env)

    def setup_run_environment(self, env: EnvironmentModifications) -> None:
        self._name_clang(env)
        if self.spec.satisfies("+cuda"):
            env.set("CUDA_HOME", self.spec["cuda"].prefix)

    def install(self, spec: Spec, prefix: Prefix) -> None:
        plugins = " ".join(spec.variants["plugins"].value)
        make = which("make", required=True)
        make("install", f"PREFIX={prefix}", f"PLUGINS={plugins}", "VENDOR_MATH=no")
