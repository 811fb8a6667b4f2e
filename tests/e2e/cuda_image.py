"""Stand-ins for the libraries of NVIDIA's driver and of a CUDA image."""

import json
import os
import subprocess

MACHINE = os.uname().machine
COMPAT = "usr/local/cuda-13.0/compat"


def compile_c(source, output, *options):
    output.parent.mkdir(parents=True, exist_ok=True)
    command = ["clang-19", "-x", "c", "-", "-o", output, *options]
    subprocess.run(command, input=source, text=True, check=True)


def write_libcuda(folder, version, supported=None):
    """Its function gives its version. `supported` is the list of drivers in its note."""
    source = f'const char* version(void) {{ return "{version}"; }}'
    if supported is not None:
        text = json.dumps({"Format": 1, "CUDA Version": "13.0", "Driver": supported})
        source += f"""
            __attribute__((section(".note.cuda.fwd_compatibility"), aligned(4), used))
            static const struct {{ int sizes[3]; char owner[20], text[128]; }} note =
                {{{{19, 128, 1}}, "NVIDIA Corporation", {json.dumps(text)}}};
        """
    library = folder / f"libcuda.so.{version}"
    compile_c(source, library, "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1")
    (folder / "libcuda.so.1").symlink_to(library.name)


def write_nvidia_smi(program):
    """Like NVIDIA's program, it opens NVML by name. It then has the simulator do the reset."""
    source = """
        #include <dlfcn.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        int main(int count, char** arguments) {
            if (!dlopen("libnvidia-ml.so.1", RTLD_NOW)) return puts("NVML is not found");
            unsetenv("LD_PRELOAD");
            return execvp("gpuward-sim", arguments);
        }
    """
    compile_c(source, program)


def write_image(root, compat_version=None, supported=None):
    """An image with glibc, ldconfig and /cuda-version, which prints the version of its libcuda."""
    source = """
        #include <dlfcn.h>
        #include <stdio.h>
        int main(void) {
            const char* (*version)(void) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "version");
            return puts(version ? version() : "none") < 0;
        }
    """
    compile_c(source, root / "cuda-version")
    needed = subprocess.check_output(["ldd", root / "cuda-version"], text=True).split()
    for file in ["/sbin/ldconfig", *(word for word in needed if word.startswith("/"))]:
        subprocess.run(["install", "-D", file, f"{root}{file}"], check=True)
    (root / "etc/ld.so.conf.d").mkdir(parents=True)
    (root / "etc/ld.so.conf").write_text("include /etc/ld.so.conf.d/*.conf\n")
    if compat_version:
        write_libcuda(root / COMPAT, compat_version, supported)
        (root / "usr/local/cuda").symlink_to("/usr/local/cuda-13.0")
