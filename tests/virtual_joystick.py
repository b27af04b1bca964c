"""SDL's virtual joystick, which pygame does not expose. SDL treats it as it does a USB device."""

import ctypes
import os
from pathlib import Path

from affectscope.acquisition.joystick.device import Device


class VirtualJoystick:
    def __init__(self, axes=2):
        Device().close()  # starts SDL as the product does
        import pygame

        # Elsewhere than on Windows, a module's handle also finds the symbols of the libraries it needs.
        library = Path(pygame.__file__).with_name("SDL2.dll") if os.name == "nt" else pygame.joystick.__file__
        self._sdl = ctypes.CDLL(str(library))
        self._sdl.SDL_JoystickOpen.restype = ctypes.c_void_p
        index = self._sdl.SDL_JoystickAttachVirtual(0, axes, 2, 0)
        self._handle = ctypes.c_void_p(self._sdl.SDL_JoystickOpen(index))
        self._instance = self._sdl.SDL_JoystickInstanceID(self._handle)

    def move(self, *positions):
        for axis, position in enumerate(positions):
            value = ctypes.c_int16(min(32767, round(position * 32768)))
            assert self._sdl.SDL_JoystickSetVirtualAxis(self._handle, axis, value) == 0

    def unplug(self):
        for index in range(self._sdl.SDL_NumJoysticks()):
            if self._sdl.SDL_JoystickGetDeviceInstanceID(index) == self._instance:
                assert self._sdl.SDL_JoystickDetachVirtual(index) == 0
                self._sdl.SDL_JoystickClose(self._handle)
                return
