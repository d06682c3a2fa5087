"""The Conan recipe: `conan create .` packs the headers with ragtag's own CMake package."""

import re
from pathlib import Path

from conan import ConanFile
from conan.tools.cmake import CMake, cmake_layout


class Ragtag(ConanFile):
    name = "ragtag"
    description = "Ragged tensors and tagged dims for sequence models"
    package_type = "header-library"
    settings = ("os", "arch", "compiler", "build_type")
    generators = "CMakeToolchain"
    exports_sources = ("CMakeLists.txt", "README.md", "CHANGELOG.md", "cmake/*", "docs/*", "include/*")

    def set_version(self) -> None:
        project = Path(self.recipe_folder, "CMakeLists.txt").read_text()
        self.version = re.findall(r"project\(ragtag VERSION (\S+)", project)[0]

    def layout(self) -> None:
        cmake_layout(self)

    def package_id(self) -> None:
        self.info.clear()

    def build(self) -> None:
        CMake(self).configure({"BUILD_TESTING": "OFF"})

    def package(self) -> None:
        CMake(self).install()

    def package_info(self) -> None:
        self.cpp_info.bindirs = self.cpp_info.libdirs = []
        self.cpp_info.builddirs = ["share/cmake/ragtag"]
        self.cpp_info.set_property("cmake_find_mode", "none")
