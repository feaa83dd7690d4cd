"""Puts a sow binary in the wheel, when sdk/build-packages names one. Without it, the package needs SOW_BINARY."""

import os
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

VERSION = os.environ.get("SOW_WHEEL_VERSION", "0.0.0")


class BinaryHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if binary := os.environ.get("SOW_WHEEL_BINARY"):
            build_data["force_include"][binary] = "sow/bin/sow"
            build_data["pure_python"] = False
            build_data["tag"] = "py3-none-" + os.environ["SOW_WHEEL_PLATFORM"]
